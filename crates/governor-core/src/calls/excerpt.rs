//! Some whole lines of a text, as they were.

use std::collections::BTreeMap;

use crate::text::abridge::abridged;

/// A longer line is mostly data, and is cut.
const MAX_LINE_BYTES: usize = 300;

/// Lines of one text, by their index in it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Excerpt(BTreeMap<usize, String>);

impl Excerpt {
    /// The `lines` with these indices. The first indices count most: those that exceed `max_bytes` are left out.
    pub(crate) fn of(lines: &[&str], indices: impl IntoIterator<Item = usize>, max_bytes: usize) -> Self {
        let mut excerpt = Self::default();
        let mut bytes = 0;
        for index in indices {
            let Some(line) = lines.get(index) else { continue };
            if excerpt.0.contains_key(&index) {
                continue;
            }
            let line = abridged(line.trim_end(), MAX_LINE_BYTES);
            bytes += line.len();
            if bytes > max_bytes && !excerpt.is_empty() {
                break;
            }
            excerpt.0.insert(index, line);
        }
        excerpt
    }

    /// Whether it has no line.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its first line, and the next one that gives an error's message.
    #[must_use]
    pub fn headline(&self) -> Self {
        let mut lines = self.0.iter().map(|(index, line)| (*index, line.clone()));
        let first = lines.next();
        let is_message = |line: &str| ["rror", "ssert", "xpected"].iter().any(|word| line.contains(word));
        let second = lines
            .clone()
            .find(|(_, line)| is_message(line))
            .or(lines.find(|(_, line)| line.contains(char::is_alphabetic)));
        Self(first.into_iter().chain(second).collect())
    }

    /// The size of its lines.
    pub fn bytes(&self) -> usize {
        self.lines().map(|line| line.len() + 1).sum()
    }

    /// The lines in order.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(String::as_str)
    }

    /// The same, with a `None` wherever lines are missing between two.
    pub fn lines_and_gaps(&self) -> impl Iterator<Item = Option<&str>> {
        self.0.iter().enumerate().flat_map(|(position, (index, line))| {
            let follows_gap = position > 0 && !self.0.contains_key(&(index - 1));
            follows_gap.then_some(None).into_iter().chain([Some(line.as_str())])
        })
    }
}
