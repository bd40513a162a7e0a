//! The rows that a session has in each table. `docs/export.md` explains the columns.

use std::collections::BTreeMap;

use governor_audit::session::Outcome;
use governor_audit::story::{StoryIndex, StoryPlace};
use governor_audit::{Total, title};
use governor_core::input::{Mode, Tier, Usage};
use governor_core::text::Digest;
use governor_core::{Decimal, SessionId};
use governor_engine::{BilledRequest, Records, RequestKind, Summary};
use xxhash_rust::xxh3::Xxh3Default;

use super::partition::{Partition, Run, Table};
use super::value::Value;
use crate::activity::{Action, Activity, Arrival};
use crate::snapshot::Session;
use crate::{Error, Options};

pub(super) enum Row {
    Session(Box<SessionRow>),
    Request { request: BilledRequest, usd: Option<Decimal>, branch: Option<String>, place: StoryPlace },
    Result { arrival: Arrival, arguments: Option<String>, text: Option<String>, place: StoryPlace },
    Decision(Action),
}

#[derive(Default)]
pub(super) struct SessionRow {
    summary: Summary,
    is_sub_agent: bool,
    model: Option<String>,
    events: u64,
    head: Option<Digest>,
    total: Total,
    with_text: bool,
    project_path: Option<String>,
    title: Option<String>,
    group: Option<String>,
    branch: Option<String>,
    audited: Audited,
}

/// The columns of a session that need its events. They follow from the other columns, so the hash leaves them out.
#[derive(Default)]
struct Audited {
    prompts: u64,
    /// What the governor did for a live session, or in a holdout would have done.
    saved_usd: Option<f64>,
    recalls: Option<u64>,
}

const UNHASHED: [&str; 3] = ["prompts", "estimated_saving_usd", "recalls"];

/// The columns with which every table begins, so that most questions need no join.
#[derive(Default, Clone, Copy)]
pub(super) struct Owner<'a> {
    pub session: &'a str,
    pub host: &'a str,
    pub project: Option<&'a str>,
}

/// A session's rows, by partition.
pub(super) struct SessionRows<'a> {
    pub session: Session<'a>,
    pub owner: Owner<'a>,
    pub partitions: BTreeMap<Partition, Vec<Row>>,
}

impl<'a> SessionRows<'a> {
    /// The session's own row, for which no event has to be read.
    pub(super) fn of_bill(engine: &Records, session: Session<'a>, options: &Options) -> Result<Self, Error> {
        let Session { info, bill } = session;
        let owner = Owner { session: info.id.as_str(), host: &bill.host, project: session.project() };
        let mut rows = Self { session, owner, partitions: BTreeMap::new() };
        let mut own = SessionRow {
            summary: info.summary.clone(),
            is_sub_agent: bill.is_sub_agent,
            model: bill.model().map(str::to_owned),
            group: bill.group.clone(),
            branch: bill.requests.last().and_then(|request| bill.branch_of(request)).map(str::to_owned),
            events: info.events,
            head: Some(info.head),
            total: Total::of(bill, &bill.requests, &options.auditor.prices),
            with_text: options.with_text,
            ..SessionRow::default()
        };
        if options.with_text {
            // A title may end in the middle of a secret, which is recognised only in the whole prompt.
            for prompt in engine.rollup(&bill.id)?.opening_prompts {
                options.text(engine, Some(&prompt))?;
            }
            own.project_path = bill.project.clone();
            own.title = title(engine, &bill.opening_prompts)?.map(|title| options.shared(&title));
        }
        rows.push(Row::Session(own.into()));
        Ok(rows)
    }

    /// Adds the requests, the results, the decisions, and what those saved.
    pub(super) fn with_events(mut self, engine: &Records, options: &Options) -> Result<Self, Error> {
        let bill = self.session.bill;
        let (audit_rows, _) = options.auditor.rows(engine, bill)?;
        let story = StoryIndex::new(&audit_rows);
        for request in &bill.requests {
            self.push(Row::Request {
                request: request.clone(),
                usd: options.auditor.prices.usd_in(bill, request),
                branch: bill.branch_of(request).map(str::to_owned),
                place: story.of_request(request),
            });
        }
        let Activity { results, actions } = Activity::read(engine, self.session.info, &[], |_, _, _| {})?;
        for arrival in results {
            let arguments = options.text(engine, arrival.arguments.as_ref())?;
            let text = options.text(engine, arrival.text.as_ref())?;
            self.push(Row::Result { place: story.of_event(arrival.seq), arrival, arguments, text });
        }
        for action in actions {
            self.push(Row::Decision(action));
        }
        for row in self.partitions.values_mut().flatten() {
            let Row::Session(own) = row else { continue };
            let report = options.auditor.report(&audit_rows, bill);
            own.audited.prompts = report.profile.prompts;
            if own.group.is_some() {
                let Outcome { untouched, governed, .. } = report.outcome;
                let saved_usd = f64::from(untouched.cost.known_usd) - f64::from(governed.cost.known_usd);
                own.audited.saved_usd = own.total.usd.and(Some(saved_usd));
                own.audited.recalls = Some(report.observed.unwrap_or_default().recalls);
            }
        }
        Ok(self)
    }

    fn push(&mut self, row: Row) {
        self.partitions.entry(row.partition()).or_default().push(row);
    }

    /// A hash of these rows of this session. Labels are not part of it, so a new label rewrites nothing.
    pub(super) fn hash(&self, rows: &[Row]) -> u64 {
        let mut hasher = Xxh3Default::new();
        self.owner.columns(&mut |_, value| value.hash_into(&mut hasher));
        for row in rows {
            row.columns(&mut |name, value| {
                if !UNHASHED.contains(&name) {
                    value.hash_into(&mut hasher);
                }
            });
        }
        hasher.digest()
    }

