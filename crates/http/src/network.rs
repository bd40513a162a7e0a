//! How a server is reached from a company's network: through which proxy, and with which certificates.

use std::path::{Path, PathBuf};
use std::{env, fs};

use reqwest::{Certificate, ClientBuilder, Identity};

use crate::{ClientError, describe};

/// The variables by which agents and their SDKs are told of a company's own certificate authority.
pub const AUTHORITY_VARIABLES: [&str; 4] =
    ["NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "CODEX_CA_CERTIFICATE"];

/// The network settings for one server.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Network {
    /// The way to the server.
    pub route: Route,
    /// PEM files with the certificate authorities that are trusted beside the system's.
    pub authorities: Vec<PathBuf>,
    /// The certificate to show to the server.
    pub client_certificate: Option<ClientCertificate>,
}

/// Whether a connection goes through a proxy.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Route {
    /// This process's `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` decide.
    #[default]
    FromEnvironment,
    /// It uses no proxy.
    Direct,
    /// It goes through the proxy at this URL.
    Through(String),
}

/// A client's certificate and its private key, each in a PEM file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClientCertificate {
    /// The certificate's file.
    pub certificate: PathBuf,
    /// The key's file.
    pub key: PathBuf,
}

impl Network {
    /// The settings in this process's environment.
    pub fn from_environment() -> Self {
        // On Linux, the system's store reads `SSL_CERT_FILE` itself.
        let openssl = cfg!(target_os = "macos").then_some("SSL_CERT_FILE");
        let files = AUTHORITY_VARIABLES
            .into_iter()
            .chain(openssl)
            .filter_map(env::var_os)
            .filter(|file| !file.is_empty());
        Self { authorities: files.map(PathBuf::from).collect(), ..Self::default() }
    }

    /// Checks that the proxy's URL and the files can be used. It leaves out the system's store, which is slow to load.
    pub fn check(&self) -> Result<(), ClientError> {
        let builder = self.apply(crate::base_builder())?.tls_certs_only([]);
        builder.build().map(drop).map_err(|error| ClientError(describe(error)))
    }

    pub(crate) fn apply(&self, mut builder: ClientBuilder) -> Result<ClientBuilder, ClientError> {
        builder = match &self.route {
            Route::FromEnvironment => builder,
            Route::Direct => builder.no_proxy(),
            Route::Through(url) => {
                let proxy = reqwest::Proxy::all(url);
                builder.proxy(proxy.map_err(|_| ClientError("the proxy's URL is not valid".into()))?)
            }
        };
        for file in &self.authorities {
            let certificates = Certificate::from_pem_bundle(&read(file)?);
            builder = builder.tls_certs_merge(certificates.map_err(|error| in_file(file, describe(error)))?);
        }
        if let Some(ClientCertificate { certificate, key }) = &self.client_certificate {
            let pem = [read(certificate)?, read(key)?].join(&b'\n');
            builder =
                builder.identity(Identity::from_pem(&pem).map_err(|error| in_file(key, describe(error)))?);
        }
        Ok(builder)
    }
}

fn read(file: &Path) -> Result<Vec<u8>, ClientError> {
    fs::read(file).map_err(|error| in_file(file, error))
}

fn in_file(file: &Path, problem: impl std::fmt::Display) -> ClientError {
    ClientError(format!("{}: {problem}", file.display()))
}
