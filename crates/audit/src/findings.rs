//! What to change: the few things that cost most, each with its evidence and one action.

use crate::session::{BreakCause, CacheBreak, Carried, Cost, Outcome, Profile, ToolUse};
use governor_core::{Decimal, SessionId, Tokens};
use serde::Serialize;

use crate::labels::{Currency, about, count, duration, excerpt, miss_rates, short};
use crate::report::Report;

const MAX_FINDINGS: usize = 5;
/// What costs a smaller share of the bill is not worth a user's attention.
const MIN_SHARE: f64 = 0.01;
const MAX_HOSTS_NAMED: usize = 3;
const NAME_CHARS: usize = 44;

/// Something that cost money, and what to do about it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// What sort of thing it is.
    pub kind: FindingKind,
    /// An estimate of what it cost. Findings overlap, so their costs do not add up.
    #[serde(skip)]
    pub cost: Cost,
    /// The dollars of `cost`; `None` if no request has a price.
    pub usd: Option<Decimal>,
    /// Its share of the bill.
    pub share: f64,
    /// What was seen, in one sentence.
    pub evidence: String,
    /// What to do, in one sentence.
    pub action: String,
    /// The session of its dearest example.
    pub session: Option<SessionId>,
    /// The event of that example.
    pub seq: Option<u64>,
}

/// What a [`Finding`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// Caches that expired in a pause.
    CacheExpired,
    /// Caches that a switch of model left behind.
    ModelSwitch,
    /// Caches that broke because the host changed its tools or its system prompt.
    PromptChanged,
    /// The system prompt and the instruction files, which every request carries.
    StandingCost,
    /// Tool definitions that were never called.
    UnusedTools,
    /// Very large results.
    HugeResults,
    /// Results that were there already.
    RepeatedResults,
    /// What the governor would have saved.
    NotGoverned,
}

impl Finding {
    fn new(kind: FindingKind, cost: Cost, evidence: String, action: impl Into<String>) -> Self {
        let usd = (Currency::of(cost) == Currency::Dollars).then_some(cost.known_usd);
        Self { kind, cost, usd, share: 0.0, evidence, action: action.into(), session: None, seq: None }
    }

    fn at(self, example: Option<(&SessionId, u64)>) -> Self {
        Self {
            session: example.map(|(session, _)| session.clone()),
            seq: example.map(|(_, seq)| seq),
            ..self
        }
    }
}

impl Report {
    /// At most five findings, the dearest first.
    pub fn findings(&self) -> Vec<Finding> {
        let profile = &self.profile;
        let currency = Currency::of(profile.bill.total);
        let all = [
            expired_caches(profile),
            model_switches(profile),
            changed_prompts(profile),
            standing_cost(profile),
            unused_tools(profile),
            huge_results(profile),
            repeated_results(profile),
            self.not_governed(currency),
        ];
        let with_share = |finding: Finding| Finding {
            share: currency.value(finding.cost) / currency.value(profile.bill.total),
            ..finding
        };
        let mut findings: Vec<_> =
            all.into_iter().flatten().map(with_share).filter(|it| it.share >= MIN_SHARE).collect();
        findings.sort_by(|one, other| other.share.total_cmp(&one.share));
        findings.truncate(MAX_FINDINGS);
        findings
    }

    fn not_governed(&self, currency: Currency) -> Option<Finding> {
        let gain = |outcome: &Outcome| {
            currency.value(outcome.untouched.cost) - currency.value(outcome.governed.cost)
        };
        let mut hosts: Vec<_> = self.ungoverned.iter().filter(|(_, outcome)| gain(outcome) > 0.0).collect();
        hosts.sort_by(|one, other| gain(other.1).total_cmp(&gain(one.1)));
        let mut all = Outcome::default();
        self.ungoverned.values().for_each(|outcome| all += outcome.clone());
        let (before, after) = (all.untouched.cost, all.governed.cost);
        let mut cost = Cost::default();
        cost.tokens = before.tokens - after.tokens;
        cost.known_usd = (f64::from(before.known_usd) - f64::from(after.known_usd)).try_into().ok()?;
        let missed = miss_rates(&all.misses)
            .map(|[missed, _]| format!("; without it, {missed} of replies would need a recall"));
        let evidence = format!("Stale text was sent again and again{}", missed.unwrap_or_default());
        let mut ways = Vec::new();
        for way in hosts.into_iter().map(|(host, _)| governor_hosts::profile_of(host).way_to_govern) {
            if !ways.contains(&way) && ways.len() < MAX_HOSTS_NAMED {
                ways.push(way);
            }
        }
        Some(Finding::new(FindingKind::NotGoverned, cost, evidence, format!("Use {}", ways.join(", "))))
    }
}

/// The number and cost of the cache breaks with one of these causes, and the dearest of them.
fn breaks<'a>(profile: &'a Profile, causes: &[BreakCause]) -> Option<(u64, Cost, Option<&'a CacheBreak>)> {
    let sums = causes.iter().filter_map(|cause| profile.cache_breaks.by_cause.get(cause)).copied();
    let (number, cost) = sums.reduce(|one, other| (one.0 + other.0, one.1 + other.1))?;
    Some((number, cost, profile.cache_breaks.dearest.iter().find(|broken| causes.contains(&broken.cause))))
}

