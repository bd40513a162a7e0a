//! Where a request goes. Only its first path segment has a say in that, and in a cloud its region.

use std::collections::BTreeMap;
use std::sync::Arc;

use governor_aws::{Signature, Signer};
use governor_hosts::{Cloud, CloudRequest, Destination, Paths, Upstream};
use governor_http::Server;
use hyper::{HeaderMap, Uri};
use parking_lot::Mutex;
use reqwest::Url;

/// An upstream cannot be used. The message leaves out its URL, which may hold a credential.
#[derive(Debug, thiserror::Error)]
#[error("the upstream {name:?} {problem}")]
pub struct BadUpstream {
    name: String,
    problem: &'static str,
}

/// The upstreams by name.
pub struct Upstreams(BTreeMap<String, Target>);

struct Target {
    server: Arc<Server>,
    for_login: Option<(&'static str, Arc<Server>)>,
    paths: Paths,
    cloud: Option<Cloud>,
    /// The cloud's servers that have been used, by their addresses.
    regional: Mutex<BTreeMap<String, Arc<Server>>>,
}

/// The way of one request.
pub(crate) struct Route {
    pub server: Arc<Server>,
    pub url: Url,
    pub is_cloud: bool,
    /// It is there if the request must be signed anew.
    pub signing: Option<Signing>,
}

#[derive(Clone)]
pub(crate) struct Signing {
    pub signer: Arc<Signer>,
    pub region: String,
}

impl Upstreams {
    /// Checks each upstream. Of two with one name, the later counts.
    pub fn new(upstreams: impl IntoIterator<Item = Upstream>) -> Result<Self, BadUpstream> {
        let latest: BTreeMap<_, _> =
            upstreams.into_iter().map(|upstream| (upstream.name.clone(), upstream)).collect();
        let check = |(name, upstream): (String, Upstream)| {
            let refused = |problem| BadUpstream { name: name.clone(), problem };
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
                return Err(refused("needs a name of letters, digits, `-` and `_`"));
            }
            let server = |Destination { url, network }| {
                let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.ok_or_else(|| refused("needs a URL that begins with https:// or http://"))?;
                Ok(Arc::new(Server::new(url, network)))
            };
            let for_login = match upstream.for_login {
                Some((header, destination)) => Some((header, server(destination)?)),
                None => None,
            };
            let target = Target {
                server: server(upstream.destination)?,
                for_login,
                paths: upstream.paths,
                cloud: upstream.cloud,
                regional: Mutex::default(),
            };
            Ok((name, target))
        };
        latest.into_iter().map(check).collect::<Result<_, _>>().map(Self)
    }

    /// Whether the route of a request to this path may depend on its body, and its signature does.
    pub(crate) fn needs_body(&self, path: &str) -> bool {
        self.0.get(split_path(path).0).is_some_and(|target| target.cloud.is_some())
    }

    /// The route of a request, or why it has none.
    pub(crate) fn resolve(&self, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Result<Route, String> {
        let (name, rest) = split_path(uri.path());
        let Some(target) = self.0.get(name) else {
            let names: Vec<_> = self.0.keys().map(|name| format!("/{name}")).collect();
            return Err(format!("the path must begin with the name of an upstream: {}", names.join(", ")));
        };
        let login = target.for_login.as_ref().filter(|(header, _)| headers.contains_key(*header));
        let mut server = login.map_or(&target.server, |(_, server)| server).clone();
        let mut signing = None;
        if let Some(cloud) = &target.cloud {
            let signed_for = Signature::of(headers).map(|signature| signature.region);
            let request =
                CloudRequest { path: rest, signed_for, has_azure_key: headers.contains_key("api-key"), body };
            let found = cloud
                .destination(&request)
                .map_err(|problem| format!("the request has no server: {problem}"))?;
            if let Some(destination) = found {
                server = target.regional_server(destination)?;
            }
            let signer = if signed_for.is_some() { cloud.signer.clone() } else { None };
            signing = signer
                .zip(cloud.region_of(&request))
                .map(|(signer, region)| Signing { signer, region: region.into() });
        }
        let url = url_below(&server.url, rest, uri.query(), target.paths)?;
        Ok(Route { server, url, is_cloud: target.cloud.is_some(), signing })
    }
}

impl Target {
    fn regional_server(&self, Destination { url, network }: Destination) -> Result<Arc<Server>, String> {
        let parsed = Url::parse(&url).map_err(|problem| problem.to_string())?;
        Ok(self.regional.lock().entry(url).or_insert_with(|| Server::new(parsed, network).into()).clone())
    }
}

fn url_below(base_url: &Url, rest: &str, query: Option<&str>, paths: Paths) -> Result<Url, String> {
    let mut url = base_url.clone();
    let base = base_url.path().trim_end_matches('/');
    url.set_path(&join(base, rest, paths));
    if !url.path().strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
        return Err("the path leads out of the upstream's base URL".into());
    }
    let query = base_url.query().into_iter().chain(query).collect::<Vec<_>>().join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    Ok(url)
}

