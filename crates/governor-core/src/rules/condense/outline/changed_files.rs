//! The part of an outline that shows how the agent has changed each file.
//!
//! An edit of lines that an earlier edit has written is merged into that one, so each place stands once, as it is now.

use std::collections::BTreeSet;

use similar::{ChangeTag, TextDiff};

use super::scope::{Passage, PassageName, Scope, bracketed, full_path};
use crate::calls::{ActionKind, EditKind, FileEdit, FilePath, Hunk, definitions};
use crate::rules::wording::{GAP, QUOTE_SIGN, count, list_of, push_quoted};
use crate::text::abridge::abridged;
use crate::text::{Texts, holds};

/// One file is listed for this much of the outline's room, the latest first.
const ROOM_PER_FILE: u64 = 600;
/// How many removed lines in a row are shown. The model has more use for what is there now.
const REMOVED_LINES_SHOWN: usize = 3;
/// A shorter line, such as a closing brace, does not tell one place from another.
const TELLING_BYTES: usize = 12;
const MAX_PLACES: usize = 200;
/// How much of one line is shown of a file that has got no room.
const SAMPLE_BYTES: usize = 100;

pub(super) struct ChangedFiles(Vec<ChangedFile>);

struct ChangedFile {
    path: FilePath,
    /// What the latest call that did not only change parts of it has done.
    kind: EditKind,
    /// All of its text, if the agent has written that and each later change is known.
    text: Option<String>,
    places: Vec<Place>,
    calls: usize,
    last_call: usize,
    /// A call has changed lines that it does not show, as `sed -i` does.
    has_unseen_changes: bool,
    /// The model still sees the call that wrote it.
    is_written_below: bool,
}

struct Place {
    hunk: Hunk,
    first_call: usize,
    last_call: usize,
    /// Lines of it that a later edit, which reaches beyond it, has removed.
    outdated: BTreeSet<String>,
}

impl ChangedFiles {
    pub(super) fn of(scope: &Scope<'_>) -> Self {
        let mut files = Vec::<ChangedFile>::new();
        for (index, call, logged) in scope.calls() {
            for edit in logged.edits() {
                // A bare name may mean another file of that name, so it does not wipe out what is known of one.
                let is_vague = edit.kind != EditKind::Change && edit.path.as_str() == edit.path.name();
                let is_its_file = |file: &ChangedFile| {
                    if is_vague { file.path == edit.path } else { file.path.is_same_file(&edit.path) }
                };
                let known = files.iter().position(is_its_file);
                let mut file = known.map_or_else(|| ChangedFile::new(edit), |at| files.remove(at));
                file.apply(edit, index);
                if edit.kind != EditKind::Change {
                    file.is_written_below = scope.selection.shows_call(call);
                }
                files.push(file);
            }
        }
        let later_calls = scope.timeline.logged_calls().filter(|(_, call, _)| !scope.covers(call));
        for edit in later_calls.flat_map(|(_, _, logged)| logged.edits()) {
            for file in files.iter_mut().filter(|file| file.path.is_same_file(&edit.path)) {
                for hunk in edit.hunks.iter() {
                    file.outdate_lines_removed_by(hunk, usize::MAX);
                }
            }
        }
        Self(files)
    }

    pub(super) fn passages(&self) -> Vec<Passage> {
        let mut passages = Vec::new();
        for (number, file) in self.0.iter().enumerate() {
            if let Some(text) = file.text.as_ref()
                && !file.is_written_below
            {
                passages.push(Passage {
                    name: PassageName::WholeFile(number),
                    call: file.last_call,
                    bytes: quoted_bytes(text),
                });
            }
            for (hunk, place) in file.places.iter().enumerate() {
                let removed = quoted_bytes(&place.hunk.old).min(REMOVED_LINES_SHOWN * 50);
                let name = PassageName::Hunk { file: number, hunk };
                passages.push(Passage {
                    name,
                    call: place.last_call,
                    bytes: quoted_bytes(&place.hunk.new) + removed,
                });
            }
        }
        passages
    }

