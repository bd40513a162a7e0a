//! Lines, taken apart into what a tool put in front of them and what the file says.

use std::sync::Arc;

/// One line, without its `\n`. A `\r` stays, so that CRLF text never equals LF text.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Line<'a> {
    /// Where it begins in its text.
    pub start: usize,
    pub raw: &'a str,
    /// The length of the prefix that is not part of the file.
    gutter_len: usize,
    /// The line number in that prefix.
    pub number: Option<u32>,
}

impl<'a> Line<'a> {
    /// Shorter lines, such as closing braces, say nothing about where they come from.
    const DISTINCTIVE_LEN: usize = 8;

    pub(crate) fn gutter(&self) -> &'a str {
        &self.raw[..self.gutter_len]
    }

    pub(crate) fn body(&self) -> &'a str {
        &self.raw[self.gutter_len..]
    }

    /// Whether its prefix holds a path, as in the output of `grep`.
    pub(crate) fn names_file(&self) -> bool {
        self.gutter().contains('.')
    }

    /// The file that a search reports this line from. It is empty for a line that has only a number in front.
    pub(crate) fn file(&self) -> Option<&'a str> {
        if self.number.is_some() {
            return Some(self.around_number().0.trim_end_matches([':', '-']));
        }
        let (path, _) = self.raw.split_once(':')?;
        if path.contains(['.', '/']) && path.bytes().all(|byte| !b" \t\"'(".contains(&byte)) {
            Some(path)
        } else {
            None
        }
    }

    pub(crate) fn fingerprint(&self) -> Option<u32> {
        let body = self.body();
        (body.trim_ascii().len() >= Self::DISTINCTIVE_LEN)
            .then(|| xxhash_rust::xxh3::xxh3_64(body.as_bytes()) as u32)
    }

    /// Whether this line's prefix can be inferred from that of the line before.
    pub(crate) fn continues(&self, previous: &Self) -> bool {
        match (previous.number, self.number) {
            (Some(before), Some(number)) => {
                before + 1 == number && previous.around_number() == self.around_number()
            }
            _ => previous.gutter() == self.gutter(),
        }
    }

    /// The path and the separator of a numbered prefix.
    fn around_number(&self) -> (&'a str, Option<char>) {
        let mut gutter = self.gutter().chars();
        let separator = gutter.next_back();
        (gutter.as_str().trim_end_matches(|c| matches!(c, '0'..='9' | ' ')), separator)
    }
}

/// The lines of `text`. A final `\n` begins no line.
pub(crate) fn split(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut next = 0;
    let mut in_diff = false;
    let unfinished = if !text.is_empty() && !text.ends_with('\n') { Some(text.len()) } else { None };
    memchr::memchr_iter(b'\n', text.as_bytes()).chain(unfinished).map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        let raw = &text[start..end];
        let signed = matches!(raw.as_bytes(), [b'+' | b'-' | b' ', ..]);
        let opens_hunk = raw.starts_with("@@") || raw.starts_with("*** ");
        in_diff = opens_hunk || (in_diff && (signed || raw.is_empty()));
        let (gutter_len, number) = if in_diff {
            (usize::from(signed), None)
        } else {
            numbered_gutter(raw).map_or((0, None), |(len, number)| (len, Some(number)))
        };
        Line { start, raw, gutter_len, number }
    })
}

/// A text that has been split and fingerprinted, because it is compared again and again.
#[derive(Debug)]
pub(crate) struct Indexed {
    text: Arc<str>,
    marks: Vec<LineSummary>,
}

/// A [`Line`], apart from its text.
#[derive(Debug)]
struct LineSummary {
    len: usize,
    gutter_len: usize,
    number: Option<u32>,
    fingerprint: Option<u32>,
}

impl Indexed {
    pub(crate) fn new(text: Arc<str>) -> Self {
        let mark = |line @ Line { raw, gutter_len, number, .. }: Line<'_>| LineSummary {
            len: raw.len(),
            gutter_len,
            number,
            fingerprint: line.fingerprint(),
        };
        Self { marks: split(&text).map(mark).collect(), text }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut next = 0;
        self.marks.iter().map(move |&LineSummary { len, gutter_len, number, .. }| {
            let start = next;
            next += len + 1;
            Line { start, raw: &self.text[start..start + len], gutter_len, number }
        })
    }

    /// The distinctive lines, by index.
    pub(crate) fn fingerprints(&self) -> impl Iterator<Item = (usize, u32)> {
        self.marks.iter().enumerate().filter_map(|(at, mark)| Some((at, mark.fingerprint?)))
    }

    pub(crate) fn memory(&self) -> usize {
        self.text.len() + size_of_val(&self.marks[..])
    }
}

/// The lines of `text`, without the line numbers and diff signs that a tool put in front of them.
pub fn bare_lines(text: &str) -> impl Iterator<Item = &str> {
    split(text).map(|line| line.body())
}

/// Recognises `  12→`, `12<tab>`, and grep's `12:`, `path:12:` and `path-12-`. A bare `12-` may be a date.
fn numbered_gutter(line: &str) -> Option<(usize, u32)> {
    let number_at = |at: usize| {
        let digits = line.as_bytes()[at..].iter().take(9).take_while(|byte| byte.is_ascii_digit());
        let read = |(number, end), digit: &u8| (number * 10 + u32::from(digit - b'0'), end + 1);
        Some(digits.fold((0, at), read)).filter(|(_, end)| *end > at)
    };
    let indent = line.bytes().take_while(|&byte| byte == b' ').count();
    if let Some((number, end)) = number_at(indent) {
        let separator = line[end..].chars().next().filter(|c| matches!(c, '\t' | '→' | ':'))?;
        return Some((end + separator.len_utf8(), number));
    }
    let path = line.bytes().take(240).take_while(|byte| !byte.is_ascii_whitespace());
    path.enumerate().filter(|(_, byte)| matches!(byte, b':' | b'-')).find_map(|(at, separator)| {
        let (number, end) = number_at(at + 1)?;
        if line.as_bytes().get(end) == Some(&separator) && line[..at].contains('.') {
            Some((end + 1, number))
        } else {
            None
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gutters_are_told_from_bodies() {
        let text = "    7→a\n8\tb\nsrc/x-y.rs:9:c\nsrc/x.rs-10-d\n- item\n@@ -1 +1 @@\n-old\n+new\nend\n+1";
        let lines: Vec<_> = split(text).map(|line| (line.number, line.body())).collect();
        let numbered = [(Some(7), "a"), (Some(8), "b"), (Some(9), "c"), (Some(10), "d")];
        assert_eq!(lines[..4], numbered);
        let bodies: Vec<_> = lines[4..].iter().map(|line| line.1).collect();
        assert_eq!(bodies, ["- item", "@@ -1 +1 @@", "old", "new", "end", "+1"]);
    }

    #[test]
    fn a_line_continues_only_its_own_file() {
        let lines: Vec<_> = split("a1.rs:9:x\na1.rs:10:x\na2.rs:11:x\n   9→x\n  10→x").collect();
        let continues: Vec<_> = lines.array_windows().map(|[before, line]| line.continues(before)).collect();
        assert_eq!(continues, [true, false, false, true]);
    }
}