fn join(base: &str, rest: &str, paths: Paths) -> String {
    let has_version = base.ends_with("/v1");
    let lacks_version =
        !has_version && ["/messages", "/models", "/files"].iter().any(|start| rest.starts_with(start));
    match (paths, rest.strip_prefix("/v1/")) {
        (Paths::DropRepeatedV1 | Paths::EnsureV1, Some(rest)) if has_version => format!("{base}/{rest}"),
        (Paths::EnsureV1, None) if lacks_version => format!("{base}/v1{rest}"),
        _ => format!("{base}{rest}"),
    }
}

/// The upstream's name in a path of the proxy, and the rest.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    let (first, rest) = split_first_segment(path);
    (first.split('.').next().unwrap_or_default(), rest)
}

/// The secret that follows the upstream's name, as in `/bedrock.SECRET/model`.
pub(crate) fn secret_in(path: &str) -> Option<&str> {
    Some(split_first_segment(path).0.split_once('.')?.1)
}

fn split_first_segment(path: &str) -> (&str, &str) {
    let path = path.strip_prefix('/').unwrap_or(path);
    path.split_at(path.find('/').unwrap_or(path.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(base: &str, path: &str) -> Result<String, String> {
        let upstreams = Upstreams::new([Upstream::new("work", base)]).unwrap();
        upstreams.resolve(&path.parse().unwrap(), &HeaderMap::new(), b"").map(|route| route.url.into())
    }

    #[test]
    fn the_rest_of_the_path_and_the_query_go_to_the_base_url() {
        assert_eq!(
            resolve("https://a.example/", "/work/v1/messages?beta=true").unwrap(),
            "https://a.example/v1/messages?beta=true"
        );
        assert_eq!(
            resolve("https://a.example/x?v=1", "/work/y?w=2").unwrap(),
            "https://a.example/x/y?v=1&w=2"
        );
        for path in ["/work/responses", "/work/v1/responses"] {
            assert_eq!(resolve("https://a.example/v1", path).unwrap(), "https://a.example/v1/responses");
        }
    }

    #[test]
    fn no_path_leaves_the_base_url() {
        for path in ["/other/v1", "/work/../admin", "/work/%2e%2e/x2", "/work@b.example/"] {
            assert!(resolve("https://a.example/x", path).is_err(), "{path}");
        }
        assert_eq!(
            resolve("https://a.example", "/work//b.example/").unwrap(),
            "https://a.example//b.example/"
        );
    }

    #[test]
    fn a_subscription_login_has_a_base_url_of_its_own() {
        let upstream = Upstream {
            for_login: Some(("account", Upstream::new("", "https://b.example/login").destination)),
            ..Upstream::new("work", "https://a.example")
        };
        let headers = HeaderMap::from_iter([("account".parse().unwrap(), "1".parse().unwrap())]);
        let upstreams = Upstreams::new([upstream]).unwrap();
        let url = upstreams.resolve(&"/work/responses".parse().unwrap(), &headers, b"").unwrap().url;
        assert_eq!(url.as_str(), "https://b.example/login/responses");
    }

    #[test]
    fn only_anthropics_upstream_gains_a_version_and_a_users_own_base_url_is_never_changed() {
        assert_eq!(join("", "/messages", Paths::EnsureV1), "/v1/messages");
        assert_eq!(join("", "/v1/messages", Paths::EnsureV1), "/v1/messages");
        assert_eq!(join("", "/api/hello", Paths::EnsureV1), "/api/hello");
        assert_eq!(join("/team", "/messages", Paths::DropRepeatedV1), "/team/messages");
        assert_eq!(join("/v1", "/v1/messages", Paths::Exact), "/v1/v1/messages");
    }
}
