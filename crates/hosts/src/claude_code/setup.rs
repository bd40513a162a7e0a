//! The set-ups of Claude Code that are known to work behind the proxy: Anthropic's API, a gateway to it, or a cloud.

use std::ffi::OsString;
use std::path::Path;

use governor_http::{ClientCertificate, Url};
use serde_json::Value;

use super::settings::{Layer, MANAGED_FOLDER, Source, files, layers, state_file, user_folder};
use super::{clouds, valid_settings};
use crate::environment::{Environment, Error};
use crate::launch::network::is_network_variable;
use crate::launch::{Destination, Upstream, aws, options, untested};
use crate::settings;

pub(super) const BASE_URL: &str = "ANTHROPIC_BASE_URL";
pub(super) const AUTHORITY_VARIABLES: &[&str] = &["NODE_EXTRA_CA_CERTS"];

/// The variables whose names begin like this choose a provider, a login or a way to reach it.
const CONNECTION_PREFIXES: [&str; 12] = [
    "ANTHROPIC_",
    "CLAUDE_CODE_CERT_",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_CUSTOM_OAUTH_",
    "CLAUDE_CODE_HOST_",
    "CLAUDE_CODE_HTTP",
    "CLAUDE_CODE_MANAGED_",
    "CLAUDE_CODE_OAUTH_",
    "CLAUDE_CODE_PROVIDER_",
    "CLAUDE_CODE_PROXY_",
    "CLAUDE_CODE_USE_",
    "_CLAUDE_CODE_",
];

/// The patterns for those among them that the launch follows, or that have no effect on it.
const KNOWN_VARIABLES: [&str; 10] = [
    "ANTHROPIC_{AUTH_TOKEN,BASE_URL,BETAS,CUSTOM_HEADERS,LOG}",
    "ANTHROPIC_*KEY",
    "ANTHROPIC_*MODEL*",
    // A cloud's settings count only together with its `CLAUDE_CODE_USE_` variable.
    "ANTHROPIC_{AWS,BEDROCK,FOUNDRY,GOOGLE_CLOUD,VERTEX}_*",
    "CLAUDE_CODE_CLIENT_{CERT,KEY}",
    "CLAUDE_CODE_OAUTH_{TOKEN,REFRESH_TOKEN,SCOPES}",
    "CLAUDE_CODE_USE_{ANTHROPIC_AWS,BEDROCK,FOUNDRY,MANTLE,VERTEX}",
    "CLAUDE_CODE_USE_COWORK_PLUGINS",
    "CLAUDE_CODE_USE_NATIVE_FILE_SEARCH",
    "CLAUDE_CODE_USE_POWERSHELL_TOOL",
];

/// The settings that an organisation can put on a machine with no effect on the proxy or on the recall tool.
const KNOWN_MANAGED_SETTINGS: [&str; 13] = [
    "$schema",
    "attribution",
    "availableModels",
    "cleanupPeriodDays",
    "companyAnnouncements",
    "enabledPlugins",
    "env",
    "extraKnownMarketplaces",
    "hooks",
    "model",
    "permissions",
    "sandbox",
    "strictKnownMarketplaces",
];

/// A set-up that is known to work.
pub(super) struct Setup {
    /// Its settings. An earlier layer wins.
    pub layers: Vec<Layer>,
    /// The variables that it runs with. Those in its settings outrank the real environment.
    pub variables: Environment,
    /// The variables without those in the project's settings. It asks for its organisation's rules with these.
    pub variables_at_start: Environment,
    is_trusted: bool,
}

