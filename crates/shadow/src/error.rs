//! The one error of this crate.

/// A field of a prompt, a manifest or a delta that is not as it must be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Error {
    /// The field's path, such as `segments[2].segmentId`.
    pub field: String,
    /// What is wrong with it.
    pub problem: String,
}

impl Error {
    pub(crate) fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }
}
