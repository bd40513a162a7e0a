//! What each tool result cost: its size, times the requests that carried it.

use std::collections::{BTreeMap, BTreeSet};

use derive_more::AddAssign;
use governor_core::fact::ToolResult;
use governor_core::policy::ToolKind;
use governor_core::state::{ItemKind, ItemNo};
use governor_core::text::Digest;
use governor_core::{SessionId, Tokens};
use serde::Serialize;

use super::audit::Audit;
use super::avoidable::{Avoidable, Cause};
use super::cost::Cost;
use super::profile::Profile;
use super::ranking::rank;
use super::tracker::{Change, defined_tool, full_bytes, visible_bytes};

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
    /// Reads of a file that had been read before, in whole or in part.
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
#[derive(Debug, Clone, Copy, Default)]
struct RunningCost {
    requests: u64,
    /// The token as the provider counted it: less than one for each request if the prompt was pruned.
    sent: f64,
    /// Its cost, in plain input tokens and in dollars.
    tokens: f64,
    usd: f64,
}

impl RunningCost {
    /// Adds a request in which a stretch of the prompt, of this size, cost this much.
    fn add(&mut self, counted: f64, (cost, size): (Cost, Tokens)) {
        let share = counted / size.0.max(1) as f64;
        self.requests += 1;
        self.sent += counted;
        self.tokens += share * cost.tokens.0 as f64;
        self.usd += share * f64::from(cost.known_usd);
    }
}

#[derive(Debug, Default)]
struct Account {
    /// The tool that it defines, if it is a definition and no result.
    defines: Option<String>,
    arrival_bytes: u64,
    /// Its size in the context now, and the running cost at the time when it got that size.
    held: Option<(u64, RunningCost)>,
    /// The running cost of all its bytes.
    total: RunningCost,
}

impl Account {
    fn settle(&mut self, now: &RunningCost) {
        if let Some((bytes, since)) = self.held.take() {
            self.total.requests += now.requests - since.requests;
            self.total.sent += bytes as f64 * (now.sent - since.sent);
            self.total.tokens += bytes as f64 * (now.tokens - since.tokens);
            self.total.usd += bytes as f64 * (now.usd - since.usd);
        }
    }

    fn in_tokens(&self, audit: &Audit<'_>) -> ToolUse {
        const SAMPLE_BYTES: u64 = 1 << 30;
        let per_byte = audit.rates.tokens(SAMPLE_BYTES).0 as f64 / SAMPLE_BYTES as f64;
        let usd = (self.total.usd > 0.0).then_some(self.total.usd * per_byte);
        ToolUse {
            results: 1,
            size: audit.rates.tokens(self.arrival_bytes),
            sent: audit.rates.tokens(self.total.sent as u64),
            cost: Cost::new(Tokens((self.total.tokens * per_byte) as u64), usd),
        }
    }
}

/// A result's figures with the event that brought it.
struct Settled<'a> {
    seq: u64,
    result: &'a ToolResult,
    requests: u64,
    used: ToolUse,
}

/// An account for each result and each tool definition.
#[derive(Debug, Default)]
pub(super) struct ResultAccounts {
    /// Definitions stand at the start of the prompt, where the cache is hit most often.
    start: RunningCost,
    conversation: RunningCost,
    accounts: BTreeMap<ItemNo, Account>,
}

impl ResultAccounts {
    /// Takes the cost and the size of the prompt's start, and those of the rest.
    pub(super) fn count_request(
        &mut self,
        counted: f64,
        start: (Cost, Tokens),
        conversation: (Cost, Tokens),
    ) {
        self.start.add(counted, start);
        self.conversation.add(counted, conversation);
    }

    pub(super) fn follow(&mut self, change: &Change, live: bool) {
        let Some(item) = change.after.as_ref().or(change.before.as_ref()) else { return };
        let defines = defined_tool(item);
        if item.kind != ItemKind::Result && defines.is_none() {
            return;
        }
        let now = if defines.is_some() { self.start } else { self.conversation };
        let account = self.accounts.entry(item.no).or_default();
        account.settle(&now);
        account.defines = defines.map(str::to_owned);
        if change.after.is_some() && !(live && item.is_condensed()) {
            let bytes = if live { visible_bytes(item) } else { full_bytes(item) };
            account.arrival_bytes = account.arrival_bytes.max(bytes);
            account.held = Some((bytes, now));
        }
    }

