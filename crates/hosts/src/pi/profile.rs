//! The fixed facts about pi: its names and wording, and the settings that reports advise.

use crate::Profile;
use crate::advice::Advice;

pub(super) const PROFILE: Profile = Profile {
    name: "pi",
    program: "pi",
    uses_proxy: false,
    session_variable: Some("PI_SESSION_ID"),
    way_to_govern: "`governor install pi`",
    transcripts: Some(&super::Pi),
    advice: Advice {
        long_cache: Some("Add `export PI_CACHE_RETENTION=long` to your shell's profile"),
        compact_command: Some("/compact"),
        compact_at: |size, window| {
            Some(format!(
                r#"Add `"compaction": {{"reserveTokens": {}}}` to ~/.pi/agent/settings.json"#,
                window.checked_sub(size)?
            ))
        },
        ..Advice::NONE
    },
    ..Profile::PLAIN
};
