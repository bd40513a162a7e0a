//! What each tool result cost: its size, times the requests that carried it.

use std::collections::BTreeMap;

use derive_more::{Add, AddAssign, Sub};
use governor_core::policy::ToolKind;
use governor_core::{SessionId, Tokens};
use serde::Serialize;

use super::cost::Cost;
use super::figures::Figures;
use super::ranking::rank;
use super::rows::{Carrying, RequestRow, ResultRow, Stay, TokenPrice};

/// The size above which a result counts as huge.
pub(crate) const HUGE: Tokens = Tokens(4_000);

/// The results of one tool.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, AddAssign)]
pub struct ToolUse {
    /// How many there were.
    pub results: u64,
    /// Their size on arrival.
    pub size: Tokens,
    /// Their part of all prompts.
    pub sent: Tokens,
    /// Their part of the bill.
    #[serde(skip)]
    pub cost: Cost,
}

/// One result, and the requests that carried it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Carried {
    /// Its session.
    pub session: SessionId,
    /// Its event.
    pub seq: u64,
    /// The tool's name.
    pub tool: String,
    /// The call in a few words, if its text is at hand.
    pub label: Option<String>,
    /// Its size on arrival.
    pub size: Tokens,
    /// How many requests held it.
    pub requests: u64,
    /// Its part of all prompts.
    pub sent: Tokens,
    /// Its part of the bill.
    #[serde(skip)]
    pub cost: Cost,
}

/// Calls that were made again within a session.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Repeats {
    /// Reads of lines that an earlier read had shown.
    pub reads: u64,
    /// Commands and searches whose arguments had been used before.
    pub commands: u64,
    /// The ten whose repeats cost most.
    pub largest: Vec<Repeat>,
}

impl std::ops::AddAssign for Repeats {
    fn add_assign(&mut self, other: Self) {
        self.reads += other.reads;
        self.commands += other.commands;
        self.largest.extend(other.largest);
        rank(&mut self.largest, |repeat| (repeat.cost.known_usd, repeat.size));
    }
}

/// A file, command or search that came more than once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Repeat {
    /// Its session.
    pub session: SessionId,
    /// The event of its first result.
    pub seq: u64,
    /// The tool's name.
    pub tool: String,
    /// The call in a few words, if its text is at hand.
    pub label: Option<String>,
    /// How often it came in all.
    pub times: u64,
    /// The size of all its results but the first.
    pub size: Tokens,
    /// What those cost to carry.
    #[serde(skip)]
    pub cost: Cost,
}

/// What it has cost to send one token again and again, summed over requests.
#[derive(Debug, Clone, Copy, Default, Add, Sub)]
struct RunningCost {
    requests: f64,
    /// The token as the provider counted it: less than one for each request if the prompt was pruned.
    sent: f64,
    /// Its cost, in plain input tokens and in dollars.
    tokens: f64,
    usd: f64,
}

/// The running cost before each request, and after the last one.
struct RunningCosts(Vec<RunningCost>);

impl RunningCosts {
    fn new(figures: &Figures<'_>, price: fn(&Carrying) -> TokenPrice) -> Self {
        let mut sums = Vec::with_capacity(figures.rows.requests.len() + 1);
        let mut sum = RunningCost::default();
        sums.push(sum);
        for (index, RequestRow { carrying, .. }) in figures.rows.requests.iter().enumerate() {
            if figures.counts(index) {
                let TokenPrice { tokens, usd } = price(carrying);
                let sent = carrying.counted;
                sum = sum
                    + RunningCost {
                        requests: 1.0,
                        sent,
                        tokens: sent * f64::from(tokens),
                        usd: sent * f64::from(usd),
                    };
            }
            sums.push(sum);
        }
        Self(sums)
    }

    /// What it cost to hold a text in these stays, and in how many requests that was.
    fn of(&self, stays: &[Stay], tokens_per_byte: f64) -> (ToolUse, u64) {
        let mut total = RunningCost::default();
        for Stay { bytes, requests } in stays {
            let each = self.0[requests.end] - self.0[requests.start];
            let size = *bytes as f64 * tokens_per_byte;
            total.requests += each.requests;
            total.sent += size * each.sent;
            total.tokens += size * each.tokens;
            total.usd += size * each.usd;
        }
        let cost = Cost::new(Tokens(total.tokens as u64), (total.usd > 0.0).then_some(total.usd));
        (ToolUse { sent: Tokens(total.sent as u64), cost, ..ToolUse::default() }, total.requests as u64)
    }
}

