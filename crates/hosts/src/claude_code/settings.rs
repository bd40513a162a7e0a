//! The settings that Claude Code runs with.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::environment::{Environment, Error, entries};
use crate::launch::options;
use crate::settings;

/// The folder of the settings that an organisation has put on this machine.
pub(super) const MANAGED_FOLDER: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

/// Where settings come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Managed,
    Flag,
    Project,
    User,
}

/// The settings of one file, or of `--settings`.
pub(super) struct Layer {
    pub source: Source,
    pub settings: Value,
}

impl Layer {
    /// The variables in its `env`.
    pub(super) fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let variables = self.settings["env"].as_object().into_iter().flatten();
        variables.map(move |(name, value)| (name.clone(), as_text(value)))
    }
}

pub(super) fn user_folder(environment: &Environment) -> PathBuf {
    environment.folder_from("CLAUDE_CONFIG_DIR", ".claude")
}

/// The file in which it keeps its account, and the folders that the user has trusted.
pub(super) fn state_file(environment: &Environment) -> PathBuf {
    environment.folder_from("CLAUDE_CONFIG_DIR", "").join(".claude.json")
}

/// The project's local file, the project's shared file and the user's file. An earlier one wins.
pub(super) fn files(environment: &Environment, project: &Path) -> [PathBuf; 3] {
    [
        project.join(".claude/settings.local.json"),
        project.join(".claude/settings.json"),
        user_folder(environment).join("settings.json"),
    ]
}

/// Every layer of a run in `project` with these arguments. An earlier one wins.
pub(super) fn layers(
    environment: &Environment,
    project: &Path,
    arguments: &[OsString],
) -> Vec<Result<Layer, Error>> {
    let from_file = |source, file: &Path| Ok(Layer { source, settings: settings::read(file)? });
    let managed = Path::new(MANAGED_FOLDER);
    let mut managed_files = vec![managed.join("managed-settings.json")];
    let is_json = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "json");
    managed_files.extend(entries(&managed.join("managed-settings.d")).filter(is_json));
    let mut layers: Vec<_> =
        managed_files.iter().rev().map(|file| from_file(Source::Managed, file)).collect();
    layers.push(from_flag(arguments, environment).map(|settings| Layer { source: Source::Flag, settings }));

    let chosen = options::values(arguments, &["--setting-sources"]).pop();
    let [local, shared, user] = files(environment, project);
    // In the home folder, the user's file is the project's too.
    let shared = Some(shared).filter(|shared| *shared != user);
    for (name, source, file) in [
        ("local", Source::Project, Some(local)),
        ("project", Source::Project, shared),
        ("user", Source::User, Some(user)),
    ] {
        if chosen.as_ref().is_none_or(|chosen| chosen.contains(name)) {
            layers.extend(file.map(|file| from_file(source, &file)));
        }
    }
    layers
}

/// The settings of `--settings`, which takes JSON or the name of a file.
fn from_flag(arguments: &[OsString], environment: &Environment) -> Result<Value, Error> {
    match options::values(arguments, &["--settings"]).pop() {
        Some(path) if !path.trim_start().starts_with('{') => {
            let path = environment.folder.join(path);
            fs::metadata(&path).map_err(|error| Error::in_file(&path, error))?;
            settings::read(&path)
        }
        json => settings::parse_lenient(&json.unwrap_or_default())
            .map_err(|problem| Error(format!("--settings: {problem}"))),
    }
}
