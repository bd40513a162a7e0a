//! How full the context is, measured against the size at which the host compacts.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use governor_core::Tokens;
use serde::Deserialize;

use crate::claude_code::settings::{MANAGED, files, from_flag};
use crate::environment::Environment;
use crate::launch::option_values;
use crate::settings;

use governor_apis::usage::ApiUsage;

/// The host keeps this much of a window for the summary, and compacts a further margin below that.
const SUMMARY_ROOM: u64 = 20_000;
const MARGIN: u64 = 13_000;
/// Under a larger window the host may compact as if it had this one, and hooks are not told whether it will.
const CAUTIOUS_WINDOW: u64 = 400_000;
/// The host brings a window that the user has chosen within these bounds.
const SMALLEST_CHOICE: u64 = 100_000;
const LARGEST_CHOICE: u64 = 1_000_000;

/// The earliest size at which the host that runs this hook would compact, given the window that it has `reported` and
/// the `size` of the context.
pub(super) fn compaction_point(
    environment: &Environment,
    model: &str,
    reported: Option<Tokens>,
    size: Tokens,
) -> Option<Tokens> {
    let reported = reported.filter(|window| window.0 > 0)?;
    let number = |name| environment.variable(name)?.trim().parse::<u64>().ok().filter(|&number| number > 0);
    let chosen = number("CLAUDE_CODE_AUTO_COMPACT_WINDOW").or_else(|| chosen_window(environment, model));
    let cautious = (size.0 <= CAUTIOUS_WINDOW).then_some(CAUTIOUS_WINDOW);
    let chosen = chosen.map(|window| window.clamp(SMALLEST_CHOICE, LARGEST_CHOICE));
    let window = chosen.or(cautious).map_or(reported.0, |cap| cap.min(reported.0));
    let Some(usable) = window.checked_sub(SUMMARY_ROOM).filter(|&usable| usable > MARGIN) else {
        return Some(Tokens(window));
    };
    let percent = number("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE").map_or(100, |percent| percent.min(100));
    Some(Tokens((usable - MARGIN).min(usable / 100 * percent)))
}

/// The window that `--autocompact` or the setting `autoCompactWindow` gives.
fn chosen_window(environment: &Environment, model: &str) -> Option<u64> {
    // Hooks are not told of the host's flags. Only Linux shows another process's arguments as a file.
    let command_line = environment
        .variable("CLAUDE_PID")
        .and_then(|id| fs::read_to_string(format!("/proc/{id}/cmdline")).ok());
    let arguments: Vec<_> =
        command_line.iter().flat_map(|line| line.split('\0')).map(OsString::from).collect();
    if let Some((_, given)) = option_values(&arguments, &["--autocompact"]).pop() {
        return parse_tokens(&given);
    }
    let project =
        environment.variable("CLAUDE_PROJECT_DIR").map_or_else(|| environment.folder.clone(), PathBuf::from);
    let from_files = files(environment, &project).into_iter().map(|file| settings::read(&file));
    let layers = [settings::read(Path::new(MANAGED)), from_flag(&arguments, environment)]
        .into_iter()
        .chain(from_files);
    layers.flatten().find_map(|layer| {
        [&layer["modelSettings"][model], &layer]
            .into_iter()
            .find_map(|settings| settings["autoCompactWindow"].as_u64())
    })
}

/// Reads `150000`, `150k`, `1M`, or `150` for thousands. `auto` is no number.
fn parse_tokens(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let number: f64 = text.trim_end_matches(['k', 'm']).parse().ok()?;
    let unit = if text.ends_with('m') {
        1e6
    } else if text.ends_with('k') || number <= 1e3 {
        1e3
    } else {
        1.0
    };
    Some((number * unit) as u64)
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
