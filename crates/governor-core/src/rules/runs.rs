//! Finds the runs of lines that one text shares with others, in time linear in their size.

use std::ops::Range;

use crate::text::LineRange;
use crate::text::lines::{Line, split};
use crate::text::sketch::LineSet;

/// How many occurrences of a line are tried as the seed of a run.
const SEEDS: usize = 16;

/// An earlier text.
pub(super) struct Source<'a> {
    pub lines: Vec<Line<'a>>,
    visible: Vec<bool>,
}

impl<'a> Source<'a> {
    pub(super) fn new(text: &'a str, gaps: &[LineRange]) -> Self {
        let lines: Vec<_> = split(text).collect();
        let mut visible = vec![true; lines.len()];
        for &LineRange(first, last) in gaps {
            visible.iter_mut().take(last as usize).skip(first as usize - 1).for_each(|line| *line = false);
        }
        Self { lines, visible }
    }

    fn line(&self, at: usize) -> Option<&Line<'a>> {
        self.lines.get(at).filter(|_| self.visible[at])
    }
}

/// Lines of the new text that a source shows too.
pub(super) struct Run {
    pub here: Range<usize>,
    pub source: usize,
    /// Where the run begins in the source.
    pub there: usize,
    /// Even the prefixes are equal. Otherwise, those of the new text are regular, so none is lost.
    pub verbatim: bool,
}

/// Runs of at least `min_bytes`, in order and apart. Each is the longest that its first known line seeds.
pub(super) fn find(lines: &[Line<'_>], sources: &[Source<'_>], own: &LineSet, min_bytes: usize) -> Vec<Run> {
    let mut seeds = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let hashes =
            (0..source.lines.len()).filter_map(|at| Some((source.line(at)?.fingerprint()?, index, at)));
        seeds.extend(hashes.filter(|&(hash, ..)| own.contains(hash)));
    }
    seeds.sort_unstable();

    let mut runs: Vec<Run> = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        let free = runs.last().map_or(0, |run| run.here.end);
        let longest = lines[at].fingerprint().and_then(|hash| {
            let equal =
                seeds[seeds.partition_point(|seed| seed.0 < hash)..].iter().take_while(|seed| seed.0 == hash);
            let grown = equal.take(SEEDS).flat_map(|&(_, source, there)| {
                [false, true].map(|verbatim| Run { here: at..at, source, there, verbatim })
            });
            grown
                .filter_map(|run| run.grow(lines, free, sources))
                .min_by_key(|run| usize::MAX - run.here.len())
        });
        match longest.filter(|run| lines[run.here.end - 1].end() - lines[run.here.start].start >= min_bytes) {
            Some(run) => {
                at = run.here.end;
                runs.push(run);
            }
            None => at += 1,
        }
    }
    runs
}

impl Run {
    /// Extends an empty run forwards, and backwards as far as line `free`.
    fn grow(mut self, lines: &[Line<'_>], free: usize, sources: &[Source<'_>]) -> Option<Self> {
        let (source, seed, verbatim) = (&sources[self.source], self.here.start, self.verbatim);
        let equal = |here: usize, there: usize| {
            source.line(there).is_some_and(|there| match verbatim {
                true => there.raw == lines[here].raw,
                false => there.body() == lines[here].body(),
            })
        };
        let joins = |later: usize| verbatim || lines[later].continues(&lines[later - 1]);

        let follows = |&at: &usize| equal(at, self.there + at - seed) && (at == seed || joins(at));
        self.here.end = (seed..lines.len()).take_while(follows).last()? + 1;
        while self.here.start > free
            && self.there > 0
            && equal(self.here.start - 1, self.there - 1)
            && joins(self.here.start)
        {
            self.here.start -= 1;
            self.there -= 1;
        }
        Some(self)
    }
}
