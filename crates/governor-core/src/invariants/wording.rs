//! Compares a replacement with its original, without asking the rule that made it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;

use crate::decision::Replacement;
use crate::text::lines::{Line, split};
use crate::text::{LineRange, as_displayed};

/// Whether every field of a trimmed record, other than its marker, is spelt as in the original.
pub(super) fn keeps_fields(original: &str, shown: &str) -> bool {
    let [original, shown] = [original, shown].map(serde_json::from_str::<BTreeMap<String, &RawValue>>);
    original.ok().zip(shown.ok()).is_some_and(|(original, shown)| {
        let is_original =
            |name, value: &RawValue| original.get(name).is_some_and(|was| was.get() == value.get());
        shown.iter().all(|(name, value)| name == "_leftOut" || is_original(name, value))
    })
}

/// An original, and the lines of its replacement that are no markers.
pub(super) struct Kept<'a> {
    original: Cow<'a, str>,
    shown: Vec<&'a str>,
    gaps: &'a [LineRange],
}

impl<'a> Kept<'a> {
    pub(super) fn new(original: &'a str, shown: &'a str, cut: &'a Replacement) -> Self {
        let reference = cut.before.sha256.short();
        let is_cleaned = |last: &str| last.contains("terminal codes left out") && last.contains(&reference);
        let cleaned = shown.lines().last().is_some_and(is_cleaned);
        Self {
            original: if cleaned { as_displayed(original) } else { original.into() },
            shown: shown.split('\n').filter(|line| !line.contains(&reference)).collect(),
            gaps: &cut.gaps,
        }
    }

    /// Each line of the original, and whether a marker stands for it.
    fn lines(&self) -> impl Iterator<Item = (Line<'_>, bool)> {
        let mut gaps = self.gaps.iter().peekable();
        split(&self.original).zip(1..).map(move |(line, number)| {
            while gaps.next_if(|gap| gap.1 < number).is_some() {}
            (line, gaps.peek().is_some_and(|gap| gap.0 <= number))
        })
    }

    /// Whether all that is shown comes from the original, in order, and all outside the gaps is shown.
    pub(super) fn is_verbatim(&self) -> bool {
        let after = |from: usize, line: &&str| Some(from + self.original[from..].find(line)? + line.len());
        let mut shown = self.shown.iter();
        self.shown.iter().try_fold(0, after).is_some()
            && self.lines().all(|(line, in_gap)| in_gap || shown.any(|kept| *kept == line.raw))
    }

    /// Whether the gaps hold exactly these runs of lines, apart from the numbers and signs in front of them.
    pub(super) fn gaps_are(&self, runs: &[Vec<String>]) -> bool {
        let gone: Vec<_> = self.lines().filter_map(|(line, in_gap)| in_gap.then_some(line)).collect();
        let is_same = |(line, found): (&Line<'_>, &String)| line.body() == found;
        gone.len() == runs.iter().map(Vec::len).sum::<usize>()
            && gone.iter().zip(runs.iter().flatten()).all(is_same)
    }

    /// Whether each line in a gap is among those that were kept, or in one of `places`.
    pub(super) fn gaps_are_in(&self, places: &[String]) -> bool {
        let own = self.lines().filter(|(_, in_gap)| !in_gap).map(|(line, _)| line);
        let lines = places.iter().flat_map(|place| split(place)).chain(own);
        let visible: BTreeSet<_> = lines.flat_map(|line| [line.raw, line.body()]).collect();
        self.lines()
            .all(|(line, in_gap)| !in_gap || visible.contains(line.raw) || visible.contains(line.body()))
    }
}
