//! The changes that a report can advise, and what the hosts have in common when they put one into words.

use std::path::Path;

use governor_core::Tokens;
use serde_json::{Value, json};

use crate::environment::{Environment, read_if_present};
use crate::{Host, Launch, Profile, Wrappers, quote};

/// A change that would have saved money. A host says how to make it, or else the report leaves it out.
#[derive(Debug, Clone, Copy)]
pub enum Remedy<'a> {
    /// Use the prompt cache.
    TurnCachingOn,
    /// Ask for the long lifetime of the cache, for the main agent.
    UseLongCache,
    /// Compact before a pause, while the cache is warm.
    CompactBeforePause,
    /// Compact at about this prompt size.
    CompactAt {
        /// The size.
        size: Tokens,
        /// All models that the user runs with this host. The advice must be right for each.
        models: &'a [&'a str],
    },
    /// Begin a session with the model that it would otherwise switch to.
    StartWithModel(&'a str),
    /// Move instructions to where they are loaded only when needed.
    SplitInstructions,
    /// Turn off the MCP server of this name.
    DisableServer(&'a str),
    /// Cut a command's output at 4,000 tokens or fewer.
    LimitOutput,
    /// Add this line to the project's instructions.
    Instruct(&'a str),
    /// Run under the governor.
    Govern,
}

/// Where [`Remedy::LimitOutput`] cuts in the hosts that count characters.
pub(crate) const OUTPUT_CHARACTERS: u64 = 16_000;

/// The advice that is the same for every coding agent. `compact` is its command that compacts the context.
pub(crate) fn usual(
    host: &dyn Host,
    compact: &str,
    remedy: Remedy<'_>,
    environment: &Environment,
) -> Option<String> {
    let Profile { program, instruction_file, .. } = host.profile();
    match remedy {
        Remedy::CompactBeforePause => {
            Some(format!("Type `{compact}` before you leave a long session, while its cache is still warm"))
        }
        Remedy::CompactAt { size, .. } => {
            Some(format!("Type `{compact}` when the context passes {}k tokens", size.0 / 1_000))
        }
        Remedy::StartWithModel(model) => {
            Some(format!("Start such a session with `{program} --model {}`", quote(model)))
        }
        Remedy::LimitOutput => usual(
            host,
            compact,
            Remedy::Instruct("Pipe long output through tail -n 100 or grep."),
            environment,
        ),
        Remedy::Instruct(line) => {
            let has_line = |folder: &&Path| {
                read_if_present(&folder.join(instruction_file))
                    .ok()
                    .flatten()
                    .is_some_and(|text| text.contains(line))
            };
            if environment.project_folders().iter().any(has_line) {
                return None;
            }
            Some(format!("Add to {instruction_file}: `{line}`"))
        }
        Remedy::Govern if run_would_help(host, environment) => {
            Some(format!("Use `governor run -- {program}`"))
        }
        _ => None,
    }
}

/// Whether `governor run` would govern a host as it is set up here, and no wrapper does that already.
fn run_would_help(host: &dyn Host, environment: &Environment) -> bool {
    let Ok(scratch) = tempfile::tempdir() else { return false };
    let would_govern = host.launch(&mut Launch::rehearsal(host, environment, scratch.path())).is_ok();
    would_govern && !Wrappers::new(environment).comes_first(host)
}

/// How to give a key a value in a JSON file that now holds `settings`. The key may stand in a `section`.
pub(crate) fn set_in_json(
    file: &str,
    settings: &Value,
    section: Option<&str>,
    key: &str,
    value: &Value,
) -> String {
    let existing = section.map_or(settings, |section| &settings[section]);
    match section {
        _ if existing.get(key).is_some() => format!("Change `{}` to `{value}` in {file}", json!(key)),
        None => format!("Add `{}: {value}` to {file}", json!(key)),
        Some(section) if existing.is_object() => {
            format!("Add `{}: {value}` under `{}` in {file}", json!(key), json!(section))
        }
        Some(section) => format!("Add `{}: {{{}: {value}}}` to {file}", json!(section), json!(key)),
    }
}

/// The MCP server that a tool such as `mcp__github__search` belongs to.
pub fn mcp_server_of(tool: &str) -> Option<&str> {
    let name = tool.strip_prefix("mcp__")?;
    let server = name.split_once("__").map_or(name, |(server, _)| server);
    // The name becomes part of a command that the user pastes.
    server.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)).then_some(server)
}
