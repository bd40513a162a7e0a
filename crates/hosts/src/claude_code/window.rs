//! How full the context is, measured against the size at which the host compacts.

use governor_core::input::Usage;
use governor_core::{SessionId, Tokens};
use serde::Deserialize;

use governor_apis::usage::ApiUsage;

/// The host keeps this much of a window for the summary, and compacts a further margin below that.
const SUMMARY_ROOM: u64 = 20_000;
const MARGIN: u64 = 13_000;
/// Under a larger window the host may compact as if it had this one, and hooks are not told whether it will.
const CAUTIOUS_WINDOW: u64 = 400_000;
/// The host brings a window that the user has chosen within these bounds.
const SMALLEST_CHOICE: u64 = 100_000;
const LARGEST_CHOICE: u64 = 1_000_000;

/// The earliest size at which the host would compact, given the window that it reports and the context's size.
///
/// The user may have `chosen` a window to compact at, and a `percent` of it.
pub fn effective_window(reported: Tokens, size: Tokens, chosen: Option<u64>, percent: Option<u64>) -> Tokens {
    let cautious = (size.0 <= CAUTIOUS_WINDOW).then_some(CAUTIOUS_WINDOW);
    let chosen = chosen.map(|window| window.clamp(SMALLEST_CHOICE, LARGEST_CHOICE));
    let window = chosen.or(cautious).map_or(reported.0, |cap| cap.min(reported.0));
    let Some(usable) = window.checked_sub(SUMMARY_ROOM).filter(|&usable| usable > MARGIN) else {
        return Tokens(window);
    };
    let percent = percent.map_or(100, |percent| percent.min(100));
    Tokens((usable - MARGIN).min(usable / 100 * percent))
}

/// What a status line command is told.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Meter {
    /// The main agent's session.
    pub session: SessionId,
    /// The model's name.
    pub model: String,
    /// The size of the last prompt, once there has been a reply.
    pub size: Option<Tokens>,
    /// The model's whole window.
    pub window: Option<Tokens>,
}

impl Meter {
    /// Reads a status line's payload.
    pub fn parse(json: &str) -> Result<Self, serde_json::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Payload {
            session_id: String,
            model: Model,
            context_window: Window,
        }

        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Model {
            id: String,
        }

        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Window {
            context_window_size: Option<Tokens>,
            current_usage: Option<ApiUsage>,
        }

        let Payload { session_id, model, context_window } = serde_json::from_str(json)?;
        let size = context_window.current_usage.map(|usage| Usage::from(usage).prompt());
        Ok(Self {
            session: session_id.into(),
            model: model.id,
            size,
            window: context_window.context_window_size,
        })
    }
}
