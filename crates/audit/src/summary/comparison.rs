//! Policies side by side.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::labels::{about, count, dollars, percent, short};
use crate::session::Currency;
use crate::session::{Difference, Entry, Outcome};
use crate::{Comparison, Spread};

use super::notes::{ESTIMATE_NOTE, LIST_PRICE_NOTE, UNIT_NOTE, hypothetical_note, unprobed_note};
use super::table::{Link, Row, Table};

/// How many of one policy's decisions at the first difference are spelt out.
const DECISIONS_SHOWN: usize = 3;

/// One policy, over all sessions.
struct Column {
    outcome: Outcome,
    spread: Option<Spread>,
    currency: Currency,
}

/// A comparison of policies in words.
pub struct ComparisonSummary {
    pub title: String,
    pub table: Table,
    /// The lines that say where budgets would have stopped sessions, and where the policies first differ.
    pub difference: Vec<String>,
    pub notes: Vec<String>,
}

impl ComparisonSummary {
    pub fn of(comparison: &Comparison, policies: &[String]) -> Self {
        let column = |policy| {
            let outcome = comparison.outcome(policy);
            Column {
                currency: Currency::of(outcome.untouched.cost),
                outcome,
                spread: comparison.spread(policy),
            }
        };
        let sessions = &comparison.sessions;
        let columns = Vec::from_iter((0..policies.len()).map(column));
        let requests: u64 = sessions.iter().map(|session| session.requests).sum();
        let has = |wanted: fn(&Column) -> bool| columns.iter().any(wanted);
        let notes = [
            Some(ESTIMATE_NOTE.to_owned()),
            has(|column| column.currency == Currency::Dollars).then(|| LIST_PRICE_NOTE.to_owned()),
            has(|column| column.currency == Currency::Tokens).then(|| UNIT_NOTE.to_owned()),
            has(|column| column.currency == Currency::Dollars && column.outcome.untouched.cost.usd.is_none())
                .then(|| {
                    "Dollars leave out the models that have no price, which `audit --by model` names."
                        .to_owned()
                }),
            hypothetical_note(BTreeSet::from_iter(
                sessions.iter().filter(|it| it.hypothetical).map(|it| &it.host),
            )),
            unprobed_note(columns.iter().map(|column| column.outcome.unprobed).max().unwrap_or(0)),
        ];
        Self {
            title: format!("What if: {}, {}", count(sessions.len(), "session"), count(requests, "request")),
            table: table(policies, &columns, sessions.len() > 1),
            difference: [budget_stops(comparison, policies), first_difference(comparison, policies)].concat(),
            notes: notes.into_iter().flatten().collect(),
        }
    }
}

fn table(policies: &[String], columns: &[Column], has_spread: bool) -> Table {
    let row = |name: &str, cell: &dyn Fn(&Column) -> String| {
        Row::new(
            Vec::from_iter(std::iter::once(name.to_owned()).chain(columns.iter().map(cell))),
            Link::default(),
        )
    };
    let rate = |column: &Column, which: usize| {
        column.outcome.misses.rates().map_or_else(|| "-".to_owned(), |rates| rates[which].clone())
    };
    let spread = |name: &str, pick: fn(Spread) -> f64| {
        row(name, &|column| {
            column.spread.map_or_else(|| "-".to_owned(), |spread| format!("~{}", percent(pick(spread))))
        })
    };
    let mut rows = vec![
        row("bill untouched", &|column| format!("~{}", column.currency.show(column.outcome.untouched.cost))),
        row("bill governed", &|column| format!("~{}", column.currency.show(column.outcome.governed.cost))),
        row("saved", &|column| format!("~{}", percent(column.outcome.saved()))),
    ];
    if has_spread {
        rows.extend([
            spread("  in the worst session", |spread| spread.worst),
            spread("  in the median session", |spread| spread.median),
            spread("  in the best session", |spread| spread.best),
        ]);
    }
    rows.extend([
        row("tokens sent", &|column| about(column.outcome.governed.sent)),
        row("peak context", &|column| about(column.outcome.governed.peak)),
        row("missed", &|column| rate(column, 0)),
        row("blind", &|column| rate(column, 1)),
        row("recalls", &|column| column.outcome.recalls.to_string()),
        row("steer notes", &|column| column.outcome.steers.to_string()),
    ]);
    if columns.iter().any(|column| column.outcome.condensings > 0) {
        rows.push(row("condensings", &|column| column.outcome.condensings.to_string()));
    }
    let rules: BTreeSet<_> = columns.iter().flat_map(|column| column.outcome.rules.keys()).collect();
    rows.extend(rules.into_iter().map(|rule| {
        let results = |column: &Column| column.outcome.rules.get(rule).map_or(0, |saving| saving.results);
        row(&format!("results cut by {rule}"), &|column| results(column).to_string())
    }));
    Table::new("policies", "", &Vec::from_iter(policies.iter().map(String::as_str)), rows.into_iter())
}

