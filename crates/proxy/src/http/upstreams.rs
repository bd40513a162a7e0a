//! Where a request goes. Only its first path segment has a say in that.

use std::collections::BTreeMap;

use governor_hosts::{Destination, Paths, Upstream};
use governor_http::Server;
use hyper::{HeaderMap, Uri};
use reqwest::Url;

/// An upstream cannot be used. The message leaves out its URL, which may hold a credential.
#[derive(Debug, thiserror::Error)]
#[error("the upstream {name:?} {problem}")]
pub struct BadUpstream {
    name: String,
    problem: &'static str,
}

/// The upstreams by name.
#[derive(Debug)]
pub struct Upstreams(BTreeMap<String, Target>);

#[derive(Debug)]
struct Target {
    server: Server,
    for_login: Option<(&'static str, Server)>,
    paths: Paths,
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
                Ok(Server::new(url, network))
            };
            let for_login = match upstream.for_login {
                Some((header, destination)) => Some((header, server(destination)?)),
                None => None,
            };
            let target = Target { server: server(upstream.destination)?, for_login, paths: upstream.paths };
            Ok((name, target))
        };
        latest.into_iter().map(check).collect::<Result<_, _>>().map(Self)
    }

    /// The server and the URL for a request, or why it has none.
    pub(crate) fn resolve(&self, uri: &Uri, headers: &HeaderMap) -> Result<(&Server, Url), String> {
        let (name, rest) = split_path(uri.path());
        let Some(target) = self.0.get(name) else {
            let names: Vec<_> = self.0.keys().map(|name| format!("/{name}")).collect();
            return Err(format!("the path must begin with the name of an upstream: {}", names.join(", ")));
        };
        let login = target.for_login.as_ref().filter(|(header, _)| headers.contains_key(*header));
        let server = login.map_or(&target.server, |(_, server)| server);
        let mut url = server.url.clone();
        let base = url.path().trim_end_matches('/').to_owned();
        url.set_path(&join(&base, rest, target.paths));
        if !url.path().strip_prefix(&base).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
            return Err("the path leads out of the upstream's base URL".into());
        }
        let query = url.query().into_iter().chain(uri.query()).collect::<Vec<_>>().join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        Ok((server, url))
    }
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
    let path = path.strip_prefix('/').unwrap_or(path);
    path.split_at(path.find('/').unwrap_or(path.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(base: &str, path: &str) -> Result<String, String> {
        let upstreams = Upstreams::new([Upstream::new("work", base)]).unwrap();
        upstreams.resolve(&path.parse().unwrap(), &HeaderMap::new()).map(|(_, url)| url.into())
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
        let (_, url) = upstreams.resolve(&"/work/responses".parse().unwrap(), &headers).unwrap();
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
