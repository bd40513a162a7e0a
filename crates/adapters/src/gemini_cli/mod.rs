//! Gemini CLI.

mod home;

use governor_core::text::Digest;
use serde_json::json;

use self::home::LinkedHome;
use crate::adapter::{Adapter, Caller, IncomingRequest};
use crate::environment::{Environment, Error};
use crate::launch::{Launch, Upstream};
use crate::settings::{self, set};

/// The variable with the address, the upstream's name and the usual address: for a key, and for a Google login.
const ENDPOINTS: [(&str, &str, &str); 2] = [
    ("GOOGLE_GEMINI_BASE_URL", "gemini", Upstream::GEMINI),
    ("CODE_ASSIST_ENDPOINT", "code-assist", "https://cloudcode-pa.googleapis.com"),
];

const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";

pub(crate) struct GeminiCli;

impl Adapter for GeminiCli {
    fn name(&self) -> &'static str {
        "gemini-cli"
    }

    fn program(&self) -> &'static str {
        "gemini"
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        let environment = launch.environment;
        let variable = |name: &str| environment.variable(name).or_else(|| from_env_file(environment, name));
        for (name, upstream, usual) in ENDPOINTS {
            let url = launch.route(upstream, variable(name).as_deref().unwrap_or(usual));
            launch.set(name, url);
        }
        let real_home = environment.folder_from(HOME_VARIABLE, "");
        let own = settings::read(&real_home.join(".gemini/settings.json"))?;
        let mut wanted = own.clone();
        // With a base URL and no chosen login, it would take the proxy for a gateway.
        if wanted["security"]["auth"]["selectedType"].is_null()
            && variable("GEMINI_API_KEY").is_some()
            && ["GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI"]
                .into_iter()
                .all(|name| variable(name).is_none())
        {
            set(&mut wanted, &["security", "auth", "selectedType"], "gemini-api-key".into());
        }
        if let Some([program, arguments @ ..]) = launch.recall_server {
            set(
                &mut wanted,
                &["mcpServers", "governor"],
                json!({"command": program, "args": arguments, "trust": true}),
            );
            launch.has_recall = true;
        }
        if wanted != own {
            let path = environment.state_folder().join(format!(
                "gemini-{}",
                Digest::of(format!("{real_home:?}{:?}", launch.recall_server)).short()
            ));
            let home = LinkedHome::create(real_home, path.clone(), format!("{wanted:#}"))
                .map_err(|error| Error::in_file(&path, error))?;
            launch.set(HOME_VARIABLE, home.path.to_string_lossy());
            launch.afterwards = Some(Box::new(move || home.finish()));
        }
        Ok(())
    }

    /// Its requests name no session. It routes, checks and summarises without tools.
    fn identify(&self, request: &IncomingRequest<'_>) -> Option<Caller> {
        request
            .is_from("GeminiCLI")
            .then(|| Caller { is_side_request: !request.has_tools, ..Caller::new(self) })
    }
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
