//! Finds the runs of lines that a text shares with others or repeats itself, in time linear in their size.

use std::cell::OnceCell;
use std::ops::Range;

use crate::text::lines::{Indexed, Line};
use crate::text::sketch::SketchIndex;

/// A text that runs can be found in.
pub(super) struct Source<'a> {
    pub lines: Vec<Line<'a>>,
    text: &'a Indexed,
    sorted: OnceCell<Vec<(&'a str, usize)>>,
}

impl<'a> Source<'a> {
    pub(super) fn new(text: &'a Indexed) -> Self {
        Self { lines: text.lines().collect(), text, sorted: OnceCell::new() }
    }

    pub(super) fn text(&self) -> &'a str {
        self.text.text()
    }

    /// The bytes of these lines, with the last one's `\n`.
    pub(super) fn span(&self, lines: &Range<usize>) -> Range<usize> {
        self.lines[lines.start].start
            ..self.lines.get(lines.end).map_or(self.text.text().len(), |line| line.start)
    }

    /// Whether no other line says what line `at` says, among those before `end`.
    pub(super) fn is_unique(&self, at: usize, end: usize) -> bool {
        let sorted = self.sorted();
        let body = self.lines[at].body().trim_ascii();
        let first = sorted.partition_point(|(other, _)| *other < body);
        sorted[first].1 == at
            && sorted.get(first + 1).is_none_or(|&(other, line)| other != body || line >= end)
    }

    /// What each line says and where it is, in alphabetical order.
    pub(super) fn sorted(&self) -> &[(&'a str, usize)] {
        self.sorted.get_or_init(|| {
            let mut bodies: Vec<_> =
                self.lines.iter().map(|line| line.body().trim_ascii()).zip(0..).collect();
            bodies.sort_unstable();
            bodies
        })
    }
}

/// Lines of the new text that a source shows too.
pub(super) struct Run {
    pub here: Range<usize>,
    /// An index into the sources; `None` for the new text itself.
    pub source: Option<usize>,
    /// Where the run begins in the source.
    pub there: usize,
    /// The lines match with their prefixes. If not, only their bodies match, and the new lines are consecutive.
    pub verbatim: bool,
}

impl Run {
    /// The path, number or sign in front of its first line, unless the model can tell that without.
    pub(super) fn prefix(&self, new: &Source<'_>) -> String {
        let first = &new.lines[self.here.start];
        let counts_on = first.number.is_some()
            && new.lines[..self.here.start].last().is_some_and(|last| first.continues(last));
        if counts_on || (self.verbatim && !first.names_file()) {
            String::new()
        } else {
            first.gutter().to_owned()
        }
    }

    /// The length of the cycle, if the run repeats the lines just above it more than once.
    pub(super) fn period(&self) -> Option<usize> {
        Some(self.here.start.wrapping_sub(self.there))
            .filter(|&period| self.source.is_none() && period < self.here.len())
    }
}

/// Where a line first occurs in a source.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MatchStart {
    fingerprint: u32,
    source: Option<usize>,
    line: usize,
}

/// The new text, and the texts that it is compared with.
pub(super) struct Search<'a> {
    pub new: &'a Source<'a>,
    pub fingerprints: &'a SketchIndex,
    pub sources: &'a [Source<'a>],
    /// Whether a run may repeat earlier lines of the new text.
    pub within: bool,
}

impl<'a> Search<'a> {
    pub(super) fn source(&self, index: Option<usize>) -> &'a Source<'a> {
        index.map_or(self.new, |index| &self.sources[index])
    }

    /// The lines of its source that `run` repeats.
    pub(super) fn lines_there(&self, run: &Run) -> &'a [Line<'a>] {
        &self.source(run.source).lines[run.there..][..run.here.len()]
    }

    /// Runs of at least `min_bytes` and `min_lines`, in order and apart. Each is the longest that starts on its
    /// first line.
    pub(super) fn runs(&self, min_bytes: usize, min_lines: usize) -> Vec<Run> {
        let lines = &self.new.lines;
        let seeds = self.seeds();
        let mut hidden = vec![false; lines.len()];
        let mut runs = Vec::new();
        let mut at = 0;
        while at < lines.len() {
            let longest = lines[at].fingerprint().and_then(|fingerprint| {
                let first = seeds.partition_point(|seed| seed.fingerprint < fingerprint);
                let equal = seeds[first..].iter().take_while(|seed| seed.fingerprint == fingerprint);
                let grown = equal.filter_map(|seed| self.grow(at, seed, &hidden));
                grown.reduce(|best, run| if run.here.len() > best.here.len() { run } else { best })
            });
            // A path in front of the first line stays there.
            let stays = if lines[at].names_file() { lines[at].gutter().len() } else { 0 };
            at += 1;
            let is_long =
                |run: &Run| run.here.len() >= min_lines && self.new.span(&run.here).len() > min_bytes + stays;
            if let Some(run) = longest.filter(is_long) {
                at = run.here.end;
                hidden[run.here.clone()].fill(true);
                runs.push(run);
            }
        }
        runs
    }

    fn seeds(&self) -> Vec<MatchStart> {
        let mut seeds = Vec::new();
        for source in (0..self.sources.len()).map(Some).chain(self.within.then_some(None)) {
            let lines = self.source(source).text.fingerprints();
            let all = lines.map(|(line, fingerprint)| MatchStart { fingerprint, source, line });
            seeds.extend(all.filter(|seed| self.fingerprints.contains(seed.fingerprint)));
        }
        seeds.sort_unstable();
        seeds.dedup_by_key(|seed| (seed.fingerprint, seed.source));
        seeds
    }

    /// The run from line `at` that `seed` starts. Within the new text it may run into itself: lines that repeat.
    fn grow(&self, at: usize, seed: &MatchStart, hidden: &[bool]) -> Option<Run> {
        let here = &self.new.lines[at..];
        let there = &self.source(seed.source).lines[seed.line..];
        let visible =
            |offset: usize| seed.source.is_some() || (seed.line < at && !hidden[seed.line + offset]);
        let offsets = || (0..here.len().min(there.len())).take_while(|&offset| visible(offset));
        let verbatim = offsets().take_while(|&n| here[n].raw == there[n].raw).count();
        let renumbered = offsets()
            .take_while(|&n| here[n].body() == there[n].body() && (n == 0 || here[n].continues(&here[n - 1])))
            .count();
        let len = verbatim.max(renumbered);
        (len > 0).then_some(Run {
            here: at..at + len,
            source: seed.source,
            there: seed.line,
            verbatim: len == verbatim,
        })
    }
}
