//! How OpenCode's user makes the changes that a report advises.

use serde_json::json;

use super::OpenCode;
use super::configuration::user_file;
use crate::advice::{OUTPUT_CHARACTERS, Remedy, set_in_json, usual};
use crate::environment::Environment;
use crate::settings;

pub(super) fn advise(remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
    match remedy {
        Remedy::LimitOutput => {
            let file = user_file(environment);
            let settings = settings::read(&file).ok()?;
            if settings["tool_output"]["max_bytes"].as_u64().is_some_and(|limit| limit <= OUTPUT_CHARACTERS) {
                return None;
            }
            let limit = json!(OUTPUT_CHARACTERS);
            Some(set_in_json(&environment.shown(&file), &settings, Some("tool_output"), "max_bytes", &limit))
        }
        // `--model` needs the provider's name too, which a session does not record.
        Remedy::StartWithModel(model) => {
            Some(format!("Type `/models` and choose {} before the first prompt", display_name(model)))
        }
        _ => usual(&OpenCode, "/compact", remedy, environment),
    }
}

/// A model's id in words, such as "claude haiku 4.5". The list of models finds only those.
fn display_name(model: &str) -> String {
    let is_number = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_date = |part: &&str| is_number(part) && part.len() == "20250929".len();
    let parts: Vec<_> = model.split('-').filter(|part| !is_date(part)).collect();
    let words = parts.chunk_by(|one, next| is_number(one) && is_number(next));
    words.map(|word| word.join(".")).collect::<Vec<_>>().join(" ")
}
