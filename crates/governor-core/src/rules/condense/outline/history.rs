//! The first part of an outline: the prompts and replies word for word, and the calls between them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::call_lines::{CallLines, ORDINARY_BYTES};
use super::scope::{Scope, bracketed, full_path};
use crate::calls::{Excerpt, Status};
use crate::rules::condense::timeline::Entry;
use crate::rules::wording::{count, push_excerpt};
use crate::state::{ItemKind, ViewItem};
use crate::text::Texts;
use crate::text::abridge::one_line;

/// Calls and the replies between them get this many tenths of the room. The answers before those get the rest.
const TENTHS_FOR_DETAIL: u64 = 9;
/// How much of a host's note is quoted.
const NOTE_BYTES: usize = 300;

enum Part<'a> {
    /// A text that the user has erased is `None`, and is not brought back.
    Message(&'a ViewItem, Option<Arc<str>>),
    /// Calls in a row, by their index in the log.
    Calls(Vec<usize>),
}

pub(super) struct History<'a> {
    parts: Vec<Part<'a>>,
    /// The prompts from before the timeline come first. This is their number.
    earliest_prompts: usize,
}

impl<'a> History<'a> {
    pub(super) fn load(scope: &Scope<'a>, texts: &mut Texts<'_>) -> Self {
        let mut message =
            |item: &'a ViewItem| Part::Message(item, item.text.and_then(|text| texts.get(&text).ok()));
        let earliest = scope.state.view().earlier_history().filter(|item| never_folds(item));
        let mut parts: Vec<_> = earliest.map(&mut message).collect();
        let earliest_prompts = parts.len();
        let mut calls = 0..;
        for entry in &scope.timeline.entries {
            let is_covered = entry.item().no <= scope.last_item;
            match (entry, parts.last_mut()) {
                (Entry::Call(_), _) if !is_covered => _ = calls.next(),
                (Entry::Message(_), _) if !is_covered => {}
                (Entry::Message(item), _) => match message(item) {
                    Part::Message(_, Some(text))
                        if item.kind == ItemKind::System && words_of_note(&text).is_empty() => {}
                    part => parts.push(part),
                },
                (Entry::Call(_), Some(Part::Calls(run))) if run.len() < CallLines::LONGEST_RUN => {
                    run.extend(calls.next())
                }
                (Entry::Call(_), _) => parts.push(Part::Calls(Vec::from_iter(calls.next()))),
            }
        }
        Self { parts, earliest_prompts }
    }

    /// What begins each heading. No line of any message begins like it, so a message cannot pass for two.
    pub(super) fn heading_sign(&self) -> String {
        let messages = self.parts.iter().filter_map(|part| match part {
            Part::Message(_, text) => text.as_deref(),
            Part::Calls(_) => None,
        });
        let openings = messages
            .filter(|text| text.contains("=== "))
            .flat_map(|text| text.split(['\n', '\r']))
            .filter_map(|line| line.trim_start().split_once(' '));
        let mut taken: Vec<_> = openings
            .filter(|(word, _)| word.bytes().all(|byte| byte == b'='))
            .map(|(word, _)| word.len())
            .collect();
        taken.sort_unstable();
        let free = (3..).find(|len| taken.binary_search(len).is_err());
        "=".repeat(free.expect("only finitely many are taken"))
    }

    /// Writes all the prompts, and as much of the rest as fits the `room`. The oldest calls go first, then the oldest answers.
    pub(super) fn write(&self, scope: &Scope<'_>, sign: &str, room: u64, texts: &mut Texts<'_>) -> String {
        let all = self.paragraphs(scope, sign, 0, texts);
        let sizes = || {
            self.parts
                .iter()
                .zip(&all)
                .map(|(part, paragraph)| (part, paragraph.len() as u64))
                .enumerate()
                .rev()
        };
        let can_fold = |part: &Part<'_>| !matches!(part, Part::Message(item, _) if never_folds(item));
        let total: u64 = sizes().filter(|(_, (part, _))| can_fold(part)).map(|(_, (_, bytes))| bytes).sum();
        if total <= room && scope.state.view().earlier_history().next().is_none() {
            return all.concat();
        }

        let mut used = 0;
        let mut detail_from = None;
        let mut answers_from = self.earliest_prompts;
        for (index, (part, bytes)) in sizes().filter(|(_, (part, _))| can_fold(part)) {
            if detail_from.is_none() && used + bytes > room / 10 * TENTHS_FOR_DETAIL {
                detail_from = Some(index + 1);
            }
            if detail_from.is_none() || is_answer(part) {
                used += bytes;
            }
            if used > room {
                answers_from = index + 1;
                break;
            }
        }
        let detail_from = detail_from.unwrap_or(self.earliest_prompts);
        let mut text = format!(
            "{sign} the oldest part, without its calls and without most replies. These prompts have been worked on\n"
        );
        for (index, part) in self.parts[..detail_from].iter().enumerate() {
            if !can_fold(part) || (index >= answers_from && is_answer(part)) {
                text += &all[index];
            }
        }
        text += &files_and_commands(scope, &self.parts[..detail_from], sign, room / 5);
        text += &format!("{sign} the later part, with all replies and calls\n");
        text + &self.paragraphs(scope, sign, detail_from, texts).concat()
    }

