//! Printing the audit's summaries.

mod groups;
mod retries;
mod screen;
mod story;

pub(crate) use groups::print_groups;
pub(crate) use retries::print_retries;
pub(crate) use screen::{print_before_and_after, print_comparison, print_findings, print_report};
pub(crate) use story::Story;
