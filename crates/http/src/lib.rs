//! The HTTP clients for calls to other servers, and the listener of the servers on this machine.

mod listener;
mod network;

pub use reqwest::Url;
use reqwest::{Client, ClientBuilder, redirect};
use std::error::Error as _;
use std::sync::OnceLock;
use std::time::Duration;

pub use self::listener::{Listener, is_for_this_machine};
pub use self::network::{AUTHORITY_VARIABLES, ClientCertificate, Network, Route};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Routers drop idle connections without a word, and a request on such a one would hang. Many servers close theirs
/// after five seconds, and a request that meets that moment fails.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// A reply can be silent for minutes, so only probes can tell that its connection is dead.
const KEEPALIVE: Duration = Duration::from_secs(15);

/// Why no call can be made. It names no URL.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct ClientError(String);

/// A server, and a client for it. The client is made on first use, since loading certificates is slow.
#[derive(Debug)]
pub struct Server {
    /// Its base URL.
    pub url: Url,
    network: Network,
    client: OnceLock<Result<Client, ClientError>>,
}

impl Server {
    /// The server at `url`, which is reached with these settings.
    pub fn new(url: Url, network: Network) -> Self {
        Self { url, network, client: OnceLock::new() }
    }

    /// A client that follows no redirect and unpacks no body.
    pub fn client(&self) -> Result<&Client, ClientError> {
        let build =
            || builder(&self.url, &self.network)?.build().map_err(|error| ClientError(describe(error)));
        self.client.get_or_init(build).as_ref().map_err(Clone::clone)
    }
}

/// The settings for calls to `url`. Plain HTTP on loopback never goes through a proxy, which could not reach it.
pub fn builder(url: &Url, network: &Network) -> Result<ClientBuilder, ClientError> {
    if is_plain_loopback(url) {
        return Ok(base_builder().no_proxy().tls_certs_only([]));
    }
    network.apply(base_builder())
}

fn base_builder() -> ClientBuilder {
    #[expect(deprecated, reason = "the other provider takes minutes to compile")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if a provider has been installed already.
    _ = provider.install_default();
    Client::builder()
        // A redirect would carry the credentials to another server.
        .redirect(redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .tcp_keepalive(KEEPALIVE)
}

/// Whether `url` is on this machine, and needs no TLS.
pub fn is_plain_loopback(url: &Url) -> bool {
    url.scheme() == "http" && matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"))
}

/// The first cause of a failure, without its URL, which may hold a credential.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let first_cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    first_cause.map_or_else(|| error.to_string(), ToString::to_string)
}
