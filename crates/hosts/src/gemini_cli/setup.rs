//! The set-up of Gemini CLI that is known to work behind the proxy: an API key, for Google's API or for a gateway.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::home::real_home;
use crate::environment::{Environment, Error};
use crate::launch::network::is_network_variable;
use crate::launch::{env_file, options, untested};
use crate::settings;

pub(super) const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
pub(super) const KEY_LOGIN: &str = "gemini-api-key";
const KEY_VARIABLE: &str = "GEMINI_API_KEY";
const SYSTEM_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/settings.json"
} else {
    "/etc/gemini-cli/settings.json"
};

/// A set-up that is known to work.
pub(super) struct Setup {
    /// The variables that it runs with, those of its `.env` file among them.
    pub variables: Environment,
    has_key: bool,
    /// Its settings. An earlier layer wins.
    layers: Vec<Value>,
}

impl Setup {
    /// Reads the set-up of a run with these arguments, or says why it is not known to work.
    pub(super) fn read(environment: &Environment, arguments: &[OsString]) -> Result<Self, Error> {
        let untrusted = Self::assuming_trust(environment, arguments, false)?;
        let trusted = Self::assuming_trust(environment, arguments, true)?;
        let setup = if untrusted.is_trusted(environment)? {
            trusted
        } else if trusted.connection() == untrusted.connection() {
            untrusted
        } else {
            // The user may yet trust the folder, in Gemini CLI's own question or by `--skip-trust`.
            return Err(Error(
                "where its requests go depends on whether you trust this folder in Gemini CLI".into(),
            ));
        };
        setup.check_login()?;
        let has_sandbox = options::find(arguments, &["-s", "--sandbox"]).is_some()
            || setup.variables.is_on("GEMINI_SANDBOX")
            || setup.get("/tools/sandbox").is_some_and(|sandbox| sandbox != false);
        if has_sandbox {
            return Err(untested("Gemini CLI's sandbox"));
        }
        Ok(setup)
    }

