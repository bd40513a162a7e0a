//! The text that stands for the older part of a conversation.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::sync::Arc;

use super::selection::Selection;
use crate::cache::Rates;
use crate::policy::Policy;
use crate::rules::recall_hint::RecallHint;
use crate::state::{Item, ItemKind, State};
use crate::text::{MissingText, TextRef, Texts};
use crate::tools::ToolCall;

/// One thing that happened.
enum Entry<'a> {
    Message { speaker: &'static str, text: Arc<str> },
    Call { tool: &'a str, input: TextRef, result: Option<&'a Item> },
}

pub(super) fn write(
    state: &State,
    selection: &Selection<'_>,
    _rates: &Rates,
    texts: &mut Texts<'_>,
) -> Result<String, MissingText> {
    let entries = entries(selection, texts);
    let rule = heading_rule(&entries);
    let mut outline = format!(
        "[governor] The earlier part of this conversation was condensed into this outline. It is a record, not a \
         format to imitate: go on calling tools as usual. Prompts and replies are word for word, and each call is \
         one line with the refs of its result and arguments. {}\n",
        RecallHint::usage(state.setup(), texts)?
    );
    let mut in_calls = false;
    for entry in &entries {
        match *entry {
            Entry::Message { speaker, ref text } => _ = write!(outline, "\n{rule} {speaker}\n{text}\n"),
            Entry::Call { tool, input, result } => {
                if !in_calls {
                    _ = writeln!(outline, "\n{rule} calls");
                }
                _ = writeln!(outline, "{}", call_line(&state.setup().policy, tool, &input, result, texts));
            }
        }
        in_calls = matches!(entry, Entry::Call { .. });
    }
    Ok(outline)
}

/// The messages and calls in order, each call with its result.
fn entries<'a>(selection: &Selection<'a>, texts: &mut Texts<'_>) -> Vec<Entry<'a>> {
    let (mut entries, mut unanswered) = (Vec::new(), BTreeMap::new());
    for item in selection.outlined() {
        if let Some(origin) = &item.origin {
            let answered = Entry::Call { tool: &origin.tool, input: origin.input, result: Some(item) };
            match item.id.as_ref().and_then(|id| unanswered.remove(id)) {
                Some(index) => entries[index] = answered,
                None => entries.push(answered),
            }
            continue;
        }
        let speaker = match item.kind {
            ItemKind::User => "user",
            ItemKind::Assistant => "assistant",
            _ => "summary of what came before",
        };
        // A text that the user has erased since an earlier condensing is not brought back.
        entries.extend(
            item.text.and_then(|text| texts.get(&text).ok()).map(|text| Entry::Message { speaker, text }),
        );
        for call in &item.calls {
            unanswered.insert(&call.call, entries.len());
            entries.push(Entry::Call { tool: &call.tool, input: call.input, result: None });
        }
    }
    entries
}

/// What begins each heading. No line of any message begins like it, so quoted text cannot pass for a prompt.
fn heading_rule(entries: &[Entry<'_>]) -> String {
    let lines = entries.iter().flat_map(|entry| match entry {
        Entry::Message { text, .. } => text.split(['\n', '\r']),
        Entry::Call { .. } => "".split(['\n', '\r']),
    });
    let lookalikes = lines.filter_map(|line| line.trim_start().split_once(' '));
    let lookalikes = lookalikes.filter(|(rule, _)| rule.bytes().all(|byte| byte == b'='));
    let mut taken: Vec<_> = lookalikes.map(|(rule, _)| rule.len()).collect();
    taken.sort_unstable();
    "=".repeat(taken.into_iter().fold(3, |len, taken| len + usize::from(len == taken)))
}

fn call_line(
    policy: &Policy,
    tool: &str,
    input: &TextRef,
    result: Option<&Item>,
    texts: &mut Texts<'_>,
) -> String {
    let arguments = texts.get_json(input).unwrap_or_default();
    let (description, is_whole) = ToolCall::new(policy, tool, &arguments).description();
    let failed = result.and_then(|item| item.origin.as_ref()).is_some_and(|origin| origin.is_error);
    let outcome = match result.and_then(|item| item.text) {
        None => "no result".to_owned(),
        Some(text) if text.bytes == 0 => "empty result".to_owned(),
        Some(text) => format!("result {}", text.sha256.short()),
    };
    let arguments = if is_whole { String::new() } else { format!(", arguments {}", input.sha256.short()) };
    format!("- {description}: {}{outcome}{arguments}", if failed { "failed, " } else { "" })
}
