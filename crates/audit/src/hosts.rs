//! What a report needs to know of each host.

use governor_core::Tokens;

/// The window of most models, which stands in for an unknown one.
const USUAL_WINDOW: Tokens = Tokens(200_000);

/// The prompt size at which a host compacts by default, given its model's window.
pub(crate) fn compaction_point(host: &str, model: &str, window: Option<Tokens>) -> Tokens {
    let Tokens(window) = window.unwrap_or(USUAL_WINDOW);
    let has_large_window = ["gpt-6.1", "gpt-6.2-sol"].iter().any(|name| model.contains(name));
    Tokens(match host {
        "codex" => window.min(if has_large_window { 500_000 } else { 272_000 }) / 10 * 9,
        "claude-code" if window >= 400_000 => 367_000,
        "gemini-cli" => window / 2,
        _ => window / 10 * 9,
    })
}
