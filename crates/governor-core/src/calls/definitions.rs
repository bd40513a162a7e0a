//! The functions, types and headings that a file defines. They tell the model where to read next.

use crate::text::abridge::abridged;
use crate::text::lines::split;

const MODIFIERS: &[&str] = &[
    "pub",
    "pub(crate)",
    "pub(super)",
    "export",
    "default",
    "async",
    "static",
    "public",
    "private",
    "protected",
    "internal",
    "abstract",
    "final",
    "unsafe",
    "declare",
    "override",
    "sealed",
    "data",
    "open",
];
const KEYWORDS: &[&str] = &[
    "fn",
    "func",
    "fun",
    "def",
    "function",
    "class",
    "struct",
    "enum",
    "type",
    "trait",
    "interface",
    "module",
    "record",
];
/// These count only at the top level of a file.
const VALUE_KEYWORDS: &[&str] = &["const", "var"];
/// These begin lines that look like the head of a method.
const STATEMENTS: &[&str] =
    &["if", "for", "while", "switch", "catch", "return", "else", "match", "with", "await"];
const MAX_NAME_BYTES: usize = 60;

/// A name, and the line that defines it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    /// An identifier, or the words of a heading.
    pub name: String,
    /// From 1; `None` if it is not known where the text stands in its file.
    pub line: Option<u64>,
}

/// The definitions in a part of the file `name`. A line's number is the one in front of it, or counts from `first_line`.
pub fn definitions(name: &str, text: &str, first_line: Option<u64>) -> Vec<Definition> {
    let is_prose = [".md", ".mdx", ".txt", ".rst"].iter().any(|extension| name.ends_with(extension));
    let definition = |(line, index): (crate::text::lines::Line<'_>, u64)| {
        let name = if is_prose { heading(line.body())? } else { defined_name(line.body())?.to_owned() };
        let number = line.number.map(u64::from).or(first_line.map(|first| first.saturating_add(index)));
        Some(Definition { name: abridged(&name, MAX_NAME_BYTES), line: number })
    };
    split(text).zip(0..).filter_map(definition).collect()
}

/// Only a heading's words are taken, so that it cannot pass for anything else on its line.
fn heading(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')?;
    let words: Vec<_> = title.split(|c| !is_name_part(c)).filter(|word| !word.is_empty()).collect();
    Some(format!("#{}", words.join("-")))
}

fn defined_name(line: &str) -> Option<&str> {
    let mut rest = line.trim();
    while let Some((word, after)) = rest.split_once(' ')
        && MODIFIERS.contains(&word)
    {
        rest = after;
    }
    let is_top_level = !line.starts_with([' ', '\t']);
    let (first, after) = split_name(rest);
    if KEYWORDS.contains(&first) || (is_top_level && VALUE_KEYWORDS.contains(&first)) {
        let after = after.strip_prefix(' ')?;
        // A method in Go has its receiver before its name.
        let after = after
            .strip_prefix('(')
            .and_then(|inside| inside.split_once(") "))
            .map_or(after, |(_, name)| name);
        let (name, after) = split_name(after);
        let is_prose = after.starts_with([',', '.'])
            || after.split(' ').skip(1).take(3).filter(|word| word.chars().all(char::is_lowercase)).count()
                == 3;
        return (!name.is_empty() && !is_prose).then_some(name);
    }
    let is_method = after.starts_with('(')
        && after.ends_with('{')
        && !after.contains("=>")
        && !after.contains(['"', '\''])
        && after.contains(')')
        && !after.contains("func");
    if is_method && !first.is_empty() && !STATEMENTS.contains(&first) { Some(first) } else { None }
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_name_part(c)).unwrap_or(text.len()))
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

#[cfg(test)]
mod tests {
    #[test]
    fn definitions_are_found_in_the_usual_languages() {
        let source = "pub async fn load() {\n  const local = 1;\n  if (x) {\nfunc (v *Van) Drive() {\n  private stop(at: Depot): void {\n\
                      export const LIMIT = 3;\nclass Parcel:\ntype of the parcel that is sent\n  it(\"works\", () => {";
        let found = super::definitions("a.x", source, Some(11));
        let found: Vec<_> = found.iter().map(|it| format!("{}:{}", it.name, it.line.unwrap())).collect();
        assert_eq!(found, ["load:11", "Drive:14", "stop:15", "LIMIT:16", "Parcel:17"]);
    }
}