fn budget_stops(comparison: &Comparison, policies: &[String]) -> Vec<String> {
    /// `--json` has all.
    const STOPS_SHOWN: usize = 5;
    let mut lines = Vec::new();
    for (index, policy) in policies.iter().enumerate() {
        let stops = comparison
            .sessions
            .iter()
            .filter_map(|it| Some((&it.session, it.policies[index].stopped.as_ref()?)));
        let mut stops: Vec<_> = stops.collect();
        if stops.is_empty() {
            if comparison.sessions.iter().any(|it| it.policies[index].budget.has_limit()) {
                lines.extend([
                    format!("Under {policy}, the budget would have stopped no session."),
                    String::new(),
                ]);
            }
            continue;
        }
        stops.sort_by_key(|(_, stop)| Reverse(stop.later_usd));
        lines.push(format!("Under {policy}, a budget would have stopped {}:", count(stops.len(), "session")));
        for (session, stop) in stops.into_iter().take(STOPS_SHOWN) {
            let reason = crate::describe::stop(&stop.stop);
            let later = dollars(stop.later_usd.into());
            lines.push(format!(
                "  {} at request {} ({reason}), before ~{later} more",
                short(session),
                stop.request
            ));
        }
        lines.push(String::new());
    }
    lines
}

fn first_difference(comparison: &Comparison, policies: &[String]) -> Vec<String> {
    let Some((session, Difference { seq, decisions, .. })) = comparison.differences().next() else {
        return vec!["The policies never differ: the model would see the same under each.".to_owned()];
    };
    let place = format!("event {seq} of session {session}");
    let differing = comparison.differences().count();
    let mut all = vec![match comparison.sessions.len() {
        1 => format!("They first differ at {place}:"),
        _ => format!("They differ in {}, first at {place}:", count(differing, "session")),
    }];
    let width = policies.iter().map(|policy| policy.chars().count()).max().unwrap_or(0);
    for (policy, entries) in policies.iter().zip(decisions) {
        let mut lines: Vec<_> = entries.iter().take(DECISIONS_SHOWN).map(describe).collect();
        match entries.len() - lines.len() {
            0 if lines.is_empty() => lines.push("does nothing".to_owned()),
            0 => {}
            more => lines.push(format!("and {more} more")),
        }
        let names = std::iter::once(policy.as_str()).chain(std::iter::repeat(""));
        all.extend(names.zip(lines).map(|(name, line)| format!("  {name:width$}  {line}")));
    }
    all
}

fn describe(entry: &Entry) -> String {
    let Entry { rule, reason, .. } = entry;
    let before = about(entry.before);
    let after = about(entry.after);
    match (rule, reason.zip(entry.label.as_ref().or(entry.tool.as_ref()))) {
        (None, Some((reason, call))) => format!("keeps {call} ({reason})"),
        (Some(rule), Some((reason, call))) => {
            format!("{rule}: {call}, {before} → {after} tokens ({reason})")
        }
        (rule, None) => rule.map(|rule| format!("{rule}: {}", rule.explanation())).unwrap_or_default(),
    }
}
