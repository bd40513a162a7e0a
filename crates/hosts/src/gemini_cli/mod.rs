//! Gemini CLI: its launch behind the proxy, and its headers.

mod advice;
mod home;
mod launch;
mod profile;
mod setup;
mod transcript;

use std::path::PathBuf;

use crate::advice::Remedy;
use crate::environment::{Environment, Error, entries};
use crate::host::{Caller, Host, IncomingRequest, Profile};
use crate::launch::Launch;

pub(crate) struct GeminiCli;

impl Host for GeminiCli {
    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn transcript_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        let projects = entries(&home::real_home(environment).join(".gemini/tmp"));
        projects.map(|project| project.join("chats")).collect()
    }

    fn advise(&self, remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
        advice::advise(remedy, environment)
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        launch::point_at_proxy(launch)
    }

    /// Its requests name no session. It routes, checks and summarises without tools.
    fn check_indirect_start(&self, environment: &Environment, url_variable: &str) -> Result<(), Error> {
        if url_variable == setup::BASE_URL { setup::check_own_env_files(environment) } else { Ok(()) }
    }

    fn identify(&self, request: &IncomingRequest<'_>) -> Option<Caller> {
        request
            .is_from("GeminiCLI")
            .then(|| Caller { is_side_request: !request.has_tools, ..Caller::default() })
    }
}
