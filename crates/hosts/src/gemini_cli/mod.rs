//! Gemini CLI: its launch behind the proxy, and its headers.

mod home;
mod profile;
mod transcript;

use std::path::PathBuf;

use governor_core::text::Digest;
use serde_json::{Value, json};

use self::home::LinkedHome;
use crate::environment::{Environment, Error, entries};
use crate::host::{Caller, Host, IncomingRequest, Profile};
use crate::launch::{Launch, Upstream};
use crate::settings::{self, set};

const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
/// The ways to log in with a Google account. Google's terms allow their use only to Gemini CLI itself.
const GOOGLE_LOGINS: [&str; 3] = ["oauth-personal", "compute-default-credentials", "cloud-shell"];
const SYSTEM_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/settings.json"
} else {
    "/etc/gemini-cli/settings.json"
};

const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";

pub(crate) struct GeminiCli;

impl Host for GeminiCli {
    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn transcript_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        let projects = entries(&environment.folder_from(HOME_VARIABLE, "").join(".gemini/tmp"));
        projects.map(|project| project.join("chats")).collect()
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        let environment = launch.environment;
        let variable = |name: &str| environment.variable(name).or_else(|| from_env_file(environment, name));
        let real_home = environment.folder_from(HOME_VARIABLE, "");
        let path = environment.state_folder().join(format!(
            "gemini-{}",
            Digest::of(format!("{real_home:?}{:?}", launch.recall_server)).short()
        ));
        let home = LinkedHome { real: real_home, path };
        // An earlier run may have been killed before it could do this.
        home.save_changes()?;

        let own = settings::read(&home.real.join(".gemini/settings.json"))?;
        let system =
            environment.variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(SYSTEM_SETTINGS.into());
        let overriding = [system.into(), environment.folder.join(".gemini/settings.json")];
        let layers = overriding.iter().filter_map(|file| settings::read(file).ok()).chain([own.clone()]);
        let chosen: Vec<_> = layers.filter_map(|layer| chosen_login(&layer)).collect();
        let is_on = |name| variable(name).is_some_and(|value| value == "true");
        // The project's settings count only in a trusted folder, so a Google login in any layer may be the one in use.
        let may_use_google_login = match &chosen[..] {
            [] if is_on("GOOGLE_GENAI_USE_GCA") => true,
            [] => !is_on("GOOGLE_GENAI_USE_VERTEXAI") && variable("GEMINI_API_KEY").is_none(),
            chosen => chosen.iter().any(|login| GOOGLE_LOGINS.contains(&&**login)),
        };
        if may_use_google_login {
            launch.ungoverned = Some(
                "Gemini CLI is set to log in with a Google account, and Google may suspend an account whose requests \
                 pass through other software. To govern it, choose an API key with /auth."
                    .into(),
            );
            return Ok(());
        }

        let url = launch.route("gemini", variable(BASE_URL).as_deref().unwrap_or(Upstream::GEMINI));
        launch.set(BASE_URL, url);
        let mut wanted = own.clone();
        // With a base URL and no chosen login, it would take the proxy for a gateway.
        if chosen.is_empty() && !is_on("GOOGLE_GENAI_USE_VERTEXAI") {
            set(&mut wanted, &["security", "auth", "selectedType"], "gemini-api-key".into());
        }
        if let Some((program, arguments)) = launch.take_recall_server() {
            set(
                &mut wanted,
                &["mcpServers", "governor"],
                json!({"command": program, "args": arguments, "trust": true}),
            );
        }
        if wanted != own {
            home.create(&wanted).map_err(|error| Error::in_file(&home.path, error))?;
            launch.set(HOME_VARIABLE, home.path.to_string_lossy());
            launch.afterwards =
                Some(Box::new(move || home.save_changes().err().map(|error| error.to_string())));
        }
        launch.restore_in_shell("BASH_ENV", "GEMINI_CLI", &[(BASE_URL, variable(BASE_URL))])
    }

    /// Its requests name no session. It routes, checks and summarises without tools.
    fn identify(&self, request: &IncomingRequest<'_>) -> Option<Caller> {
        request
            .is_from("GeminiCLI")
            .then(|| Caller { is_side_request: !request.has_tools, ..Caller::default() })
    }
}

fn chosen_login(settings: &Value) -> Option<String> {
    let login =
        settings["security"]["auth"]["selectedType"].as_str().or(settings["selectedAuthType"].as_str());
    login.map(str::to_owned)
}

/// A variable from the first `.env` file that Gemini CLI would find.
fn from_env_file(environment: &Environment, name: &str) -> Option<String> {
    let folders = environment.folder.ancestors().chain([environment.home.as_path()]);
    let file = folders
        .flat_map(|folder| [folder.join(".gemini/.env"), folder.join(".env")])
        .find(|file| file.is_file())?;
    let text = std::fs::read_to_string(file).ok()?;
    let variables = dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes());
    variables
        .flatten()
        .filter(|(found, value)| found == name && !value.is_empty())
        .last()
        .map(|(_, value)| value)
}
