//! Qwen Code, whose sessions are read.

mod side_requests;
mod transcript;
mod usage;

use crate::Profile;

pub(crate) const PROFILE: Profile = Profile {
    name: "qwen-code",
    uses_proxy: false,
    instruction_file: "QWEN.md",
    transcripts: Some(&transcript::QwenCode),
    ..Profile::PLAIN
};
