//! The words that a model cannot guess: identifiers and file names.

/// The file names and compound identifiers in `text`, in order, with repeats.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    words(text, |byte| is_word(byte) || matches!(byte, b'-' | b'.'))
        .filter(|word| word.len() >= 5)
        .flat_map(|word| file_names(word).chain(words(word, is_word).filter(|part| is_compound(part))))
}

/// A hash of each of [`names`].
pub(crate) fn name_hashes(text: &str) -> impl Iterator<Item = u32> {
    names(text).map(|name| xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32)
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The longest runs of ASCII bytes that pass `inside`.
fn words(text: &str, inside: impl Fn(u8) -> bool) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.bytes().position(&inside)?..];
        let word;
        (word, rest) = rest.split_at(rest.bytes().position(|byte| !inside(byte)).unwrap_or(rest.len()));
        Some(word)
    })
}

/// Each `stem.ext` in a dotted word. Short members, as in `config.path`, look the same and are as useful.
fn file_names(word: &str) -> impl Iterator<Item = &str> {
    let mut stem_start = 0;
    word.match_indices('.').filter_map(move |(dot, _)| {
        let start = std::mem::replace(&mut stem_start, dot + 1);
        let extension = &word[dot + 1..];
        let len = extension.bytes().take_while(|&byte| is_word(byte)).count();
        let is_extension =
            (1..=5).contains(&len) && extension[..len].bytes().all(|byte| byte.is_ascii_lowercase());
        (is_extension && (3..=80).contains(&(dot - start))).then(|| &word[start..=dot + len])
    })
}

/// `snake_case`, `camelCase` or `sha256`, as opposed to a word of the language.
fn is_compound(word: &str) -> bool {
    let joins = |&[a, b]: &[u8; 2]| {
        (a.is_ascii_lowercase() && b.is_ascii_uppercase()) || a.is_ascii_digit() != b.is_ascii_digit()
    };
    (6..=80).contains(&word.len()) && (word.contains('_') || word.as_bytes().array_windows().any(joins))
}

#[cfg(test)]
mod tests {
    #[test]
    fn ordinary_words_are_no_names() {
        let found: Vec<_> =
            super::names("Consider parse_line in src/my-lexer.rs, or é HttpClient (sha256).").collect();
        assert_eq!(found, ["parse_line", "my-lexer.rs", "HttpClient", "sha256"]);
    }
}