    pub(super) fn write(&self, scope: &Scope<'_>, sign: &str, texts: &mut Texts<'_>) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let mut out = format!("{sign} files that the calls above have changed, as far as those show it\n");
        if scope.calls().any(|(_, _, logged)| logged.action().kind == ActionKind::Agent) {
            out += "What sub-agents have changed is not listed.\n";
        }
        let unlisted =
            self.0.len().saturating_sub((scope.selection.room.outline / ROOM_PER_FILE).max(1) as usize);
        if unlisted > 0 || scope.state.view().earlier_history().next().is_some() {
            out += "Only the latest files are listed.\n";
        }
        for (number, file) in self.0.iter().enumerate().skip(unlisted) {
            file.write(number, scope, &mut out, texts);
        }
        out
    }
}

impl ChangedFile {
    fn new(edit: &FileEdit) -> Self {
        Self {
            path: edit.path.clone(),
            kind: EditKind::Change,
            text: None,
            places: Vec::new(),
            calls: 0,
            last_call: 0,
            has_unseen_changes: false,
            is_written_below: false,
        }
    }

    fn apply(&mut self, edit: &FileEdit, call: usize) {
        if edit.kind != EditKind::Change {
            let text = edit.hunks.first().map(|hunk| hunk.new.clone());
            *self = Self { kind: edit.kind, text, last_call: call, ..Self::new(edit) };
            return;
        }
        if self.kind == EditKind::Delete {
            self.kind = EditKind::Write;
        }
        self.calls += 1;
        self.last_call = call;
        if edit.hunks.is_empty() {
            self.has_unseen_changes = true;
            self.text = None;
        }
        for hunk in &edit.hunks {
            self.text = self.text.take().and_then(|text| replaced(&text, &hunk.old, &hunk.new));
            self.add_place(hunk, call);
        }
    }

    fn add_place(&mut self, hunk: &Hunk, call: usize) {
        let mut new =
            Place { hunk: hunk.clone(), first_call: call, last_call: call, outdated: BTreeSet::new() };
        for at in (0..self.places.len()).rev() {
            let earlier = &self.places[at].hunk;
            if let Some(now) = replaced(&earlier.new, &hunk.old, &hunk.new) {
                new = Place { last_call: call, ..self.places.remove(at) };
                new.hunk.new = now;
                break;
            } else if let Some(at_first) = replaced(&new.hunk.old, &earlier.new, &earlier.old)
                && earlier.new.len() >= TELLING_BYTES
            {
                new.hunk.old = at_first;
                new.first_call = self.places.remove(at).first_call;
            }
        }
        self.outdate_lines_removed_by(hunk, call);
        if new.hunk.old != new.hunk.new {
            self.places.push(new);
        }
        // The oldest would get no room anyway, and each new one is compared with all the others.
        self.places.drain(..self.places.len().saturating_sub(MAX_PLACES));
    }

