//! The fixed facts about pi: its names and its wording.

use crate::Profile;

pub(super) const PROFILE: Profile = Profile {
    name: "pi",
    program: "pi",
    uses_proxy: false,
    session_variable: Some("PI_SESSION_ID"),
    transcripts: Some(&super::Pi),
    ..Profile::PLAIN
};
