//! Codex's built-in providers for Bedrock and Vertex AI.

use std::sync::Arc;

use governor_aws::Agent;

use super::Codex;
use super::configuration::{Configuration, user_folder};
use super::launch::AUTHORITY_VARIABLES;
use crate::environment::{Environment, Error};
use crate::host::Host;
use crate::launch::aws::{AwsService, CredentialsCheck, TOKEN_VARIABLE, prepare_replay, profiles};
use crate::launch::cloud::{Cloud, Servers, check_name};
use crate::launch::{Launch, env_file, untested};
use crate::settings;

/// One of the providers, as it is configured.
pub(super) struct CloudProvider<'a> {
    id: &'a str,
    configuration: &'a Configuration,
    /// With those of Codex's own `.env` file.
    variables: Environment,
}

impl<'a> CloudProvider<'a> {
    pub(super) const IDS: [&'static str; 3] = ["amazon-bedrock", "amazon-bedrock-runtime", "gcp"];

    pub(super) fn read(
        id: &'a str,
        configuration: &'a Configuration,
        environment: &Environment,
    ) -> Result<Self, Error> {
        let is_for_cloud = |name: &str| name.starts_with("AWS_") || name.starts_with("GOOGLE_CLOUD_");
        let from_file = env_file::read(&user_folder(environment).join(".env"), is_for_cloud)?;
        Ok(Self { id, configuration, variables: environment.with_variables(from_file) })
    }

    /// Returns the base URL that Codex is to use.
    pub(super) fn route(&self, launch: &mut Launch<'_>) -> Result<String, Error> {
        match self.id {
            "amazon-bedrock" => self.route_bedrock(launch, Servers::Mantle("/openai/v1")),
            "amazon-bedrock-runtime" => self.route_bedrock(launch, Servers::Bedrock("/openai/v1")),
            _ => self.route_vertex(launch),
        }
    }

    fn route_vertex(&self, launch: &mut Launch<'_>) -> Result<String, Error> {
        let url = match self.text(&["base_url"]) {
            Some(url) => url,
            None => {
                let project = self.text(&["project_id"]).or(self.variables.variable("GOOGLE_CLOUD_PROJECT"));
                let project = project.unwrap_or_default();
                let location = self.text(&["location"]).or(self.variables.variable("GOOGLE_CLOUD_LOCATION"));
                let location = location.unwrap_or("global".into());
                check_name(&project).and(check_name(&location))?;
                format!(
                    "https://aiplatform.googleapis.com/v1/projects/{project}/locations/{location}/publishers/openai/v1"
                )
            }
        };
        Cloud::new(&self.variables, AUTHORITY_VARIABLES).route(launch, self.id, &url)
    }

    fn route_bedrock(&self, launch: &mut Launch<'_>, servers: Servers) -> Result<String, Error> {
        self.check_bedrock_login()?;
        let variables = self.variables_with_profile();
        let region = self.text(&["aws", "region"]);
        let region = region.or_else(|| {
            ["AWS_REGION", "AWS_DEFAULT_REGION"].iter().find_map(|name| variables.variable(name))
        });
        let region = region.or(profiles(&variables)?.chosen_setting("region").map(str::to_owned));
        let region = Some(region.ok_or_else(|| Error("it is not known which region of AWS it uses".into()))?);
        let service = AwsService {
            servers,
            agent: Agent::Exposed,
            own_url: self.text(&["base_url"]),
            region: region.clone(),
            variables: &variables,
            authority_variables: AUTHORITY_VARIABLES,
        };
        let uses_token =
            variables.variable(TOKEN_VARIABLE).is_some() && self.text(&["aws", "profile"]).is_none();
        if uses_token || self.get(&["auth"]).is_some() {
            return service.route(launch, self.id, None);
        }
        let (url, signer) = service.route_signed(launch, self.id)?;
        prepare_replay(launch);
        // With this key, Codex logs in by itself if it has no credentials yet.
        if self.get(&["aws", "auth_refresh"]).is_none() {
            launch.login_checks.push((Codex.name(), Arc::new(CredentialsCheck { signer, region })));
        }
        Ok(url)
    }

    /// Fails if Codex may have credentials that AWS's library does not find.
    fn check_bedrock_login(&self) -> Result<(), Error> {
        let table = ["model_providers", self.id, "aws"];
        if let Some(key) = self
            .configuration
            .keys(&table)
            .find(|key| !["profile", "region", "auth_refresh"].contains(&key.as_str()))
        {
            return Err(untested(format_args!("`aws.{key}` in Codex's provider `{}`", self.id)));
        }
        let login = settings::read(&user_folder(&self.variables).join("auth.json"))?;
        let mut members = login.as_object().into_iter().flatten();
        let is_stored = members.any(|(name, value)| name.contains("bedrock") && !value.is_null());
        if is_stored
            || self.configuration.text(&["cli_auth_credentials_store"]).is_some_and(|store| store != "file")
        {
            return Err(untested("a login for Bedrock that Codex may have stored itself"));
        }
        Ok(())
    }

    /// A profile in Codex's configuration outranks the keys in its variables.
    fn variables_with_profile(&self) -> Environment {
        let Some(profile) = self.text(&["aws", "profile"]) else { return self.variables.clone() };
        let mut variables = self.variables.with_variables([("AWS_PROFILE".into(), profile)]);
        variables.variables.retain(|name, _| name != "AWS_ACCESS_KEY_ID");
        variables
    }

    fn get(&self, key: &[&str]) -> Option<&toml::Value> {
        self.configuration.get(&[&["model_providers", self.id], key].concat())
    }

    fn text(&self, key: &[&str]) -> Option<String> {
        Some(self.get(key)?.as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
    }
}
