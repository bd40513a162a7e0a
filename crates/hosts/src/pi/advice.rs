//! How pi's user makes the changes that a report advises.
//!
//! Its `reserveTokens` is never advised. That is counted back from the end of each model's window, so a value that
//! suits a large model makes a smaller one compact after every reply.

use super::Pi;
use crate::advice::{Remedy, usual};
use crate::environment::Environment;
use crate::installation::Site;

pub(super) fn advise(remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
    let is_installed = |for_project| {
        let installation = Site { host: &Pi, for_project }.read(environment);
        matches!(installation.and_then(|installation| installation.installed()), Ok(Some(_)))
    };
    match remedy {
        Remedy::UseLongCache if environment.variable("PI_CACHE_RETENTION").as_deref() == Some("long") => None,
        Remedy::UseLongCache => Some("Add `export PI_CACHE_RETENTION=long` to your shell's profile".into()),
        Remedy::Govern if is_installed(false) || is_installed(true) => None,
        Remedy::Govern => Some("Use `governor install pi`".into()),
        _ => usual(&Pi, "/compact", remedy, environment),
    }
}
