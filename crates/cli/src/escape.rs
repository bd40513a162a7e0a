//! Spelling out control characters, so that no escape code in recorded text reaches the terminal.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, Write};

/// Prints a warning, an error or a note on standard error.
pub(crate) fn tell(message: impl Display) {
    _ = writeln!(io::stderr(), "{}", visible(&message.to_string()));
}

/// `text` with every control character but the line feed and the tab spelt out.
pub(crate) fn visible(text: &str) -> Cow<'_, str> {
    escape(text, acts_on_terminal, |c| c.escape_default())
}

/// `text` as part of one line, such as a table's cell.
pub(crate) fn inline(text: &str) -> Cow<'_, str> {
    escape(text, |c| c.is_control() || acts_on_terminal(c), |c| c.escape_default())
}

/// Controls, and the marks that reorder what a line appears to say.
pub(crate) fn acts_on_terminal(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn escape<S: Display>(
    text: &str,
    needs: impl Fn(char) -> bool,
    spell: impl Fn(char) -> S,
) -> Cow<'_, str> {
    if !text.contains(&needs) {
        return text.into();
    }
    let spelt = text.chars().fold(String::new(), |mut spelt, c| {
        _ = if needs(c) { write!(spelt, "{}", spell(c)) } else { spelt.write_char(c) };
        spelt
    });
    spelt.into()
}
