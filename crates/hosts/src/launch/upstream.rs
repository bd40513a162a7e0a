//! Where the proxy forwards to.

use governor_http::Network;

use super::Cloud;

/// A provider that the proxy forwards to.
#[derive(Clone)]
pub struct Upstream {
    /// The first part of the proxy's paths for it.
    pub name: String,
    /// Where its requests go.
    pub destination: Destination,
    /// A header that only a subscription login sends, and where such requests go.
    pub for_login: Option<(&'static str, Destination)>,
    /// How a request's path is joined to the base URL.
    pub paths: Paths,
    /// It is there if the provider is a cloud.
    pub cloud: Option<Cloud>,
}

/// A base URL, and how it is reached.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    /// The base URL.
    pub url: String,
    /// The proxy and the certificates.
    pub network: Network,
}

/// How a request's path is joined to a base URL. Clients differ in whether `/v1` belongs to the one or to the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Paths {
    /// As it is. The user has given the client this base URL, so the two fit.
    Exact,
    /// A `/v1` that both have stands only once.
    DropRepeatedV1,
    /// Likewise, and a `/v1` that neither has is added.
    EnsureV1,
}

impl Upstream {
    /// The base URL of Anthropic's API.
    pub const ANTHROPIC: &str = "https://api.anthropic.com";
    /// The base URL of OpenAI's API.
    pub const OPENAI: &str = "https://api.openai.com/v1";
    pub(crate) const GEMINI: &str = "https://generativelanguage.googleapis.com";

    /// An upstream for any client, which is reached with this process's network settings.
    pub fn new(name: impl Into<String>, url: impl Into<String>) -> Self {
        let name = name.into();
        // The Vercel AI SDK expects the version in Anthropic's base URL, and Anthropic's own SDKs do not.
        let paths = if name == "anthropic" { Paths::EnsureV1 } else { Paths::DropRepeatedV1 };
        let destination = Destination { url: url.into(), network: Network::from_environment() };
        Self { name, destination, for_login: None, paths, cloud: None }
    }

    /// The three providers' own APIs.
    pub fn defaults() -> [Self; 3] {
        [
            Self::new("anthropic", Self::ANTHROPIC),
            Self::new("openai", Self::OPENAI),
            Self::new("gemini", Self::GEMINI),
        ]
    }
}

impl Destination {
    /// The server's name and port. The rest of the URL is left out, because it may hold a credential.
    pub fn origin(&self) -> String {
        governor_http::Url::parse(&self.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }
}
