//! The tables of a sheet.

use std::cmp::Reverse;

use governor_core::{SessionId, Tokens};
use governor_engine::audit::{BreakCause, CacheBreak, Carried, Composition, Repeat, ToolUse};
use serde::Serialize;

use super::findings::{Findings, Sum};
use super::sheet::{marked_bill, size_mark};
use super::words::{Currency, about, amount, day, duration, percent, share, short, whole_percent};
use crate::format::count;

/// How many tools get a row of their own.
const TOOL_ROWS: usize = 10;

#[derive(Serialize)]
pub(super) struct Table {
    /// It also heads the first column, which holds names. The others hold figures.
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// Two such tables fit side by side in a terminal.
    #[serde(skip)]
    pub narrow: bool,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub cells: Vec<String>,
    /// The length of its bar, from 0 to 1.
    pub share: Option<f64>,
}

impl Table {
    pub(super) fn new(title: impl Into<String>, columns: &[&str], rows: impl Iterator<Item = Row>) -> Self {
        let columns = columns.iter().map(|&name| name.to_owned()).collect();
        Self { title: title.into(), columns, rows: rows.collect(), narrow: false }
    }

    fn narrow(self) -> Self {
        Self { narrow: true, ..self }
    }
}

impl<Cells: Into<Vec<String>>> From<Cells> for Row {
    fn from(cells: Cells) -> Self {
        Self { cells: cells.into(), share: None }
    }
}

/// The tables that have something to say.
pub(super) fn tables(sum: &Sum, currency: Currency) -> Vec<Table> {
    let profile = &sum.profile;
    let tables = [
        kinds(profile.kinds, profile.sent).narrow(),
        tools(sum).narrow(),
        rules(sum).narrow(),
        breaks(sum, currency).narrow(),
        sessions(sum, currency),
        results(sum, "Costliest results", &profile.costliest),
        results(sum, "Largest results", &profile.largest),
        repeats(sum),
    ];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

/// What `governor show` needs to find an event.
fn place(sum: &Sum, session: &SessionId, seq: u64) -> String {
    if sum.sessions == 1 { seq.to_string() } else { format!("{} {seq}", short(session)) }
}

/// A row that ends in its part of all that was sent.
fn part_of(sent: Tokens, mut cells: Vec<String>, part: Tokens) -> Row {
    let share = share(part.0, sent.0);
    cells.extend([about(part), whole_percent(share)]);
    Row { cells, share: Some(share.min(1.0)) }
}

fn kinds(kinds: Composition, sent: Tokens) -> Table {
    let mut parts = [
        ("tool results", kinds.results),
        ("replies and calls", kinds.replies),
        ("prompts", kinds.prompts),
        ("system, reasoning", kinds.unrecorded),
        ("notes, recalls", kinds.governor),
    ];
    parts.sort_by_key(|&(_, part)| Reverse(part));
    let parts = parts.into_iter().filter(|&(_, part)| part > Tokens(0));
    Table::new(
        "By kind",
        &["sent", "share"],
        parts.map(|(name, part)| part_of(sent, vec![name.into()], part)),
    )
}

fn tools(sum: &Sum) -> Table {
    let mut tools: Vec<_> = sum.profile.tools.iter().collect();
    tools.sort_by_key(|(_, used)| Reverse((used.sent, used.size)));
    let row = |(tool, used): (&String, &ToolUse)| {
        part_of(sum.profile.sent, vec![tool.clone(), used.results.to_string()], used.sent)
    };
    Table::new("By tool", &["results", "sent", "share"], tools.into_iter().take(TOOL_ROWS).map(row))
}

fn rules(sum: &Sum) -> Table {
    let mut rules: Vec<_> = sum.outcome.rules.iter().collect();
    rules.sort_by_key(|(_, saving)| Reverse(saving.unsent));
    let rows = rules.into_iter().map(|(rule, saving)| {
        [rule.to_string(), saving.results.to_string(), about(saving.removed), about(saving.unsent)].into()
    });
    let title = if sum.would_save.is_some() { "Rules would save" } else { "Rules saved" };
    Table::new(title, &["results", "removed", "not sent"], rows)
}

fn breaks(sum: &Sum, currency: Currency) -> Table {
    let row = |broken: &CacheBreak| {
        let cause = match broken.cause {
            BreakCause::Compaction => "compaction".to_owned(),
            BreakCause::HostEdit => "host's edit".to_owned(),
            BreakCause::ModelChange => "other model".to_owned(),
            BreakCause::Pause => format!("{} pause", duration(broken.pause_seconds)),
            BreakCause::Eviction => "eviction".to_owned(),
            _ => "cause unknown".to_owned(),
        };
        let cost = format!("~{}", currency.show(broken.cost));
        [cause, place(sum, &broken.session, broken.seq), amount(broken.rewritten), cost].into()
    };
    Table::new("Cache breaks", &["event", "lost", "cost"], sum.profile.cache_breaks.dearest.iter().map(row))
}

fn results(sum: &Sum, title: &str, results: &[Carried]) -> Table {
    let row = |result: &Carried| {
        let Carried { session, seq, tool, label, size, requests, sent, .. } = result;
        let name = label.as_ref().unwrap_or(tool).clone();
        [name, place(sum, session, *seq), about(*size), requests.to_string(), about(*sent)].into()
    };
    Table::new(title, &["event", "size", "requests", "sent"], results.iter().map(row))
}

fn repeats(sum: &Sum) -> Table {
    let repeats = &sum.profile.repeats;
    let row = |Repeat { session, seq, tool, label, times, size, .. }: &Repeat| {
        let name = label.as_ref().unwrap_or(tool).clone();
        [name, place(sum, session, *seq), times.to_string(), about(*size)].into()
    };
    let title = format!("Repeated: {}, {}", count(repeats.reads, "read"), count(repeats.commands, "command"));
    Table::new(title, &["event", "times", "repeats' size"], repeats.largest.iter().map(row))
}

/// A session in a list of them.
pub(super) fn session_name(findings: &Findings) -> String {
    let parts = [short(&findings.session), findings.host.clone()].into_iter().chain(day(findings.started));
    parts.collect::<Vec<_>>().join(" · ")
}

fn sessions(sum: &Sum, currency: Currency) -> Table {
    let row = |findings @ Findings { profile, outcome, .. }: &Findings| {
        let (peak, bill) =
            (format!("{}{}", size_mark(profile), amount(profile.peak)), marked_bill(profile, currency));
        let saving = format!("~{}", percent(outcome.saved()));
        [session_name(findings), profile.requests.to_string(), peak, bill, saving].into()
    };
    let rows = sum.dearest.iter().filter(|_| sum.sessions > 1).map(row);
    Table::new("Dearest sessions", &["requests", "peak", "bill", "saving"], rows)
}
