//! A file that is edited back and forth.

use std::collections::BTreeMap;

use super::task::Task;
use super::trouble::{Trouble, TroubleKind};
use crate::calls::{EditKind, Hunk};

/// A change that is taken back once is an experiment. It is a trouble if it is then made again.
const MIN_EDITS: usize = 3;

/// A file, and the texts between which a place in it changes. They are in sorted order, so that both directions have the same key.
type Place<'a> = (&'a str, [&'a str; 2]);

pub(super) fn find(task: &Task) -> Vec<Trouble> {
    // For each place, its edits that went in turn one way and the other, each with the text that it left.
    let mut places = BTreeMap::<Place<'_>, Vec<(u64, &str)>>::new();
    let mut written = BTreeMap::new();
    for (call, logged) in task.calls() {
        for edit in logged.edits() {
            for hunk in &edit.hunks {
                let (old, new) = match edit.kind {
                    EditKind::Write => match written.insert(&edit.path, hunk.new.as_str()) {
                        Some(before) => (before, hunk.new.as_str()),
                        None => continue,
                    },
                    EditKind::Change | EditKind::Delete => changed_lines(hunk),
                };
                let edits = places.entry((edit.path.as_str(), [old.min(new), old.max(new)])).or_default();
                if old != new && edits.last().is_none_or(|&(event, left)| left == old && event != call.event)
                {
                    edits.push((call.event, new));
                }
            }
        }
    }
    let mut troubles = Vec::<Trouble>::new();
    for edits in places.into_values().filter(|edits| edits.len() >= MIN_EDITS) {
        let events = edits.into_iter().map(|(event, _)| event).collect();
        let trouble = Trouble { kind: TroubleKind::BackAndForth, events };
        if !troubles.contains(&trouble) {
            troubles.push(trouble);
        }
    }
    troubles
}

/// A hunk's old and new text without the lines that both begin and end with, since each edit may quote other ones.
fn changed_lines(Hunk { old, new }: &Hunk) -> (&str, &str) {
    fn size_of_equal<'a>(lines: impl Iterator<Item = (&'a str, &'a str)>) -> usize {
        lines.take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum()
    }
    let start = size_of_equal(old.split_inclusive('\n').zip(new.split_inclusive('\n')));
    let old = &old[start..];
    let new = &new[start..];
    let end = size_of_equal(old.split_inclusive('\n').rev().zip(new.split_inclusive('\n').rev()));
    (&old[..old.len() - end], &new[..new.len() - end])
}
