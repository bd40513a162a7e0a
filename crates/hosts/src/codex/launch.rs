//! Starting Codex behind the proxy, in the set-ups that are known to work: OpenAI, a cloud, or a provider of the user's own.

use std::sync::Arc;

use governor_core::Tokens;
use toml::Value;

use super::clouds::CloudProvider;
use super::configuration::{Configuration, OVERRIDE, user_folder};
use super::login::StoredLogin;
use super::{Codex, profile};
use crate::environment::{Environment, Error};
use crate::host::Host;
use crate::launch::network::is_network_variable;
use crate::launch::{Destination, Launch, Paths, Upstream, env_file, options, untested};

pub(super) const AUTHORITY_VARIABLES: &[&str] = &["CODEX_CA_CERTIFICATE"];
/// A ChatGPT login is told from an API key by this header, and has a backend of its own.
const CHATGPT_HEADER: &str = "chatgpt-account-id";
const CHATGPT_URL: &str = "https://chatgpt.com/backend-api/codex";
/// A table for one of these does not make a provider of the user's own.
const LOCAL_PROVIDERS: [&str; 2] = ["lmstudio", "ollama"];
/// The keys of a provider that have no effect on where its requests go, or on how they are signed.
const KNOWN_PROVIDER_KEYS: [&str; 17] = [
    "auth",
    "base_url",
    "env_http_headers",
    "env_key",
    "env_key_instructions",
    "experimental_bearer_token",
    "http_headers",
    "name",
    "query_params",
    "request_max_retries",
    "requires_openai_auth",
    "stream_idle_timeout_ms",
    "stream_max_retries",
    "supports_standalone_web_search",
    "supports_websockets",
    "websocket_connect_timeout_ms",
    "wire_api",
];

/// The provider keeps its id, because Codex lists only the threads of the current provider.
pub(super) fn point_at_proxy(launch: &mut Launch<'_>) -> Result<(), Error> {
    let configuration = Configuration::read(launch.environment, &launch.arguments)?;
    check_options(launch, &configuration)?;
    let variables = launch.environment;
    let own_file = user_folder(variables).join(".env");
    if let Some(name) = env_file::read(&own_file, is_network_variable)?.keys().next() {
        return Err(untested(format_args!("{name} in {}", own_file.display())));
    }
    let id = configuration.text(&["model_provider"]).unwrap_or("openai");
    let base_url = format!("model_providers.{id}.base_url");
    let mut overrides: Vec<(String, Value)> = vec![if id == "openai" {
        launch.small_losses.push("It uses HTTP in place of WebSockets.");
        ("openai_base_url".to_owned(), route_openai(launch, &configuration)?.into())
    } else if CloudProvider::IDS.contains(&id) {
        (base_url, CloudProvider::read(id, &configuration, variables)?.route(launch)?.into())
    } else {
        (base_url, route_own_provider(launch, &configuration, id)?.into())
    }];
    launch.exempt_loopback(variables);
    set_compaction_point(launch, &configuration);

    if let Some((program, arguments)) = launch.take_recall_server() {
        let server = |name: &str| format!("mcp_servers.governor.{name}");
        overrides.push((server("command"), program.into()));
        overrides.push((server("args"), arguments.into()));
        overrides.push((server("default_tools_approval_mode"), "approve".into()));
    }
    // Codex reads `-c` only at the last level of subcommands that has one, and a later value wins.
    let own = options::values(&launch.arguments, &OVERRIDE);
    options::remove(&mut launch.arguments, &OVERRIDE);
    let ours = overrides.into_iter().map(|(key, value)| format!("{key}={value}"));
    launch.prepend(own.into_iter().chain(ours).flat_map(|setting| ["-c".to_owned(), setting]));
    Ok(())
}

