//! Telling the user once in a session that the hooks have failed.

use std::{env, fs, io};

/// A folder in the temporary one, named this and a session's id, shows that its user has been warned.
pub(crate) const WARNED_PREFIX: &str = "governor-warned-";
pub(crate) const SESSION_VARIABLE: &str = "CLAUDE_CODE_SESSION_ID";

pub(crate) fn warning(cause: &str) -> String {
    format!(
        "governor: {cause}. Results pass through unchanged for as long as that lasts. Try: governor doctor"
    )
}

/// The journal cannot remember this, since it may be what failed.
pub(crate) fn is_first_warning(session: &str) -> bool {
    let name = session.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let made = fs::create_dir(env::temp_dir().join(format!("{WARNED_PREFIX}{name}")));
    !made.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
}
