//! Where a session's context and money went, and what a policy made of them. Nothing here writes.
//!
//! An [`Audit`] gives the [`Profile`] of the session as it ran and the [`Outcome`] of its decisions. Under a
//! [`Scenario`] it becomes the audit of the same inputs decided anew. `docs/audit.md` explains the method.

mod audit;
pub(crate) mod avoidable;
mod breaks;
mod calibration;
mod composition;
mod cost;
mod estimate;
mod host_caching;
mod host_compaction;
mod observed;
mod outcome;
mod point;
mod profile;
mod ranking;
mod requests;
mod results;
mod savings;
mod step;
#[cfg(test)]
mod tests;
mod texts;
mod timeline;
mod tracker;
mod visible_facts;
mod whatif;

pub use audit::Audit;
pub use breaks::{BreakCause, CacheBreak, CacheBreaks};
pub use composition::{Composition, Detail};
pub use cost::{Bill, Cost};
pub use observed::Observed;
pub use outcome::{Misses, Outcome, Side};
pub use point::{Mark, Point};
pub use profile::Profile;
pub(crate) use results::HUGE;
pub use results::{Carried, Repeat, Repeats, ToolUse};
pub use savings::Saving;
pub use texts::{ContextText, Fate};
pub use timeline::Entry;
pub use whatif::{Difference, Scenario, difference_at, first_difference};
