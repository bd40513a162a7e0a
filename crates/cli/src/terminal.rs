//! Standard output. All that is printed passes through here, with its control characters spelt out.

use std::fmt::{Arguments, Display};
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::Style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::escape::{acts_on_terminal, escape};
pub(crate) use crate::escape::{inline, tell, visible};
use crate::failure::{Failure, Outcome};

/// A bar on standard error, which is drawn only in a terminal.
pub(crate) fn progress_bar(template: &'static str, length: usize) -> ProgressBar {
    ProgressBar::new(length as u64)
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}

/// How many columns the terminal has, if standard output is one or `COLUMNS` says so.
pub(crate) fn width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    stated.or_else(|| Some(console::Term::stdout().size_checked()?.1.into()))
}

/// Standard output.
pub(crate) struct Out {
    stdout: BufWriter<Stdout>,
    /// The user gave `--json`.
    pub wants_json: bool,
}

impl Out {
    pub(crate) fn new(wants_json: bool) -> Self {
        Self { stdout: BufWriter::new(io::stdout()), wants_json }
    }

    /// Prints one or more lines, with control characters made visible.
    pub(crate) fn line(&mut self, text: impl Display) -> Outcome<()> {
        writeln!(self, "{text}")
    }

    /// Lets `writeln!` print here, with control characters made visible.
    pub(crate) fn write_fmt(&mut self, text: Arguments<'_>) -> Outcome<()> {
        self.stdout.write_all(visible(&text.to_string()).as_bytes()).map_err(Failure::of_output)
    }

    /// Prints `value` if JSON is wanted, and else `text`.
    pub(crate) fn json_or_line(&mut self, value: &impl Serialize, text: impl Display) -> Outcome<()> {
        if self.wants_json { self.json(value) } else { self.line(text) }
    }

    /// Prints one line, in these styles if the terminal wants colour.
    pub(crate) fn styled(&mut self, spans: &[(Style, String)]) -> Outcome<()> {
        let colour = AutoStream::choice(self.stdout.get_ref()) != ColorChoice::Never;
        let span = |(style, text): &(Style, String)| {
            if colour { format!("{style}{}{style:#}", inline(text)) } else { inline(text).into_owned() }
        };
        writeln!(self.stdout, "{}", spans.iter().map(span).collect::<String>()).map_err(Failure::of_output)
    }

    pub(crate) fn json(&mut self, value: &impl Serialize) -> Outcome<()> {
        let json = serde_json::to_string(value).map_err(Failure::input)?;
        // JSON itself escapes only the controls below the space.
        let json = escape(&json, acts_on_terminal, |c| format!("\\u{:04x}", u32::from(c)));
        writeln!(self.stdout, "{json}").map_err(Failure::of_output)
    }

    /// Prints the exact bytes for a program, and their visible form for a terminal.
    pub(crate) fn exact(&mut self, text: &str) -> Outcome<()> {
        let text = if self.stdout.get_ref().is_terminal() { visible(text) } else { text.into() };
        self.stdout.write_all(text.as_bytes()).map_err(Failure::of_output)
    }

    /// Call this last: dropping would hide a full disk.
    pub(crate) fn flush(&mut self) -> Outcome<()> {
        self.stdout.flush().map_err(Failure::of_output)
    }
}

/// Tells of work whose length is not known. On a terminal, a spinner turns until the answer is dropped.
pub(crate) fn spinner(note: &str) -> ProgressBar {
    tell(note);
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    spinner
}

/// Asks whether to go on. Without a terminal nobody can answer, and standard input belongs to the agent.
pub(crate) fn confirm() -> Outcome<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    tell!("Go on? [y/N]");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).map_err(Failure::input)?;
    Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}
