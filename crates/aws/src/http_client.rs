//! Lets AWS's library make its calls, such as those for a single sign-on, with the governor's set-up of HTTP.

use std::time::Duration;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;
use governor_http::{Network, Route};

#[derive(Debug)]
pub(crate) struct HttpClient;

impl aws_smithy_runtime_api::client::http::HttpClient for HttpClient {
    fn http_connector(&self, settings: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        SharedHttpConnector::new(Connector { connect_timeout: settings.connect_timeout() })
    }
}

#[derive(Debug, Clone, Copy)]
struct Connector {
    connect_timeout: Option<Duration>,
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let connector = *self;
        HttpConnectorFuture::new(async move { connector.send(request).await.map_err(ConnectorError::io) })
    }
}

impl Connector {
    async fn send(self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let request = request.try_into_http1x()?.map(|body| body.bytes().unwrap_or_default().to_vec());
        let request = reqwest::Request::try_from(request)?;
        let mut network = Network::from_environment();
        // Only the machine's own source of credentials is called without TLS, and no proxy may read its answer.
        if request.url().scheme() == "http" {
            network.route = Route::Direct;
        }
        let mut builder = governor_http::builder(request.url(), &network)?;
        if let Some(timeout) = self.connect_timeout {
            builder = builder.connect_timeout(timeout);
        }
        let reply = builder.build()?.execute(request).await?;
        let mut response = hyper::Response::new(SdkBody::empty());
        *response.status_mut() = reply.status();
        *response.headers_mut() = reply.headers().clone();
        *response.body_mut() = reply.bytes().await?.into();
        Ok(response.try_into()?)
    }
}
