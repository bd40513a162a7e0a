//! The HTTP clients for calls to other servers, and the listener of the servers on this machine.

mod listener;

use std::error::Error as _;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

use reqwest::{Certificate, Client, ClientBuilder, Url, redirect};

pub use self::listener::Listener;

/// The variables by which agents and their SDKs are told of a company's own certificate authority. `SSL_CERT_FILE`
/// and `SSL_CERT_DIR` are read with the system's store.
const CERTIFICATE_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];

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

/// Clients that follow no redirect and unpack no body. Each is made on first use, since loading certificates is slow.
#[derive(Debug, Default)]
pub struct Clients {
    loopback: OnceLock<Result<Client, ClientError>>,
    remote: OnceLock<Result<Client, ClientError>>,
}

impl Clients {
    /// The client for `url`.
    pub fn for_url(&self, url: &Url) -> Result<&Client, ClientError> {
        let client = if is_plain_loopback(url) { &self.loopback } else { &self.remote };
        let build = || builder(url)?.build().map_err(|error| ClientError(describe(error)));
        client.get_or_init(build).as_ref().map_err(Clone::clone)
    }
}

/// The settings for calls to `url`. They obey `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, except for plain HTTP on
/// loopback. No redirect is followed, because it would carry the credentials to another server.
pub fn builder(url: &Url) -> Result<ClientBuilder, ClientError> {
    #[expect(deprecated, reason = "the other provider takes minutes to compile")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if a provider has been installed already.
    _ = provider.install_default();
    let builder = Client::builder().redirect(redirect::Policy::none()).retry(reqwest::retry::never());
    let builder =
        builder.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT).tcp_keepalive(KEEPALIVE);
    Ok(match is_plain_loopback(url) {
        true => builder.no_proxy().tls_certs_only([]),
        false => builder.tls_certs_merge(extra_certificates()?),
    })
}

fn is_plain_loopback(url: &Url) -> bool {
    url.scheme() == "http" && matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"))
}

fn extra_certificates() -> Result<Vec<Certificate>, ClientError> {
    let mut certificates = Vec::new();
    for name in
        governor_hosts::profiles().filter_map(|host| host.certificate_variable).chain(CERTIFICATE_VARIABLES)
    {
        let Some(file) = env::var_os(name).filter(|file| !file.is_empty()) else { continue };
        let bundle = fs::read(file).map_err(|error| ClientError(format!("{name}: {error}")))?;
        let found = Certificate::from_pem_bundle(&bundle);
        certificates.extend(found.map_err(|error| ClientError(format!("{name}: {}", describe(error))))?);
    }
    Ok(certificates)
}

/// The first cause of a failure, without its URL, which may hold a credential.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let first_cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    first_cause.map_or_else(|| error.to_string(), ToString::to_string)
}
