//! Output as a terminal would show it.

use std::borrow::Cow;

/// `text` without colour and cursor codes, and without the progress reports that later ones overwrote. No line
/// is lost.
pub fn as_displayed(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let ends_line = |at: usize| bytes[at] == b'\r' && matches!(bytes.get(at + 1), None | Some(b'\n'));
    if memchr::memchr2_iter(0x1b, b'\r', bytes).all(ends_line) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for raw in text.split_inclusive('\n') {
        let line = without_codes(raw);
        let overwritten = line.trim_end_matches(['\r', '\n']).rfind('\r').map_or(0, |at| at + 1);
        let is_progress = ["\x1b[K", "\x1b[2K"].iter().any(|erase| raw.contains(erase))
            || is_progress(&line[..overwritten]);
        shown.push_str(&line[if is_progress { overwritten } else { 0 }..]);
    }
    Cow::Owned(shown)
}

/// A carriage return also ends the lines of some files. Reports of progress differ from those in that each has a
/// spinner, or a count that rises while the words before it stay the same.
fn is_progress(reports: &str) -> bool {
    let reports = reports.split('\r').map(str::trim).filter(|report| !report.is_empty());
    let is_spinner = |report: &&str| report.starts_with(|c| matches!(c, '\u{2800}'..='\u{28ff}'));
    let Some(counts) = reports.filter(|report| !is_spinner(report)).map(count).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let rises =
        |[(label, count), (next_label, next)]: &&[(&str, u64); 2]| label == next_label && count <= next;
    // A program may report several stages in a row.
    counts.array_windows().filter(rises).count()
        >= counts.len().saturating_sub(1) * 3 / 4 + usize::from(counts.len() == 2)
}

/// The words before a report's first `45%` or `45/90`, and that number.
fn count(report: &str) -> Option<(&str, u64)> {
    let label = report.split(|c: char| c.is_ascii_digit() || c == '[').next()?.trim_end();
    let number =
        report.split([' ', '(', ')', '[', ']', '|']).find_map(|word| match word.split_once(['%', '/'])? {
            (done, total) if total.bytes().all(|byte| byte.is_ascii_digit()) => {
                done.split('.').next()?.parse().ok()
            }
            _ => None,
        });
    Some((label, number?))
}

/// Removes control sequences (`ESC [`, parameters, a final byte). Other escapes may carry text, and stay.
fn without_codes(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c| matches!(c, '0'..='?'));
        match rest.strip_prefix(|c| matches!(c, '@'..='~')) {
            Some(rest) => kept.push_str(rest),
            None => kept.extend(["\x1b[", part]),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_never_on_screen_goes() {
        assert_eq!(
            as_displayed("\x1b[1;31mred\x1b[0m\n10%\r50%\r100%\r\ndone\r\x1b[K\n"),
            "red\n100%\r\ndone\r\n"
        );
        assert!(matches!(as_displayed("dos\r\nlines\r\n"), Cow::Borrowed(_)));
    }

    #[test]
    fn rows_that_end_in_a_carriage_return_are_no_progress() {
        let rows = [
            "1,pear,5%\r2,plum,7%\r3,fig,9%\r",
            "pears 5%\rplums 7%\rfigs 9%\r",
            "1/2/2020 a\r1/3/2020 b\r",
            "a\rb",
        ];
        assert_eq!(rows.map(as_displayed), rows);
        assert_eq!(as_displayed("Objects:  1% (1/90)\rObjects: 50% (45/90)\rObjects: done"), "Objects: done");
    }
}
