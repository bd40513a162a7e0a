//! The lines that tell what each call did, and how it ended.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::scope::{Passage, PassageName, Scope, bracketed, full_path};
use crate::calls::{Action, ActionKind, EditKind, FilePath, FileRead, LoggedCall, Part, Status, ToolCall};
use crate::rules::condense::timeline::Call;
use crate::rules::must_stay;
use crate::rules::wording::{QUOTE_SIGN, count, ending, gist, list_of, push_excerpt, push_quoted};
use crate::text::abridge::{first_line, one_line};
use crate::text::{TextRef, Texts, visit_strings};

/// Arguments up to this size are always shown whole.
pub(super) const ORDINARY_BYTES: usize = 400;
/// How much is shown of longer ones for which there is no room, and of a search.
const OPENING_BYTES: usize = 160;
/// How much is shown of a command that an earlier line has in full.
const REPEAT_BYTES: usize = 60;
/// So many reads and searches in a row fold into one line.
const BROWSING_RUN: usize = 3;

/// The long commands and arguments, for which an outline may have the room.
pub(super) fn long_arguments(scope: &Scope<'_>) -> Vec<Passage> {
    // The lines of a command that runs twice stand under its first call.
    let mut passages = BTreeMap::new();
    for (index, call, logged) in scope.calls().filter(|(_, call, _)| !scope.selection.shows_call(call)) {
        let bytes = match (&logged.action().command, logged.action().kind) {
            (Some(command), _) if !writes_text(logged.action()) => command.len(),
            (None, ActionKind::Other | ActionKind::Agent) => call.input.bytes as usize,
            _ => continue,
        };
        if bytes > ORDINARY_BYTES {
            let name = PassageName::Arguments(index);
            passages.entry(call.input).or_insert(Passage { name, call: index, bytes }).call = index;
        }
    }
    passages.into_values().collect()
}

/// The small results that say more than their summary does. A passing check says nothing more.
pub(super) fn small_outputs(scope: &Scope<'_>) -> Vec<Passage> {
    let mut passages = Vec::new();
    for (index, call, logged) in scope.calls() {
        let Some(outcome) = logged.outcome() else { continue };
        let action = logged.action();
        let is_shown = call.result.is_some_and(|result| scope.selection.shows_whole(result));
        let is_outdated =
            action.reads.iter().any(|read| scope.timeline.log.is_changed_after(&read.path, index));
        let is_telling = !matches!(action.kind, ActionKind::Edit | ActionKind::Todo | ActionKind::Wait)
            && action.check.is_none();
        if is_telling && !is_shown && !is_outdated && outcome.whole.bytes() > gist(outcome).bytes() {
            passages.push(Passage {
                name: PassageName::Output(index),
                call: index,
                bytes: outcome.whole.bytes(),
            });
        }
    }
    passages
}

/// The text that a command writes to a file stands with the changed files.
fn writes_text(action: &Action) -> bool {
    action.edits.iter().any(|edit| !edit.hunks.is_empty())
}

pub(super) struct CallLines<'a> {
    scope: &'a Scope<'a>,
    /// The commands that stand in full on an earlier line, each with the ref on that line.
    commands: BTreeMap<&'a str, TextRef>,
    /// The paths that stand in full on an earlier line, each under its short form.
    paths: BTreeMap<String, FilePath>,
    files_found: BTreeSet<&'a str>,
    /// The folder that the last line has named.
    folder: Option<&'a str>,
}

impl<'a> CallLines<'a> {
    /// Calls are written, and folded, in runs of at most this many.
    pub(super) const LONGEST_RUN: usize = 12;

    pub(super) fn new(scope: &'a Scope<'a>) -> Self {
        Self {
            scope,
            commands: BTreeMap::new(),
            paths: BTreeMap::new(),
            files_found: BTreeSet::new(),
            folder: None,
        }
    }

    /// The lines of some calls in a row.
    pub(super) fn write(&mut self, run: &[usize], texts: &mut Texts<'_>) -> String {
        let worth_a_line: Vec<_> = run.iter().copied().filter(|&index| !self.is_bookkeeping(index)).collect();
        let groups: Vec<_> = worth_a_line.chunk_by(|&a, &b| self.share_a_line(a, b)).collect();
        let mut lines = String::new();
        for group in groups {
            if self.is_plain_edit(group[0]) {
                lines += &self.edits(group);
            } else if group.len() >= BROWSING_RUN {
                lines += &self.browsing(group, texts);
            } else {
                lines.extend(group.iter().map(|&index| self.line(index, texts)));
            }
        }
        lines
    }

    fn call(&self, index: usize) -> (&'a Call<'a>, &'a LoggedCall) {
        (&self.scope.timeline.calls[index], &self.scope.timeline.log.calls()[index])
    }