impl Setup {
    /// Reads the set-up of a run with these arguments, or says why it is not known to work.
    pub(super) fn read(environment: &Environment, arguments: &[OsString]) -> Result<Self, Error> {
        // With these it passes over some of its settings.
        if let Some(option) = options::find(arguments, &["--restricted", "--safe-mode", "--managed-settings"])
        {
            return Err(untested(option));
        }
        let mut layers: Vec<_> =
            layers(environment, &environment.folder, arguments).into_iter().collect::<Result<_, _>>()?;
        let state = Layer { source: Source::User, settings: settings::read(&state_file(environment))? };
        let is_trusted = is_trusted(environment, &state.settings);
        layers.push(Layer {
            source: Source::User,
            settings: serde_json::json!({"env": state.settings["env"]}),
        });

        let from_last = || layers.iter().rev();
        let variables = environment.with_variables(from_last().flat_map(Layer::variables));
        let own_layers = from_last().filter(|layer| layer.source != Source::Project);
        let variables_at_start = environment.with_variables(own_layers.flat_map(Layer::variables));

        check_variables(&variables)?;
        check_stored_logins(&variables)?;
        check_device_policies()?;
        check_files_with_addresses(environment, arguments)?;
        check_other_project_files(environment, is_routing_variable)?;
        for layer in &layers {
            check_layer(layer, is_trusted)?;
        }
        Ok(Self { layers, variables, variables_at_start, is_trusted })
    }

    /// Where its requests go.
    pub(super) fn destination(&self) -> Result<Destination, Error> {
        let url = self.variables.variable(BASE_URL).unwrap_or(Upstream::ANTHROPIC.to_owned());
        let mut destination = Destination::find(&url, &self.variables, AUTHORITY_VARIABLES)?;
        let file = |name| self.variables.variable(name).map(|file| self.variables.folder.join(file));
        destination.network.client_certificate =
            match (file("CLAUDE_CODE_CLIENT_CERT"), file("CLAUDE_CODE_CLIENT_KEY")) {
                (Some(certificate), Some(key)) => Some(ClientCertificate { certificate, key }),
                (None, None) => None,
                _ => return Err(untested("only one of CLAUDE_CODE_CLIENT_CERT and CLAUDE_CODE_CLIENT_KEY")),
            };
        Ok(destination)
    }

    /// Fails unless credentials for AWS can be looked up with its variables. That may run a program which they name.
    pub(super) fn check_look_up_is_safe(&self) -> Result<(), Error> {
        check_other_project_files(&self.variables, aws::chooses_server_or_identity)?;
        let mut of_project =
            self.layers.iter().filter(|layer| layer.source == Source::Project).flat_map(Layer::variables);
        match of_project.find(|(name, _)| !name.ends_with("REGION") && !name.contains("MODEL")) {
            Some((name, _)) if !self.is_trusted => Err(untrusted(&name)),
            _ => Ok(()),
        }
    }

    /// Whether a file or `--settings` gives this variable, so that the real environment cannot change it.
    pub(super) fn has_in_settings(&self, name: &str) -> bool {
        self.layers.iter().any(|layer| layer.settings["env"].get(name).is_some())
    }
}

/// The base URL of the user's own gateway, if they have one.
pub(super) fn gateway(variables: &Environment) -> Option<String> {
    let is_anthropic = |url: &str| {
        Url::parse(url.trim())
            .is_ok_and(|url| url.host_str() == Some("api.anthropic.com") && url.port().is_none())
    };
    variables.variable(BASE_URL).filter(|url| !is_anthropic(url))
}

/// Fails if Claude Code's settings give a network variable that the real environment lacks.
pub(super) fn check_network_settings(environment: &Environment) -> Result<(), Error> {
    for layer in layers(environment, &environment.folder, &[]).into_iter().flatten() {
        for (name, value) in layer.variables() {
            if is_network_variable(&name) && environment.variable(&name) != Some(value) {
                return Err(Error(format!(
                    "Claude Code's settings give {name}, so export that first, or name the host with --host"
                )));
            }
        }
    }
    Ok(())
}

/// A file that says where requests go must be one that Claude Code uses, both in this run and in `claude doctor`.
fn check_files_with_addresses(environment: &Environment, arguments: &[OsString]) -> Result<(), Error> {
    for file in files(environment, &environment.folder) {
        let layer = Layer { source: Source::User, settings: settings::read(&file)? };
        if let Some((name, _)) = layer.variables().find(|(name, _)| is_routing_variable(name)) {
            valid_settings::check(&file)?;
            if options::find(arguments, &["--setting-sources"]).is_some() {
                return Err(untested(format_args!("--setting-sources beside {name} in {}", file.display())));
            }
        }
    }
    Ok(())
}

/// The variables that can hold the base URL of its requests.
pub(super) fn url_variables() -> impl Iterator<Item = &'static str> {
    clouds::PROVIDERS.iter().map(|provider| provider.url_variable).chain([BASE_URL])
}

