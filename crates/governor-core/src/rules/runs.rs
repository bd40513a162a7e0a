//! Finds the runs of lines that a text shares with others or repeats itself, in time linear in their size.

use std::cell::OnceCell;
use std::ops::Range;

use crate::text::lines::{Indexed, Line};
use crate::text::sketch::LineSet;

/// The bounds on a quote that tells where a run begins.
const QUOTE_BYTES: Range<usize> = 12..48;

/// A text that runs can be found in.
pub(super) struct Source<'a> {
    pub lines: Vec<Line<'a>>,
    text: &'a Indexed,
    sorted: OnceCell<Vec<&'a str>>,
}

impl<'a> Source<'a> {
    pub(super) fn new(text: &'a Indexed) -> Self {
        Self { lines: text.lines().collect(), text, sorted: OnceCell::new() }
    }

    /// The bytes of these lines, with the last one's `\n`.
    pub(super) fn span(&self, lines: &Range<usize>) -> Range<usize> {
        self.lines[lines.start].start
            ..self.lines.get(lines.end).map_or(self.text.text().len(), |line| line.start)
    }

    /// Enough of the start of a line to tell it from the others.
    pub(super) fn quote(&self, at: usize) -> &'a str {
        let sorted = self.sorted.get_or_init(|| {
            let mut bodies: Vec<_> = self.lines.iter().map(|line| line.body().trim_ascii()).collect();
            bodies.sort_unstable();
            bodies.dedup();
            bodies
        });
        let body = self.lines[at].body().trim_ascii();
        let rank = sorted.partition_point(|other| *other < body);
        let shared = |other: &&str| body.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let neighbours = sorted[..rank].last().into_iter().chain(sorted.get(rank + 1));
        let len = neighbours.map(shared).max().unwrap_or(0) + 1;
        &body[..body.ceil_char_boundary(len.clamp(QUOTE_BYTES.start, QUOTE_BYTES.end).min(body.len()))]
    }
}

/// Lines of the new text that a source shows too.
pub(super) struct Run {
    pub here: Range<usize>,
    /// An index into the sources; `None` for the new text itself.
    pub source: Option<usize>,
    /// Where the run begins in the source: on the first line there with this content.
    pub there: usize,
    /// Even the prefixes are equal. Otherwise, those of the new text follow from the first.
    pub verbatim: bool,
}

/// Where a line first occurs in a source.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Seed {
    fingerprint: u32,
    source: Option<usize>,
    line: usize,
}

/// The new text, and the texts that it is compared with.
pub(super) struct Search<'a> {
    pub new: &'a Source<'a>,
    pub fingerprints: &'a LineSet,
    pub sources: &'a [Source<'a>],
    /// Whether a run may repeat earlier lines of the new text.
    pub within: bool,
}

impl<'a> Search<'a> {
    pub(super) fn source(&self, index: Option<usize>) -> &'a Source<'a> {
        index.map_or(self.new, |index| &self.sources[index])
    }

    /// Runs of at least `min_bytes`, in order and apart. Each is the longest that starts on its first line.
    pub(super) fn runs(&self, min_bytes: usize) -> Vec<Run> {
        let (lines, seeds) = (&self.new.lines, self.seeds());
        let mut hidden = vec![false; lines.len()];
        let (mut runs, mut at) = (Vec::new(), 0);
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
            if let Some(run) = longest.filter(|run| self.new.span(&run.here).len() > min_bytes + stays) {
                at = run.here.end;
                hidden[run.here.clone()].fill(true);
                runs.push(run);
            }
        }
        runs
    }

    fn seeds(&self) -> Vec<Seed> {
        let mut seeds = Vec::new();
        for source in (0..self.sources.len()).map(Some).chain(self.within.then_some(None)) {
            let lines = self.source(source).text.fingerprints();
            let all = lines.map(|(line, fingerprint)| Seed { fingerprint, source, line });
            seeds.extend(all.filter(|seed| self.fingerprints.contains(seed.fingerprint)));
        }
        seeds.sort_unstable();
        seeds.dedup_by_key(|seed| (seed.fingerprint, seed.source));
        seeds
    }

    /// The run from line `at` that `seed` starts. Within the new text it may run into itself: lines that repeat.
    fn grow(&self, at: usize, seed: &Seed, hidden: &[bool]) -> Option<Run> {
        let (here, there) = (&self.new.lines[at..], &self.source(seed.source).lines[seed.line..]);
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
