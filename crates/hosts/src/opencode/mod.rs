//! OpenCode: its launch behind the proxy, and its headers.

mod profile;
mod transcript;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use crate::environment::{Environment, Error, entries};
use crate::host::{Caller, Host, IncomingRequest, Profile};
use crate::launch::{Launch, Upstream};
use crate::settings::{self, set};
use crate::transcript::format::Format;

/// OpenCode lays the configuration in this variable over that of its files.
const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

/// The providers whose address is known without a configuration: the id, the variables with a key, the variable with
/// another address, and the usual address.
const PROVIDERS: [(&str, &[&str], &str, [&str; 2]); 4] = [
    ("anthropic", &["ANTHROPIC_API_KEY"], "ANTHROPIC_BASE_URL", [Upstream::ANTHROPIC, "/v1"]),
    ("openai", &["OPENAI_API_KEY"], "OPENAI_BASE_URL", [Upstream::OPENAI, ""]),
    ("google", &["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"], "", [Upstream::GEMINI, "/v1beta"]),
    ("openrouter", &["OPENROUTER_API_KEY"], "", ["https://openrouter.ai", "/api/v1"]),
];

pub(crate) struct OpenCode;

impl Host for OpenCode {
    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn transcript_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        let is_database =
            |path: &PathBuf| path.file_name().is_some_and(|name| self.has_file_name(&name.to_string_lossy()));
        entries(&data_folder(environment)).filter(is_database).collect()
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        let environment = launch.environment;
        let inline = settings::parse_lenient(&environment.variable(INLINE_CONFIG).unwrap_or_default());
        let mut inline = inline.map_err(|problem| Error(format!("{INLINE_CONFIG}: {problem}")))?;
        let mut layers = config_files(environment)
            .iter()
            .map(|path| settings::read(path))
            .collect::<Result<Vec<_>, _>>()?;
        layers.push(inline.clone());
        let logins = settings::read(&data_folder(environment).join("auth.json"))?;

        // Naming a provider would add it to the user's list of models, so only those that are in use are named.
        let mut urls = BTreeMap::new();
        for (id, keys, variable, usual) in PROVIDERS {
            let is_configured = layers.iter().any(|layer| layer["provider"][id].is_object());
            if is_configured
                || logins[id].is_object()
                || keys.iter().any(|key| environment.variable(key).is_some())
            {
                urls.insert(id, environment.variable(variable).unwrap_or_else(|| usual.concat()));
            }
        }
        for (id, provider) in layers.iter().filter_map(|layer| layer["provider"].as_object()).flatten() {
            let url = provider["options"]["baseURL"].as_str().or(provider["api"].as_str());
            urls.extend(url.map(|url| (id.as_str(), expand_variables(url, environment))));
        }
        for (id, url) in urls.into_iter().filter(|(_, url)| url.starts_with("http") && !url.contains('{')) {
            set(&mut inline, &["provider", id, "options", "baseURL"], launch.route(id, url).into());
        }
        if let Some((program, arguments)) = launch.take_recall_server() {
            let command = [vec![program], arguments].concat();
            set(&mut inline, &["mcp", "governor"], json!({"type": "local", "command": command}));
        }
        launch.set(INLINE_CONFIG, inline.to_string());
        launch.restore_in_shell("BASH_ENV", "OPENCODE", &[])
    }

    fn identify(&self, request: &IncomingRequest<'_>) -> Option<Caller> {
        let either = |names: [&str; 2]| names.into_iter().find_map(request.header).map(Into::into);
        request.is_from("opencode").then(|| Caller {
            session: either(["x-opencode-session-id", "x-session-affinity"]),
            parent: either(["x-opencode-parent-session-id", "x-parent-session-id"]),
            // It asks for a title or a summary without tools.
            is_side_request: !request.has_tools,
            ..Caller::default()
        })
    }
}

fn data_folder(environment: &Environment) -> PathBuf {
    environment.folder_from("XDG_DATA_HOME", ".local/share").join("opencode")
}

/// The files of OpenCode's configuration, the one that wins last.
fn config_files(environment: &Environment) -> Vec<PathBuf> {
    let both = |folder: PathBuf| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
    let global = environment.folder_from("XDG_CONFIG_HOME", ".config").join("opencode");
    let mut files = vec![global.join("config.json")];
    files.extend(both(global));
    files.extend(environment.variable("OPENCODE_CONFIG").map(PathBuf::from));
    // It looks upwards as far as the root of the repository.
    let folders: Vec<_> = environment.folder.ancestors().collect();
    let root = folders.iter().position(|folder| folder.join(".git").exists()).unwrap_or(folders.len() - 1);
    for subfolder in ["", ".opencode"] {
        files.extend(folders[..=root].iter().rev().flat_map(|folder| both(folder.join(subfolder))));
    }
    files.extend(
        environment.variable("OPENCODE_CONFIG_DIR").into_iter().flat_map(|folder| both(folder.into())),
    );
    files
}

/// `text` with each `{env:NAME}` replaced, as OpenCode does it.
fn expand_variables(text: &str, environment: &Environment) -> String {
    let mut parts = text.split("{env:");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.filter_map(|part| part.split_once('}')).fold(start, |expanded, (name, rest)| {
        expanded + &environment.variable(name).unwrap_or_default() + rest
    })
}