/// A result or a definition, with what it cost in the requests that count.
pub(super) struct PricedResult<'a> {
    pub row: &'a ResultRow,
    requests: u64,
    pub used: ToolUse,
}

/// The results and the tool definitions of one session.
pub(super) struct Results<'a> {
    session: &'a SessionId,
    all: Vec<PricedResult<'a>>,
    at_start: RunningCosts,
    tokens_per_byte: f64,
}

impl Figures<'_> {
    pub(super) fn results(&self) -> Results<'_> {
        let at_start = RunningCosts::new(self, |carrying| carrying.start);
        let in_conversation = RunningCosts::new(self, |carrying| carrying.conversation);
        let tokens_per_byte = self.rows.about.tokens_per_byte;
        let mut all = Vec::with_capacity(self.rows.results.len());
        for row in &self.rows.results {
            let is_definition = row.kind.is_none();
            let costs = if is_definition { &at_start } else { &in_conversation };
            let (used, requests) = costs.of(&row.stays, tokens_per_byte);
            // A result that came before the report's first request costs something there, but is not counted as new.
            let is_new = is_definition || self.counts(row.arrival);
            if is_new || requests > 0 {
                all.push(PricedResult {
                    row,
                    requests,
                    used: ToolUse { results: is_new.into(), size: row.size, ..used },
                });
            }
        }
        Results { session: self.session(), all, at_start, tokens_per_byte }
    }
}

impl<'a> Results<'a> {
    /// The results, without the definitions.
    pub(super) fn iter(&self) -> impl Iterator<Item = &PricedResult<'a>> {
        self.all.iter().filter(|priced| priced.row.kind.is_some())
    }

    pub(super) fn by_tool(&self, of_definitions: bool) -> BTreeMap<String, ToolUse> {
        let mut tools = BTreeMap::<&str, ToolUse>::new();
        for priced in self.all.iter().filter(|priced| priced.row.kind.is_none() == of_definitions) {
            *tools.entry(&priced.row.tool).or_default() += priced.used;
        }
        tools.into_iter().map(|(tool, used)| (tool.to_owned(), used)).collect()
    }

    pub(super) fn largest(&self) -> Vec<Carried> {
        let mut results: Vec<_> = self.iter().filter(|priced| priced.used.size > Tokens(0)).collect();
        rank(&mut results, |priced| priced.used.size);
        results.into_iter().map(|priced| self.carried(priced)).collect()
    }

    pub(super) fn costliest(&self) -> Vec<Carried> {
        let mut results: Vec<_> = self.iter().filter(|priced| priced.used.sent > Tokens(0)).collect();
        rank(&mut results, |priced| (priced.used.cost.known_usd, priced.used.sent));
        results.into_iter().map(|priced| self.carried(priced)).collect()
    }

    pub(super) fn repeats(&self) -> Repeats {
        let mut repeats = Repeats::default();
        let mut by_first = BTreeMap::<(u64, &str), ToolUse>::new();
        for PricedResult { row, used, .. } in self.iter() {
            let Some(first) = row.repeat else { continue };
            let count =
                if row.kind == Some(ToolKind::Read) { &mut repeats.reads } else { &mut repeats.commands };
            *count += used.results;
            *by_first.entry((first.seq, &row.tool)).or_default() += *used;
        }
        let mut repeated: Vec<_> = by_first.into_iter().filter(|(_, again)| again.size > Tokens(0)).collect();
        rank(&mut repeated, |(_, again)| (again.cost.known_usd, again.size));
        for ((seq, tool), again) in repeated {
            repeats.largest.push(Repeat {
                session: self.session.clone(),
                seq,
                tool: tool.to_owned(),
                label: None,
                times: 1 + again.results,
                size: again.size,
                cost: again.cost,
            });
        }
        repeats
    }

    /// What it cost to have a text of this size at the start of every prompt.
    pub(super) fn cost_at_start(&self, bytes: u64) -> Cost {
        let requests = 0..self.at_start.0.len() - 1;
        self.at_start.of(&[Stay { bytes, requests }], self.tokens_per_byte).0.cost
    }

    fn carried(&self, PricedResult { row, requests, used }: &PricedResult<'_>) -> Carried {
        Carried {
            session: self.session.clone(),
            seq: row.seq,
            tool: row.tool.clone(),
            label: None,
            size: used.size,
            requests: *requests,
            sent: used.sent,
            cost: used.cost,
        }
    }
}
