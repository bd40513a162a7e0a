//! Keeping credentials out of what is recorded. Only what is known to be harmless is kept.

use std::collections::BTreeMap;

use governor_aws::Signature;
use hyper::header::AUTHORIZATION;
use hyper::{HeaderMap, Uri};
use reqwest::Url;

/// The parameters of a query that choose the form of a reply.
const PLAIN_PARAMETERS: [&str; 3] = ["alt", "beta", "api-version"];
/// The headers of a reply that a client acts on.
const REPLY_HEADERS: [&str; 4] = ["content-type", "retry-after", "retry-after-ms", "x-should-retry"];
/// A header whose name has one of these words may hold a credential.
const SECRET_WORDS: [&str; 7] = ["auth", "key", "token", "secret", "cookie", "password", "signature"];
/// A shorter value is no real credential, and could be any word of a reply.
const MIN_SECRET_BYTES: usize = 8;

fn is_plain(parameter: &str) -> bool {
    parameter.split('=').next().is_some_and(|name| PLAIN_PARAMETERS.contains(&name))
}

/// The path with only the plain parameters of its query.
pub(crate) fn recordable_path(path: &str, uri: &Uri) -> String {
    match uri
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(|parameter| is_plain(parameter))
        .collect::<Vec<_>>()
    {
        parameters if parameters.is_empty() => path.to_owned(),
        parameters => format!("{path}?{}", parameters.join("&")),
    }
}

pub(crate) fn recordable_headers(headers: &HeaderMap) -> BTreeMap<String, String> {
    let value = |name| Some((String::from(name), headers.get(name)?.to_str().ok()?.to_owned()));
    governor_hosts::profiles()
        .flat_map(|host| host.reply_headers.iter().copied())
        .chain(REPLY_HEADERS)
        .filter_map(value)
        .collect()
}

/// The credentials of one request. A provider may quote one in an error.
#[derive(Default, Clone)]
pub(crate) struct Credentials(Vec<String>);

impl Credentials {
    pub(crate) fn of(headers: &HeaderMap, url: &Url) -> Self {
        let is_secret = |name: &str| SECRET_WORDS.iter().any(|word| name.contains(word));
        // Most words in a signature's header are plain ones, such as the names of other headers.
        let signature = Signature::of(headers);
        let is_signature = |name| name == AUTHORIZATION && signature.is_some();
        let in_headers = headers.iter().filter(|(name, _)| is_secret(name.as_str()) && !is_signature(*name));
        let words = in_headers
            .filter_map(|(_, value)| value.to_str().ok())
            .flat_map(|value| value.split([' ', ';', '=']));
        let parameters = url.query().unwrap_or_default().split('&').filter(|parameter| !is_plain(parameter));
        let in_url = parameters
            .filter_map(|parameter| parameter.rsplit('=').next())
            .chain([url.username()])
            .chain(url.password());
        let in_signature = signature.iter().flat_map(|signature| [signature.key_id, signature.value]);
        Self::default().and(words.chain(in_url).chain(in_signature))
    }

    pub(crate) fn and<'a>(mut self, secrets: impl Iterator<Item = &'a str>) -> Self {
        self.0.extend(secrets.filter(|secret| secret.len() >= MIN_SECRET_BYTES).map(str::to_owned));
        self
    }

    pub(crate) fn remove_from(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| {
            if text.contains(secret) { text.replace(secret, "[credential]") } else { text }
        })
    }
}
