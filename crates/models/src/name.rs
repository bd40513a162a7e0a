//! The many spellings of a model's name.

/// The name in lower case, with dashes for dots, because providers write a version either way.
pub(crate) fn normalised(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace('.', "-")
}

/// Since version 4, Anthropic writes `claude-sonnet-4-6`. Some gateways keep the older order, `claude-4-6-sonnet`.
pub(crate) fn with_version_last(name: String) -> String {
    let Some((before, rest)) = name.split_once("claude-") else { return name };
    let after_version = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
    let version = rest[..rest.len() - after_version.len()].trim_end_matches('-');
    let after_family = after_version.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let family = &after_version[..after_version.len() - after_family.len()];
    if version < "4" || family.is_empty() {
        return name;
    }
    format!("{before}claude-{family}-{version}{after_family}")
}

/// The spellings under which a list may have this normalised name, the likeliest first.
pub(crate) fn spellings(name: &str) -> [&str; 4] {
    // A host may put the size of the window after the name, and a gateway puts the provider before it.
    let full = name.split('[').next().unwrap_or(name);
    let bare = full.rsplit('/').next().unwrap_or(full);
    [bare, undated(bare), full, undated(full)]
}

/// The name without a final `-20260131`, `-2026-01-31` or `@20260131`.
fn undated(name: &str) -> &str {
    let name = name.split('@').next().unwrap_or(name);
    let is_date =
        |text: &str| text.starts_with("-20") && text.chars().all(|c| c == '-' || c.is_ascii_digit());
    ["-20260131".len(), "-2026-01-31".len()]
        .into_iter()
        .filter_map(|length| name.split_at_checked(name.len().checked_sub(length)?))
        .find_map(|(stem, end)| is_date(end).then_some(stem))
        .unwrap_or(name)
}

/// Whether a name fits a pattern, which may have a `*` at either end.
pub(crate) fn fits(pattern: &str, name: &str) -> bool {
    let fixed = pattern.trim_matches('*');
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => name.contains(fixed),
        (true, false) => name.ends_with(fixed),
        (false, true) => name.starts_with(fixed),
        (false, false) => name == fixed,
    }
}
