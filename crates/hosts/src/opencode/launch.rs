//! Starting OpenCode behind the proxy. Each provider that is known to work is pointed at it, and any other is left alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use governor_core::Tokens;
use serde_json::{Value, json};

use super::clouds::{AZURE, BEDROCK, BEDROCK_VARIABLES, CloudProvider};
use super::configuration::{Configuration, INLINE_CONFIG, expand_variables};
use super::profile::{PROFILE, REPLY_ROOM};
use crate::environment::{Environment, Error};
use crate::launch::{Destination, Launch, Paths, untested};
use crate::settings::{holds, set};

pub(super) const AUTHORITY_VARIABLES: &[&str] = &["NODE_EXTRA_CA_CERTS"];

/// A provider whose address is known without a configuration.
struct BuiltIn {
    id: &'static str,
    key_variables: &'static [&'static str],
    /// The variable with another address.
    url_variable: Option<&'static str>,
    usual_url: &'static str,
}

const BUILT_IN: [BuiltIn; 4] = [
    BuiltIn {
        id: "anthropic",
        key_variables: &["ANTHROPIC_API_KEY"],
        url_variable: Some("ANTHROPIC_BASE_URL"),
        usual_url: "https://api.anthropic.com/v1",
    },
    BuiltIn {
        id: "openai",
        key_variables: &["OPENAI_API_KEY"],
        url_variable: Some("OPENAI_BASE_URL"),
        usual_url: "https://api.openai.com/v1",
    },
    BuiltIn {
        id: "google",
        key_variables: &["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
        url_variable: None,
        usual_url: "https://generativelanguage.googleapis.com/v1beta",
    },
    BuiltIn {
        id: "openrouter",
        key_variables: &["OPENROUTER_API_KEY"],
        url_variable: None,
        usual_url: "https://openrouter.ai/api/v1",
    },
];

/// The packages that only put their path after the base URL, and sign nothing.
const KNOWN_PACKAGES: [&str; 5] = [
    "@ai-sdk/anthropic",
    "@ai-sdk/google",
    "@ai-sdk/openai",
    "@ai-sdk/openai-compatible",
    "@openrouter/ai-sdk-provider",
];
/// OpenCode has code of its own for the providers whose ids begin like this, whichever package is named.
const SPECIAL_PROVIDERS: [&str; 7] =
    ["amazon-", "azure", "cloudflare-", "github-", "gitlab", "google-vertex", "sap-"];

pub(super) fn point_at_proxy(launch: &mut Launch<'_>) -> Result<(), Error> {
    let environment = launch.environment;
    let configuration = Configuration::read(environment, &launch.arguments)?;
    let mut inline = configuration.inline.clone();
    let mut problems = Vec::new();
    let in_use = providers_in_use(&configuration, environment);
    for &id in &in_use {
        match route(launch, id, &configuration) {
            Ok(url) => set_base_url(&mut inline, id, url),
            Err(problem) => {
                launch.pass_over(id, &problem);
                problems.push(problem);
            }
        }
    }
    if launch.upstreams.is_empty() && !problems.is_empty() {
        return Err(problems.swap_remove(0));
    }
    // Many people have these variables for other work, so a set-up of AWS that is not known is not worth a word to them.
    let offers_bedrock = BEDROCK_VARIABLES.iter().any(|name| environment.variable(name).is_some());
    if offers_bedrock && !in_use.contains(BEDROCK) {
        match route(launch, BEDROCK, &configuration) {
            Ok(url) => set_base_url(&mut inline, BEDROCK, url),
            Err(problem) if launch.upstreams.is_empty() => return Err(problem),
            Err(problem) if configuration.may_start_with(BEDROCK, &launch.arguments) => {
                launch.pass_over(BEDROCK, &problem)
            }
            Err(_) => {}
        }
    }
    if launch.upstreams.is_empty() {
        return Err(untested("any provider that OpenCode has here"));
    }
    if let Some((program, arguments)) = launch.take_recall_server() {
        let command = [vec![program], arguments].concat();
        set(&mut inline, &["mcp", "governor"], json!({"type": "local", "command": command}));
    }
    launch.set(INLINE_CONFIG, inline.to_string());
    launch.exempt_loopback(environment);
    let merged = configuration.merged;
    launch.compacts_at = Some(Arc::new(move |model, window| compaction_point(&merged, model, window)));
    launch.restore_in_shell("BASH_ENV", "OPENCODE", environment)
}

fn set_base_url(inline: &mut Value, id: &str, url: String) {
    // For Bedrock, this option outranks the usual one.
    if id == BEDROCK {
        set(inline, &["provider", id, "options", "endpoint"], url.as_str().into());
    }
    set(inline, &["provider", id, "options", "baseURL"], url.into());
}

/// Has the proxy forward to a provider, and returns the base URL that OpenCode is to use for it.
fn route(launch: &mut Launch<'_>, id: &str, configuration: &Configuration) -> Result<String, Error> {
    let environment = launch.environment;
    let cloud = CloudProvider { id, configuration, environment };
    match id {
        AZURE => cloud.route_azure(launch),
        BEDROCK => cloud.route_bedrock(launch),
        _ => {
            let destination = Destination::find(
                &base_url(id, configuration, environment)?,
                environment,
                AUTHORITY_VARIABLES,
            )?;
            launch.route(id, destination, Paths::Exact)
        }
    }
}

/// Naming a provider would add it to the user's list of models, so only those that are in use are named.
fn providers_in_use<'a>(configuration: &'a Configuration, environment: &Environment) -> BTreeSet<&'a str> {
    let has_key =
        |provider: &&BuiltIn| provider.key_variables.iter().any(|name| environment.variable(name).is_some());
    let named = [&configuration.merged["provider"], &configuration.logins].map(Value::as_object);
    let named = named.into_iter().flatten().flat_map(|providers| providers.keys().map(String::as_str));
    let azure = environment.variable("AZURE_API_KEY").map(|_| AZURE);
    named.chain(BUILT_IN.iter().filter(has_key).map(|provider| provider.id)).chain(azure).collect()
}

