//! The settings that reports advise.

use crate::advice::Advice;

pub(super) const ADVICE: Advice = Advice {
    compact_command: Some("/compact"),
    output_limit: Some(r#"Add `"tool_output": {"max_bytes": 16000}` to ~/.config/opencode/opencode.json"#),
    ..Advice::NONE
};
