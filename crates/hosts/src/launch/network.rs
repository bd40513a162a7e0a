//! The network settings with which a host alone would reach a server.
//!
//! Programs read the proxy variables in different ways. Only the settings on which they all agree are followed.

use governor_http::{Network, Route, Url, is_plain_loopback};

use super::Destination;
use crate::environment::{Environment, Error};

/// Every variable that names a proxy.
pub(crate) const PROXY_VARIABLES: [&str; 6] =
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

/// Whether a variable of this name can change how a server is reached.
pub(crate) fn is_network_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let starts = ["SSL_CERT_", "NODE_TLS_", "NODE_EXTRA_CA_", "NODE_USE_"];
    name == "NO_PROXY"
        || PROXY_VARIABLES.contains(&&*name)
        || starts.iter().any(|start| name.starts_with(start))
}

impl Destination {
    /// How a host with these variables reaches `url`. The `authority_variables` name the files that it trusts.
    pub(crate) fn find(
        url: &str,
        variables: &Environment,
        authority_variables: &[&str],
    ) -> Result<Self, Error> {
        let parsed = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed =
            parsed.ok_or_else(|| Error("its base URL does not begin with https:// or http://".into()))?;
        let mut network = Network { route: Route::Direct, ..Network::default() };
        if !is_plain_loopback(&parsed) {
            check_tls_settings(variables)?;
            network.route = route(&parsed, variables)?;
            let files = authority_variables.iter().chain(&["SSL_CERT_FILE"]);
            let files = files.filter_map(|name| variables.variable(name));
            network.authorities = files.map(|file| variables.folder.join(file)).collect();
        }
        Ok(Self { url: url.to_owned(), network })
    }
}

fn check_tls_settings(variables: &Environment) -> Result<(), Error> {
    if variables.variable("NODE_TLS_REJECT_UNAUTHORIZED").is_some_and(|value| value == "0") {
        return Err(Error(
            "NODE_TLS_REJECT_UNAUTHORIZED is 0, and the governor always checks certificates".into(),
        ));
    }
    Ok(())
}

fn route(url: &Url, variables: &Environment) -> Result<Route, Error> {
    let Some(any_proxy) = PROXY_VARIABLES.iter().find(|name| variables.variable(name).is_some()) else {
        return Ok(Route::Direct);
    };
    if is_exempt(url, &in_either_case("NO_PROXY", variables)?.unwrap_or_default())? {
        return Ok(Route::Direct);
    }
    let name = if url.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    match in_either_case(name, variables)? {
        Some(proxy) if proxy.starts_with("http://") || proxy.starts_with("https://") => {
            Ok(Route::Through(proxy))
        }
        Some(_) => Err(Error(format!("{name} does not begin with http:// or https://"))),
        None => {
            Err(Error(format!("{any_proxy} is set without {name}, which programs take in different ways")))
        }
    }
}

fn in_either_case(name: &str, variables: &Environment) -> Result<Option<String>, Error> {
    let lower_name = name.to_ascii_lowercase();
    match (variables.variable(name), variables.variable(&lower_name)) {
        (Some(upper), Some(lower)) if upper != lower => Err(Error(format!("{name} and {lower_name} differ"))),
        (upper, lower) => Ok(upper.or(lower)),
    }
}

/// Whether `NO_PROXY` lists the server.
fn is_exempt(url: &Url, no_proxy: &str) -> Result<bool, Error> {
    let server = url.host_str().unwrap_or_default();
    let no_proxy = no_proxy.trim().to_ascii_lowercase();
    let entries: Vec<_> = no_proxy.split([',', ' ']).filter(|entry| !entry.is_empty()).collect();
    let is_listed = |entry: &&str| *entry == server || (entry.starts_with('.') && server.ends_with(entry));
    if no_proxy == "*" || entries.iter().any(is_listed) {
        return Ok(true);
    }
    let may_be_listed = |entry: &str| {
        let name = entry.split(':').next().unwrap_or_default().trim_start_matches(['*', '.']);
        let is_range_of_addresses = entry.contains('/') && url.domain().is_none();
        entry == "*" || is_range_of_addresses || server == name || server.ends_with(&format!(".{name}"))
    };
    match entries.into_iter().find(|entry| may_be_listed(entry)) {
        Some(entry) => Err(Error(format!(
            "programs differ on whether `{entry}` in NO_PROXY covers {server}: add that name to it"
        ))),
        None => Ok(false),
    }
}

/// The variables that keep a host's requests to the governor away from a company's proxy, which could read them.
pub(super) fn loopback_exemption(variables: &Environment) -> Vec<(String, String)> {
    if PROXY_VARIABLES.iter().all(|name| variables.variable(name).is_none()) {
        return Vec::new();
    }
    let exemption = |[name, other]: [&str; 2]| {
        let value = match variables.variable(name).or_else(|| variables.variable(other)) {
            Some(all) if all == "*" => all,
            Some(servers) => format!("{servers},127.0.0.1"),
            None => "127.0.0.1".to_owned(),
        };
        (name.to_owned(), value)
    };
    [["NO_PROXY", "no_proxy"], ["no_proxy", "NO_PROXY"]].map(exemption).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROXY: (&str, &str) = ("HTTPS_PROXY", "http://proxy.example:3128");

    fn route_with(variables: &[(&str, &str)]) -> Option<Route> {
        let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let environment = Environment { home: "/h".into(), folder: "/".into(), variables };
        Some(Destination::find("https://llm.corp.example/v1", &environment, &[]).ok()?.network.route)
    }

    #[test]
    fn settings_that_every_program_reads_alike_are_followed() {
        let through = Some(Route::Through(PROXY.1.into()));
        assert_eq!(route_with(&[]), Some(Route::Direct));
        assert_eq!(route_with(&[PROXY, ("ALL_PROXY", "socks5://proxy.example")]), through);
        assert_eq!(route_with(&[PROXY, ("no_proxy", "localhost, ::1,10.0.0.0/8,rp.example")]), through);
        for listed in ["*", "LLM.corp.example", "localhost,.corp.example"] {
            assert_eq!(route_with(&[PROXY, ("NO_PROXY", listed)]), Some(Route::Direct), "{listed}");
        }
    }

    #[test]
    fn any_other_setting_is_refused() {
        for listed in ["corp.example", "*.corp.example", "llm.corp.example:443", "localhost,*"] {
            assert_eq!(route_with(&[PROXY, ("NO_PROXY", listed)]), None, "{listed}");
        }
        assert_eq!(route_with(&[("HTTP_PROXY", PROXY.1)]), None);
        assert_eq!(route_with(&[("HTTPS_PROXY", "socks5://proxy.example")]), None);
        assert_eq!(route_with(&[PROXY, ("https_proxy", "http://other.example")]), None);
        assert_eq!(route_with(&[("NODE_TLS_REJECT_UNAUTHORIZED", "0")]), None);
    }
}
