//! What the page's script reads: an index of all sessions, and the details of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use governor_audit::session::{Audit, Composition, Entry, Mark, Point};
use governor_audit::summary::{Summary, parts_of};
use governor_audit::{Report, SessionReport};
use governor_core::decision::{Reason, Rule};
use governor_core::input::Mode;
use governor_core::text::{Digest, LineRange};
use governor_core::{Decimal, SessionId, Tokens};
use serde::Serialize;

/// The most that the page holds of a text which a rule changed, and of one which it kept.
const CHANGED_BYTES: usize = 100_000;
const KEPT_BYTES: usize = 2_000;

/// How much of a session the page holds. Each level adds to the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Level {
    /// Only its row in the list.
    Listed,
    Tables,
    Chart,
    Decisions,
    Texts,
}

/// What the page opens with.
#[derive(Serialize)]
pub(super) struct Index {
    pub summary: Summary,
    pub zone: String,
    pub sessions: Vec<Listed>,
    /// The sentence for each reason and rule that a decision names.
    pub explanations: BTreeMap<String, &'static str>,
}

/// A session in the list of all.
#[derive(Serialize)]
pub(super) struct Listed {
    pub id: SessionId,
    title: Option<String>,
    pub project: Option<String>,
    host: String,
    model: String,
    pub level: Level,
    /// For each day, its requests and their dollars.
    pub days: Vec<(Option<String>, u64, Option<Decimal>)>,
    /// The tokens of each kind, tool and rule, so that sessions can be ranked by one of them.
    parts: BTreeMap<String, Tokens>,
}

impl Listed {
    pub(super) fn of(report: &SessionReport, level: Level) -> Self {
        let SessionReport { session, title, host, model, profile, outcome, .. } = report;
        let kinds = parts_of(&profile.kinds).map(|(key, _, size)| (format!("kind:{key}"), size));
        let tools = profile.tools.iter().map(|(tool, used)| (format!("tool:{tool}"), used.sent));
        let rules = outcome.rules.iter().map(|(rule, saving)| (format!("rule:{rule}"), saving.unsent));
        Self {
            id: session.clone(),
            title: title.clone(),
            project: None,
            host: host.clone(),
            model: model.clone(),
            level,
            days: Vec::new(),
            parts: kinds.into_iter().chain(tools).chain(rules).collect(),
        }
    }
}

/// One session's view.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Details {
    summary: Summary,
    /// The model really got what the decisions made.
    was_governed: bool,
    /// The sides of the chart that the provider did not report.
    estimated: &'static [&'static str],
    requests: Vec<ChartedRequest>,
    decisions: Vec<Decided>,
}

/// A request as an array: its event, the parts of the untouched context, those of the governed one if it differs,
/// and its marks.
#[derive(Serialize)]
struct ChartedRequest(u64, Vec<Tokens>, Option<Vec<Tokens>>, Vec<Mark>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Decided {
    seq: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_seq: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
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
    /// The ref of the original, which every marker in `shown` names.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gaps: Vec<LineRange>,
}

impl Details {
    pub(super) fn of(audit: &Audit<'_>, session: &SessionReport, level: Level) -> Self {
        let mut report = Report::default();
        report.add(session.clone());
        let was_governed = session.mode == Mode::Govern;
        let estimated: &[_] = match session.profile.estimated_requests {
            1.. => &["untouched", "governed"],
            0 if was_governed => &["untouched"],
            0 => &["governed"],
        };
        let charted = |Point { seq, untouched, governed, marks, .. }| {
            let sizes = |parts: &Composition| parts_of(parts).map(|(.., size)| size).to_vec();
            ChartedRequest(seq, sizes(&untouched), (governed != untouched).then(|| sizes(&governed)), marks)
        };
        let requests = if level >= Level::Chart {
            audit.points().into_iter().map(charted).collect()
        } else {
            Vec::new()
        };
        let decisions =
            if level >= Level::Decisions { audit.entries().map(Decided::of).collect() } else { Vec::new() };
        let mut details =
            Self { summary: Summary::of(&report), was_governed, estimated, requests, decisions };
        details.reduce_to(level);
        details
    }

    pub(super) fn reduce_to(&mut self, level: Level) {
        if level < Level::Texts {
            self.decisions
                .iter_mut()
                .for_each(|it| (it.original, it.shown, it.reference, it.gaps) = Default::default());
        }
        if level < Level::Decisions {
            self.decisions.clear();
        }
        if level < Level::Chart {
            self.requests.clear();
        }
    }

    pub(super) fn explanations(&self) -> impl Iterator<Item = (String, &'static str)> {
        self.decisions.iter().flat_map(|Decided { rule, reason, .. }| {
            let rule = rule.map(|rule| (format!("rule:{rule}"), rule.explanation()));
            rule.into_iter().chain(reason.map(|reason| (reason.to_string(), reason.explanation())))
        })
    }
}

impl Decided {
    fn of(
        Entry { seq, result_seq, rule, reason, tool, label, before, after, original, shown, gaps, .. }: Entry,
    ) -> Self {
        let limit = if rule.is_some() { CHANGED_BYTES } else { KEPT_BYTES };
        let reference = original.as_ref().filter(|_| shown.is_some()).map(|text| Digest::of(&**text).short());
        let [original, shown] = [original, shown].map(|text| text.map(|text| start_of(&text, limit)));
        Self { seq, result_seq, rule, reason, tool, label, before, after, original, shown, reference, gaps }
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
