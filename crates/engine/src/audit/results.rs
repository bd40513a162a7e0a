//! What each tool result weighed, and for how long.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::fact::ToolResult;
use governor_core::policy::ToolKind;
use governor_core::state::{ItemKind, ItemNo};
use governor_core::text::Digest;
use governor_core::{SessionId, Tokens};
use serde::Serialize;

use super::view::Change;
use super::{Audit, Profile, rank};

/// The results of one tool.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolUse {
    /// How many there were.
    pub results: u64,
    /// Their size on arrival.
    pub size: Tokens,
    /// Their part of all prompts.
    pub sent: Tokens,
}

impl AddAssign for ToolUse {
    fn add_assign(&mut self, other: Self) {
        self.results += other.results;
        self.size += other.size;
        self.sent += other.sent;
    }
}

/// One result, and the requests that carried it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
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
}

/// Calls that were made again within a session.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Repeats {
    /// Reads of a file that had been read before, in whole or in part.
    pub reads: u64,
    /// Commands and searches whose arguments had been used before.
    pub commands: u64,
    /// The ten whose repeats returned most text.
    pub largest: Vec<Repeat>,
}

impl AddAssign for Repeats {
    fn add_assign(&mut self, other: Self) {
        self.reads += other.reads;
        self.commands += other.commands;
        self.largest.extend(other.largest);
        rank(&mut self.largest, |repeat| repeat.size);
    }
}

/// A file, command or search that came more than once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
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
}

#[derive(Debug, Default)]
struct Account {
    arrival_bytes: u64,
    /// Its size in the context now, and the count of requests at which it got that size.
    held: Option<(u64, u64)>,
    requests: u64,
    sent_bytes: u64,
}

impl Account {
    fn settle(&mut self, now: u64) {
        if let Some((bytes, since)) = self.held.take() {
            self.requests += now - since;
            self.sent_bytes += bytes * (now - since);
        }
    }
}

/// A result's account with the event that brought it.
struct Settled<'a> {
    seq: u64,
    result: &'a ToolResult,
    account: Account,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    requests: u64,
    accounts: BTreeMap<ItemNo, Account>,
}

impl Ledger {
    pub(super) fn count_request(&mut self) {
        self.requests += 1;
    }

    pub(super) fn follow(&mut self, change: &Change, live: bool) {
        if let Some(account) = change.before.as_ref().and_then(|item| self.accounts.get_mut(&item.no)) {
            account.settle(self.requests);
        }
        if let Some(item) = change.after.as_ref().filter(|item| item.kind == ItemKind::Result) {
            let bytes = item.shown_bytes() + if live { 0 } else { item.hidden_bytes() };
            let account = self.accounts.entry(item.no).or_default();
            account.arrival_bytes = account.arrival_bytes.max(bytes);
            account.held = Some((bytes, self.requests));
        }
    }

    pub(super) fn finish(self, audit: &Audit<'_>, profile: &mut Profile) {
        let settle = |(no, mut account): (ItemNo, Account)| {
            account.settle(self.requests);
            let step = audit.step_of(no)?;
            Some(Settled { seq: step.seq, result: step.result()?, account })
        };
        let results: Vec<_> = self.accounts.into_iter().filter_map(settle).collect();
        let tokens = |bytes| audit.rates.tokens(bytes);
        for Settled { result, account, .. } in &results {
            *profile.tools.entry(result.tool.clone()).or_default() +=
                ToolUse { results: 1, size: tokens(account.arrival_bytes), sent: tokens(account.sent_bytes) };
        }
        let top = |key: fn(&Account) -> u64| {
            let mut top: Vec<_> = results.iter().filter(|settled| key(&settled.account) > 0).collect();
            rank(&mut top, |settled| key(&settled.account));
            let carried = |Settled { seq, result, account }: &Settled<'_>| Carried {
                session: audit.session.clone(),
                seq: *seq,
                tool: result.tool.clone(),
                label: audit.label(result),
                size: tokens(account.arrival_bytes),
                requests: account.requests,
                sent: tokens(account.sent_bytes),
            };
            top.into_iter().map(carried).collect()
        };
        profile.largest = top(|account| account.arrival_bytes);
        profile.costliest = top(|account| account.sent_bytes);
        profile.repeats = repeats(audit, &results);
    }
}

fn repeats(audit: &Audit<'_>, results: &[Settled<'_>]) -> Repeats {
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
    let mut repeats = Repeats::default();
    let mut repeated = Vec::new();
    for ((is_read, ..), group) in &groups {
        let [first, again @ ..] = &group[..] else { continue };
        *(if *is_read { &mut repeats.reads } else { &mut repeats.commands }) += again.len() as u64;
        let bytes: u64 = again.iter().map(|settled| settled.account.arrival_bytes).sum();
        repeated.extend((bytes > 0).then_some((first, group.len() as u64, bytes)));
    }
    rank(&mut repeated, |&(.., bytes)| bytes);
    let describe = |(first, times, bytes): (&&Settled<'_>, _, _)| Repeat {
        session: audit.session.clone(),
        seq: first.seq,
        tool: first.result.tool.clone(),
        label: audit.label(first.result),
        times,
        size: audit.rates.tokens(bytes),
    };
    Repeats { largest: repeated.into_iter().map(describe).collect(), ..repeats }
}
