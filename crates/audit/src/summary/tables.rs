//! The tables of a report.

use std::cmp::Reverse;

use crate::labels::{about, amount, count, dollars, duration, excerpt, percent, share, short, whole_percent};
use crate::session::{
    BreakCause, CacheBreak, Carried, Composition, Cost, Currency, Profile, Repeat, ToolUse,
};
use crate::story::{PricedTrouble, Prompt};
use crate::{Report, SessionReport};
use governor_core::{SessionId, Tokens};

use super::table::{Link, Remark, Row, Table};

/// How many tools get a row of their own.
const TOOL_ROWS: usize = 10;
const TITLE_CHARS: usize = 44;
const PROMPT_CHARS: usize = 100;

/// The tables that have something to say.
pub(super) fn tables(report: &Report, currency: Currency) -> Vec<Table> {
    let profile = &report.profile;
    let cells = Cells { report, currency };
    let tables = [
        cells.prompts(),
        cells.troubles(),
        kinds(profile).narrow(),
        cells.tools().narrow(),
        rules(report).narrow(),
        cells.breaks().narrow(),
        cells.sessions(),
        cells.results("costliest", "Costliest results", &profile.costliest),
        cells.repeats(),
        cells.results("largest", "Largest results", &profile.largest),
    ];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

/// The mark for sizes, which are estimates only where the provider did not report them.
pub(super) fn size_mark(profile: &Profile) -> &'static str {
    if profile.estimated_requests > 0 { "~" } else { "" }
}

/// The bill. It is an estimate if it is not in dollars, or if sizes are.
pub(super) fn marked_bill(profile: &Profile, currency: Currency) -> String {
    let total = profile.bill.total;
    match (currency, Currency::of(total)) {
        (Currency::Tokens, _) => format!("~{}", currency.show(total)),
        (_, Currency::Tokens) => currency.show(total),
        _ => format!(
            "{}{}{}",
            size_mark(profile),
            currency.show(total),
            if total.usd.is_none() { "+" } else { "" }
        ),
    }
}

/// The parts of a prompt, from its start to its end: their keys on the page, their names and their sizes.
pub fn parts_of(kinds: &Composition) -> [(&'static str, &'static str, Tokens); 10] {
    let detail = kinds.detail;
    [
        ("start", "fixed start", detail.fixed_start),
        ("definitions", "tool definitions", detail.tool_definitions),
        ("instructions", "system, instructions", detail.instructions),
        ("prompts", "prompts", kinds.prompts - detail.instructions - detail.tool_definitions),
        ("replies", "replies and calls", kinds.replies),
        ("reasoning", "carried reasoning", detail.reasoning),
        ("results", "tool results", kinds.results),
        ("attachments", "attachments, other", kinds.attachments()),
        ("governor", "outlines, notes, recalls", kinds.governor),
        ("side", "sub-agents, other calls", detail.other_requests),
    ]
}

/// A row that ends in its share of all that was sent.
fn with_share(mut row: Row, part: Tokens, sent: Tokens) -> Row {
    let share = share(part.0, sent.0);
    row.cells.push(whole_percent(share));
    Row { share: Some((share.min(1.0) * 100.0).round() as u8), ..row }
}

fn kinds(profile: &Profile) -> Table {
    let mut parts = parts_of(&profile.kinds);
    parts.sort_by_key(|&(.., part)| Reverse(part));
    let rows = parts.into_iter().filter(|&(.., part)| part > Tokens(0)).map(|(key, name, part)| {
        with_share(Row::new([name.into(), about(part)], Link::to_part("kind", key)), part, profile.sent)
    });
    Table::new("kinds", "By kind", &["sent", "share"], rows)
}

fn rules(report: &Report) -> Table {
    let mut rules: Vec<_> = report.outcome.rules.iter().collect();
    rules.sort_by_key(|(_, saving)| Reverse(saving.unsent));
    let rows = rules.into_iter().map(|(rule, saving)| {
        let cells =
            [rule.to_string(), saving.results.to_string(), about(saving.removed), about(saving.unsent)];
        Row::new(cells, Link::to_part("rule", rule))
    });
    let title = if report.would_save.is_some() { "Rules would save" } else { "Rules saved" };
    Table::new("rules", title, &["results", "removed", "not sent"], rows)
}

fn link_to(trouble: &PricedTrouble) -> Link {
    Link::to_event(&trouble.session, trouble.events.first().copied().unwrap_or_default())
}

/// Writes the cells that depend on the whole report.
struct Cells<'a> {
    report: &'a Report,
    currency: Currency,
}