    /// The text of each part, from the one with the index `first` on.
    fn paragraphs(&self, scope: &Scope<'_>, sign: &str, first: usize, texts: &mut Texts<'_>) -> Vec<String> {
        let mut call_lines = CallLines::new(scope);
        let mut is_in_calls = false;
        let mut paragraphs = Vec::new();
        for part in &self.parts[first..] {
            let (is_among_calls, paragraph) = match part {
                Part::Calls(run) => (true, call_lines.write(run, texts)),
                Part::Message(item, text) if item.kind == ItemKind::System => {
                    (true, host_note(item, text.as_deref()))
                }
                Part::Message(item, text) => (false, message(sign, item, text.as_deref())),
            };
            let needs_heading = is_among_calls && !is_in_calls && !paragraph.is_empty();
            is_in_calls = is_among_calls && (is_in_calls || needs_heading);
            paragraphs.push(if needs_heading { format!("{sign} calls\n{paragraph}") } else { paragraph });
        }
        paragraphs
    }
}

/// What the user has said stays for good, and so does a summary that the host does not show itself.
fn never_folds(item: &ViewItem) -> bool {
    item.kind == ItemKind::User || (item.kind == ItemKind::Summary && item.id.is_none())
}

/// A reply without a call ends a turn, and mostly sums it up.
fn is_answer(part: &Part<'_>) -> bool {
    matches!(part, Part::Message(item, _) if item.kind == ItemKind::Assistant && item.call_bytes == 0)
}

/// What the model may want again of the calls among `parts`: the files that they read, and the commands that worked.
/// The latest come first, as far as they fit the `room`.
fn files_and_commands(scope: &Scope<'_>, parts: &[Part<'_>], sign: &str, room: u64) -> String {
    let indices = parts.iter().rev().flat_map(|part| match part {
        Part::Calls(run) => &run[..],
        Part::Message(..) => &[],
    });
    let calls = indices.map(|&index| &scope.timeline.log.calls()[index]);
    let files = calls
        .clone()
        .flat_map(|call| &call.action().reads)
        .map(|read| format!("- {}\n", full_path(&read.path)));
    let worked = calls
        .filter(|call| call.has_status(Status::Succeeded) && call.action().lasting_effects.is_empty())
        .filter_map(|call| call.action().command.as_ref());
    let commands = worked
        .filter(|command| one_line(command, ORDINARY_BYTES) == **command)
        .map(|command| format!("- `{command}`\n"));
    list(&format!("{sign} some files that were read in that part"), files, room / 3)
        + &list(&format!("{sign} some commands that were run in that part"), commands, room / 3 * 2)
}

/// The distinct ones of the `lines` that fit the `room`, under a heading.
fn list(heading: &str, lines: impl Iterator<Item = String>, room: u64) -> String {
    let mut seen = BTreeSet::new();
    let mut list = String::new();
    for line in lines {
        if (list.len() + line.len()) as u64 <= room && seen.insert(line.clone()) {
            list += &line;
        }
    }
    if list.is_empty() { list } else { format!("{heading}\n{list}") }
}

fn message(sign: &str, item: &ViewItem, text: Option<&str>) -> String {
    let speaker = match item.kind {
        ItemKind::User if text.is_some_and(is_from_host) => {
            "a notice that the host sent in the user's place, and no request of theirs"
        }
        ItemKind::User => "user",
        ItemKind::Assistant => "assistant",
        _ => "summary of what came before",
    };
    let mut paragraph = String::new();
    if let Some(text) = text {
        paragraph += &format!("{sign} {speaker}\n{text}\n");
    }
    if let Some(images) = item.images {
        paragraph += &format!(
            "{sign} {speaker}: {} {}\n",
            count(images.count as usize, "image"),
            bracketed(&images.data)
        );
    }
    paragraph
}

/// Hosts pass on the report of a background task, or the output of the user's own command, as a prompt in tags.
fn is_from_host(prompt: &str) -> bool {
    let tag = prompt.strip_prefix('<').and_then(|rest| rest.split_once('>'));
    tag.is_some_and(|(name, _)| ["notification", "stdout", "stderr"].iter().any(|end| name.ends_with(end)))
}

/// The lines of a host's note, without its tags and without a figure that stands in tags, such as a count of tokens.
fn words_of_note(note: &str) -> Vec<&str> {
    let is_tagged = |line: &str| line.starts_with('<') && line.ends_with('>');
    note.lines().filter(|line| !line.is_empty() && !is_tagged(line)).collect()
}

fn host_note(item: &ViewItem, text: Option<&str>) -> String {
    let (Some(text), Some(reference)) = (text, item.text) else { return String::new() };
    let lines = words_of_note(text);
    let mut paragraph = format!("- the host noted at that time {}\n", bracketed(&reference));
    push_excerpt(&mut paragraph, &Excerpt::of(&lines, 0..lines.len(), NOTE_BYTES));
    paragraph
}
