//! Reading OpenCode's configuration.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::database;
use crate::environment::{Environment, Error, entries};
use crate::launch::{options, untested};
use crate::settings;

/// OpenCode lays the configuration in this variable over that of its files.
pub(super) const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const MANAGED_FOLDER: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/opencode" } else { "/etc/opencode" };
/// These bring providers or logins from places that are not read here.
const OTHER_SOURCES: [&str; 5] = [
    "OPENCODE_AUTH_CONTENT",
    "OPENCODE_EXPERIMENTAL_NATIVE_LLM",
    "OPENCODE_MODELS_PATH",
    "OPENCODE_MODELS_URL",
    "OPENCODE_TEST_MANAGED_CONFIG_DIR",
];

/// The configuration of one run.
pub(super) struct Configuration {
    /// All layers, merged.
    pub merged: Value,
    /// The user's own part of [`INLINE_CONFIG`].
    pub inline: Value,
    /// The stored logins, by provider.
    pub logins: Value,
    /// A plugin is loaded, and it may choose a provider's address.
    has_plugins: bool,
}

impl Configuration {
    /// Reads the configuration of a run with these arguments, or says why all of it cannot be known.
    pub(super) fn read(environment: &Environment, arguments: &[OsString]) -> Result<Self, Error> {
        let environment = &Environment { folder: project(environment, arguments)?, ..environment.clone() };
        let logins = settings::read(&database::data_folder(environment).join("auth.json"))?;
        check_other_sources(environment, &logins)?;
        check_project(environment, arguments)?;
        let inline = settings::parse_lenient(&environment.variable(INLINE_CONFIG).unwrap_or_default());
        let inline = inline.map_err(|problem| Error(format!("{INLINE_CONFIG}: {problem}")))?;

        let mut merged = Value::Null;
        let mut has_plugins = folders(environment).iter().any(|folder| has_plugin_files(folder));
        for layer in files(environment).iter().map(|file| settings::read(file)).chain([Ok(inline.clone())]) {
            let layer = layer?;
            has_plugins |= layer["plugin"].as_array().is_some_and(|plugins| !plugins.is_empty());
            merge(&mut merged, layer);
        }
        if let Some(key) = ["providers", "plugins"].into_iter().find(|key| merged.get(key).is_some()) {
            return Err(untested(format_args!("the key `{key}` in OpenCode's configuration")));
        }
        let is_pure = environment.is_on("OPENCODE_PURE") || options::find(arguments, &["--pure"]).is_some();
        Ok(Self { merged, inline, logins, has_plugins: has_plugins && !is_pure })
    }

    /// Whether the model that a run with these arguments names is one of this provider's.
    pub(super) fn may_start_with(&self, id: &str, arguments: &[OsString]) -> bool {
        let named = options::values(arguments, &["--model", "-m"]).pop();
        named.as_deref().or(self.merged["model"].as_str()).is_some_and(|model| model.starts_with(id))
    }

    /// Fails if a plugin may choose the address of a provider that has none in the configuration.
    pub(super) fn check_plugins(&self, id: &str) -> Result<(), Error> {
        if self.has_plugins {
            return Err(Error(format!(
                "a plugin may choose the address of `{id}`, unless you set its `options.baseURL`"
            )));
        }
        Ok(())
    }
}

/// The folder that OpenCode works in.
fn project(environment: &Environment, arguments: &[OsString]) -> Result<PathBuf, Error> {
    let has_command = |command: &str| arguments.iter().any(|argument| argument == command);
    if has_command("run") {
        // This command trusts the variable, which a program that starts it in another folder may not have changed.
        let start = environment.path_from("PWD").unwrap_or(environment.folder.clone());
        let folder = start.join(options::values(arguments, &["--dir"]).pop().unwrap_or_default());
        return Ok(folder.canonicalize().unwrap_or(environment.folder.clone()));
    }
    // These serve any folder, each with providers of its own.
    if let Some(command) = ["acp", "serve", "web"].into_iter().find(|command| has_command(command)) {
        return Err(untested(format_args!("`opencode {command}`")));
    }
    let mut arguments = arguments.to_vec();
    options::remove(&mut arguments, &["--agent", "--model", "-m", "--prompt", "--session", "-s"]);
    let as_folder =
        |argument: &OsString| environment.folder.join(argument).canonicalize().ok().filter(|it| it.is_dir());
    match arguments.iter().enumerate().find_map(|(position, argument)| Some((position, as_folder(argument)?)))
    {
        None => Ok(environment.folder.clone()),
        Some((0, folder)) => Ok(folder),
        // It could be the value of an option too.
        Some(_) => Err(untested("a project's folder that is not the first argument")),
    }
}

