//! Reading Codex's configuration.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use governor_core::text::without_bom;
use toml::{Table, Value};

use crate::environment::{Environment, Error, read_if_present};
use crate::launch::{options, untested};

/// The option that sets one key.
pub(super) const OVERRIDE: [&str; 2] = ["-c", "--config"];
const SYSTEM_FOLDER: &str = "/etc/codex";

pub(super) fn user_folder(environment: &Environment) -> PathBuf {
    environment.folder_from("CODEX_HOME", ".codex")
}

/// The configuration of one run.
pub(super) struct Configuration {
    /// The layers that may choose the provider. An earlier one wins.
    layers: Vec<Table>,
    /// The project's files, which cannot choose it.
    project: Vec<Table>,
}

impl Configuration {
    pub(super) fn read(environment: &Environment, arguments: &[OsString]) -> Result<Self, Error> {
        let folder = user_folder(environment);
        refuse_managed_files(&folder)?;
        let overrides = options::values(arguments, &OVERRIDE);
        let mut layers: Vec<_> = overrides.iter().rev().filter_map(|given| parse_override(given)).collect();
        if options::find(arguments, &["--ignore-user-config"]).is_none() {
            if let Some(profile) = options::values(arguments, &["-p", "--profile"]).pop() {
                layers.push(read(&folder.join(format!("{profile}.config.toml")))?);
            }
            layers.push(read(&folder.join("config.toml"))?);
        }
        layers.push(read(&Path::new(SYSTEM_FOLDER).join("config.toml"))?);

        let project_files =
            environment.project_folders().into_iter().map(|folder| folder.join(".codex/config.toml"));
        let project =
            project_files.filter(|file| !file.starts_with(&folder)).filter_map(|file| read(&file).ok());
        Ok(Self { layers, project: project.collect() })
    }

    pub(super) fn get(&self, key: &[&str]) -> Option<&Value> {
        self.layers.iter().find_map(|layer| lookup(layer, key))
    }

    pub(super) fn text(&self, key: &[&str]) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// The names in a table, from all layers.
    pub(super) fn keys<'a>(&'a self, table: &'a [&str]) -> impl Iterator<Item = &'a String> {
        self.layers.iter().filter_map(|layer| lookup(layer, table)?.as_table()).flat_map(Table::keys)
    }

    /// A limit that a project may set too. A project counts only if it is trusted, so the smallest value is taken.
    pub(super) fn limit(&self, key: &str) -> Option<u64> {
        let values = self.project.iter().filter_map(|layer| layer.get(key)).chain(self.get(&[key]));
        values.filter_map(|value| u64::try_from(value.as_integer()?).ok()).min()
    }
}

/// An organisation's files outrank the options by which Codex is pointed at the proxy, and can forbid the recall tool.
fn refuse_managed_files(user_folder: &Path) -> Result<(), Error> {
    let system = Path::new(SYSTEM_FOLDER);
    let mut managed = crate::environment::device_policies("com.openai.codex.plist");
    managed.extend([system, user_folder].map(|folder| folder.join("managed_config.toml")));
    for file in managed {
        if file.exists() {
            return Err(untested(file.display()));
        }
    }
    let file = system.join("requirements.toml");
    let is_harmless = |key: &str| key.starts_with("allowed_") || key == "rules";
    match read(&file)?.keys().find(|key| !is_harmless(key)) {
        Some(key) => Err(untested(format_args!("`{key}` in {}", file.display()))),
        None => Ok(()),
    }
}

fn parse_override(given: &str) -> Option<Table> {
    let (key, value) = given.split_once('=')?;
    // A value that is not TOML is a plain string.
    let as_string = || format!("{key}={}", Value::from(value.trim().trim_matches(['"', '\'']))).parse();
    format!("{key}={value}").parse().or_else(|_| as_string()).ok()
}

fn read(path: &Path) -> Result<Table, Error> {
    let text = read_if_present(path)?.unwrap_or_default();
    let text = without_bom(&text);
    // The error's own text would quote the line, which may hold a key.
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|&byte| byte == b'\n').count() + 1;
        Error::in_file(path, format_args!("line {line}: {}", error.message()))
    })
}

fn lookup<'a>(table: &'a Table, key: &[&str]) -> Option<&'a Value> {
    key[1..].iter().try_fold(table.get(key[0])?, |value, name| value.get(name))
}