    /// The latest to-do list stays anyway, and a command's line has what the waits for it have shown.
    fn is_bookkeeping(&self, index: usize) -> bool {
        let (_, logged) = self.call(index);
        logged.action().kind == ActionKind::Todo
            || (logged.waits_for.is_some() && logged.action().is_read_only)
    }

    fn share_a_line(&self, first: usize, second: usize) -> bool {
        (self.is_plain_edit(first) && self.is_plain_edit(second))
            || (self.is_idle_browsing(first) && self.is_idle_browsing(second))
    }

    fn is_plain_edit(&self, index: usize) -> bool {
        let (call, logged) = self.call(index);
        logged.action().kind == ActionKind::Edit
            && logged.edits().count() == logged.action().edits.len()
            && !logged.action().edits.is_empty()
            && logged.outcome().is_some_and(|it| it.hook_notes.is_empty())
            && !has_images(call)
    }

    /// A read or a search that has worked, and shows no file that is being worked on.
    fn is_idle_browsing(&self, index: usize) -> bool {
        let (call, logged) = self.call(index);
        let is_plain =
            logged.action().is_browsing() && logged.has_status(Status::Succeeded) && !has_images(call);
        let is_quoted =
            [PassageName::Output, PassageName::Arguments].iter().any(|name| self.scope.shows(name(index)));
        is_plain
            && !is_quoted
            && !call.is_hosted
            && !logged.action().paths().any(|path| self.scope.is_worked_on(path))
    }

    fn edits(&mut self, group: &[usize]) -> String {
        let mut line = String::from("-");
        let mut last = String::new();
        for &index in group {
            let (call, logged) = self.call(index);
            let what = self.name_edits(logged.action());
            if what != last {
                line.extend([if last.is_empty() { " " } else { "; " }, &what]);
                last = what;
            }
            line.extend([" ", &bracketed(&call.input)]);
        }
        line + "\n"
    }

    fn name_edits(&mut self, action: &Action) -> String {
        let named = action.edits.iter().map(|edit| {
            let verb = match edit.kind {
                EditKind::Write => "write",
                EditKind::Change => "edit",
                EditKind::Delete => "delete",
            };
            format!("{verb} {}", self.path(&edit.path))
        });
        named.collect::<Vec<_>>().join(", ")
    }

    fn browsing(&mut self, group: &[usize], texts: &mut Texts<'_>) -> String {
        let mut named = Vec::new();
        for &index in group {
            let (call, logged) = self.call(index);
            let what = match logged.action() {
                action if action.command.is_none() && !action.reads.is_empty() => {
                    self.name_reads(index, action)
                }
                action => self.name_search(call, action, texts),
            };
            named.push(what + &self.references(index, texts));
        }
        let mut line = format!("- {} reads and searches: {}\n", group.len(), named.join("; "));
        self.push_files_found(group, &mut line);
        line
    }

    fn line(&mut self, index: usize, texts: &mut Texts<'_>) -> String {
        let (call, logged) = self.call(index);
        let action = logged.action();
        let has_failed = logged.has_status(Status::Failed);
        let mut data = String::new();
        let (verb, what) = match (action.kind, &action.command) {
            (ActionKind::Read, Some(command)) => {
                ("read ", self.name_command(index, command, &mut data) + &self.changes_since(index, action))
            }
            (ActionKind::Search, Some(command)) => {
                ("search ", self.name_command(index, command, &mut data) + &self.changes_since(index, action))
            }
            (ActionKind::Read, None) if !action.reads.is_empty() => ("read ", self.name_reads(index, action)),
            (ActionKind::Search, _) => ("search ", self.name_search(call, action, texts)),
            (ActionKind::Edit, _) if !action.edits.is_empty() => {
                ("", self.name_edits(action) + " " + &bracketed(&call.input))
            }
            (_, Some(command)) if action.edits.iter().any(|edit| !edit.path.is_named_in(command)) => {
                ("", self.name_edits(action) + ", and run " + &self.name_command(index, command, &mut data))
            }
            (_, Some(command)) => ("run ", self.name_command(index, command, &mut data)),
            (_, None) => ("", self.name_other_call(index, &mut data, texts)),
        };
        let mut line = format!("- {}{verb}{what}", if has_failed { "FAILED: " } else { "" });
        let is_shown_below = call.result.is_some_and(|result| self.scope.selection.shows_whole(result));
        match logged.outcome() {
            None if call.is_hosted => {}
            None => line += ": no result",
            Some(outcome) if action.kind == ActionKind::Read && !has_failed => {
                let is_worth_listing =
                    action.paths().any(|path| self.scope.is_worked_on(path)) && self.is_newest_view(index);
                if is_worth_listing && !is_shown_below && !outcome.definitions.is_empty() {
                    line += &format!(": {}", list_of(&outcome.definitions));
                }
            }
            Some(_) if action.kind == ActionKind::Edit || (has_failed && action.command.is_none()) => {}
            Some(outcome) => line += &format!(": {}", ending(action, outcome)),
        }
        if has_failed && self.scope.timeline.log.succeeded_later(index) {
            line += if action.kind == ActionKind::Edit {
                "; a later edit of it worked"
            } else {
                "; it worked later"
            };
        }
        line += &self.references(index, texts);
        if is_shown_below {
            return format!("{line}, shown in full below\n");
        }
        let mut output = String::new();
        if let Some(outcome) = logged.outcome() {
            push_excerpt(&mut output, &outcome.hook_notes);
        }
        self.push_output(index, &mut output, texts);
        let separator = if data.is_empty() || output.is_empty() { "" } else { "  it gave:\n" };
        format!("{line}\n{data}{separator}{output}")
    }

