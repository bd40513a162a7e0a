//! Reads line ranges out of a model's reply.

use crate::Lines;

/// The ranges on those lines of `reply` that hold nothing else. Prose is passed over even where it has numbers
/// in it, since "keep 3-9" must delete nothing.
pub(crate) fn ranges(reply: &str) -> Vec<Lines> {
    reply.lines().filter_map(ranges_on_line).flatten().collect()
}

/// A reply that was cut off, without its unfinished line: `10-2` may be the start of `10-200`.
pub(crate) fn complete_lines(reply: &str) -> &str {
    reply.rsplit_once('\n').map_or("", |(complete, _)| complete)
}

fn ranges_on_line(line: &str) -> Option<Vec<Lines>> {
    let line = line.trim();
    let line = ["- ", "* "].iter().find_map(|bullet| line.strip_prefix(bullet)).unwrap_or(line);
    line.trim_matches('`').split_terminator(',').map(range).collect()
}

fn range(text: &str) -> Option<Lines> {
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    let first = number(first)?;
    let last = number(last)?;
    Some(Lines(first.min(last), first.max(last)))
}

fn number(text: &str) -> Option<usize> {
    let digits = text.trim();
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| digits.parse().unwrap_or(usize::MAX))
}