    fn assuming_trust(
        environment: &Environment,
        arguments: &[OsString],
        is_trusted: bool,
    ) -> Result<Self, Error> {
        let system =
            environment.path_from("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(SYSTEM_SETTINGS.into());
        let defaults = environment.path_from("GEMINI_CLI_SYSTEM_DEFAULTS_PATH");
        let defaults = defaults.unwrap_or_else(|| system.with_file_name("system-defaults.json"));
        let project = is_trusted.then(|| environment.folder.join(".gemini/settings.json"));
        let files = [
            Some(system),
            project,
            Some(real_home(environment).join(".gemini/settings.json")),
            Some(defaults),
        ];
        let layers = files.iter().flatten().map(|file| settings::read(file)).collect::<Result<_, _>>()?;
        let has_key = environment.variable(KEY_VARIABLE).is_some();
        let mut setup = Self { variables: environment.clone(), has_key, layers };

        let ignores_local = options::find(arguments, &["--ignore-env"]).is_some()
            || setup.get("/advanced/ignoreLocalEnv").is_some_and(|setting| setting == true);
        let Some(file) = env_file_of(environment, is_trusted, ignores_local) else { return Ok(setup) };
        let is_loaded = |name: &str| {
            let is_allowed = is_trusted && is_connection_variable(name);
            is_allowed && !environment.variables.contains_key(&OsString::from(name))
        };
        let variables = env_file::read(&file, is_loaded)?;
        if !variables.is_empty() && setup.get("/advanced/excludedEnvVars").is_some() {
            return Err(untested(format_args!("`excludedEnvVars` beside {}", file.display())));
        }
        // Node has read its own variables before this file is loaded.
        if let Some(name) =
            variables.keys().find(|name| name.starts_with("NODE_") || name.starts_with("SSL_"))
        {
            return Err(untested(format_args!("{name} in {}", file.display())));
        }
        // This is loaded even in a folder that is not trusted.
        setup.has_key |=
            env_file::read(&file, |name| name == KEY_VARIABLE).map_or(true, |found| !found.is_empty());
        setup.variables = environment.with_variables(variables);
        Ok(setup)
    }

    /// The setting at this JSON pointer.
    pub(super) fn get(&self, pointer: &str) -> Option<&Value> {
        self.layers.iter().find_map(|layer| layer.pointer(pointer))
    }

    pub(super) fn chosen_login(&self) -> Option<&str> {
        self.get("/security/auth/selectedType").or_else(|| self.get("/selectedAuthType"))?.as_str()
    }

    /// All that decides where its requests go.
    fn connection(&self) -> impl PartialEq {
        let names = self.variables.names().filter(|name| is_connection_variable(name));
        let variables: Vec<_> = names.map(|name| (name, self.variables.variable(name))).collect();
        (variables, self.chosen_login().or(self.has_key.then_some(KEY_LOGIN)), self.get("/tools/sandbox"))
    }

    fn check_login(&self) -> Result<(), Error> {
        let is_true = |name| self.variables.variable(name).is_some_and(|value| value == "true");
        let login = match self.chosen_login() {
            Some(login) => login,
            None if is_true("GOOGLE_GENAI_USE_GCA") => "oauth-personal",
            None if is_true("GOOGLE_GENAI_USE_VERTEXAI") => "vertex-ai",
            None if self.has_key => KEY_LOGIN,
            None => {
                return Err(Error(
                    "Gemini CLI has no API key yet. Choose one with /auth to have it governed".into(),
                ));
            }
        };
        match login {
            KEY_LOGIN | "gateway" => Ok(()),
            "oauth-personal" | "compute-default-credentials" | "cloud-shell" => Err(Error(
                "Gemini CLI is set to log in with a Google account, and Google may suspend an account whose requests \
                 pass through other software. To govern it, choose an API key with /auth"
                    .into(),
            )),
            other => Err(untested(format_args!("Gemini CLI's login `{other}`"))),
        }
    }

    /// Whether Gemini CLI trusts the current folder without asking.
    fn is_trusted(&self, environment: &Environment) -> Result<bool, Error> {
        let is_restricted =
            environment.variable("GEMINI_RESTRICTED_MODE").is_some_and(|value| value == "true");
        match environment.variable("GEMINI_CLI_TRUST_WORKSPACE").as_deref() {
            _ if is_restricted => return Ok(false),
            Some("false") => return Ok(false),
            Some("true") => return Ok(true),
            _ => {}
        }
        if self.get("/security/folderTrust/enabled").is_some_and(|enabled| enabled == false) {
            return Ok(true);
        }
        let file = environment.path_from("GEMINI_CLI_TRUSTED_FOLDERS_PATH");
        let rules = settings::read(
            &file.unwrap_or_else(|| real_home(environment).join(".gemini/trustedFolders.json")),
        )?;
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = real(&environment.folder);
        let covers = |(path, level): &(&String, &Value)| {
            let path = Path::new(path);
            folder.starts_with(real(if *level == "TRUST_PARENT" {
                path.parent().unwrap_or(path)
            } else {
                path
            }))
        };
        // The longest rule counts. Of two that are equally long, the one that does not trust is taken.
        let covering = rules.as_object().into_iter().flatten().filter(covers);
        let deciding = covering.max_by_key(|(path, level)| (path.len(), *level == "DO_NOT_TRUST"));
        Ok(deciding.is_some_and(|(_, level)| level == "TRUST_FOLDER" || level == "TRUST_PARENT"))
    }
}

/// Fails if one of Gemini CLI's own `.env` files gives a variable that the governor's base URL would hide or evade.
pub(super) fn check_own_env_files(environment: &Environment) -> Result<(), Error> {
    let home = real_home(environment);
    let is_hidden = |name: &str| is_connection_variable(name) && environment.variable(name).is_none();
    for file in
        environment.folder.ancestors().chain([home.as_path()]).map(|folder| folder.join(".gemini/.env"))
    {
        if let Some(name) = env_file::read(&file, is_hidden)?.keys().next() {
            return Err(Error(format!("{} gives {name}, so export that first", file.display())));
        }
    }
    Ok(())
}

fn is_connection_variable(name: &str) -> bool {
    is_network_variable(name)
        || name.starts_with("GOOGLE_GENAI_USE_")
        || [BASE_URL, "GEMINI_SANDBOX"].contains(&name)
}

/// The one `.env` file that Gemini CLI loads.
fn env_file_of(environment: &Environment, is_trusted: bool, ignores_local: bool) -> Option<PathBuf> {
    let home = real_home(environment);
    let candidates = environment.folder.ancestors().chain([home.as_path()]).flat_map(|folder| {
        let own = is_trusted.then(|| folder.join(".gemini/.env"));
        let general = (!ignores_local || folder == home).then(|| folder.join(".env"));
        [own, general]
    });
    candidates.flatten().find(|file| file.exists())
}
