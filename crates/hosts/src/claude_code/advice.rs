//! How Claude Code's user makes the changes that a report advises.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::ClaudeCode;
use super::settings::{Layer, Source, files, layers, state_file};
use super::window::window_that_compacts_at;
use crate::advice::{OUTPUT_CHARACTERS, Remedy, set_in_json, usual};
use crate::environment::Environment;
use crate::settings;

const OUTPUT_VARIABLE: &str = "BASH_MAX_OUTPUT_LENGTH";
const LIFETIME_VARIABLE: &str = "CLAUDE_CODE_PROMPT_CACHE_TTL";
const WINDOW_VARIABLE: &str = "CLAUDE_CODE_AUTO_COMPACT_WINDOW";

pub(super) fn advise(remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
    let layers: Vec<_> = layers(environment, &environment.folder, &[]).into_iter().flatten().collect();
    let variables = environment.with_variables(layers.iter().rev().flat_map(Layer::variables));
    let setting = |key: &str| layers.iter().find_map(|layer| layer.settings.get(key));
    let number_in = |name: &str| variables.variable(name)?.trim().parse::<u64>().ok();
    // A key is changed in the file whose value counts. The user cannot change what an organisation has set.
    let set = |key: &str, value: Value| {
        if layers.iter().any(|layer| layer.source == Source::Managed && layer.settings.get(key).is_some()) {
            return None;
        }
        let files = files(environment, &environment.folder);
        let has_key =
            |file: &&PathBuf| settings::read(file).is_ok_and(|settings| settings.get(key).is_some());
        let file = files.iter().find(has_key).or(files.last())?;
        Some(set_in_json(&environment.shown(file), &settings::read(file).ok()?, None, key, &value))
    };

    match remedy {
        Remedy::TurnCachingOn => {
            // There is also one of these for each family of models. If none is set, a gateway has dropped the marks.
            let mut switches = variables.names().filter(|name| name.starts_with("DISABLE_PROMPT_CACHING"));
            let name = switches.find(|name| variables.is_on(name))?;
            let place =
                if environment.is_on(name) { "your environment" } else { "`env` in Claude Code's settings" };
            Some(format!("Remove `{name}` from {place}"))
        }
        Remedy::UseLongCache => {
            if let Some(lifetime) = variables.variable(LIFETIME_VARIABLE) {
                return (lifetime != "1h")
                    .then(|| format!("Change `{LIFETIME_VARIABLE}` to `1h` where you set it"));
            }
            let is_on = setting("promptCacheTtl").is_some_and(|lifetime| lifetime == "1h")
                || variables.is_on("ENABLE_PROMPT_CACHING_1H");
            if is_on || variables.is_on("FORCE_PROMPT_CACHING_5M") {
                return None;
            }
            set("promptCacheTtl", json!("1h"))
        }
        Remedy::CompactAt { size, .. } => {
            let wanted = window_that_compacts_at(size);
            match (number_in(WINDOW_VARIABLE), setting("autoCompactWindow").and_then(Value::as_u64)) {
                (Some(window), _) | (None, Some(window)) if window <= wanted => None,
                (Some(_), _) => Some(format!("Change `{WINDOW_VARIABLE}` to `{wanted}` where you set it")),
                (None, _) => set("autoCompactWindow", json!(wanted)),
            }
        }
        Remedy::LimitOutput => {
            let limit = setting("bashOutputMaxChars").and_then(Value::as_u64).or(number_in(OUTPUT_VARIABLE));
            if limit.is_some_and(|limit| limit <= OUTPUT_CHARACTERS) {
                return None;
            }
            set("bashOutputMaxChars", json!(OUTPUT_CHARACTERS))
        }
        // The editor's extension brings this one, and it cannot be turned off by itself.
        Remedy::DisableServer("ide") => None,
        // These have other names in Claude Code than in the names of their tools.
        Remedy::DisableServer(server)
            if server.starts_with("claude_ai_") || server.starts_with("plugin_") =>
        {
            let name =
                server.trim_start_matches("claude_ai_").trim_start_matches("plugin_").replace('_', " ");
            Some(format!("Type `/mcp`, choose the server for {name}, and disable it"))
        }
        Remedy::DisableServer(server) => {
            let name = enabled_server(server, environment)?;
            Some(format!("Type `/mcp disable {name}`"))
        }
        Remedy::SplitInstructions => Some(
            "Move the parts about certain files to .claude/rules/NAME.md, with `paths:` in its header".into(),
        ),
        _ => usual(&ClaudeCode, "/compact", remedy, environment),
    }
}

/// The name of the MCP server that is called `in_tools` in the names of its tools, unless it is disabled in this folder.
/// Those names have an underscore in place of a dot or a space.
fn enabled_server(in_tools: &str, environment: &Environment) -> Option<String> {
    let state = settings::read(&state_file(environment)).unwrap_or_default();
    let shared = settings::read(&environment.folder.join(".mcp.json")).unwrap_or_default();
    let projects = state["projects"].as_object().into_iter().flat_map(|projects| projects.values());
    let servers = [&state, &shared].into_iter().chain(projects).filter_map(|it| it["mcpServers"].as_object());
    let name = servers
        .flat_map(|servers| servers.keys())
        .find(|name| name.replace(['.', ' '], "_") == in_tools)
        .map_or(in_tools, String::as_str);
    let disabled = &state["projects"][&*environment.folder.to_string_lossy()]["disabledMcpServers"];
    let is_disabled = disabled.as_array().is_some_and(|names| names.iter().any(|other| other == name));
    (!is_disabled).then(|| name.to_owned())
}
