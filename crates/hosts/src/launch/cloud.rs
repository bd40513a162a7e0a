//! The servers of the clouds. Each region has its own, and a host may use several in one run.

use std::sync::Arc;

use governor_aws::Signer;

use super::{Destination, Launch, Paths};
use crate::environment::{Environment, Error};

/// What is particular to an upstream in a cloud.
#[derive(Clone)]
pub struct Cloud {
    /// It is there if the host may sign its requests for AWS.
    pub signer: Option<Arc<Signer>>,
    /// The region of a request that names none. In Azure, it is the name of the user's resource.
    pub(crate) region: Option<String>,
    /// `None` if the user has given the host a base URL, which then holds for every request.
    pub(crate) servers: Option<Servers>,
    pub(crate) variables: Environment,
    pub(crate) authority_variables: &'static [&'static str],
}

/// What tells to which of a cloud's servers a host alone would have sent a request.
#[derive(Default)]
pub struct CloudRequest<'a> {
    /// Its path after the base URL.
    pub path: &'a str,
    /// The region in its signature.
    pub signed_for: Option<&'a str>,
    /// It has the header `api-key`, as only requests to Azure OpenAI do.
    pub has_azure_key: bool,
    /// Its body.
    pub body: &'a [u8],
}

/// The families of servers. Some have the path that the host puts after the server's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Servers {
    Bedrock(&'static str),
    Mantle(&'static str),
    /// OpenCode has one base URL for the models of both.
    BedrockOrMantle,
    ClaudeOnAws,
    Vertex,
    /// The servers of one resource, for which OpenCode has one base URL too.
    Azure,
}

impl Servers {
    pub(crate) fn base_url(self, region: &str, request: &CloudRequest<'_>) -> Result<String, Error> {
        check_name(region)?;
        let path = request.path;
        let lists_models =
            ["/inference-profiles", "/foundation-models"].iter().any(|start| path.starts_with(start));
        let is_for_open_model =
            || memchr::memmem::find(request.body, br#""model":"openai.gpt-oss"#).is_some();
        Ok(match self {
            Self::Bedrock(_) if lists_models => format!("https://bedrock.{region}.amazonaws.com"),
            Self::Bedrock(base) => format!("https://bedrock-runtime.{region}.amazonaws.com{base}"),
            Self::Mantle(base) => format!("https://bedrock-mantle.{region}.api.aws{base}"),
            Self::BedrockOrMantle if !["/responses", "/chat/completions"].contains(&path) => {
                Self::Bedrock("").base_url(region, request)?
            }
            Self::BedrockOrMantle if is_for_open_model() => Self::Mantle("/v1").base_url(region, request)?,
            Self::BedrockOrMantle => Self::Mantle("/openai/v1").base_url(region, request)?,
            Self::ClaudeOnAws => format!("https://aws-external-anthropic.{region}.api.aws"),
            Self::Vertex => match region {
                "global" => "https://aiplatform.googleapis.com/v1".to_owned(),
                "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com/v1"),
                _ => format!("https://{region}-aiplatform.googleapis.com/v1"),
            },
            Self::Azure if request.has_azure_key || path.is_empty() => {
                format!("https://{region}.openai.azure.com/openai/v1?api-version=v1")
            }
            Self::Azure if path.starts_with("/messages") => {
                format!("https://{region}.services.ai.azure.com/anthropic/v1")
            }
            Self::Azure => format!("https://{region}.services.ai.azure.com/models"),
        })
    }
}

/// Fails unless a name can be part of a URL without leading anywhere else.
pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(Error("the name of its region, project or resource is not valid".into()));
    }
    Ok(())
}

impl Cloud {
    /// A cloud that needs no signature, and whose base URL holds for every request.
    pub(crate) fn new(variables: &Environment, authority_variables: &'static [&'static str]) -> Self {
        Self { signer: None, region: None, servers: None, variables: variables.clone(), authority_variables }
    }

    /// The region of a request.
    pub fn region_of<'a>(&'a self, request: &CloudRequest<'a>) -> Option<&'a str> {
        if self.servers == Some(Servers::Vertex)
            && let Some((_, rest)) = request.path.split_once("/locations/")
        {
            return rest.split('/').next();
        }
        request.signed_for.or(self.region.as_deref())
    }

    /// The base URL of a request, unless all go to the upstream's own.
    pub fn destination(&self, request: &CloudRequest<'_>) -> Result<Option<Destination>, Error> {
        let Some(servers) = self.servers else { return Ok(None) };
        let region = self
            .region_of(request)
            .ok_or_else(|| Error("its region is not known, so set AWS_REGION".into()))?;
        self.find(&servers.base_url(region, request)?).map(Some)
    }

    fn find(&self, url: &str) -> Result<Destination, Error> {
        Destination::find(url, &self.variables, self.authority_variables)
    }

    /// Has the proxy forward `name` to this cloud, and returns the base URL that the host is to use instead of `url`.
    pub(crate) fn route(self, launch: &mut Launch<'_>, name: &str, url: &str) -> Result<String, Error> {
        let proxy_url = launch.route(name, self.find(url)?, Paths::Exact)?;
        launch.upstreams.last_mut().expect("it has just been added").cloud = Some(self);
        Ok(proxy_url)
    }

    /// The same for a host that chooses among these servers.
    pub(crate) fn route_to_servers(
        self,
        launch: &mut Launch<'_>,
        name: &str,
        servers: Servers,
        region: String,
    ) -> Result<String, Error> {
        let url = servers.base_url(&region, &CloudRequest::default())?;
        Self { servers: Some(servers), region: Some(region), ..self }.route(launch, name, &url)
    }
}
