//! Which of a session's facts lead to its present context, after all the rewinds so far.

use crate::edit::{Change, Edit};
use crate::units::ItemNo;

/// A rewind: the fact `at` goes on from the earlier fact `to`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Jump {
    pub at: ItemNo,
    pub to: BranchEnd,
}

/// Where a rewind has left a run of facts. The edits for the next request may come along.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct BranchEnd {
    pub last_item: ItemNo,
    pub last_note: ItemNo,
    pub last_edit: ItemNo,
}

impl BranchEnd {
    pub(super) fn at(fact: ItemNo) -> Self {
        Self { last_item: fact, last_note: fact, last_edit: fact }
    }
}

/// Runs of facts, in order. Each is given by its first fact and its end.
pub(super) struct Branch(Vec<(ItemNo, BranchEnd)>);

impl Branch {
    /// The facts that lead to `last`, in a session with these jumps.
    pub(super) fn ending_in(last: ItemNo, jumps: &[Jump]) -> Self {
        let mut runs = Vec::new();
        let mut end = BranchEnd::at(last);
        for jump in jumps.iter().rev() {
            if jump.at <= end.last_item {
                runs.push((jump.at, end));
                end = jump.to;
            }
        }
        runs.push((ItemNo(0), end));
        runs.reverse();
        Self(runs)
    }

    pub(super) fn has_fact(&self, fact: ItemNo) -> bool {
        fact <= self.end_after(fact).last_item
    }

    pub(super) fn has_edit(&self, edit: &Edit) -> bool {
        let end = self.end_after(edit.made_at);
        match edit.change {
            Change::Note { .. } => edit.made_at <= end.last_note,
            Change::Shorten(_)
            | Change::Evict(_)
            | Change::Condense(_)
            | Change::RemoveReasoning { .. }
            | Change::Cache(_) => edit.made_at <= end.last_edit,
        }
    }

    /// The end of the last run that begins at or before this fact.
    fn end_after(&self, fact: ItemNo) -> BranchEnd {
        self.0[self.0.partition_point(|(first, _)| *first <= fact) - 1].1
    }
}