    /// Adds the figures of the results and the tool definitions to a profile.
    pub(super) fn finish(self, audit: &Audit<'_>, profile: &mut Profile) {
        let mut results = Vec::new();
        for (no, mut account) in self.accounts {
            account.settle(if account.defines.is_some() { &self.start } else { &self.conversation });
            let mut used = account.in_tokens(audit);
            // A result that came before the report's first request costs something there, but is not counted as new.
            if account.defines.is_none() && !audit.is_counted(no) {
                if account.total.requests == 0 {
                    continue;
                }
                used.results = 0;
            }
            if let Some(tool) = account.defines {
                *profile.definitions.entry(tool).or_default() += used;
            } else if let Some((step, result)) =
                audit.step_of(no).and_then(|step| Some((step, step.fact.result()?)))
            {
                *profile.tools.entry(result.tool.clone()).or_default() += used;
                let cause = match audit.setup().policy.kind_of(&result.tool) {
                    ToolKind::Shell => Some(Cause::HugeOutput),
                    kind => (kind == ToolKind::Read).then_some(Cause::HugeRead),
                };
                if let Some(cause) = cause.filter(|_| used.size > HUGE) {
                    let excess = used.cost.scaled(used.size - HUGE, used.size);
                    profile
                        .avoidable
                        .add(cause, audit.case(step.seq, excess, audit.label(result), used.size.0));
                }
                results.push(Settled { seq: step.seq, result, requests: account.total.requests, used });
            }
        }
        let carried = |&Settled { seq, result, requests, used }: &Settled<'_>| Carried {
            session: audit.session.clone(),
            seq,
            tool: result.tool.clone(),
            label: audit.label(result),
            size: used.size,
            requests,
            sent: used.sent,
            cost: used.cost,
        };
        let mut largest: Vec<_> = results.iter().filter(|settled| settled.used.size > Tokens(0)).collect();
        let mut costliest: Vec<_> = results.iter().filter(|settled| settled.used.sent > Tokens(0)).collect();
        rank(&mut largest, |settled| settled.used.size);
        rank(&mut costliest, |settled| (settled.used.cost.known_usd, settled.used.sent));
        profile.largest = largest.into_iter().map(carried).collect();
        profile.costliest = costliest.into_iter().map(carried).collect();
        profile.repeats = repeats(audit, &results, &mut profile.avoidable);
    }
}

fn repeats(audit: &Audit<'_>, results: &[Settled<'_>], found: &mut Avoidable) -> Repeats {
    let policy = &audit.setup().policy;
    let mut groups = BTreeMap::<_, Vec<&Settled<'_>>>::new();
    for settled @ Settled { result, .. } in results {
        let kind = policy.kind_of(&result.tool);
        // Two reads of one file are a repeat whatever their ranges. With the text forgotten, only equal
        // arguments show that.
        let path = || Some(Digest::of(policy.subject_of(&result.tool, &audit.arguments(&result.input)?)?));
        let identity = match kind {
            ToolKind::Read => path().unwrap_or(result.input.sha256),
            ToolKind::Shell | ToolKind::Search => result.input.sha256,
            _ => continue,
        };
        groups.entry((kind == ToolKind::Read, &result.tool, identity)).or_default().push(settled);
    }
    let (mut repeats, mut repeated) = (Repeats::default(), Vec::new());
    for ((is_read, ..), group) in &groups {
        let [first, again @ ..] = &group[..] else { continue };
        *(if *is_read { &mut repeats.reads } else { &mut repeats.commands }) +=
            again.iter().map(|settled| settled.used.results).sum::<u64>();
        let (mut texts, mut sum) = (BTreeSet::from([first.result.text.sha256]), ToolUse::default());
        for settled in again {
            sum += settled.used;
            if *is_read && !texts.insert(settled.result.text.sha256) {
                let (name, used) = (audit.label(settled.result), settled.used);
                found.add(Cause::RepeatedResult, audit.case(settled.seq, used.cost, name, used.size.0));
            }
        }
        repeated.extend((sum.size > Tokens(0)).then_some((*first, sum)));
    }
    rank(&mut repeated, |(_, again)| (again.cost.known_usd, again.size));
    let describe = |(first, again): (&Settled<'_>, ToolUse)| Repeat {
        session: audit.session.clone(),
        seq: first.seq,
        tool: first.result.tool.clone(),
        label: audit.label(first.result),
        times: 1 + again.results,
        size: again.size,
        cost: again.cost,
    };
    Repeats { largest: repeated.into_iter().map(describe).collect(), ..repeats }
}
