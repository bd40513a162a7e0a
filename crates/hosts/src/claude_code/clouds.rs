//! Claude Code on Bedrock, Vertex AI and Foundry. Each has a variable that switches it on, and one for its base URL.

use std::sync::Arc;

use super::ClaudeCode;
use super::setup::{AUTHORITY_VARIABLES, Setup};
use crate::environment::{Environment, Error};
use crate::host::Host;
use crate::launch::aws::{AwsService, CredentialsCheck, TOKEN_VARIABLE};
use crate::launch::cloud::{Cloud, Servers, check_name};
use crate::launch::{Launch, untested};

const FOUNDRY_RESOURCE: &str = "ANTHROPIC_FOUNDRY_RESOURCE";

pub(super) struct Provider {
    /// The name of its upstream.
    name: &'static str,
    pub switch: &'static str,
    pub url_variable: &'static str,
    /// The variable with which Claude Code leaves the login to a gateway.
    skip_login: &'static str,
    kind: Kind,
}

enum Kind {
    Aws { servers: Servers, key_variable: &'static str },
    Vertex,
    Foundry,
}

pub(super) const PROVIDERS: [Provider; 5] = [
    Provider {
        name: "bedrock",
        switch: "CLAUDE_CODE_USE_BEDROCK",
        url_variable: "ANTHROPIC_BEDROCK_BASE_URL",
        skip_login: "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
        kind: Kind::Aws { servers: Servers::Bedrock(""), key_variable: TOKEN_VARIABLE },
    },
    Provider {
        name: "mantle",
        switch: "CLAUDE_CODE_USE_MANTLE",
        url_variable: "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
        skip_login: "CLAUDE_CODE_SKIP_MANTLE_AUTH",
        kind: Kind::Aws { servers: Servers::Mantle("/anthropic"), key_variable: TOKEN_VARIABLE },
    },
    Provider {
        name: "anthropic-aws",
        switch: "CLAUDE_CODE_USE_ANTHROPIC_AWS",
        url_variable: "ANTHROPIC_AWS_BASE_URL",
        skip_login: "CLAUDE_CODE_SKIP_ANTHROPIC_AWS_AUTH",
        kind: Kind::Aws { servers: Servers::ClaudeOnAws, key_variable: "ANTHROPIC_AWS_API_KEY" },
    },
    Provider {
        name: "vertex",
        switch: "CLAUDE_CODE_USE_VERTEX",
        url_variable: "ANTHROPIC_VERTEX_BASE_URL",
        skip_login: "CLAUDE_CODE_SKIP_VERTEX_AUTH",
        kind: Kind::Vertex,
    },
    Provider {
        name: "foundry",
        switch: "CLAUDE_CODE_USE_FOUNDRY",
        url_variable: "ANTHROPIC_FOUNDRY_BASE_URL",
        skip_login: "CLAUDE_CODE_SKIP_FOUNDRY_AUTH",
        kind: Kind::Foundry,
    },
];

/// The clouds that are switched on. Claude Code can use Bedrock and Mantle together.
pub(super) fn in_use(variables: &Environment) -> Result<Vec<&'static Provider>, Error> {
    let mut found = Vec::new();
    for provider in PROVIDERS.iter().filter(|provider| variables.is_on(provider.switch)) {
        // Claude Code treats any other value as off, and would then go to Anthropic.
        let value = variables.variable(provider.switch).unwrap_or_default();
        if !["1", "true", "yes", "on"].contains(&&*value.trim().to_ascii_lowercase()) {
            return Err(untested(format_args!("this value of {}", provider.switch)));
        }
        found.push(provider);
    }
    Ok(found)
}

impl Provider {
    pub(super) fn point_at_proxy(&self, launch: &mut Launch<'_>, setup: &Setup) -> Result<(), Error> {
        let variables = &setup.variables;
        let own_url = variables.variable(self.url_variable);
        let cloud = Cloud::new(variables, AUTHORITY_VARIABLES);
        let url = match (&self.kind, own_url) {
            (&Kind::Aws { servers, key_variable }, own_url) => {
                let region = variables.variable("AWS_REGION");
                let service = AwsService {
                    servers,
                    agent: governor_aws::Agent::Discreet,
                    own_url,
                    region,
                    variables,
                    authority_variables: AUTHORITY_VARIABLES,
                };
                let signs = variables.variable(key_variable).is_none() && !variables.is_on(self.skip_login);
                self.route_to_aws(launch, setup, service, signs)?
            }
            (_, Some(url)) => cloud.route(launch, self.name, &url)?,
            (Kind::Vertex, None) => {
                let region = variables.variable("CLOUD_ML_REGION").unwrap_or("us-east5".into());
                cloud.route_to_servers(launch, self.name, Servers::Vertex, region)?
            }
            (Kind::Foundry, None) => {
                let resource = variables.variable(FOUNDRY_RESOURCE).unwrap_or_default();
                check_name(&resource)?;
                // Claude Code refuses a resource beside a base URL.
                launch.set(FOUNDRY_RESOURCE, "");
                cloud.route(
                    launch,
                    self.name,
                    &format!("https://{resource}.services.ai.azure.com/anthropic"),
                )?
            }
        };
        launch.set(self.url_variable, url);
        if launch.is_replay {
            launch.set(self.skip_login, "1");
        }
        Ok(())
    }

    fn route_to_aws(
        &self,
        launch: &mut Launch<'_>,
        setup: &Setup,
        service: AwsService<'_>,
        signs: bool,
    ) -> Result<String, Error> {
        if !signs {
            const OTHER_REGION: &str = "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION";
            // Only a signature says which of the two regions a request is for.
            if service.own_url.is_none() && setup.variables.variable(OTHER_REGION).is_some() {
                return Err(untested(format_args!("{OTHER_REGION} beside a key")));
            }
            return service.route(launch, self.name, None);
        }
        setup.check_look_up_is_safe()?;
        let has_setting = |name| setup.layers.iter().any(|layer| layer.settings.get(name).is_some());
        if has_setting("awsCredentialExport") {
            return Err(untested("the setting `awsCredentialExport`"));
        }
        let region = service.region.clone();
        let (url, signer) = service.route_signed(launch, self.name)?;
        // With this setting, Claude Code logs in by itself if it has no credentials yet.
        if !has_setting("awsAuthRefresh") {
            launch.login_checks.push((ClaudeCode.name(), Arc::new(CredentialsCheck { signer, region })));
        }
        Ok(url)
    }
}
