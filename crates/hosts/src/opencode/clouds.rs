//! OpenCode's providers for Bedrock and Azure.

use serde_json::Value;

use super::configuration::{Configuration, expand_variables};
use super::launch::AUTHORITY_VARIABLES;
use crate::environment::{Environment, Error};
use crate::launch::aws::{self, AwsService};
use crate::launch::cloud::{Cloud, Servers};
use crate::launch::{Launch, untested};
use crate::settings::holds;

pub(super) const AZURE: &str = "azure";
pub(super) const BEDROCK: &str = "amazon-bedrock";
/// With one of these, OpenCode offers Bedrock's models.
pub(super) const BEDROCK_VARIABLES: [&str; 6] = [
    "AWS_ACCESS_KEY_ID",
    aws::TOKEN_VARIABLE,
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];
/// The options that have no effect on where a request goes.
const PLAIN_OPTIONS: [&str; 5] = ["apiKey", "chunkTimeout", "headers", "setCacheKey", "timeout"];

/// One of the providers, as it is configured.
pub(super) struct CloudProvider<'a> {
    pub id: &'a str,
    pub configuration: &'a Configuration,
    pub environment: &'a Environment,
}

impl CloudProvider<'_> {
    /// Has the proxy forward to Bedrock, and returns the base URL that OpenCode is to use for it.
    pub(super) fn route_bedrock(&self, launch: &mut Launch<'_>) -> Result<String, Error> {
        let own_url = self.option("endpoint")?.or(self.option("baseURL")?);
        self.check(&["baseURL", "endpoint", "profile", "region"], own_url.is_some())?;
        let profile = self.option("profile")?.map(|profile| ("AWS_PROFILE".to_owned(), profile));
        let region = self.option("region")?.or(self.environment.variable("AWS_REGION"));
        let service = AwsService {
            servers: Servers::BedrockOrMantle,
            agent: governor_aws::Agent::Exposed,
            own_url,
            region: region.or(Some("us-east-1".into())),
            variables: &self.environment.with_variables(profile),
            authority_variables: AUTHORITY_VARIABLES,
        };
        aws::prepare_replay(launch);
        Ok(service.route_signed(launch, self.id)?.0)
    }

    /// Likewise for Azure. Its SDK adds `/v1` and a query only to an address of Azure's own, so the proxy adds them.
    pub(super) fn route_azure(&self, launch: &mut Launch<'_>) -> Result<String, Error> {
        let own_url = self.option("baseURL")?;
        self.check(&["baseURL", "resourceName"], own_url.is_some())?;
        let cloud = Cloud::new(self.environment, AUTHORITY_VARIABLES);
        match own_url.as_deref().map(|url| url.trim_end_matches('/')) {
            Some(url) if url.ends_with(".openai.azure.com/openai") => {
                cloud.route(launch, self.id, &format!("{url}/v1?api-version=v1"))
            }
            Some(_) => Err(self.is_untested()),
            None => {
                let stored =
                    self.configuration.logins[AZURE]["metadata"]["resourceName"].as_str().map(str::to_owned);
                let resource = self
                    .option("resourceName")?
                    .or(stored)
                    .or(self.environment.variable("AZURE_RESOURCE_NAME"));
                cloud.route_to_servers(launch, self.id, Servers::Azure, resource.unwrap_or_default())
            }
        }
    }

    /// Fails if anything but the `followed` options may choose a model's address or its login.
    fn check(&self, followed: &[&str], has_own_url: bool) -> Result<(), Error> {
        let provider = self.settings();
        let mut options = provider["options"].as_object().into_iter().flat_map(|options| options.keys());
        let is_plain = options
            .all(|option| followed.contains(&&**option) || PLAIN_OPTIONS.contains(&&**option))
            && provider["npm"].is_null()
            && provider["api"].is_null()
            && !holds(provider, &["models", "*", "provider"], &|_| true)
            && self.configuration.logins[self.id]["type"].as_str().is_none_or(|kind| kind == "api");
        if !is_plain {
            return Err(self.is_untested());
        }
        if has_own_url { Ok(()) } else { self.configuration.check_plugins(self.id) }
    }

    fn settings(&self) -> &Value {
        &self.configuration.merged["provider"][self.id]
    }

    fn option(&self, name: &str) -> Result<Option<String>, Error> {
        let value = expand_variables(
            self.settings()["options"][name].as_str().unwrap_or_default(),
            self.environment,
        )?;
        Ok(Some(value).filter(|value| !value.is_empty()))
    }

    fn is_untested(&self) -> Error {
        untested(format_args!("OpenCode's provider `{}` in this configuration", self.id))
    }
}
