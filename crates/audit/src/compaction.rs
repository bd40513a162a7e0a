//! What a host's compaction took out of the model's sight.

use std::collections::BTreeSet;

use governor_core::policy::ToolKind;
use governor_core::state::{ItemKind, ViewItem};
use governor_core::text::TextRef;
use governor_core::{Fact, SessionId, State};
use governor_engine::{Error, Records};

use crate::labels::{bytes, count, excerpt};
use crate::prompt_words::is_from_host;

const EXCERPT_CHARS: usize = 70;

/// Labelled sentences about the prompts, instructions and files that were visible before the compaction at
/// event `seq`, and are not at the next request.
pub(crate) fn losses(
    engine: &Records,
    session: &SessionId,
    seq: u64,
) -> Result<Vec<(&'static str, String)>, Error> {
    let history = engine.history(session)?;
    let mut state = State::default();
    let mut before = Vec::new();
    let mut summary = None;
    let mut events = Vec::new();
    // Some hosts send what they keep as new messages, so the context is whole only at the next request.
    for turn in
        history.governed().take_while(|turn| turn.seq <= seq || !matches!(turn.fact, Fact::Request(_)))
    {
        if let Fact::Compacted(compacted) = turn.fact
            && turn.seq == seq
        {
            before = visible(&state);
            summary = Some(compacted.summary);
        }
        state.evolve(turn.at, turn.fact, &turn.decisions);
        events.push(turn.seq);
    }
    let after = visible(&state);
    let text = |reference: Option<TextRef>| reference.map_or(Ok(None), |reference| engine.text(&reference));
    let files_of = |item: &ViewItem| -> Result<Vec<String>, Error> {
        let Some(call) = item.origin.as_ref().filter(|call| !call.is_error && call.kind != ToolKind::Edit)
        else {
            return Ok(Vec::new());
        };
        let policy = &state.setup().policy;
        let input = text(Some(call.input))?.and_then(|json| json.parse().ok()).unwrap_or_default();
        Ok(governor_core::calls::Action::of(policy, &call.tool, &input)
            .paths()
            .map(ToString::to_string)
            .collect())
    };

    let mut notes = Vec::new();
    if summary.is_some_and(|summary| summary.bytes == 0) {
        let why = if governor_hosts::profile_of(&state.setup().host).encrypts_summaries {
            "the host's summary is encrypted, so what it kept of the following cannot be read"
        } else {
            "the host did not record its summary, so what it kept of the following is unknown"
        };
        notes.push(("summary", why.to_owned()));
    }
    let summary = text(summary)?.unwrap_or_default();
    let still_visible: BTreeSet<_> = after.iter().filter_map(|item| Some(item.text?.sha256)).collect();
    let mut known_files = BTreeSet::new();
    for item in &after {
        known_files.extend(files_of(item)?);
    }

    let [mut prompts, mut instructions, mut files] = [const { Vec::new() }; 3];
    // The latest view of a file is the one to name.
    for item in before.iter().rev() {
        let Some(original) = item.text.filter(|text| !still_visible.contains(&text.sha256)) else { continue };
        let place = format!(
            "event {}, {}, ref {}",
            events[item.no.0 as usize - 1],
            bytes(original.bytes),
            original.sha256.short()
        );
        for file in files_of(item)?.into_iter().filter(|file| known_files.insert(file.clone())) {
            files.push(("file", format!("{file} ({place})")));
        }
        if matches!(item.kind, ItemKind::User | ItemKind::System) {
            let words = text(Some(original))?.unwrap_or_else(|| "(the text was forgotten)".to_owned());
            let line = format!("{} ({place})", excerpt(&words, EXCERPT_CHARS));
            if item.kind == ItemKind::System || is_from_host(&words) {
                instructions.push(("instruction", line));
            } else if !summary.contains(words.trim()) {
                prompts.push(("prompt", line));
            }
        }
    }
    let lost = [
        count(prompts.len(), "prompt"),
        count(instructions.len(), "instruction"),
        count(files.len(), "file"),
    ];
    notes.push(("lost", lost.join(", ")));
    notes.extend([prompts, instructions, files].into_iter().flat_map(|lines| lines.into_iter().rev()));
    Ok(notes)
}

/// The items that the model really saw. A condensed prompt is among them, because the outline quotes it.
fn visible(state: &State) -> Vec<ViewItem> {
    state.history().filter(|item| item.kind != ItemKind::Result || !state.has_left(item)).cloned().collect()
}
