//! Figures in the words that findings, explanations and reports share.

#![expect(missing_docs, reason = "the names say it all")]

use crate::statistics::Difference;
use governor_core::calls::Action;
use governor_core::text::abridged;
use governor_core::{Policy, SessionId, Tokens};
pub use governor_engine::budget::dollars;
use serde_json::Value;

/// The arguments that say most about a call to a tool that the policy does not know, the best first.
const TELLING_ARGUMENTS: [&str; 8] =
    ["description", "url", "query", "file_path", "filePath", "path", "command", "prompt"];
const LABEL_BYTES: usize = 56;

/// `1 event`, `2 events`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// `512 B`, `10.2 KB`, `3.1 MB`.
pub fn bytes(size: u64) -> String {
    match size {
        0..1_000 => format!("{size} B"),
        1_000..999_950 => format!("{:.1} KB", size as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1} MB", size as f64 / 1e6),
        _ => format!("{:.1} GB", size as f64 / 1e9),
    }
}

/// `part / whole`, and zero where there is no whole.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// To one decimal, without a sign on zero.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

pub fn whole_percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// To two or three digits: `4.3k`, `81k`, `5.81M`.
pub fn amount(tokens: Tokens) -> String {
    match tokens.0 {
        1_000..9_950 => format!("{:.1}k", tokens.0 as f64 / 1e3),
        999_500..9_995_000 => format!("{:.2}M", tokens.0 as f64 / 1e6),
        _ => tokens.to_string(),
    }
}

/// An estimated amount.
pub fn about(tokens: Tokens) -> String {
    format!("~{}", amount(tokens))
}

/// A difference with its interval, in hundredths that are called `unit`, and what it shows.
pub fn describe_change(difference: Option<Difference>, unit: &str) -> String {
    let Some(Difference { change, interval, is_clear }) = difference else {
        return "cannot be compared".to_owned();
    };
    let signed = |share: f64| format!("{:+.1}{unit}", (share * 1000.0).round() / 10.0 + 0.0);
    let verdict = match is_clear {
        true if change < 0.0 => "lower",
        true => "higher",
        false => "no clear difference",
    };
    match interval {
        Some((low, high)) => format!("{} ({} to {}): {verdict}", signed(change), signed(low), signed(high)),
        None => format!("{}: too few to tell", signed(change)),
    }
}

pub fn duration(seconds: u64) -> String {
    match seconds / 60 {
        minutes @ ..120 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} h", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    }
}

/// The time that some work took.
pub fn elapsed(seconds: u64) -> String {
    if seconds < 90 { format!("{seconds} s") } else { duration(seconds + 30) }
}

/// The first characters of a session's id, and of its sub-agent's name if it has one.
pub fn short(session: &SessionId) -> String {
    // Some hosts' ids begin with their time, so eight characters would not tell them apart.
    let parts = session.as_str().split('/').map(|part| {
        let length = if part.get(14..15) == Some("7") || part.starts_with("ses_") {
            13
        } else if part.split_once('_').is_some_and(|(time, _)| time.parse::<u64>().is_ok()) {
            part.len()
        } else {
            8
        };
        &part[..part.floor_char_boundary(length)]
    });
    parts.collect::<Vec<_>>().join("/")
}

/// The start of a text, on one line.
pub fn excerpt(text: &str, chars: usize) -> String {
    let mut spaced =
        text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let start: String = spaced.by_ref().take(chars).collect();
    if spaced.next().is_some() { start + "…" } else { start }
}

/// A call in a few words: its tool, with its command or its path.
pub fn call_label(policy: &Policy, tool: &str, arguments: &Value) -> String {
    // Codex wraps its commands in scripts, which all begin alike.
    if arguments["input"].is_string()
        && let Some(command) = Action::of(policy, tool, arguments).command
    {
        return format!("{tool} `{}`", abridged(command.lines().next().unwrap_or_default(), LABEL_BYTES));
    }
    let label = policy.label_of(tool, arguments);
    let telling = TELLING_ARGUMENTS.iter().find_map(|name| arguments[name].as_str()?.trim().lines().next());
    match telling {
        Some(line) if label == tool => format!("{label} {}", abridged(line, LABEL_BYTES)),
        _ => label,
    }
}

/// The last part of a project's path, on any system.
pub fn folder_name(path: &str) -> Option<&str> {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty())
}
