//! Cline, whose sessions are read.

mod transcript;

use governor_core::policy::{ToolKind, Vocabulary};

use crate::Profile;

pub(crate) const PROFILE: Profile = Profile {
    name: "cline",
    uses_proxy: false,
    vocabulary: Vocabulary {
        tools: &[
            (&["read_files"], ToolKind::Read, &[]),
            (&["run_commands"], ToolKind::Shell, &[]),
            (&["search_codebase"], ToolKind::Search, &[]),
            (&["editor"], ToolKind::Edit, &["path"]),
        ],
        ..Vocabulary::NONE
    },
    transcripts: Some(&transcript::Cline),
    ..Profile::PLAIN
};
