//! The settings that reports advise.

use crate::advice::Advice;

pub(super) const ADVICE: Advice = Advice {
    long_cache: Some("Add `export PI_CACHE_RETENTION=long` to your shell's profile"),
    compact_command: Some("/compact"),
    compact_at: |size, window| {
        Some(format!(
            r#"Add `"compaction": {{"reserveTokens": {}}}` to ~/.pi/agent/settings.json"#,
            window.checked_sub(size)?
        ))
    },
    ..Advice::NONE
};
