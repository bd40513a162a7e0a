//! How a check fails.

use crate::text::MissingText;

/// What was broken, in words.
pub(super) struct Broken(pub String);

impl From<MissingText> for Broken {
    fn from(missing: MissingText) -> Self {
        Self(missing.to_string())
    }
}

pub(super) fn require(holds: bool, otherwise: &str) -> Result<(), Broken> {
    if holds { Ok(()) } else { Err(Broken(otherwise.to_owned())) }
}
