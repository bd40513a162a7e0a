//! `governor recall`.

use std::num::NonZeroUsize;

use governor_core::text::LineRange;
use governor_engine::Access;
use serde_json::json;

use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::terminal::Out;

/// Claude Code keeps only a preview of a command's output above 30,000 characters.
const PAGE_BYTES: usize = 20_000;

/// Print the exact original behind a marker's ref
///
/// Inside Claude Code, a long text comes in pages that fit its limit.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The twelve hex digits in the marker
    #[arg(value_name = "REF")]
    reference: String,
    /// Only these lines, such as 7-20
    #[arg(long, value_name = "FIRST-LAST")]
    lines: Option<LineRange>,
    /// Print this page, and say how to get the next
    #[arg(long, value_name = "N")]
    page: Option<NonZeroUsize>,
    /// Print it all at once, even inside Claude Code
    #[arg(long, conflicts_with = "page")]
    all: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let text = app.open(Access::ReadOnly)?.recall(&self.reference, self.lines)?;
        let in_claude_code = std::env::var_os("CLAUDECODE").is_some() && !self.all && !app.json;
        let text = match self.page.or(in_claude_code.then_some(NonZeroUsize::MIN)) {
            Some(number) => self.page(app, &text, number.get())?,
            None => text,
        };
        if app.json {
            out.json(&json!({"ref": self.reference, "text": text}))?
        } else {
            out.exact(&text)?
        }
        Ok(Status::Fine)
    }

    fn page(&self, app: &App, text: &str, number: usize) -> Outcome<String> {
        let pages = pages(text);
        let last = pages.len();
        let page = pages
            .get(number - 1)
            .ok_or_else(|| Failure::input(format!("--page: the last page is {last}")))?;
        if number == last {
            return Ok((*page).to_owned());
        }
        let lines = self.lines.map(|lines| format!(" --lines {lines}")).unwrap_or_default();
        let (reference, next) = (self.reference.trim(), number + 1);
        let recall = crate::hosts::program(app)?.recall_command();
        let cut = if page.ends_with('\n') { "" } else { "\n" };
        Ok(format!(
            "{page}{cut}[page {number} of {last}; go on with `{recall} {reference}{lines} --page {next}`]\n"
        ))
    }
}

/// Pages end with a line, unless one line is longer than a page.
fn pages(mut text: &str) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > PAGE_BYTES {
        let room = text.floor_char_boundary(PAGE_BYTES);
        let page;
        (page, text) = text.split_at(text[..room].rfind('\n').map_or(room, |end| end + 1));
        pages.push(page);
    }
    pages.push(text);
    pages
}
