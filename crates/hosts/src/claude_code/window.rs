//! The prompt size at which Claude Code compacts.

use std::ffi::OsString;

use governor_core::Tokens;
use serde_json::Value;

use crate::environment::Environment;
use crate::launch::options;

/// It keeps this much of a window for the summary, and compacts a further margin below that.
const SUMMARY_ROOM: u64 = 20_000;
const MARGIN: u64 = 13_000;
/// Under a larger window it may compact as if it had this one. That depends on flags which its server sets.
const CAUTIOUS_WINDOW: u64 = 400_000;
const STANDARD_WINDOW: u64 = 200_000;
/// It brings a window that the user has chosen within these bounds.
const SMALLEST_CHOICE: u64 = 100_000;
const LARGEST_CHOICE: u64 = 1_000_000;

/// The window of a model that has a million tokens only if its name is given with `[1m]`.
pub(super) fn usual_window(model: &str) -> Option<Tokens> {
    if waits_for_error(model) || model.contains("-4-6") { Some(Tokens(STANDARD_WINDOW)) } else { None }
}

/// The value of `autoCompactWindow` with which it compacts at this size.
pub(super) fn window_that_compacts_at(size: Tokens) -> u64 {
    size.0 + SUMMARY_ROOM + MARGIN
}

/// On models before version 4.6, it compacts by default only when the provider says that the prompt is too long.
fn waits_for_error(model: &str) -> bool {
    model.contains("claude")
        && ["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"].iter().any(|old| model.contains(old))
}

/// What the user has set about compaction.
#[derive(Default)]
pub(super) struct Compaction {
    /// The window that a variable or a flag gives, which outranks the settings.
    window: Option<u64>,
    /// The window of a model that Claude Code does not know.
    other_models_window: Option<u64>,
    has_no_large_window: bool,
    percent: Option<u64>,
    /// The layers of settings. An earlier one wins.
    settings: Vec<Value>,
}

impl Compaction {
    pub(super) fn new(variables: &Environment, arguments: &[OsString], settings: Vec<Value>) -> Self {
        let number = |name| variables.variable(name)?.trim().parse::<u64>().ok().filter(|&number| number > 0);
        let flag = options::values(arguments, &["--autocompact"]).pop();
        Self {
            window: number("CLAUDE_CODE_AUTO_COMPACT_WINDOW").or_else(|| parse_tokens(flag.as_ref()?)),
            other_models_window: number("CLAUDE_CODE_MAX_CONTEXT_TOKENS"),
            has_no_large_window: variables.is_on("CLAUDE_CODE_DISABLE_1M_CONTEXT"),
            percent: number("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"),
            // `--autocompact auto` overrules the settings too.
            settings: if flag.is_some() { Vec::new() } else { settings },
        }
    }

    /// As [`Self::point`] for a new context, on a model whose own window may not be known.
    pub(super) fn first_point(&self, model: &str, window: Option<Tokens>) -> Option<Tokens> {
        let set_by_user = if model.contains("claude") { None } else { self.other_models_window.map(Tokens) };
        let window = set_by_user.or(window).or_else(|| self.chosen_window(model).map(Tokens))?;
        Some(self.point(model, window, Tokens(0)))
    }

    /// The earliest size at which it would compact a context that has grown to `size`.
    pub(super) fn point(&self, model: &str, Tokens(mut window): Tokens, size: Tokens) -> Tokens {
        if self.has_no_large_window {
            window = window.min(STANDARD_WINDOW);
        }
        match self.chosen_window(model) {
            Some(chosen) => window = window.min(chosen),
            None if waits_for_error(model) && self.percent.is_none() => return Tokens(window),
            None if size.0 <= CAUTIOUS_WINDOW => window = window.min(CAUTIOUS_WINDOW),
            None => {}
        }
        let Some(usable) = window.checked_sub(SUMMARY_ROOM).filter(|&usable| usable > MARGIN) else {
            return Tokens(window);
        };
        let percent = self.percent.unwrap_or(100).min(100);
        Tokens((usable - MARGIN).min(usable / 100 * percent))
    }

    fn chosen_window(&self, model: &str) -> Option<u64> {
        let mut places = self.settings.iter().flat_map(|layer| [&layer["modelSettings"][model], layer]);
        let chosen = self.window.or_else(|| places.find_map(|place| place["autoCompactWindow"].as_u64()))?;
        Some(chosen.clamp(SMALLEST_CHOICE, LARGEST_CHOICE))
    }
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
