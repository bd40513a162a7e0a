//! The audit's figures, put into words for the terminal and for the page.

mod comparison;
mod groups;
mod notes;
mod page;
mod screen;
mod summary;
mod table;
mod tables;

pub(crate) use comparison::print_comparison;
pub(crate) use groups::print_groups;
pub(crate) use notes::price_notes;
pub(crate) use page::{Draft, Page};
pub(crate) use screen::{print_findings, print_report};