    /// Whether a run in a file has exactly the rows that the session has there now.
    pub(super) fn holds(&self, partition: Partition, run: &Run) -> bool {
        let rows = self
            .partitions
            .get(&partition)
            .and_then(|rows| rows.get(run.first..run.first.saturating_add(run.rows)));
        rows.is_some_and(|rows| self.hash(rows) == run.hash)
    }
}

impl Owner<'_> {
    pub(super) fn columns(&self, put: &mut impl FnMut(&'static str, Value<'_>)) {
        put("session", self.session.into());
        put("host", self.host.into());
        put("project", self.project.into());
    }
}

impl Row {
    /// A row that shows the names and types of the table's columns.
    pub(super) fn example(table: Table) -> Self {
        match table {
            Table::Sessions => Self::Session(Box::default()),
            Table::Requests => Self::Request {
                request: BilledRequest::default(),
                usd: None,
                branch: None,
                place: StoryPlace::default(),
            },
            Table::Results => Self::Result {
                arrival: Arrival::default(),
                arguments: None,
                text: None,
                place: StoryPlace::default(),
            },
            Table::Decisions => Self::Decision(Action::default()),
        }
    }

    fn partition(&self) -> Partition {
        match self {
            Self::Session(session) => Partition::of(Table::Sessions, session.summary.started),
            Self::Request { request, .. } => Partition::of(Table::Requests, request.at),
            Self::Result { arrival, .. } => Partition::of(Table::Results, arrival.at),
            Self::Decision(action) => Partition::of(Table::Decisions, action.at),
        }
    }

    pub(super) fn columns(&self, put: &mut impl FnMut(&'static str, Value<'_>)) {
        match self {
            Self::Session(session) => {
                let summary = &session.summary;
                put("parent", summary.parent.as_ref().map(SessionId::as_str).into());
                put("is_sub_agent", session.is_sub_agent.into());
                put("started", summary.started.into());
                put("updated", summary.updated.into());
                put("model", session.model.as_deref().into());
                put("branch", session.branch.as_deref().into());
                put("policy", summary.phase.as_str().into());
                put("governed", (summary.mode == Mode::Govern).into());
                put("imported", summary.imported.into());
                put("events", session.events.into());
                put("head", Value::name_of(session.head));
                put("prompts", session.audited.prompts.into());
                put("requests", session.total.requests.into());
                usage_columns(&session.total.usage, put);
                put("usd", session.total.usd.into());
                put("unpriced_requests", session.total.unpriced.values().sum::<u64>().into());
                put("policy_group", session.group.as_deref().into());
                put("estimated_saving_usd", Value::Float(session.audited.saved_usd));
                put("recalls", session.audited.recalls.into());
                put("with_text", session.with_text.into());
                put("project_path", session.project_path.as_deref().into());
                put("title", session.title.as_deref().into());
            }
            Self::Request { request, usd, branch, place } => {
                put("seq", request.seq.into());
                put("at", request.at.into());
                story_columns(place, put);
                put("branch", branch.as_deref().into());
                put("kind", kind_of(request).into());
                put("model", Some(request.model.as_str()).filter(|model| !model.is_empty()).into());
                put("fast", matches!(request.usage.tier, Tier::Fast | Tier::Ultrafast).into());
                put("response_id", request.response_id.as_deref().into());
                put("requests", request.count().into());
                usage_columns(&request.usage, put);
                put("usd", (*usd).into());
            }
            Self::Result { arrival, arguments, text, place } => {
                put("seq", arrival.seq.into());
                put("at", arrival.at.into());
                story_columns(place, put);
                put("tool", arrival.tool.as_str().into());
                put("is_error", arrival.is_error.into());
                put("bytes", arrival.bytes.into());
                put("shown_bytes", arrival.shown_bytes.into());
                put("rule", Value::name_of(arrival.rule));
                put("reason", Value::name_of(arrival.reason));
                put("arguments", arguments.as_deref().into());
                put("text", text.as_deref().into());
            }
            Self::Decision(action) => {
                put("seq", action.seq.into());
                put("at", action.at.into());
                put("kind", action.kind.into());
                put("rule", Value::name_of(action.rule));
                put("reason", Value::name_of(action.reason));
                put("applied", action.applied.into());
                put("items", action.items.into());
                put("bytes_before", action.bytes_before.into());
                put("bytes_after", action.bytes_after.into());
                put("tokens_freed", action.tokens_freed.into());
                put("expected_cost", action.expected_cost.into());
                put("expected_gain", action.expected_gain.into());
            }
        }
    }
}

fn story_columns(place: &StoryPlace, put: &mut impl FnMut(&'static str, Value<'_>)) {
    put("prompt", place.prompt.into());
    put("trouble", Value::name_of(place.trouble));
}

fn usage_columns(usage: &Usage, put: &mut impl FnMut(&'static str, Value<'_>)) {
    put("input_tokens", usage.input.into());
    put("output_tokens", usage.output.into());
    put("cache_read_tokens", usage.cache_read.into());
    put("cache_write_tokens", usage.cache_write.into());
    put("cache_write_1h_tokens", usage.cache_write_1h.into());
}

fn kind_of(request: &BilledRequest) -> &'static str {
    match request.kind {
        RequestKind::Side => "side",
        RequestKind::Part => "part",
        _ => "reply",
    }
}
