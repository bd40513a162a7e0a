//! The fixed facts about pi: its names and its wording.

use crate::{Profile, Wrapping};

pub(super) const PROFILE: Profile = Profile {
    name: "pi",
    program: "pi",
    uses_proxy: false,
    session_variable: Some("PI_SESSION_ID"),
    transcripts: Some(&super::Pi),
    wrapping: Wrapping { plain_options: &["--no-extensions", "-ne"], ..Wrapping::NONE },
    ..Profile::PLAIN
};