/// Fails if OpenCode may take its configuration from other folders than those of this project.
fn check_project(environment: &Environment, arguments: &[OsString]) -> Result<(), Error> {
    for id in options::values(arguments, &["--session", "-s"]) {
        let folder = database::folder_of_session(environment, &id)?;
        if let Some(folder) = folder.filter(|folder| Path::new(folder) != environment.folder) {
            return Err(Error(format!("that session belongs to {folder}, so start it there")));
        }
    }
    let git = environment.project_folders().last().map(|root| root.join(".git"));
    match git.filter(|git| git.is_dir() && !git.join("HEAD").exists()) {
        Some(git) => Err(Error(format!("{} is no valid repository", git.display()))),
        None => Ok(()),
    }
}

fn check_other_sources(environment: &Environment, logins: &Value) -> Result<(), Error> {
    if let Some(name) = OTHER_SOURCES.into_iter().find(|name| environment.is_on(name)) {
        return Err(untested(name));
    }
    let older_format = global_folder(environment).join("config");
    let mut unread = crate::environment::device_policies("ai.opencode.managed.plist");
    unread.extend([MANAGED_FOLDER.into(), older_format]);
    if let Some(path) = unread.iter().find(|path| path.exists()) {
        return Err(untested(path.display()));
    }
    if settings::holds(logins, &["*", "type"], &|kind| kind == "wellknown")
        || database::has_organisation(environment)?
    {
        return Err(untested("a configuration that OpenCode fetches from your organisation"));
    }
    Ok(())
}

fn global_folder(environment: &Environment) -> PathBuf {
    environment.folder_from("XDG_CONFIG_HOME", ".config").join("opencode")
}

/// The user's own file that wins over the others.
pub(super) fn user_file(environment: &Environment) -> PathBuf {
    let with_comments = global_folder(environment).join("opencode.jsonc");
    if with_comments.exists() { with_comments } else { with_comments.with_extension("json") }
}

/// The current folder and those above it in which OpenCode looks, the nearest first.
fn project_folders(environment: &Environment) -> Vec<&Path> {
    if environment.is_on("OPENCODE_DISABLE_PROJECT_CONFIG") {
        Vec::new()
    } else {
        environment.project_folders()
    }
}

/// The folders that hold only OpenCode's own files. A later one wins.
fn folders(environment: &Environment) -> Vec<PathBuf> {
    let mut folders = vec![global_folder(environment)];
    let parents = project_folders(environment).into_iter().chain([environment.home.as_path()]);
    for folder in
        parents.map(|parent| parent.join(".opencode")).chain(environment.path_from("OPENCODE_CONFIG_DIR"))
    {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

/// The files of its configuration. A later one wins.
fn files(environment: &Environment) -> Vec<PathBuf> {
    let both = |folder: &Path| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
    let folders = folders(environment);
    let mut files = vec![folders[0].join("config.json")];
    files.extend(both(&folders[0]));
    files.extend(environment.path_from("OPENCODE_CONFIG"));
    files.extend(project_folders(environment).into_iter().rev().flat_map(both));
    files.extend(folders[1..].iter().flat_map(|folder| both(folder)));
    files
}

fn has_plugin_files(folder: &Path) -> bool {
    ["plugin", "plugins"].iter().any(|name| entries(&folder.join(name)).next().is_some())
}

fn merge(below: &mut Value, above: Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                merge(below.entry(key).or_insert(Value::Null), value);
            }
        }
        (below, above) => *below = above,
    }
}

/// `text` with each `{env:NAME}` replaced, as OpenCode does it.
pub(super) fn expand_variables(text: &str, environment: &Environment) -> Result<String, Error> {
    let mut parts = text.split("{env:");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for (name, rest) in parts.filter_map(|part| part.split_once('}')) {
        expanded += &environment.variable(name).unwrap_or_default();
        expanded += rest;
    }
    if expanded.contains('{') {
        return Err(untested("an option with a placeholder other than `{env:NAME}`"));
    }
    Ok(expanded)
}
