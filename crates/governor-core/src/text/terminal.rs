//! Output as a terminal would show it.

use std::borrow::Cow;

/// `text` without colour and cursor codes, and without what a carriage return overwrote. No line is lost.
pub fn as_displayed(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let ends_line = |at: usize| bytes[at] == b'\r' && matches!(bytes.get(at + 1), None | Some(b'\n'));
    if memchr::memchr2_iter(0x1b, b'\r', bytes).all(ends_line) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let line = without_codes(line);
        let content = line.trim_end_matches(['\r', '\n']);
        shown.push_str(&line[content.rfind('\r').map_or(0, |at| at + 1)..]);
    }
    Cow::Owned(shown)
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
}
