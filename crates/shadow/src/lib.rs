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

#![deny(clippy::float_arithmetic)]

mod compile;
mod delta;
mod error;

mod manifest;
mod prompt;
mod verify;

pub use delta::Delta;
pub use error::Error;

pub use manifest::{
    Compiled, Decision, MANIFEST_VERSION, Manifest, Proposal, RECEIPT_VERSION, Reason, Receipt,
};
pub use prompt::{Evidence, Kind, Prompt, Segment, TextSegment};
pub use verify::verify;
