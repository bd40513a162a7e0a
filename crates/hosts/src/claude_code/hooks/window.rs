//! How full the context is, measured against the size at which the host compacts.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use governor_apis::usage::ApiUsage;
use governor_core::Tokens;
use serde::Deserialize;

use crate::claude_code::settings::layers;
use crate::claude_code::window::Compaction;
use crate::environment::Environment;

/// The earliest size at which the host that runs this hook would compact, given the window that it has `reported` and
/// the `size` of the context.
pub(super) fn compaction_point(
    environment: &Environment,
    model: &str,
    reported: Option<Tokens>,
    size: Tokens,
) -> Option<Tokens> {
    let reported = reported.filter(|window| window.0 > 0)?;
    // Hooks are not told of the host's flags. Only Linux shows another process's arguments as a file.
    let command_line = environment
        .variable("CLAUDE_PID")
        .and_then(|id| fs::read_to_string(format!("/proc/{id}/cmdline")).ok());
    let arguments: Vec<_> =
        command_line.iter().flat_map(|line| line.split('\0')).map(OsString::from).collect();
    let project =
        environment.variable("CLAUDE_PROJECT_DIR").map_or_else(|| environment.folder.clone(), PathBuf::from);
    let settings =
        layers(environment, &project, &arguments).into_iter().flatten().map(|layer| layer.settings);
    Some(Compaction::new(environment, &arguments, settings.collect()).point(model, reported, size))
}

/// What a status line command is told.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StatusInput {
    pub session_id: String,
    pub model: Model,
    pub context_window: Window,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Model {
    pub id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Window {
    pub context_window_size: Option<Tokens>,
    /// The usage of the last request, once there has been one.
    pub current_usage: Option<ApiUsage>,
}
