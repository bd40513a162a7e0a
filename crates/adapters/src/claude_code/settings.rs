//! The settings that Claude Code runs with.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use governor_core::Tokens;
use serde_json::Value;

use crate::environment::{Environment, Error};
use crate::launch::option_values;
use crate::settings;

/// An organisation's settings, which outrank every flag.
pub(super) const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// The project's local file, the project's shared file and the user's file. An earlier one wins.
pub(super) fn files(environment: &Environment, project: &Path) -> [PathBuf; 3] {
    [
        project.join(".claude/settings.local.json"),
        project.join(".claude/settings.json"),
        environment.config_folder("claude-code").join("settings.json"),
    ]
}

/// The settings of `--settings`, which takes JSON or the name of a file.
pub(super) fn from_flag(arguments: &[OsString], environment: &Environment) -> Result<Value, Error> {
    match option_values(arguments, &["--settings"]).pop().map(|(_, value)| value) {
        Some(path) if !path.trim_start().starts_with('{') => {
            let path = environment.folder.join(path);
            fs::metadata(&path).map_err(|error| Error::in_file(&path, error))?;
            settings::read(&path)
        }
        json => settings::parse_lenient(&json.unwrap_or_default())
            .map_err(|problem| Error(format!("--settings: {problem}"))),
    }
}

/// The earliest size at which the host that runs this hook would compact, if it has reported its window.
pub(super) fn compaction_point(
    environment: &Environment,
    model: &str,
    reported: Option<Tokens>,
    size: Tokens,
) -> Option<Tokens> {
    let reported = reported.filter(|window| window.0 > 0)?;
    let number = |name| environment.variable(name)?.trim().parse::<u64>().ok().filter(|&number| number > 0);
    let chosen = number("CLAUDE_CODE_AUTO_COMPACT_WINDOW").or_else(|| chosen_window(environment, model));
    let percent = number("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE");
    Some(governor_hosts::claude_code::effective_window(reported, size, chosen, percent))
}

/// The window that `--autocompact` or the setting `autoCompactWindow` gives.
fn chosen_window(environment: &Environment, model: &str) -> Option<u64> {
    // Hooks are not told of the host's flags. Only Linux shows another process's arguments as a file.
    let command_line = environment
        .variable("CLAUDE_PID")
        .and_then(|id| fs::read_to_string(format!("/proc/{id}/cmdline")).ok());
    let arguments: Vec<_> =
        command_line.iter().flat_map(|line| line.split('\0')).map(OsString::from).collect();
    if let Some((_, given)) = option_values(&arguments, &["--autocompact"]).pop() {
        return parse_tokens(&given);
    }
    let project =
        environment.variable("CLAUDE_PROJECT_DIR").map_or_else(|| environment.folder.clone(), PathBuf::from);
    let from_files = files(environment, &project).into_iter().map(|file| settings::read(&file));
    let layers = [settings::read(Path::new(MANAGED)), from_flag(&arguments, environment)]
        .into_iter()
        .chain(from_files);
    layers.flatten().find_map(|layer| {
        [&layer["modelSettings"][model], &layer]
            .into_iter()
            .find_map(|settings| settings["autoCompactWindow"].as_u64())
    })
}

/// Reads `150000`, `150k`, `1M`, or `150` for thousands. `auto` is no number.
fn parse_tokens(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let number: f64 = text.trim_end_matches(['k', 'm']).parse().ok()?;
    let unit = if text.ends_with('m') {
        1e6
    } else if text.ends_with('k') || number <= 1e3 {
        1e3
    } else {
        1.0
    };
    Some((number * unit) as u64)
}
