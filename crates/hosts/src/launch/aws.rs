//! Pointing a host at the proxy for one of AWS's services.

use std::sync::Arc;

use governor_aws::{Agent, Profiles, Signer, Surroundings};

use super::cloud::{Cloud, CloudRequest, Servers};
use super::{Credential, Launch, LoginCheck, untested};
use crate::environment::{Environment, Error};

/// The variable with a key for Bedrock, which needs no signature.
pub(crate) const TOKEN_VARIABLE: &str = "AWS_BEARER_TOKEN_BEDROCK";
/// A look-up of credentials needs some region, and this one is AWS's own default.
const USUAL_REGION: &str = "us-east-1";
/// It stands in `doctor`'s line for a region that only the host's first request will name.
const UNKNOWN_REGION: &str = "your-region";

/// How a host calls one of AWS's services.
pub(crate) struct AwsService<'a> {
    pub servers: Servers,
    pub agent: Agent,
    /// The base URL that the user has given the host.
    pub own_url: Option<String>,
    /// The region, if the host is known to use it for every request that is not signed.
    pub region: Option<String>,
    /// The variables that the host runs with.
    pub variables: &'a Environment,
    pub authority_variables: &'static [&'static str],
}

impl AwsService<'_> {
    fn signer(&self) -> Result<Signer, Error> {
        let program = std::env::current_exe().map_err(|error| Error(error.to_string()))?;
        let Environment { folder, variables, .. } = self.variables.clone();
        let services: &[_] = match self.servers {
            Servers::Mantle(_) => &["bedrock-mantle"],
            Servers::BedrockOrMantle => &["bedrock", "bedrock-mantle"],
            Servers::ClaudeOnAws => &["aws-external-anthropic"],
            _ => &["bedrock"],
        };
        Ok(Signer::new(services, self.agent, Surroundings { program, folder, variables }))
    }

    /// Has the proxy forward to the service, and returns the base URL that the host is to use instead.
    pub(crate) fn route(
        self,
        launch: &mut Launch<'_>,
        name: &str,
        signer: Option<Arc<Signer>>,
    ) -> Result<String, Error> {
        let url = match &self.own_url {
            Some(url) => url.clone(),
            None => self.usual_url(signer.is_some())?,
        };
        let servers = self.own_url.is_none().then_some(self.servers);
        let cloud = Cloud {
            signer,
            region: self.region,
            servers,
            ..Cloud::new(self.variables, self.authority_variables)
        };
        cloud.route(launch, name, &url)
    }

    /// As [`AwsService::route`], for a host that signs its own requests. The base URL has the secret that lets it in.
    pub(crate) fn route_signed(
        self,
        launch: &mut Launch<'_>,
        name: &str,
    ) -> Result<(String, Arc<Signer>), Error> {
        let signer = Arc::new(self.signer()?);
        let url = self.route(launch, name, Some(signer.clone()))?;
        Ok((format!("{url}.{}", signer.secret()), signer))
    }

    fn usual_url(&self, is_signed: bool) -> Result<String, Error> {
        let profiles = profiles(self.variables)?;
        self.check_endpoint_settings(&profiles)?;
        let region = match self.region.as_deref() {
            Some(region) => region,
            None if is_signed && self.variables.variable(TOKEN_VARIABLE).is_none() => {
                profiles.chosen_setting("region").unwrap_or(UNKNOWN_REGION)
            }
            None => {
                return Err(Error("it is not known which region of AWS it uses, so set AWS_REGION".into()));
            }
        };
        // These parts of AWS have other domains.
        if ["cn-", "eusc-", "us-iso", "eu-iso"].iter().any(|start| region.starts_with(start)) {
            return Err(untested(format_args!("the region {region}")));
        }
        self.servers.base_url(region, &CloudRequest::default())
    }

    /// Fails if AWS's own settings may choose another server. The hosts differ in which of them they follow.
    fn check_endpoint_settings(&self, profiles: &Profiles) -> Result<(), Error> {
        if let Some(name) =
            self.variables.names().find(|name| chooses_server(name) && self.variables.is_on(name))
        {
            return Err(untested(name));
        }
        // An unknown program can choose any profile in its code.
        let is_set = |key: &&str| match self.agent {
            Agent::Unknown => profiles.any_has(key),
            _ => profiles.chosen_setting(key).is_some(),
        };
        let keys = ["endpoint_url", "services", "use_fips_endpoint", "use_dualstack_endpoint", "ca_bundle"];
        match keys.into_iter().find(is_set) {
            Some(key) => Err(untested(format_args!("`{key}` in a profile for AWS"))),
            None => Ok(()),
        }
    }
}

fn chooses_server(variable: &str) -> bool {
    ["AWS_ENDPOINT_URL", "AWS_USE_FIPS_ENDPOINT", "AWS_USE_DUALSTACK_ENDPOINT"].contains(&variable)
        || variable.starts_with("AWS_ENDPOINT_URL_BEDROCK")
}

/// Whether a variable has a say in where a request to Bedrock goes, or as whom.
pub(crate) fn chooses_server_or_identity(variable: &str) -> bool {
    let words = ["ACCESS_KEY", "BUNDLE", "CONFIG_FILE", "CREDENTIALS", "PROFILE", "ROLE", "TOKEN"];
    chooses_server(variable)
        || (variable.starts_with("AWS_") && words.iter().any(|word| variable.contains(word)))
}

pub(crate) fn profiles(variables: &Environment) -> Result<Profiles, Error> {
    Profiles::read(&variables.variables).map_err(|error| Error(error.to_string()))
}

fn files(variables: &Environment) -> [std::path::PathBuf; 2] {
    [
        variables.folder_from("AWS_CONFIG_FILE", ".aws/config"),
        variables.folder_from("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
    ]
}

/// Whether there is any sign of credentials for AWS. It starts nothing and calls nothing.
pub(crate) fn has_credentials(variables: &Environment) -> bool {
    let signs =
        ["AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_"];
    variables.names().any(|name| signs.iter().any(|sign| name.starts_with(sign)))
        || files(variables).iter().any(|file| file.exists())
}

/// Gives a host credentials with which to sign its requests in a replay, if it has none.
pub(crate) fn prepare_replay(launch: &mut Launch<'_>) {
    if launch.is_replay && !has_credentials(launch.environment) {
        launch.set("AWS_ACCESS_KEY_ID", "replay");
        launch.set("AWS_SECRET_ACCESS_KEY", "replay");
    }
}

/// Has a host start alone if the governor finds no credentials to sign with.
pub(crate) struct CredentialsCheck {
    pub signer: Arc<Signer>,
    pub region: Option<String>,
}

impl LoginCheck for CredentialsCheck {
    fn before_start(self: Arc<Self>) -> Result<(), Error> {
        self.signer
            .check(self.region.as_deref().unwrap_or(USUAL_REGION))
            .map_err(|error| Error(error.to_string()))
    }

    fn before_request(&self, _credential: &Credential<'_>) -> Result<(), Error> {
        Ok(())
    }
}
