//! The story of a session, prompt by prompt.

use std::collections::BTreeSet;

use clap::builder::styling::{AnsiColor, Style};
use governor_audit::labels::{count, dollars, elapsed, excerpt, short};
use governor_audit::story::{PricedTrouble, Prompt, describe_ending};
use governor_audit::{TimeZone, Total};
use governor_core::SessionId;

use super::screen::{BOLD, DIM, PLAIN, print_notes};
use crate::failure::Outcome;
use crate::terminal::{self, Out};

const ALERT: Style = AnsiColor::Red.on_default();
/// The text of a line is cut at this length.
const TEXT_CHARS: usize = 110;
/// How many files and failures a prompt lists. `--json` has all.
const FILES_LISTED: usize = 6;
const FAILURES_LISTED: usize = 5;

/// A session's prompts, with what is needed to print them.
pub(crate) struct Story<'a> {
    pub session: &'a SessionId,
    /// The project's folder, which is left out of the paths in it.
    pub folder: Option<&'a str>,
    pub prompts: &'a [Prompt],
    pub zone: &'a TimeZone,
}

impl Story<'_> {
    pub(crate) fn print(&self, out: &mut Out, notes: Vec<String>) -> Outcome<()> {
        self.print_heading(out)?;
        for prompt in self.prompts {
            out.line("")?;
            self.print_prompt(out, prompt)?;
        }
        let hint = format!("`governor show {} EVENT` prints an event in full.", short(self.session));
        print_notes(out, std::iter::once(hint).chain(notes).collect())
    }

    fn print_heading(&self, out: &mut Out) -> Outcome<()> {
        let mut total = Total::default();
        for prompt in self.prompts.iter() {
            total += &prompt.total;
        }
        let failed: usize = self.prompts.iter().map(|prompt| prompt.failed_calls).sum();
        let troubles: usize = self.prompts.iter().map(|prompt| prompt.troubles.len()).sum();
        let facts = [
            count(self.prompts.len(), "prompt"),
            count(total.requests, "request"),
            total.in_words(),
            count(failed, "failed call"),
            count(troubles, "trouble"),
        ];
        out.styled(&[(BOLD, format!("Session {}", self.session))])?;
        out.line(facts.join(" · "))?;
        let dearest = self.prompts.iter().rev().max_by_key(|prompt| prompt.rank());
        let Some(dearest) = dearest else { return Ok(()) };
        if self.prompts.len() <= 1 {
            return Ok(());
        }
        let heading = format!("The dearest is prompt {}, at {}: ", dearest.prompt, dearest.total.in_words());
        out.styled(&[(BOLD, heading), (PLAIN, excerpt(opening(dearest), TEXT_CHARS - 30))])?;
        match dearest.troubles.first() {
            Some(trouble) => self.print_trouble(out, trouble),
            None => Ok(()),
        }
    }

    fn print_prompt(&self, out: &mut Out, prompt: &Prompt) -> Outcome<()> {
        let mut facts = vec![prompt.total.in_words(), count(prompt.total.requests, "request")];
        facts.extend((prompt.seconds > 0).then(|| elapsed(prompt.seconds)));
        facts.extend((prompt.calls > 0).then(|| count(prompt.calls, "call")));
        facts.extend((prompt.failed_calls > 0).then(|| format!("{} failed", prompt.failed_calls)));
        facts.extend((!prompt.sub_agents.is_empty()).then(|| count(prompt.sub_agents.len(), "sub-agent")));
        let time = self.zone.minute(prompt.at).map(|time| format!("{time}, ")).unwrap_or_default();
        let number = if prompt.session == *self.session {
            format!("Prompt {}", prompt.prompt)
        } else {
            format!("Prompt {} of {}", prompt.prompt, short(&prompt.session))
        };
        out.styled(&[
            (BOLD, number),
            (PLAIN, format!("  {}", facts.join(" · "))),
            (DIM, format!("  ({time}event {})", prompt.event)),
        ])?;
        self.print_line(out, (PLAIN, "asked"), opening(prompt), None)?;
        if !prompt.files.is_empty() {
            // The project's own files come before those elsewhere, which are mostly scratch files.
            let mut files: Vec<_> = prompt.files.iter().map(|file| self.relative(file)).collect();
            files.sort_by_key(|file| file.starts_with('/') || file.contains(':'));
            let mut seen = BTreeSet::new();
            files.retain(|file| seen.insert(file.clone()));
            let changed = files.len();
            let mut width = 0;
            let fitting = files.iter().take(FILES_LISTED).take_while(|file| {
                width += file.len() + ", ".len();
                width <= text_chars("")
            });
            let listed = fitting.count().max(1);
            files.truncate(listed);
            files.extend(more(changed, listed));
            out.styled(&[(DIM, label("changed")), (PLAIN, files.join(", "))])?;
        }
        for trouble in &prompt.troubles {
            self.print_trouble(out, trouble)?;
        }
        // The failures that stayed say most about how the work went.
        let mut failures: Vec<_> = prompt.failures.iter().enumerate().collect();
        failures.sort_by_key(|(_, failure)| failure.succeeded_later);
        failures.truncate(FAILURES_LISTED);
        failures.sort_by_key(|(index, _)| *index);
        for (_, failure) in failures {
            let later = if failure.succeeded_later { ", succeeded later" } else { "" };
            let place = format!("{}{later}", self.place(&failure.session, &[failure.event]));
            self.print_line(
                out,
                (ALERT, "failed"),
                failure.call.as_deref().unwrap_or("a call"),
                Some(place),
            )?;
            if let Some(reason) = &failure.reason {
                self.print_line(out, (PLAIN, ""), reason, None)?;
            }
        }
        if let Some(more) = more(prompt.failures.len(), FAILURES_LISTED) {
            self.print_line(out, (ALERT, "failed"), &format!("{more}, which --json lists"), None)?;
        }
        let ending = match &prompt.reply {
            Some(reply) => format!("{}: {reply}", describe_ending(prompt.ending)),
            None => describe_ending(prompt.ending).to_owned(),
        };
        let place = prompt.reply_event.map(|event| self.place(&prompt.session, &[event]));
        self.print_line(out, (PLAIN, "ended"), &ending, place)
    }

    fn print_trouble(&self, out: &mut Out, trouble: &PricedTrouble) -> Outcome<()> {
        let mut place = self.place(&trouble.session, &trouble.events);
        place.extend(trouble.usd.map(|usd| format!(", ~{}", dollars(usd.into()))));
        let description = excerpt(&self.relative(&trouble.description), 2 * TEXT_CHARS);
        out.styled(&[(ALERT.bold(), label("trouble")), (PLAIN, description), (DIM, format!("  ({place})"))])
    }

    fn print_line(
        &self,
        out: &mut Out,
        (style, name): (Style, &str),
        text: &str,
        place: Option<String>,
    ) -> Outcome<()> {
        let style = if style == PLAIN { DIM } else { style };
        let room = text_chars(place.as_deref().unwrap_or_default());
        let mut spans = vec![(style, label(name)), (PLAIN, excerpt(&self.relative(text), room))];
        spans.extend(place.map(|place| (DIM, format!("  ({place})"))));
        out.styled(&spans)
    }

    fn place(&self, session: &SessionId, events: &[u64]) -> String {
        let events = match events {
            [first, .., last] => format!("events {first} to {last}"),
            _ => format!("event {}", events.first().unwrap_or(&0)),
        };
        if session == self.session { events } else { format!("{events} of {}", short(session)) }
    }

    fn relative(&self, text: &str) -> String {
        match self.folder.filter(|folder| folder.len() > 1) {
            Some(folder) => text.replace(&format!("{folder}/"), "").replace(&format!("{folder}\\"), ""),
            None => text.to_owned(),
        }
    }
}

fn opening(prompt: &Prompt) -> &str {
    prompt.text.as_deref().unwrap_or("(the journal has no words for it)")
}

/// How much text fits into a line that ends with this remark.
fn text_chars(remark: &str) -> usize {
    const MIN_CHARS: usize = 30;
    let taken = label("").len() + remark.len() + "…  ()".len();
    terminal::width().map_or(TEXT_CHARS, |width| width.saturating_sub(taken).clamp(MIN_CHARS, TEXT_CHARS))
}

fn label(name: &str) -> String {
    format!("  {name:<9}")
}

fn more(all: usize, listed: usize) -> Option<String> {
    (all > listed).then(|| format!("{} more", all - listed))
}
