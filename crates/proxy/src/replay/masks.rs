//! The masks that stand for keys and passwords in an exported bundle. Each is as long as its secret.

use std::sync::LazyLock;

use regex::Regex;

static MASK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\*masked-\d+\**").expect("it is a valid pattern"));

pub(super) fn is_in(text: &str) -> bool {
    text.contains("*masked-") && MASK.is_match(text)
}

/// Each mask in the `recorded` text, with what the `present` one has in its place in a line that is otherwise the same.
pub(super) fn secrets<'a>(recorded: &'a str, present: &'a str) -> Vec<(&'a str, &'a str)> {
    let mut found = Vec::new();
    for line in recorded.lines().filter(|line| is_in(line)) {
        let masks: Vec<_> = MASK.find_iter(line).collect();
        let is_same = |other: &&str| {
            let is_masked = |at: usize| masks.iter().any(|mask| mask.range().contains(&at));
            other.len() == line.len()
                && line.bytes().zip(other.bytes()).enumerate().all(|(at, (a, b))| a == b || is_masked(at))
        };
        // With several such lines, it is not known which one is meant.
        if let [other] = present.lines().filter(is_same).collect::<Vec<_>>()[..] {
            found.extend(masks.iter().filter_map(|mask| Some((mask.as_str(), other.get(mask.range())?))));
        }
    }
    found
}
