//! GitHub Copilot CLI, whose sessions are read.

mod events;
mod transcript;

use governor_core::policy::{ToolKind, Vocabulary};

use crate::Profile;

pub(crate) const PROFILE: Profile = Profile {
    name: "copilot-cli",
    uses_proxy: false,
    vocabulary: Vocabulary {
        tools: &[(&["view"], ToolKind::Read, &["path"]), (&["create"], ToolKind::Edit, &["path"])],
        ..Vocabulary::NONE
    },
    transcripts: Some(&transcript::CopilotCli),
    ..Profile::PLAIN
};
