//! Shadow manifests: what a token budget would have kept of a prompt.
//!
//! Shadow mode only observes. A [`Manifest`] and its [`Receipt`] hold hashes and counts, never text.
//!
//! ```
//! use governor_shadow::{Kind, Prompt, Segment};
//!
//! let segments = vec![
//!     Segment::of_text("task", Kind::Task, true, "Fix the build."),
//!     Segment::of_text("log", Kind::Tool, false, &"warning\n".repeat(100)),
//! ];
//! let manifest = Prompt::new("run-1", "pi", 1_700_000_000_000, 50, segments).compile()?;
//! assert_eq!((manifest.actual_estimated_tokens, manifest.proposed_estimated_tokens), (204, 4));
//! # Ok::<(), governor_shadow::Error>(())
//! ```

#![deny(clippy::float_arithmetic, clippy::print_stdout, clippy::print_stderr)]

mod compile;
mod delta;
mod hash;
mod manifest;
mod prompt;
mod verify;

pub use delta::Delta;
pub use hash::Digest;
pub use manifest::{
    Compiled, Decision, MANIFEST_VERSION, Manifest, Proposal, RECEIPT_VERSION, Reason, Receipt,
};
pub use prompt::{Evidence, Kind, Prompt, Segment, TextSegment};
pub use verify::verify;

/// A field of a prompt, a manifest or a delta that is not as it must be.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
#[non_exhaustive]
pub struct Error {
    /// The field's path, such as `segments[2].segmentId`.
    pub field: String,
    /// What is wrong with it.
    pub problem: String,
}

impl Error {
    fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }
}
