//! A call and its result, read together.

use serde_json::Value;

use super::action::Action;
use super::outcome::Outcome;
use crate::policy::Policy;

/// What one call asked for, and what its own result says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    /// What it asked for.
    pub action: Action,
    /// `None` if it has no result.
    pub outcome: Option<Outcome>,
}

impl Reading {
    /// Reads a call. Its `result` is the text, and whether the host marked that as an error.
    pub fn of(policy: &Policy, tool: &str, input: &Value, result: Option<(&str, bool)>) -> Self {
        let action = Action::of(policy, tool, input);
        let outcome = result.map(|(text, is_error)| Outcome::of(&action, text, is_error));
        Self { action, outcome }
    }
}
