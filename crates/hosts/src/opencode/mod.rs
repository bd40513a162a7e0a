//! OpenCode: its launch behind the proxy, and its headers.

mod advice;
mod clouds;
mod configuration;
mod database;
mod launch;
mod profile;
mod transcript;

use std::path::PathBuf;

use crate::advice::Remedy;
use crate::environment::{Environment, Error};
use crate::host::{Caller, Host, IncomingRequest, Profile};
use crate::launch::Launch;

pub(crate) use transcript::read_database_of;

pub(crate) struct OpenCode;

impl Host for OpenCode {
    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn transcript_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        database::paths(environment)
    }

    fn advise(&self, remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
        advice::advise(remedy, environment)
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        launch::point_at_proxy(launch)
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
