//! The settings that reports advise.

use crate::advice::Advice;

pub(super) const ADVICE: Advice = Advice {
    compact_command: Some("/compress"),
    compact_at: |size, window| {
        Some(format!(
            r#"Add `"model": {{"compressionThreshold": {:.2}}}` to ~/.gemini/settings.json"#,
            size as f64 / window as f64
        ))
    },
    output_limit: Some(r#"Add `"tools": {"truncateToolOutputThreshold": 16000}` to ~/.gemini/settings.json"#),
    ..Advice::NONE
};