fn is_url_variable(name: &str) -> bool {
    url_variables().any(|variable| variable == name)
}

fn is_connection_variable(name: &str) -> bool {
    CONNECTION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether a variable says where requests go, or how they get there.
fn is_routing_variable(name: &str) -> bool {
    let is_only_a_value = name.contains("MODEL") || name.ends_with("API_KEY") || name.ends_with("_TOKEN");
    is_network_variable(name) || (is_connection_variable(name) && !is_only_a_value)
}

fn check_variables(variables: &Environment) -> Result<(), Error> {
    let is_known = |name: &str| KNOWN_VARIABLES.iter().any(|pattern| fast_glob::glob_match(pattern, name));
    match variables
        .names()
        .find(|name| is_connection_variable(name) && !is_known(name) && variables.is_on(name))
    {
        Some(name) => Err(untested(name)),
        None => Ok(()),
    }
}

/// A stored profile, and a sign-in to a company's gateway, each have an address of their own.
fn check_stored_logins(variables: &Environment) -> Result<(), Error> {
    let profiles = variables.folder_from("XDG_CONFIG_HOME", ".config").join("anthropic/configs");
    if profiles.exists() {
        return Err(untested(format_args!("the profiles in {}", profiles.display())));
    }
    let logins = settings::read(&user_folder(variables).join(".credentials.json"))?;
    let mut kinds = logins.as_object().into_iter().flat_map(|logins| logins.keys());
    if kinds.any(|kind| kind.to_ascii_lowercase().contains("gateway")) {
        return Err(untested("a sign-in to a gateway"));
    }
    Ok(())
}

fn check_device_policies() -> Result<(), Error> {
    let device_policies = crate::environment::device_policies("com.anthropic.claudecode.plist");
    for file in device_policies.into_iter().chain([Path::new(MANAGED_FOLDER).join("managed-mcp.json")]) {
        if file.exists() {
            return Err(untested(file.display()));
        }
    }
    Ok(())
}

fn check_layer(layer: &Layer, is_trusted: bool) -> Result<(), Error> {
    let mut keys = layer.settings.as_object().into_iter().flat_map(|settings| settings.keys());
    let is_unknown = |key: &&String| {
        let is_managed = layer.source == Source::Managed;
        *key == "proxyAuthHelper" || (is_managed && !KNOWN_MANAGED_SETTINGS.contains(&key.as_str()))
    };
    if let Some(key) = keys.find(is_unknown) {
        return Err(untested(format_args!("the setting `{key}`")));
    }
    for (name, _) in layer.variables() {
        let must_be_overruled = is_url_variable(&name)
            || name == "ANTHROPIC_FOUNDRY_RESOURCE"
            || name.eq_ignore_ascii_case("NO_PROXY");
        if layer.source == Source::Managed && must_be_overruled {
            return Err(Error(format!(
                "your organisation's settings give {name}, and no flag can overrule that"
            )));
        }
        if layer.source == Source::Project && !is_trusted && is_routing_variable(&name) {
            return Err(untrusted(&name));
        }
    }
    Ok(())
}

fn untrusted(variable: &str) -> Error {
    Error(format!("this folder's settings give {variable}, and you have not trusted it in Claude Code"))
}

/// Which of the settings further up in a repository count depends on Claude Code's version.
fn check_other_project_files(environment: &Environment, matters: fn(&str) -> bool) -> Result<(), Error> {
    let folders = environment.project_folders();
    let Some(root) = folders[1..].last().filter(|root| root.join(".git").exists()) else { return Ok(()) };
    let [local, shared, user] = files(environment, root);
    for file in [local, shared].iter().filter(|file| **file != user) {
        let layer = Layer { source: Source::Project, settings: settings::read(file)? };
        if let Some((name, _)) = layer.variables().find(|(name, _)| matters(name)) {
            return Err(untested(format_args!("{name} in {}, from a folder below it", file.display())));
        }
    }
    Ok(())
}

/// Whether the user has accepted Claude Code's question about this very folder.
fn is_trusted(environment: &Environment, state: &Value) -> bool {
    state["projects"][&*environment.folder.to_string_lossy()]["hasTrustDialogAccepted"] == true
}
