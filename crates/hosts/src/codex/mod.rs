//! Codex: its launch behind the proxy, and its headers.

mod advice;
mod clouds;
mod configuration;
mod counts;
mod launch;
mod login;
mod profile;
mod record;
mod transcript;

use std::path::PathBuf;

use self::configuration::user_folder;
use crate::advice::Remedy;
use crate::environment::{Environment, Error};
use crate::host::{Caller, Host, IncomingRequest, Profile};
use crate::launch::Launch;

pub(crate) struct Codex;

impl Host for Codex {
    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn transcript_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        ["sessions", "archived_sessions"].map(|name| user_folder(environment).join(name)).into()
    }

    fn advise(&self, remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
        advice::advise(remedy, environment)
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        launch::point_at_proxy(launch)
    }

    fn identify(&self, request: &IncomingRequest<'_>) -> Option<Caller> {
        let metadata = (request.header)("x-codex-turn-metadata");
        if metadata.is_none() && !request.is_from("codex") {
            return None;
        }
        let thread = (request.header)("thread-id")?;
        let metadata: serde_json::Value = metadata.and_then(|json| json.parse().ok()).unwrap_or_default();
        let parent = (request.header)("x-codex-parent-thread-id").or((request.header)("session-id"));
        let parent = parent.filter(|parent| *parent != thread);
        let is_title = metadata["thread_source"] == "thread_title";
        Some(Caller {
            session: Some(if is_title { parent.unwrap_or(thread) } else { thread }.into()),
            parent: if is_title { None } else { parent.map(Into::into) },
            is_side_request: is_title
                || matches!(metadata["request_kind"].as_str(), Some("prewarm" | "compaction")),
            defers_tools: true,
            is_compaction: metadata["request_kind"].as_str().map(|kind| kind == "compaction"),
            ..Caller::default()
        })
    }
}
