//! The audit's figures, put into words for the terminal and for the page.

mod comparison;
mod findings;
mod page;
mod screen;
mod sheet;
mod tables;
mod words;

pub(crate) use comparison::Comparison;
pub(crate) use findings::{Findings, Sum};
pub(crate) use page::Page;
pub(crate) use screen::print_sum;
