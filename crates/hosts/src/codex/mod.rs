//! Codex: its launch behind the proxy, and its headers.

mod counts;
mod profile;
mod record;
mod transcript;

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::environment::{Environment, Error, read_if_present};
use crate::host::{Caller, Host, IncomingRequest, Profile};
use crate::launch::{Launch, Upstream};

const OVERRIDE: [&str; 2] = ["-c", "--config"];
/// A ChatGPT login is told from an API key by this header, and has a backend of its own.
const CHATGPT: (&str, &str) = ("chatgpt-account-id", "https://chatgpt.com/backend-api/codex");

pub(crate) struct Codex;

impl Host for Codex {
    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn transcript_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        ["sessions", "archived_sessions"].map(|name| user_folder(environment).join(name)).into()
    }

    /// The provider keeps its id, because Codex lists only the threads of the current provider.
    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        let layers = configuration(launch)?;
        let setting = |key: &[&str]| layers.iter().find_map(|layer| lookup(layer, key)?.as_str());
        let number = |key| layers.iter().find_map(|layer| u64::try_from(layer.get(key)?.as_integer()?).ok());
        let limits = [
            number("model_auto_compact_token_limit"),
            number("model_context_window").map(|window| window / 10 * 9),
        ];
        launch.compacts_at = limits.into_iter().flatten().min().map(governor_core::Tokens);
        let provider = setting(&["model_provider"]).unwrap_or("openai");
        let key = match provider {
            "openai" => vec!["openai_base_url"],
            _ => vec!["model_providers", provider, "base_url"],
        };
        let url = launch.route("openai", setting(&key).unwrap_or(Upstream::OPENAI));
        if setting(&key).is_none() {
            if provider != "openai" && !layers.iter().any(|layer| lookup(layer, &key[..2]).is_some()) {
                return Err(Error(format!(
                    "Codex's provider `{provider}` is built in, and its address cannot be changed"
                )));
            }
            launch.upstreams.iter_mut().for_each(|upstream| upstream.for_login = Some(CHATGPT));
        }
        let key = key.join(".");
        launch
            .remove_option(&OVERRIDE, |given| given.split('=').next().is_some_and(|name| name.trim() == key));
        let mut overrides = vec![(key, Value::from(url))];
        if let Some((program, arguments)) = launch.take_recall_server() {
            let server = |name: &str| format!("mcp_servers.governor.{name}");
            overrides.push((server("command"), program.into()));
            overrides.push((server("args"), arguments.into()));
            overrides.push((server("default_tools_approval_mode"), "approve".into()));
        }
        // Codex reads `-c` only at the last level of subcommands that has one, and a later value wins.
        let own: Vec<_> = launch.option_values(&OVERRIDE);
        launch.remove_option(&OVERRIDE, |_| true);
        let ours = overrides.into_iter().map(|(key, value)| format!("{key}={value}"));
        launch.prepend(own.into_iter().chain(ours).flat_map(|setting| ["-c".to_owned(), setting]));
        Ok(())
    }

    fn identify(&self, request: &IncomingRequest<'_>) -> Option<Caller> {
        let metadata = (request.header)("x-codex-turn-metadata");
        let thread =
            (request.header)("thread-id").filter(|_| metadata.is_some() || request.is_from("codex"))?;
        let metadata: serde_json::Value = metadata.and_then(|json| json.parse().ok()).unwrap_or_default();
        let parent = (request.header)("x-codex-parent-thread-id").or((request.header)("session-id"));
        let parent = parent.filter(|parent| *parent != thread);
        let is_title = metadata["thread_source"] == "thread_title";
        Some(Caller {
            session: Some(parent.filter(|_| is_title).unwrap_or(thread).into()),
            parent: parent.filter(|_| !is_title).map(Into::into),
            is_side_request: is_title
                || matches!(metadata["request_kind"].as_str(), Some("prewarm" | "compaction")),
            defers_tools: true,
            is_compaction: metadata["request_kind"].as_str().map(|kind| kind == "compaction"),
            ..Caller::default()
        })
    }
}

fn user_folder(environment: &Environment) -> PathBuf {
    environment.folder_from("CODEX_HOME", ".codex")
}

/// The layers of Codex's configuration that may choose its provider, the one that wins first.
fn configuration(launch: &Launch<'_>) -> Result<Vec<Table>, Error> {
    let as_table = |given: &String| {
        let (key, value) = given.split_once('=')?;
        // A value that is not TOML is a plain string.
        format!("{key}={value}")
            .parse()
            .or_else(|_| format!("{key}={}", Value::from(value.trim())).parse())
            .ok()
    };
    let mut layers: Vec<Table> = launch.option_values(&OVERRIDE).iter().rev().filter_map(as_table).collect();
    let folder = user_folder(launch.environment);
    let user = read(&folder.join("config.toml"))?;
    let chosen = launch.option_values(&["-p", "--profile"]).pop();
    if let Some(profile) = chosen.as_deref().or(user.get("profile").and_then(Value::as_str)) {
        layers.push(read(&folder.join(format!("{profile}.config.toml")))?);
        layers.extend(lookup(&user, &["profiles", profile]).and_then(Value::as_table).cloned());
    }
    layers.extend([user, read(Path::new("/etc/codex/config.toml"))?]);
    Ok(layers)
}

fn read(path: &Path) -> Result<Table, Error> {
    let text = read_if_present(path)?.unwrap_or_default();
    // The error's own text would quote the line, which may hold a key.
    text.trim_start_matches('\u{feff}').parse().map_err(|error: toml::de::Error| {
        let line = text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|&byte| byte == b'\n')
            .count()
            + 1;
        Error::in_file(path, format_args!("line {line}: {}", error.message()))
    })
}

fn lookup<'a>(table: &'a Table, key: &[&str]) -> Option<&'a Value> {
    key[1..].iter().try_fold(table.get(key[0])?, |value, name| value.get(name))
}
