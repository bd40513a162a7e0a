//! How Claude Code's user makes the changes that a report advises.

use serde_json::{Value, json};

use super::ClaudeCode;
use super::settings::{Layer, layers, user_folder};
use super::window::window_that_compacts_at;
use crate::advice::{OUTPUT_CHARACTERS, Remedy, set_in_json, usual};
use crate::environment::Environment;
use crate::settings;

const OUTPUT_LIMIT: &str = "BASH_MAX_OUTPUT_LENGTH";
const WINDOW_VARIABLE: &str = "CLAUDE_CODE_AUTO_COMPACT_WINDOW";

pub(super) fn advise(remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
    let layers: Vec<_> = layers(environment, &environment.folder, &[]).into_iter().flatten().collect();
    let variables = environment.with_variables(layers.iter().rev().flat_map(Layer::variables));
    let setting = |key: &str| layers.iter().find_map(|layer| layer.settings.get(key));
    let number_in = |name: &str| variables.variable(name)?.trim().parse::<u64>().ok();
    let file = user_folder(environment).join("settings.json");
    let set = |section, key, value: Value| {
        Some(set_in_json(&environment.shown(&file), &settings::read(&file).ok()?, section, key, &value))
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
            let is_on = setting("promptCacheTtl").is_some_and(|lifetime| lifetime == "1h")
                || variables.is_on("ENABLE_PROMPT_CACHING_1H");
            if is_on || variables.is_on("FORCE_PROMPT_CACHING_5M") {
                return None;
            }
            set(None, "promptCacheTtl", json!("1h"))
        }
        Remedy::CompactAt { size, .. } => {
            let wanted = window_that_compacts_at(size);
            match (number_in(WINDOW_VARIABLE), setting("autoCompactWindow").and_then(Value::as_u64)) {
                (Some(window), _) | (None, Some(window)) if window <= wanted => None,
                (Some(_), _) => Some(format!("Change `{WINDOW_VARIABLE}` to `{wanted}` where you set it")),
                (None, _) => set(None, "autoCompactWindow", json!(wanted)),
            }
        }
        Remedy::LimitOutput if number_in(OUTPUT_LIMIT).is_some_and(|limit| limit <= OUTPUT_CHARACTERS) => {
            None
        }
        Remedy::LimitOutput => set(Some("env"), OUTPUT_LIMIT, json!(OUTPUT_CHARACTERS.to_string())),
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
        Remedy::DisableServer(server) => Some(format!("Type `/mcp disable {server}`")),
        Remedy::SplitInstructions => Some(
            "Move the parts about certain files to .claude/rules/NAME.md, with `paths:` in its header".into(),
        ),
        _ => usual(&ClaudeCode, "/compact", remedy, environment),
    }
}