    fn push_output(&mut self, index: usize, out: &mut String, texts: &mut Texts<'_>) {
        let (call, logged) = self.call(index);
        if let Some(failure) = call.result.and_then(|result| must_stay::short_failure(result, texts)) {
            // An edit that fails often quotes the text that it did not find.
            let is_echo = |line: &str| {
                logged
                    .action()
                    .edits
                    .iter()
                    .flat_map(|edit| &edit.hunks)
                    .any(|hunk| hunk.old.contains(line.trim_end_matches("</tool_use_error>")))
            };
            for line in failure.lines().filter(|line| !line.trim().is_empty() && !is_echo(line)) {
                push_quoted(out, QUOTE_SIGN, line);
            }
        } else if let Some(outcome) = logged.outcome() {
            if self.scope.shows(PassageName::Output(index)) {
                push_excerpt(out, &outcome.whole);
            } else if logged.action().check.is_none()
                || (outcome.status == Status::Succeeded && !outcome.is_proven)
                || !self.scope.timeline.log.is_tried_again(index)
            {
                push_excerpt(out, gist(outcome));
                self.push_files_found(&[index], out);
            } else if outcome.status == Status::Failed {
                push_excerpt(out, &outcome.reason.headline());
            }
        }
    }

    /// Lists the files with hits that no earlier line has named.
    fn push_files_found(&mut self, searches: &[usize], out: &mut String) {
        let calls = self.scope.timeline.log.calls();
        let found =
            searches.iter().filter_map(|&index| calls[index].outcome()).flat_map(|it| &it.files_found);
        let new: Vec<_> = found.filter(|file| self.files_found.insert(file)).map(String::as_str).collect();
        if !new.is_empty() {
            *out += "  hits in, beside files named above:\n";
            push_quoted(out, QUOTE_SIGN, &new.join(" "));
        }
    }

    /// The refs of what a call has returned, each after a space.
    fn references(&self, index: usize, texts: &Texts<'_>) -> String {
        let (call, logged) = self.call(index);
        let waits = logged.waits.iter().map(|&wait| self.call(wait));
        let with_output = waits.filter(|(_, wait)| wait.outcome().is_some_and(|outcome| outcome.lines > 0));
        let last_wait = with_output.filter_map(|(wait, _)| wait.output).next_back();
        let mut references = String::new();
        for text in call.output.into_iter().chain(last_wait).filter(|text| text.bytes > 0) {
            references += &if texts.exists(&text) {
                format!(" {}", bracketed(&text))
            } else {
                " (result erased)".to_owned()
            };
        }
        if let Some(images) = call.result.and_then(|result| result.images) {
            references += &format!(", {} {}", count(images.count as usize, "image"), bracketed(&images.data));
        }
        references
    }

    /// A path stands in full the first time, and whenever its short form could mean another file.
    fn path(&mut self, path: &FilePath) -> String {
        match self.paths.entry(path.short()) {
            Entry::Occupied(first) if first.get() == path => one_line(first.key(), usize::MAX),
            entry => {
                entry.or_insert_with(|| path.clone());
                full_path(path)
            }
        }
    }

    fn name_reads(&mut self, index: usize, action: &Action) -> String {
        let name = |read: &FileRead| {
            let part = match read.part {
                Part::Whole => String::new(),
                Part::Lines(range) if range.1 == u64::MAX => format!(" from line {}", range.0),
                Part::Lines(range) => format!(" {range}"),
                Part::Unknown => " in part".to_owned(),
            };
            let change = self.change_since(index, &read.path).map(|change| format!(" ({change})"));
            format!("{}{part}{}", self.path(&read.path), change.unwrap_or_default())
        };
        action.reads.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    /// Which of the files that a command has shown have changed since.
    fn changes_since(&self, index: usize, action: &Action) -> String {
        let paths = action.paths().chain(&action.searched);
        let mut changes: Vec<_> = paths
            .filter_map(|path| Some(format!("{} {}", path.name(), self.change_since(index, path)?)))
            .collect();
        changes.dedup();
        if changes.is_empty() {
            String::new()
        } else {
            format!(" ({})", one_line(&changes.join(", "), OPENING_BYTES))
        }
    }

    fn change_since(&self, index: usize, path: &FilePath) -> Option<&'static str> {
        let log = &self.scope.timeline.log;
        if log.is_changed_after(path, index) {
            Some("changed since")
        } else if path.name().contains('.') && log.may_be_changed_after(path, index) {
            Some("perhaps changed since")
        } else {
            None
        }
    }

