//! One session's view: its summary, its chart, and an entry for each text and decision.

use std::collections::BTreeMap;
use std::sync::Arc;

use governor_audit::session::{Audit, Composition, ContextText, Entry, Fate, Mark, Point};
use governor_audit::summary::{Summary, parts_of};
use governor_audit::{Auditor, HitKind, Namer, SessionReport};
use governor_core::decision::{Reason, Rule};
use governor_core::input::Mode;
use governor_core::text::{Digest, LineRange, TextRef};
use governor_core::{Fact, Tokens};
use governor_engine::History;
use serde::Serialize;

use crate::story::{ToldPrompt, prompts_of, summary_of};

/// The most that a file holds of a text which a rule changed, of one which left later or is large, and of any other.
const CHANGED_BYTES: usize = 100_000;
const NOTABLE_BYTES: usize = 20_000;
const OTHER_BYTES: usize = 2_000;
/// So many of a session's messages and calls count as large.
const LARGEST: usize = 10;

/// How much of a session the page holds. Each level adds to the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Level {
    /// Only its row in the list.
    Listed,
    Tables,
    Chart,
    Decisions,
    Texts,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Details {
    summary: Summary,
    story: Vec<ToldPrompt>,
    /// The events at which the user switched the governor, each with whether that was on.
    switches: Vec<(u64, bool)>,
    last_event: u64,
    /// The model really got what the decisions made.
    was_governed: bool,
    /// The sides of the chart that the provider did not report.
    estimated: &'static [&'static str],
    requests: Vec<ChartedRequest>,
    entries: Vec<Shown>,
    /// The sentence for each reason and rule that an entry names.
    explanations: BTreeMap<String, &'static str>,
}

/// A request as an array: its number, the event of its reply, the parts of the untouched context, those of the governed
/// one if it differs, and its marks.
#[derive(Serialize)]
struct ChartedRequest(usize, u64, Vec<Tokens>, Option<Vec<Tokens>>, Vec<Mark>);

/// A decision, or a text of the context. A new result is both.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    seq: u64,
    /// What kind of text it is; none for a later decision, such as an eviction.
    kind: Option<HitKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_seq: Option<u64>,
    rule: Option<Rule>,
    reason: Option<Reason>,
    tool: Option<String>,
    label: Option<String>,
    before: Tokens,
    after: Tokens,
    #[serde(skip_serializing_if = "Option::is_none")]
    original: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shown: Option<Arc<str>>,
    /// The ref of the original, which markers and outlines name.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gaps: Vec<LineRange>,
    #[serde(flatten)]
    fate: Fate,
    #[serde(skip)]
    text: Option<TextRef>,
}

impl Details {
    /// The view of the first session of a `family`, without the originals. `request_events` has the event of each
    /// request, by which they are numbered.
    pub(crate) fn of(
        audit: &Audit<'_>,
        history: &History<'_>,
        family: &[&SessionReport],
        request_events: &[u64],
        level: Level,
        auditor: &Auditor,
        namer: &mut Namer<'_>,
    ) -> Self {
        let session = family[0];
        let was_governed = session.mode == Mode::Govern;
        let estimated: &[_] = match session.profile.estimated_requests {
            1.. => &["untouched", "governed"],
            0 if was_governed => &["untouched"],
            0 => &["governed"],
        };
        let mut previous = 0;
        let charted = |Point { seq, untouched, governed, marks, .. }| {
            let sizes = |parts: &Composition| parts_of(parts).map(|(.., size)| size).to_vec();
            previous = request_events.partition_point(|event| *event <= seq).max(previous + 1);
            ChartedRequest(
                previous,
                seq,
                sizes(&untouched),
                (governed != untouched).then(|| sizes(&governed)),
                marks,
            )
        };
        let requests = if level >= Level::Chart {
            audit.figures().points().into_iter().map(charted).collect()
        } else {
            Vec::new()
        };
        let entries = if level >= Level::Decisions { entries_of(audit) } else { Vec::new() };
        let explanations = entries.iter().flat_map(|Shown { rule, reason, .. }| {
            let rule = rule.map(|rule| (format!("rule:{rule}"), rule.explanation()));
            rule.into_iter().chain(reason.map(|reason| (reason.to_string(), reason.explanation())))
        });
        let explanations = explanations.collect();
        let story = if level >= Level::Chart { prompts_of(family, namer) } else { Vec::new() };
        let mut switches = Vec::new();
        for turn in history.governed() {
            if let Fact::Switched { on } = turn.fact {
                switches.push((turn.seq, *on));
            }
        }
        Self {
            summary: summary_of(family, auditor, namer),
            story,
            switches,
            last_event: history.turns().last().map_or(0, |turn| turn.seq + turn.decisions.len() as u64),
            was_governed,
            estimated,
            requests,
            entries,
            explanations,
        }
    }