fn check_options(launch: &Launch<'_>, configuration: &Configuration) -> Result<(), Error> {
    const SYSTEM_PROXY: &str = "respect_system_proxy";
    if let Some(option) = options::find(&launch.arguments, &["--oss", "--local-provider"]) {
        return Err(untested(option));
    }
    let is_enabled =
        options::values(&launch.arguments, &["--enable"]).iter().any(|name| name == SYSTEM_PROXY);
    if is_enabled || configuration.get(&["features", SYSTEM_PROXY]) == Some(&Value::Boolean(true)) {
        return Err(untested(format_args!("the feature `{SYSTEM_PROXY}`")));
    }
    // Older versions choose a provider through this key.
    if configuration.get(&["profile"]).is_some() {
        return Err(untested("the key `profile`"));
    }
    let chosen = options::values(&launch.arguments, &["-p", "--profile"]).pop();
    match chosen.filter(|name| configuration.get(&["profiles", name]).is_some()) {
        Some(name) => Err(untested(format_args!("the table `profiles.{name}`"))),
        None => Ok(()),
    }
}

fn route_openai(launch: &mut Launch<'_>, configuration: &Configuration) -> Result<String, Error> {
    let variables = launch.environment;
    let find = |url| Destination::find(url, variables, AUTHORITY_VARIABLES);
    if let Some(url) = configuration.text(&["openai_base_url"]).filter(|url| !url.is_empty()) {
        return launch.route("openai", find(url)?, Paths::Exact);
    }
    check_login(variables, configuration)?;
    let url = launch.route("openai", find(Upstream::OPENAI)?, Paths::Exact)?;
    launch.upstreams[0].for_login = Some((CHATGPT_HEADER, find(CHATGPT_URL)?));
    launch.login_checks.push((Codex.name(), Arc::new(StoredLogin::of(variables))));
    Ok(url)
}

fn check_login(variables: &Environment, configuration: &Configuration) -> Result<(), Error> {
    let other_logins = ["CODEX_ACCESS_TOKEN", "OPENAI_FEDERATION_RULE_ID", "OPENAI_IDENTITY_TOKEN_FILE"];
    if let Some(name) = other_logins.iter().find(|name| variables.variable(name).is_some()) {
        return Err(untested(name));
    }
    if configuration.text(&["cli_auth_credentials_store"]).is_some_and(|store| store != "file") {
        return Err(untested("a login that Codex does not keep in a file"));
    }
    let settings_for_workspaces = ["chatgpt_base_url", "enforce_residency", "forced_chatgpt_workspace_id"];
    if let Some(key) = settings_for_workspaces.iter().find(|key| configuration.get(&[key]).is_some()) {
        return Err(untested(format_args!("the key `{key}`")));
    }
    StoredLogin::of(variables).check()
}

fn route_own_provider(
    launch: &mut Launch<'_>,
    configuration: &Configuration,
    id: &str,
) -> Result<String, Error> {
    let table = ["model_providers", id];
    // `-c` splits a key at every dot.
    let is_own = !LOCAL_PROVIDERS.contains(&id) && !id.contains('.');
    let url = if is_own { configuration.text(&["model_providers", id, "base_url"]) } else { None };
    let url = url.ok_or_else(|| untested(format_args!("Codex's provider `{id}`")))?;
    if let Some(key) = configuration.keys(&table).find(|key| !KNOWN_PROVIDER_KEYS.contains(&key.as_str())) {
        return Err(untested(format_args!("`{key}` in Codex's provider `{id}`")));
    }
    // With a login of its own, Codex recognises ChatGPT's address and replaces it by the workspace's.
    if url.contains("chatgpt.com") {
        StoredLogin::of(launch.environment).check()?;
    }
    launch.route("openai", Destination::find(url, launch.environment, AUTHORITY_VARIABLES)?, Paths::Exact)
}

fn set_compaction_point(launch: &mut Launch<'_>, configuration: &Configuration) {
    let limit = configuration.limit("model_auto_compact_token_limit").map(Tokens);
    let chosen_window = configuration.limit("model_context_window");
    launch.compacts_at = Some(Arc::new(move |model, window| {
        let by_window = match chosen_window {
            Some(chosen) => Some(Tokens(chosen / 10 * 9)),
            None => window.map(|window| profile::PROFILE.compaction_point(model, Some(window))),
        };
        by_window.into_iter().chain(limit).min()
    }));
}
