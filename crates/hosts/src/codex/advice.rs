//! How Codex's user makes the changes that a report advises.

use super::Codex;
use super::configuration::{Configuration, user_folder};
use crate::advice::{Remedy, usual};
use crate::environment::Environment;

/// Codex cuts here for a model that it does not know, so a larger number would raise that model's limit.
const OUTPUT_TOKENS: u64 = 2_500;

pub(super) fn advise(remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
    let configuration = || Configuration::read(environment, &[]).ok();
    let file = environment.shown(&user_folder(environment).join("config.toml"));
    let lower = |key: &str, wanted: u64| match configuration()?.limit(key) {
        Some(limit) if limit <= wanted => None,
        Some(_) => Some(format!("Change `{key}` to `{wanted}` in {file}")),
        None => Some(format!("Put `{key} = {wanted}` at the top of {file}")),
    };

    match remedy {
        // It keeps this below each model's own limit.
        Remedy::CompactAt { size, .. } => lower("model_auto_compact_token_limit", size.0),
        Remedy::LimitOutput => lower("tool_output_token_limit", OUTPUT_TOKENS),
        // A table for a server that is not configured, such as `codex_apps`, would keep Codex from starting.
        Remedy::DisableServer(server) => {
            let configuration = configuration()?;
            let is_meant = |name: &&String| name.replace('-', "_") == server.replace('-', "_");
            let name = configuration.keys(&["mcp_servers"]).find(is_meant)?;
            match configuration.get(&["mcp_servers", name, "enabled"]).and_then(toml::Value::as_bool) {
                Some(false) => None,
                Some(true) => {
                    Some(format!("Change `enabled` to `false` under `[mcp_servers.{name}]` in {file}"))
                }
                None => Some(format!("Add `enabled = false` under `[mcp_servers.{name}]` in {file}")),
            }
        }
        Remedy::SplitInstructions => Some(
            "Move the parts for certain tasks to .agents/skills/NAME/SKILL.md, with `name:` and `description:` in its header".into(),
        ),
        _ => usual(&Codex, "/compact", remedy, environment),
    }
}
