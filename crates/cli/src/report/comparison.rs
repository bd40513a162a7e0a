//! Policies side by side.

use std::collections::BTreeSet;

use governor_core::SessionId;
use governor_engine::audit::{self, Audit, Difference, Entry, first_difference};
use serde::Serialize;
use serde_json::json;

use super::findings::is_hypothetical;
use super::screen::{BOLD, print_notes, print_table};
use super::sheet::{ESTIMATE_NOTE, UNIT_NOTE, hypothetical_note, unprobed_note};
use super::tables::{Row, Table};
use super::words::{Currency, about, miss_rates, percent};
use crate::failure::Outcome;
use crate::format::count;
use crate::terminal::{Out, inline};

/// How many of one policy's decisions at the parting event are spelt out.
const DECISIONS_SHOWN: usize = 3;

/// The sum over the sessions so far.
pub(crate) struct Comparison {
    columns: Vec<Column>,
    sessions: u64,
    requests: u64,
    hypothetical_hosts: BTreeSet<String>,
    /// The sessions in which the policies part.
    parted: u64,
    first: Option<(SessionId, Difference)>,
}

struct Column {
    policy: String,
    outcome: audit::Outcome,
    /// The least that it saves in any one session.
    worst: Option<f64>,
}

impl Column {
    fn currency(&self) -> Currency {
        Currency::of(self.outcome.untouched.cost)
    }
}

impl Comparison {
    pub(crate) fn of(policies: impl IntoIterator<Item = String>) -> Self {
        let column = |policy| Column { policy, outcome: audit::Outcome::default(), worst: None };
        Self {
            columns: policies.into_iter().map(column).collect(),
            sessions: 0,
            requests: 0,
            hypothetical_hosts: BTreeSet::new(),
            parted: 0,
            first: None,
        }
    }

    /// Adds one session's audits, one for each policy. Returns its line of `whatif --json`.
    pub(crate) fn add(&mut self, recorded: &Audit<'_>, audits: &[Audit<'_>]) -> impl Serialize + use<> {
        let requests = recorded.profile().requests;
        let (session, hypothetical) = (recorded.session(), is_hypothetical(recorded));
        self.sessions += 1;
        self.requests += requests;
        self.hypothetical_hosts.extend(hypothetical.then(|| recorded.setup().host.clone()));

        let mut policies = Vec::new();
        for (column, audit) in self.columns.iter_mut().zip(audits) {
            let outcome = audit.outcome();
            policies.push(json!({"policy": column.policy, "can": audit.setup().can, "saved": outcome.saved(), "outcome": outcome}));
            let saved = (requests > 0).then(|| outcome.saved());
            column.worst = column.worst.into_iter().chain(saved).reduce(f64::min);
            column.outcome += outcome;
        }
        let difference = first_difference(audits);
        let line = json!({
            "session": session, "host": recorded.setup().host, "hypothetical": hypothetical,
            "requests": requests, "policies": policies, "firstDifference": difference,
        });
        if let Some(difference) = difference {
            self.parted += 1;
            self.first.get_or_insert_with(|| (session.clone(), difference));
        }
        line
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sessions == 0
    }

    pub(crate) fn has_parted(&self) -> bool {
        self.parted > 0
    }

    pub(crate) fn print(&self, out: &mut Out) -> Outcome<()> {
        let scope =
            format!("What if: {}, {}", count(self.sessions, "session"), count(self.requests, "request"));
        out.styled(&[(BOLD, scope)])?;
        print_table(out, &self.table())?;
        out.line("")?;
        self.print_parting(out)?;
        let notes = [
            Some(ESTIMATE_NOTE.to_owned()),
            self.columns
                .iter()
                .any(|column| column.currency() == Currency::Tokens)
                .then(|| UNIT_NOTE.to_owned()),
            hypothetical_note(&self.hypothetical_hosts),
            unprobed_note(self.columns.iter().map(|column| column.outcome.unprobed).max().unwrap_or(0)),
        ];
        print_notes(out, notes.into_iter().flatten().collect())
    }

    fn table(&self) -> Table {
        let row = |name: &str, cell: &dyn Fn(&Column) -> String| -> Row {
            std::iter::once(name.to_owned()).chain(self.columns.iter().map(cell)).collect::<Vec<_>>().into()
        };
        let rate = |column: &Column, which: usize| {
            miss_rates(&column.outcome.misses).map_or_else(|| "-".to_owned(), |rates| rates[which].clone())
        };
        let mut rows = vec![
            row("bill untouched", &|column| {
                format!("~{}", column.currency().show(column.outcome.untouched.cost))
            }),
            row("bill governed", &|column| {
                format!("~{}", column.currency().show(column.outcome.governed.cost))
            }),
            row("saved", &|column| format!("~{}", percent(column.outcome.saved()))),
        ];
        if self.sessions > 1 {
            rows.push(row("  in the worst session", &|column| {
                format!("~{}", percent(column.worst.unwrap_or(0.0)))
            }));
        }
        rows.extend([
            row("tokens sent", &|column| about(column.outcome.governed.sent)),
            row("peak context", &|column| about(column.outcome.governed.peak)),
            row("missed", &|column| rate(column, 0)),
            row("blind", &|column| rate(column, 1)),
            row("recalls", &|column| column.outcome.recalls.to_string()),
            row("steer notes", &|column| column.outcome.steers.to_string()),
        ]);
        let rules: BTreeSet<_> = self.columns.iter().flat_map(|column| column.outcome.rules.keys()).collect();
        rows.extend(rules.into_iter().map(|rule| {
            let results = |column: &Column| column.outcome.rules.get(rule).map_or(0, |saving| saving.results);
            row(&format!("results cut by {rule}"), &|column| results(column).to_string())
        }));
        let names: Vec<_> = self.columns.iter().map(|column| column.policy.as_str()).collect();
        Table::new("", &names, rows.into_iter())
    }

    fn print_parting(&self, out: &mut Out) -> Outcome<()> {
        let Some((session, Difference { seq, decisions, .. })) = &self.first else {
            return out.line("The policies never part: the model would see the same under each.");
        };
        let place = format!("event {seq} of session {}", inline(session.as_str()));
        out.line(match self.sessions {
            1 => format!("They first part at {place}:"),
            _ => format!("They part in {}, first at {place}:", count(self.parted, "session")),
        })?;
        let width = self.columns.iter().map(|column| column.policy.chars().count()).max().unwrap_or(0);
        for (column, entries) in self.columns.iter().zip(decisions) {
            let mut lines: Vec<_> = entries.iter().take(DECISIONS_SHOWN).map(describe).collect();
            match entries.len() - lines.len() {
                0 if lines.is_empty() => lines.push("does nothing".to_owned()),
                0 => {}
                more => lines.push(format!("and {more} more")),
            }
            let names = std::iter::once(column.policy.as_str()).chain(std::iter::repeat(""));
            for (name, line) in names.zip(lines) {
                out.line(inline(&format!("  {name:width$}  {line}")))?;
            }
        }
        Ok(())
    }
}

fn describe(entry: &Entry) -> String {
    let (Entry { rule, reason, .. }, before, after) = (entry, about(entry.before), about(entry.after));
    match (rule, reason.zip(entry.label.as_ref().or(entry.tool.as_ref()))) {
        (None, Some((reason, call))) => format!("keeps {call} ({reason})"),
        (Some(rule), Some((reason, call))) => {
            format!("{rule}: {call}, {before} → {after} tokens ({reason})")
        }
        (rule, None) => rule.map(|rule| format!("{rule}: {}", rule.explanation())).unwrap_or_default(),
    }
}