/// The base URL that OpenCode alone would use for a provider, if that provider is known to work.
fn base_url(id: &str, configuration: &Configuration, environment: &Environment) -> Result<String, Error> {
    let provider = &configuration.merged["provider"][id];
    let built_in = BUILT_IN.iter().find(|provider| provider.id == id);
    let is_known = match provider["npm"].as_str() {
        _ if SPECIAL_PROVIDERS.iter().any(|start| id.starts_with(start)) => false,
        Some(package) => KNOWN_PACKAGES.contains(&package),
        None => built_in.is_some(),
    };
    if !is_known || holds(provider, &["models", "*", "provider"], &|_| true) {
        return Err(untested(format_args!("OpenCode's provider `{id}`")));
    }
    // The code for such a login chooses its own address.
    if configuration.logins[id]["type"].as_str().is_some_and(|kind| kind != "api") {
        return Err(untested(format_args!("a subscription login for `{id}` in OpenCode")));
    }
    if let Some(url) = provider["options"]["baseURL"].as_str() {
        let url = expand_variables(url, environment)?;
        if !url.is_empty() {
            return Ok(url);
        }
    }
    configuration.check_plugins(id)?;
    match built_in {
        // OpenCode uses `api` for some of a provider's models, and its catalogue's address for the others.
        Some(BuiltIn { url_variable, usual_url, .. })
            if provider["npm"].is_null() && provider["api"].is_null() =>
        {
            let own = url_variable.and_then(|name| environment.variable(name));
            // Its SDK adds the version to Anthropic's own address, and to no other.
            let own = own.filter(|url| usual_url.strip_suffix("/v1") != Some(url.trim_end_matches('/')));
            Ok(own.unwrap_or_else(|| (*usual_url).to_owned()))
        }
        _ => Err(untested(format_args!("OpenCode's provider `{id}` without `options.baseURL`"))),
    }
}

/// Where OpenCode compacts, by the limits that its `configuration` gives a model, or else by the model's `window`.
fn compaction_point(configuration: &Value, model: &str, window: Option<Tokens>) -> Option<Tokens> {
    /// Below a limit on the input, it keeps up to this much free.
    const INPUT_RESERVE: u64 = 20_000;
    let providers = &configuration["provider"];
    let limits =
        providers.as_object().into_iter().flatten().map(|(_, provider)| &provider["models"][model]["limit"]);
    let usable = limits.filter_map(|limit| {
        let reply_room = limit["output"].as_u64().unwrap_or(REPLY_ROOM).min(REPLY_ROOM);
        let reserve =
            configuration["compaction"]["reserved"].as_u64().unwrap_or(reply_room.min(INPUT_RESERVE));
        match limit["input"].as_u64() {
            Some(input) => input.checked_sub(reserve),
            None => limit["context"].as_u64()?.checked_sub(reply_room),
        }
    });
    usable.min().map(Tokens).or_else(|| Some(PROFILE.compaction_point(model, Some(window?))))
}