    /// Adds the start of each original, for a page that has no server to ask. Returns the whole texts.
    pub(crate) fn add_originals(&mut self, audit: &Audit<'_>) -> Vec<Arc<str>> {
        let messages =
            self.entries.iter().filter(|entry| entry.kind.is_some_and(|kind| kind != HitKind::Result));
        let mut sizes: Vec<_> = messages.map(|entry| entry.before).collect();
        sizes.sort_unstable();
        let large = sizes.iter().nth_back(LARGEST - 1).copied().unwrap_or_default();
        let mut whole = Vec::new();
        for entry in &mut self.entries {
            let is_large = entry.kind != Some(HitKind::Result) && entry.before >= large;
            let limit = match entry.rule {
                Some(_) => CHANGED_BYTES,
                None if is_large || !entry.fate.left.is_empty() => NOTABLE_BYTES,
                None => OTHER_BYTES,
            };
            let original = entry.text.and_then(|text| audit.quote(&text));
            entry.original = original.as_deref().map(|text| start_of(text, limit));
            entry.shown = entry.shown.as_deref().map(|text| start_of(text, CHANGED_BYTES));
            whole.extend(original);
        }
        whole
    }

    pub(crate) fn reduce_to(&mut self, level: Level) {
        if level < Level::Texts {
            // The labels of messages are their first words.
            self.entries.retain(|entry| entry.kind.is_none_or(|kind| kind == HitKind::Result));
            for entry in &mut self.entries {
                entry.original = None;
                entry.shown = None;
                entry.reference = None;
                entry.gaps.clear();
            }
        }
        if level < Level::Decisions {
            self.entries.clear();
        }
        if level < Level::Chart {
            self.requests.clear();
            self.story.clear();
        }
    }
}

fn entries_of(audit: &Audit<'_>) -> Vec<Shown> {
    let mut decisions = audit.entries().map(Shown::from).peekable();
    let mut entries = Vec::new();
    for ContextText { seq, kind, tool, label, text, size, fate } in audit.context_texts() {
        entries.extend(std::iter::from_fn(|| decisions.next_if(|decision| decision.seq < seq)));
        let arrival = decisions.next_if(|decision| decision.seq == seq && kind == HitKind::Result);
        let entry = arrival.unwrap_or(Shown { seq, tool, before: size, after: size, ..Shown::default() });
        // Without a label the audit is without text, and a hash could confirm a guess at a short text.
        let reference = label.as_ref().map(|_| text.sha256.short());
        entries.push(Shown { kind: Some(kind), label, reference, fate, text: Some(text), ..entry });
    }
    entries.extend(decisions);
    entries
}

impl From<Entry> for Shown {
    fn from(
        Entry { seq, result_seq, rule, reason, tool, label, before, after, shown, gaps, .. }: Entry,
    ) -> Self {
        Self { seq, result_seq, rule, reason, tool, label, before, after, shown, gaps, ..Self::default() }
    }
}

fn start_of(text: &str, limit: usize) -> Arc<str> {
    let head = &text[..text.floor_char_boundary(limit)];
    match text.len() - head.len() {
        0 => text.into(),
        rest => {
            let reference = Digest::of(text).short();
            format!("{head}\n… and {rest} more bytes, which `governor recall {reference}` prints.").into()
        }
    }
}