impl Cells<'_> {
    /// What `governor show` needs to find an event.
    fn place(&self, session: &SessionId, seq: u64) -> String {
        if self.report.sessions == 1 { seq.to_string() } else { format!("{} {seq}", short(session)) }
    }

    fn estimate(&self, cost: Cost) -> String {
        let shown = self.currency.show(cost);
        if shown.starts_with(char::is_alphabetic) { shown } else { format!("~{shown}") }
    }

    /// What results are ranked by: their dollars, or without any, their tokens over all requests.
    fn weight(&self, cost: Cost, sent: Tokens) -> String {
        if self.currency == Currency::Dollars { self.estimate(cost) } else { about(sent) }
    }

    fn weight_heading(&self) -> &'static str {
        if self.currency == Currency::Dollars { "cost" } else { "sent" }
    }

    fn prompts(&self) -> Table {
        let row = |prompt: &Prompt| {
            let number = if self.report.sessions == 1 {
                prompt.prompt.to_string()
            } else {
                format!("{} {}", short(&prompt.session), prompt.prompt)
            };
            let cells = [
                excerpt(prompt.text.as_deref().unwrap_or("(no text)"), PROMPT_CHARS),
                number,
                prompt.total.requests.to_string(),
                prompt.failed_calls.to_string(),
                prompt.total.in_words(),
            ];
            let link = Link {
                session: Some(prompt.session.clone()),
                prompt: Some(prompt.prompt),
                ..Link::default()
            };
            let remark = prompt.troubles.first().map(|trouble| Remark {
                text: format!("{} (event {})", trouble.description, self.place_of(trouble)),
                link: link_to(trouble),
            });
            Row { remark, ..Row::new(cells, link) }
        };
        let rows = self.report.dearest_prompts.iter().map(row);
        Table::new("prompts", "Dearest prompts", &["prompt", "requests", "failed calls", "cost"], rows)
    }

    fn troubles(&self) -> Table {
        let row = |trouble: &PricedTrouble| {
            let cost = trouble.usd.map_or("no price".to_owned(), |usd| format!("~{}", dollars(usd.into())));
            Row::new([trouble.description.clone(), self.place_of(trouble), cost], link_to(trouble))
        };
        let title = format!("Dearest troubles, of {}", self.report.troubles);
        Table::new("troubles", title, &["event", "cost"], self.report.dearest_troubles.iter().map(row))
    }

    fn place_of(&self, trouble: &PricedTrouble) -> String {
        self.place(&trouble.session, trouble.events.first().copied().unwrap_or_default())
    }

    fn tools(&self) -> Table {
        let profile = &self.report.profile;
        let mut tools: Vec<_> = profile.tools.iter().collect();
        tools.sort_by_key(|(_, used)| Reverse((used.cost.known_usd, used.sent, used.size)));
        let row = |(tool, used): (&String, &ToolUse)| {
            let figure = self.weight(used.cost, used.sent);
            let row = Row::new([tool.clone(), used.results.to_string(), figure], Link::to_part("tool", tool));
            with_share(row, used.sent, profile.sent)
        };
        let columns = ["results", self.weight_heading(), "share"];
        Table::new("tools", "By tool", &columns, tools.into_iter().take(TOOL_ROWS).map(row))
    }

    fn breaks(&self) -> Table {
        let row = |broken: &CacheBreak| {
            let cause = match broken.cause {
                BreakCause::Compaction => "compaction",
                BreakCause::HostEdit | BreakCause::MessagesChanged => "host's edit",
                BreakCause::ModelChange => "other model",
                BreakCause::Pause => &format!("{} pause", duration(broken.pause_seconds)),
                BreakCause::Eviction => "eviction",
                BreakCause::Condensing => "condensing",
                BreakCause::ToolsChanged => "other tools",
                BreakCause::SystemChanged => "system prompt",
                BreakCause::Unknown => "cause unknown",
            };
            let cells = [
                cause.to_owned(),
                self.place(&broken.session, broken.seq),
                amount(broken.rewritten),
                self.estimate(broken.cost),
            ];
            Row::new(cells, Link::to_event(&broken.session, broken.seq))
        };
        let rows = self.report.profile.cache_breaks.dearest.iter().map(row);
        Table::new("breaks", "Cache breaks", &["event", "lost", "cost"], rows)
    }

    fn results(&self, key: &'static str, title: &str, results: &[Carried]) -> Table {
        let row = |Carried { session, seq, tool, label, size, requests, sent, cost, .. }: &Carried| {
            let name = label.as_ref().unwrap_or(tool).clone();
            let cells = [
                name,
                self.place(session, *seq),
                about(*size),
                requests.to_string(),
                self.weight(*cost, *sent),
            ];
            Row::new(cells, Link::to_event(session, *seq))
        };
        Table::new(key, title, &["event", "size", "requests", self.weight_heading()], results.iter().map(row))
    }

    fn repeats(&self) -> Table {
        let repeats = &self.report.profile.repeats;
        let row = |Repeat { session, seq, tool, label, times, size, cost, .. }: &Repeat| {
            let name = label.as_ref().unwrap_or(tool).clone();
            let cells =
                [name, self.place(session, *seq), times.to_string(), about(*size), self.estimate(*cost)];
            Row::new(cells, Link::to_event(session, *seq))
        };
        let title =
            format!("Repeated: {}, {}", count(repeats.reads, "read"), count(repeats.commands, "command"));
        Table::new(
            "repeats",
            title,
            &["event", "times", "repeats' size", "cost"],
            repeats.largest.iter().map(row),
        )
    }

    fn sessions(&self) -> Table {
        let row = |SessionReport { session, host, title, profile, outcome, .. }: &SessionReport| {
            let name =
                format!("{} · {}", short(session), excerpt(title.as_ref().unwrap_or(host), TITLE_CHARS));
            let peak = format!("{}{}", size_mark(profile), amount(profile.peak));
            let bill = marked_bill(profile, self.currency);
            let saving = format!("~{}", percent(outcome.saved()));
            let link = Link { session: Some(session.clone()), ..Link::default() };
            Row::new([name, profile.requests.to_string(), peak, bill, saving], link)
        };
        let dearest = if self.report.sessions > 1 { &self.report.dearest[..] } else { &[] };
        let rows = dearest.iter().map(row);
        Table::new("sessions", "Dearest sessions", &["requests", "peak", "bill", "saving"], rows)
    }
}
