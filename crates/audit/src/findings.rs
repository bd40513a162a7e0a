//! What to change: the few things that cost most, each with its evidence and the exact change for its host.

use std::collections::BTreeMap;

use governor_core::{Decimal, SessionId, Tokens};
use governor_hosts::advice::{Remedy, mcp_server_of};
use governor_hosts::{Environment, profile_of};
use serde::Serialize;

use crate::labels::{amount, bytes, count, duration, excerpt};
use crate::report::Report;
use crate::session::avoidable::{Cases, Cause};
use crate::session::{ADVISED_COMPACTION, Cost, Currency, HUGE, Outcome, Profile, ToolUse};

/// What costs a smaller share of the bill is not worth a user's attention.
const MIN_SHARE: f64 = 0.01;
const NAME_CHARS: usize = 44;
const DAY_SECONDS: f64 = 86_400.0;
/// A shorter period says too little about a month.
const MIN_DAYS: f64 = 6.5;

/// Something that cost money, and what to do about it.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// What sort of thing it is.
    pub kind: FindingKind,
    /// The host that it concerns.
    pub host: String,
    /// The file, server or model that it is about, if it is about one.
    pub subject: Option<String>,
    /// An estimate of what the change would have saved. Findings overlap, so their costs do not add up.
    #[serde(skip)]
    pub cost: Cost,
    /// The dollars of `cost`; `None` if no request has a price.
    pub usd: Option<Decimal>,
    /// The same for 30 days; `None` if the report covers less than a week.
    pub usd_per_month: Option<Decimal>,
    /// Its share of the bill.
    pub share: f64,
    /// What was seen, in one sentence.
    pub evidence: String,
    /// What to do, in one sentence. In a comparison, it is empty if nothing is left to do.
    pub action: String,
    /// The session of its dearest example.
    pub session: Option<SessionId>,
    /// The event of that example.
    pub seq: Option<u64>,
}

/// What a [`Finding`] is about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// Requests that did not use the prompt cache.
    #[default]
    CachingOff,
    /// Caches that expired in a pause which the long lifetime would have bridged.
    ShortCacheLifetime,
    /// Caches that expired in another pause.
    CacheExpired,
    /// Caches that a switch of model left behind.
    ModelSwitch,
    /// Sessions that ran on at a very large context.
    LargeContext,
    /// A large instruction file, which every request carries.
    StandingCost,
    /// An MCP server whose tools were never called.
    UnusedTools,
    /// Very large results.
    HugeResults,
    /// Files that were read again without having changed.
    RepeatedResults,
    /// What the governor would have saved.
    NotGoverned,
}

impl Finding {
    fn new(kind: FindingKind, host: &str, cost: Cost, evidence: String, action: Option<String>) -> Self {
        let usd = (Currency::of(cost) == Currency::Dollars).then_some(cost.known_usd);
        Self {
            kind,
            host: host.to_owned(),
            cost,
            usd,
            evidence,
            action: action.unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Whether the two are about the same thing, in reports on different times.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.kind, &self.host, &self.subject) == (other.kind, &other.host, &other.subject)
    }
}

impl Report {
    /// All findings that are worth a user's attention and that the user can act on, the dearest first.
    pub fn findings(&self, environment: &Environment) -> Vec<Finding> {
        let mut findings = self.findings_with_any_action(environment);
        findings.retain(|finding| !finding.action.is_empty());
        findings
    }

    /// The same, and also those that have no action, as when the user has made the change already.
    pub(crate) fn findings_with_any_action(&self, environment: &Environment) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (host, profile) in &self.by_host {
            let models: Vec<_> = self.models[host].iter().map(String::as_str).collect();
            let adviser = Adviser { host, models: &models, environment };
            findings.extend(
                profile.avoidable.0.iter().filter_map(|(cause, cases)| adviser.of_cause(cause, cases)),
            );
            findings.extend(adviser.unused_servers(profile));
            findings.extend(self.ungoverned.get(host).map(|outcome| adviser.not_governed(outcome)));
        }

        let bill = self.profile.bill.total;
        let days = self.period.map(|(first, last)| last.seconds_since(first) as f64 / DAY_SECONDS);
        for finding in &mut findings {
            finding.share = Currency::of(bill).value(finding.cost) / Currency::of(bill).value(bill);
            let monthly = |(usd, days): (Decimal, f64)| (f64::from(usd) * 30.0 / days).try_into().ok();
            finding.usd_per_month = finding.usd.zip(days.filter(|days| *days >= MIN_DAYS)).and_then(monthly);
        }
        findings.retain(|finding| finding.share >= MIN_SHARE);
        findings.sort_by(|one, other| other.share.total_cmp(&one.share));
        findings
    }
}

/// Puts one host's findings into words.
struct Adviser<'a> {
    host: &'a str,
    models: &'a [&'a str],
    environment: &'a Environment,
}