    fn outdate_lines_removed_by(&mut self, hunk: &Hunk, call: usize) {
        let staying: BTreeSet<_> = hunk.new.lines().map(str::trim).collect();
        let removed: Vec<_> = hunk
            .old
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= TELLING_BYTES && !staying.contains(line))
            .collect();
        for place in self.places.iter_mut().filter(|place| place.last_call < call) {
            place.outdated.extend(
                removed.iter().filter(|line| holds(&place.hunk.new, line)).map(|&line| line.to_owned()),
            );
        }
    }

    fn write(&self, number: usize, scope: &Scope<'_>, out: &mut String, texts: &mut Texts<'_>) {
        let mut facts = Vec::new();
        match self.kind {
            EditKind::Write => facts.push("written".to_owned()),
            EditKind::Delete => facts.push("deleted".to_owned()),
            EditKind::Change => {}
        }
        if self.calls > 0 {
            facts.push(count(self.calls, "edit"));
        }
        if self.has_unseen_changes {
            facts.push(
                "some by commands that do not show the lines, so those below may be out of date".to_owned(),
            );
        } else if scope.timeline.log.may_be_changed_after(&self.path, self.last_call) {
            facts.push("and a later command may have changed it".to_owned());
        }
        let later = scope.timeline.log.changes_to(&self.path).next_back();
        if later.is_some_and(|call| !scope.covers(&scope.timeline.calls[call])) {
            facts.push("changed again after this outline".to_owned());
        }
        *out += &format!("- {}: {}", full_path(&self.path), facts.join(", "));

        if let Some(text) = &self.text {
            let reference = bracketed(&scope.timeline.calls[self.last_call].input);
            *out += &format!(", {}", count(text.lines().count(), "line"));
            if scope.shows(PassageName::WholeFile(number)) {
                *out += &format!(" {reference}\n");
                return push_quoted(out, '+', text);
            }
            let defined = definitions(self.path.name(), text, Some(1));
            if !defined.is_empty() && !self.is_written_below {
                *out += &format!(": {}", list_of(&defined));
            }
        }
        out.push('\n');
        let mut unshown = 0;
        for (hunk, place) in self.places.iter().enumerate() {
            if scope.shows(PassageName::Hunk { file: number, hunk }) {
                let line = place
                    .line_in_last_view(&self.path, scope, texts)
                    .map(|line| format!(" near line {line}"));
                let reference = bracketed(&scope.timeline.calls[place.last_call].input);
                *out += &format!("  changed{} {reference}\n", line.unwrap_or_default());
                place.push_lines(out);
            } else {
                unshown += 1;
            }
        }
        if unshown == self.places.len() {
            if let Some(line) = self.places.iter().rev().find_map(Place::first_added_line) {
                *out += "  among the added lines\n";
                push_quoted(out, '+', &abridged(line, SAMPLE_BYTES));
            }
        } else if unshown > 0 {
            *out += &format!("  and {} not shown\n", count(unshown, "other place"));
        }
    }
}

impl Place {
    fn first_added_line(&self) -> Option<&str> {
        let mut lines = self.hunk.new.lines().map(str::trim).filter(|line| line.len() >= TELLING_BYTES);
        lines.find(|line| !self.hunk.old.contains(line) && !self.outdated.contains(*line))
    }

    fn push_lines(&self, out: &mut String) {
        let [old, new] = [&self.hunk.old, &self.hunk.new].map(|text| text.lines().collect::<Vec<_>>());
        let mut removed_in_a_row = 0;
        for change in TextDiff::from_slices(&old, &new).iter_all_changes() {
            removed_in_a_row = if change.tag() == ChangeTag::Delete { removed_in_a_row + 1 } else { 0 };
            let sign = match change.tag() {
                ChangeTag::Equal => QUOTE_SIGN,
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            if removed_in_a_row <= REMOVED_LINES_SHOWN && !self.outdated.contains(change.value().trim()) {
                push_quoted(out, sign, change.value());
            } else if !out.ends_with(GAP) {
                *out += GAP;
            }
        }
    }

    /// Where the place stood when the agent last read it.
    fn line_in_last_view(&self, path: &FilePath, scope: &Scope<'_>, texts: &mut Texts<'_>) -> Option<u64> {
        let wanted = self.hunk.old.lines().map(str::trim).find(|line| line.len() >= TELLING_BYTES)?;
        let earlier = scope.timeline.logged_calls().rev().skip_while(|(index, ..)| *index >= self.first_call);
        let views = earlier
            .filter(|(_, _, logged)| logged.action().reads.iter().any(|read| read.path.is_same_file(path)));
        views
            .take(2)
            .find_map(|(_, call, logged)| logged.action().line_of(wanted, &texts.get(&call.output?).ok()?))
    }
}

/// `text` with `new` in place of `old`, if it has that in exactly one place.
fn replaced(text: &str, old: &str, new: &str) -> Option<String> {
    let is_unique = !old.is_empty() && holds(text, old) && text.matches(old).take(2).count() == 1;
    is_unique.then(|| text.replacen(old, new, 1))
}

fn quoted_bytes(text: &str) -> usize {
    text.len() + "  + ".len() * text.lines().count()
}
