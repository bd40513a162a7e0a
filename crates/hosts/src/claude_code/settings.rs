//! The settings that Claude Code runs with.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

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

pub(super) fn user_folder(environment: &Environment) -> PathBuf {
    environment.folder_from("CLAUDE_CONFIG_DIR", ".claude")
}

/// The project's local file, the project's shared file and the user's file. An earlier one wins.
pub(super) fn files(environment: &Environment, project: &Path) -> [PathBuf; 3] {
    [
        project.join(".claude/settings.local.json"),
        project.join(".claude/settings.json"),
        user_folder(environment).join("settings.json"),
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