fn place_of(broken: Option<&CacheBreak>) -> Option<(&SessionId, u64)> {
    broken.map(|broken| (&broken.session, broken.seq))
}

fn expired_caches(profile: &Profile) -> Option<Finding> {
    let (number, cost, dearest) = breaks(profile, &[BreakCause::Pause])?;
    let example = dearest
        .map(|it| format!("; the dearest, of {}, lost {} tokens", duration(it.pause_seconds), it.rewritten));
    let evidence =
        format!("The cache expired during {}{}", count(number, "pause"), example.unwrap_or_default());
    let action = "Before a long pause, compact or finish the session, so that less is written again";
    Some(Finding::new(FindingKind::CacheExpired, cost, evidence, action).at(place_of(dearest)))
}

fn model_switches(profile: &Profile) -> Option<Finding> {
    let (number, cost, dearest) = breaks(profile, &[BreakCause::ModelChange])?;
    let evidence =
        format!("{} went to another model, which had nothing in its cache", count(number, "request"));
    let action = "Choose the model when a session starts, or switch just after a compaction";
    Some(Finding::new(FindingKind::ModelSwitch, cost, evidence, action).at(place_of(dearest)))
}

fn changed_prompts(profile: &Profile) -> Option<Finding> {
    let (number, cost, dearest) = breaks(profile, &[BreakCause::ToolsChanged, BreakCause::SystemChanged])?;
    let evidence =
        format!("The host broke the cache {} by changing its tools or system prompt", count(number, "time"));
    let session = dearest.map_or_else(|| "SESSION".to_owned(), |broken| short(&broken.session));
    let action = format!("Find what changed with `governor request {session} N --diff`, and keep it fixed");
    Some(Finding::new(FindingKind::PromptChanged, cost, evidence, action).at(place_of(dearest)))
}

fn standing_cost(profile: &Profile) -> Option<Finding> {
    let each = Tokens(profile.kinds.standing().0.checked_div(profile.requests)?);
    let evidence =
        format!("A request starts with {} tokens of system prompt, tools and instruction files", about(each));
    let action = "Shorten your instruction files, such as AGENTS.md, and turn off the MCP servers and skills you do not use";
    Some(Finding::new(FindingKind::StandingCost, profile.standing_cost, evidence, action))
}

fn unused_tools(profile: &Profile) -> Option<Finding> {
    let mut unused: Vec<_> =
        profile.definitions.iter().filter(|(tool, _)| !profile.tools.contains_key(*tool)).collect();
    unused.sort_by_key(|(_, defined)| std::cmp::Reverse(defined.cost.rank()));
    let (dearest, _) = unused.first()?;
    let mut sum = ToolUse::default();
    unused.iter().for_each(|(_, defined)| sum += **defined);
    let evidence = format!(
        "{} went unused in every request; the dearest is {}",
        count(unused.len(), "tool definition"),
        excerpt(dearest, NAME_CHARS)
    );
    let action = "Turn off those tools, or the MCP server that brings them";
    Some(Finding::new(FindingKind::UnusedTools, sum.cost, evidence, action))
}

/// A call's label, cut to fit into a sentence. Of a path, the end says most.
fn brief(label: &str) -> String {
    match label.split_once(' ').zip(label.rsplit_once(['/', '\\'])) {
        Some(((tool, _), (_, file))) if label.len() > NAME_CHARS && !label.contains(['`', ':']) => {
            excerpt(&format!("{tool} …/{file}"), NAME_CHARS)
        }
        _ => excerpt(label, NAME_CHARS),
    }
}

fn huge_results(profile: &Profile) -> Option<Finding> {
    let is_huge = |result: &&Carried| result.size >= Profile::HUGE;
    let example = profile.costliest.iter().chain(&profile.largest).find(is_huge)?;
    let name = brief(example.label.as_ref().unwrap_or(&example.tool));
    let evidence = format!(
        "{} had over {} tokens, such as {name}",
        count(profile.huge.results, "result"),
        Profile::HUGE
    );
    let action = "Ask for less (line ranges, `head`, quiet flags), or set `toolBudgets` in a policy";
    Some(
        Finding::new(FindingKind::HugeResults, profile.huge.cost, evidence, action)
            .at(Some((&example.session, example.seq))),
    )
}

fn repeated_results(profile: &Profile) -> Option<Finding> {
    let (identical, example) = (profile.repeats.identical, profile.repeats.largest.first()?);
    let evidence = format!(
        "{} repeated an earlier one exactly, {} tokens in all",
        count(identical.results, "result"),
        about(identical.size)
    );
    let action = "Tell the agent in AGENTS.md not to read a file again unless it has changed";
    Some(
        Finding::new(FindingKind::RepeatedResults, identical.cost, evidence, action)
            .at(Some((&example.session, example.seq))),
    )
}
