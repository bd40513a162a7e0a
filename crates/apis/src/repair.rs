//! JSON as JavaScript programs really write it.

use std::borrow::Cow;

use memchr::memmem;

/// Makes JSON parseable: drops a byte order mark, and turns invalid UTF-8 and lone surrogate escapes into
/// U+FFFD. JavaScript writes the latter when it cuts a string in the middle of a character.
///
/// ```
/// assert_eq!(governor_apis::repair(br#""cut \ud83d""#), r#""cut \ufffd""#);
/// ```
pub fn repair(json: &[u8]) -> Cow<'_, str> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    // The strict check is several times faster than the lossy one.
    let mut text = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::Borrowed);
    for at in lone_surrogates(text.as_bytes()) {
        text.to_mut().replace_range(at..at + ESCAPE_BYTES, r"\ufffd");
    }
    text
}

const ESCAPE_BYTES: usize = r"\u0000".len();

fn lone_surrogates(json: &[u8]) -> Vec<usize> {
    let code_unit = |at: usize| {
        let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
    };
    let is_escaped = |at: usize| json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;

    let mut lone = Vec::new();
    let mut second_of_pair = None;
    for at in memmem::find_iter(json, br"\u") {
        match code_unit(at) {
            Some(0xD800..0xE000) if second_of_pair == Some(at) || is_escaped(at) => {}
            Some(0xD800..0xDC00) if matches!(code_unit(at + ESCAPE_BYTES), Some(0xDC00..0xE000)) => {
                second_of_pair = Some(at + ESCAPE_BYTES);
            }
            Some(0xD800..0xE000) => lone.push(at),
            _ => {}
        }
    }
    lone
}
