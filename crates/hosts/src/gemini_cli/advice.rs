//! How Gemini CLI's user makes the changes that a report advises.

use serde_json::{Value, json};

use super::GeminiCli;
use super::home::real_home;
use crate::advice::{OUTPUT_CHARACTERS, Remedy, set_in_json, usual};
use crate::environment::Environment;
use crate::settings;

/// The window that it assumes for every Gemini model. It has a smaller one for Gemma.
const WINDOW: f64 = 1_048_576.0;

pub(super) fn advise(remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
    let file = real_home(environment).join(".gemini/settings.json");
    let lower = |section: &str, key: &str, wanted: Value| {
        let settings = settings::read(&file).ok()?;
        let now = settings[section][key].as_f64();
        // A limit of zero is no limit.
        if now.is_some_and(|now| now > 0.0 && Some(now) <= wanted.as_f64()) {
            return None;
        }
        Some(set_in_json(&environment.shown(&file), &settings, Some(section), key, &wanted))
    };

    match remedy {
        // The setting is a share of the window, so it would make a smaller model compact far too often.
        Remedy::CompactAt { size, models } if models.iter().all(|model| model.contains("gemini")) => {
            let share = (100.0 * size.0 as f64 / WINDOW).round() / 100.0;
            lower("model", "compressionThreshold", json!(share))
        }
        Remedy::LimitOutput => lower("tools", "truncateToolOutputThreshold", json!(OUTPUT_CHARACTERS)),
        _ => usual(&GeminiCli, "/compress", remedy, environment),
    }
}