    fn is_newest_view(&self, index: usize) -> bool {
        let calls = self.scope.timeline.log.calls();
        let later = || {
            calls[index + 1..]
                .iter()
                .filter(|call| call.action().kind == ActionKind::Read)
                .flat_map(|call| &call.action().reads)
        };
        calls[index].action().reads.iter().any(|read| !later().any(|newer| newer.covers(read)))
    }

    fn name_search(&self, call: &Call<'_>, action: &Action, texts: &mut Texts<'_>) -> String {
        if let Some(command) = &action.command {
            return format!("`{}`", one_line(command, ORDINARY_BYTES));
        }
        let arguments = texts.arguments(&call.input);
        let tool_call = ToolCall::new(&self.scope.state.setup().policy, call.tool, &arguments);
        let places =
            ["path", "dir_path", "glob", "include"].iter().filter_map(|name| arguments[name].as_str());
        let places = places.filter(|place| Some(*place) != tool_call.subject);
        let places: String = places.map(|place| format!(" in {}", one_line(place, OPENING_BYTES))).collect();
        tool_call.long_label() + &places
    }

    /// A command of several lines goes into `data`.
    fn name_command(&mut self, index: usize, command: &'a str, data: &mut String) -> String {
        let (call, logged) = self.call(index);
        let mut name = match self.commands.get(command) {
            Some(first) if command.len() > REPEAT_BYTES + 30 => {
                format!("`{}` again, as for {}", first_line(command, REPEAT_BYTES), bracketed(first))
            }
            _ if command.len() > ORDINARY_BYTES && !self.scope.shows(PassageName::Arguments(index)) => {
                format!("`{}` (all of it: {})", one_line(command, OPENING_BYTES), bracketed(&call.input))
            }
            _ => {
                self.commands.extend(call.output.filter(|text| text.bytes > 0).map(|text| (command, text)));
                if one_line(command, usize::MAX) == command {
                    format!("`{command}`")
                } else {
                    push_quoted(data, QUOTE_SIGN, command);
                    "these lines".to_owned()
                }
            }
        };
        if let Some(folder) = logged.action().folder.as_deref()
            && self.folder.replace(folder) != Some(folder)
        {
            name += &format!(" (now in {})", one_line(folder, OPENING_BYTES));
        }
        if let Some(reason) = &logged.action().justification {
            name += &format!(" (outside the sandbox: \"{}\")", one_line(reason, ORDINARY_BYTES / 2));
        }
        name
    }

    /// Long arguments go into `data`, if there is room for them.
    fn name_other_call(&self, index: usize, data: &mut String, texts: &mut Texts<'_>) -> String {
        let (call, logged) = self.call(index);
        let arguments = texts.arguments(&call.input);
        let tool =
            one_line(call.tool, OPENING_BYTES) + if call.is_hosted { " (run by the provider)" } else { "" };
        let reference = bracketed(&call.input);
        if self.scope.shows(PassageName::Arguments(index)) {
            visit_strings("", &arguments, &mut |name, text| {
                push_quoted(data, QUOTE_SIGN, &format!("{name}: {text}"))
            });
            return format!("{tool} with these arguments {reference}");
        }
        if let (ActionKind::Agent, Some(task)) = (logged.action().kind, arguments["prompt"].as_str()) {
            let title = one_line(arguments["description"].as_str().unwrap_or_default(), OPENING_BYTES);
            return format!(
                "{tool} \"{title}\", asked \"{}\" {reference}",
                one_line(task, ORDINARY_BYTES / 2)
            );
        }
        match arguments.to_string() {
            _ if arguments.is_null() && call.is_hosted => {
                format!("{}, a part of the next message", one_line(call.tool, OPENING_BYTES))
            }
            _ if arguments.is_null() => tool,
            json if json.len() <= ORDINARY_BYTES => format!("{tool} {}", one_line(&json, usize::MAX)),
            json => format!("{tool} {} {reference}", one_line(&json, OPENING_BYTES)),
        }
    }
}

fn has_images(call: &Call<'_>) -> bool {
    call.result.is_some_and(|result| result.images.is_some())
}