impl Adviser<'_> {
    fn finding(&self, kind: FindingKind, cost: Cost, evidence: String, remedy: Remedy<'_>) -> Finding {
        Finding::new(
            kind,
            self.host,
            cost,
            evidence,
            governor_hosts::advise(self.host, remedy, self.environment),
        )
    }

    fn of_cause(&self, cause: &Cause, cases: &Cases) -> Option<Finding> {
        let case = cases.dearest.as_ref()?;
        let times = |noun| count(cases.count, noun);
        let size = amount(Tokens(case.size));
        let example =
            case.name.as_ref().map(|name| format!(", such as {} ({size})", brief(name))).unwrap_or_default();
        let (kind, subject, evidence, remedy) = match cause {
            Cause::CachingOff => {
                let evidence =
                    format!("{} to {} did not use the prompt cache", times("request"), case.name.as_ref()?);
                (FindingKind::CachingOff, None, evidence, Remedy::TurnCachingOn)
            }
            Cause::ShortLifetime => {
                let evidence = format!(
                    "The cache expired in {} that its long lifetime would have bridged",
                    times("pause")
                );
                (FindingKind::ShortCacheLifetime, None, evidence, Remedy::UseLongCache)
            }
            Cause::LongPause => {
                let evidence = format!(
                    "The cache expired in {}; the dearest lasted {}",
                    times("pause"),
                    duration(case.size)
                );
                (FindingKind::CacheExpired, None, evidence, Remedy::CompactBeforePause)
            }
            Cause::ModelSwitch(model) if is_plain_word(model) => {
                let evidence = format!(
                    "Switching from {} to {model} lost the cache {}",
                    case.name.as_ref()?,
                    times("time")
                );
                (FindingKind::ModelSwitch, Some(model.as_str()), evidence, Remedy::StartWithModel(model))
            }
            Cause::ModelSwitch(_) => return None,
            Cause::LargeContext => {
                let evidence =
                    format!("{} ran on past 200k tokens of context, one to {size}", times("session"));
                let remedy = Remedy::CompactAt { size: ADVISED_COMPACTION, models: self.models };
                (FindingKind::LargeContext, None, evidence, remedy)
            }
            Cause::InstructionFile { .. } => {
                let path = case.name.as_deref().unwrap_or(profile_of(self.host).instruction_file);
                let evidence = format!("Every request carries {path} ({})", bytes(case.size));
                (FindingKind::StandingCost, Some(path), evidence, Remedy::SplitInstructions)
            }
            Cause::HugeOutput => {
                let evidence = format!("{} printed over {HUGE} tokens{example}", times("command"));
                (FindingKind::HugeResults, Some("commands"), evidence, Remedy::LimitOutput)
            }
            Cause::HugeRead => {
                let evidence = format!("{} had over {HUGE} tokens{example}", times("read"));
                let remedy =
                    Remedy::Instruct("Search a file of over 300 lines, and read only what you need.");
                (FindingKind::HugeResults, Some("reads"), evidence, remedy)
            }
            Cause::RepeatedResult => {
                let evidence = format!("{} repeated an earlier one{example}", times("read"));
                let remedy = Remedy::Instruct("Do not read a file again unless it has changed.");
                (FindingKind::RepeatedResults, None, evidence, remedy)
            }
        };
        Some(Finding {
            subject: subject.map(str::to_owned),
            session: Some(case.session.clone()),
            seq: Some(case.seq),
            ..self.finding(kind, cases.cost.less(cases.remedy_cost), evidence, remedy)
        })
    }

    fn unused_servers(&self, profile: &Profile) -> Vec<Finding> {
        let mut servers = BTreeMap::<&str, (u64, ToolUse)>::new();
        for (tool, defined) in &profile.definitions {
            let Some(server) = mcp_server_of(tool) else { continue };
            let (tools, sum) = servers.entry(server).or_default();
            *tools += 1;
            *sum += *defined;
        }
        // The governor's own server is there for the rare time that it is needed.
        for server in profile.tools.keys().filter_map(|tool| mcp_server_of(tool)).chain(["governor"]) {
            servers.remove(server);
        }
        let finding = |(server, (tools, sum)): (&str, (u64, ToolUse))| {
            let evidence = format!(
                "The MCP server {server} adds {} to every request, and was never called",
                count(tools, "tool")
            );
            Finding {
                subject: Some(server.to_owned()),
                ..self.finding(FindingKind::UnusedTools, sum.cost, evidence, Remedy::DisableServer(server))
            }
        };
        servers.into_iter().map(finding).collect()
    }

    fn not_governed(&self, outcome: &Outcome) -> Finding {
        let missed = outcome.misses.rates().map(|[missed, _]| match outcome.misses.missed {
            0 => "; no reply seems to have needed them".to_owned(),
            _ => format!("; without them, {missed} of replies need a recall"),
        });
        let evidence = format!("Old results were sent again{}", missed.unwrap_or_default());
        let cost = outcome.untouched.cost.less(outcome.governed.cost);
        self.finding(FindingKind::NotGoverned, cost, evidence, Remedy::Govern)
    }
}

/// Whether a name can be pasted into a shell as it is.
fn is_plain_word(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._/:@".contains(c))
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
