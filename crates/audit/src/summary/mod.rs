//! A report in words and tables. The terminal and the page show the same summary.

#![expect(missing_docs, reason = "most fields are texts that are shown as they are named")]

mod before_and_after;
mod comparison;
mod notes;
mod policy_groups;
mod table;
mod tables;

use crate::labels::{amount, count, dollars, percent, share, short, whole_percent};
use crate::session::{Currency, Observed, Outcome, Profile};
use crate::{Finding, FindingKind, Report};
use governor_core::Tokens;
use governor_hosts::Environment;
use serde::Serialize;

use tables::{marked_bill, size_mark, tables};

pub use before_and_after::{BeforeAndAfter, Period};
pub use comparison::ComparisonSummary;
pub use notes::{FORGOTTEN_NOTE, LIST_PRICE_NOTE, gaps_in};
pub use table::{Link, Remark, Row, Table};
pub use tables::parts_of;

/// How many findings a summary opens with.
const MAX_FINDINGS: usize = 5;

#[derive(Serialize)]
pub struct Summary {
    pub title: String,
    pub about: String,
    pub findings: Vec<Advice>,
    pub headlines: Vec<Headline>,
    pub tables: Vec<Table>,
    pub notes: Vec<String>,
}

/// A finding in words.
#[derive(Serialize)]
pub struct Advice {
    pub figure: String,
    pub evidence: String,
    pub action: String,
    #[serde(flatten)]
    pub link: Link,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Headline {
    pub name: &'static str,
    pub figure: String,
    pub detail: String,
    pub is_saving: bool,
}

impl Advice {
    /// All findings of a report, the dearest first.
    pub fn of(report: &Report, environment: &Environment) -> Vec<Self> {
        report.findings(environment).into_iter().map(|finding| Self::new(finding, report)).collect()
    }

    fn new(finding: Finding, report: &Report) -> Self {
        let Finding { kind, host, cost, usd_per_month, evidence, action, session, seq, .. } = finding;
        let monthly = usd_per_month.map(|usd| format!("{}/month", dollars(usd.into())));
        let sizes = report.profile.kinds.detail;
        let part = match kind {
            FindingKind::StandingCost if sizes.instructions > sizes.fixed_start => {
                Some("kind:instructions".to_owned())
            }
            FindingKind::StandingCost => Some("kind:start".to_owned()),
            FindingKind::UnusedTools => Some("kind:definitions".to_owned()),
            FindingKind::NotGoverned => Some("rule:changed".to_owned()),
            FindingKind::LargeContext | FindingKind::ModelSwitch => Some("chart".to_owned()),
            _ => None,
        };
        Self {
            figure: format!(
                "~{}",
                monthly.unwrap_or_else(|| Currency::of(report.profile.bill.total).show(cost))
            ),
            evidence: if report.hosts.len() > 1 { format!("{host}: {evidence}") } else { evidence },
            action,
            link: Link { session, event: seq, part, prompt: None, host: Some(host) },
        }
    }
}

impl Headline {
    fn new(name: &'static str, figure: String, detail: String) -> Self {
        Self { name, figure, detail, is_saving: false }
    }
}

impl Summary {
    pub fn of(report: &Report, environment: &Environment) -> Self {
        let profile = &report.profile;
        let currency = Currency::of(profile.bill.total);
        let (title, mut about): (_, Vec<_>) = match &report.dearest[..] {
            [only] => {
                let facts = [only.host.clone(), only.model.clone()].into_iter().chain(only.day.clone());
                (format!("Session {}", only.session), facts.filter(|fact| !fact.is_empty()).collect())
            }
            _ => {
                let hosts = report.hosts.iter().map(|(host, sessions)| format!("{host} ({sessions})"));
                (count(report.sessions, "session"), hosts.collect())
            }
        };
        let what_if = if report.what_ifs > 0 { "what-if under " } else { "" };
        about.push(format!("{what_if}policy {}", Vec::from_iter(report.phases.clone()).join(", ")));

        let mut headlines =
            vec![bill(profile, currency), activity(profile), context(profile), cache(profile)];
        for (name, outcome) in [("Saved", &report.saved), ("Would save", &report.would_save)] {
            let saving = |outcome| Headline { is_saving: true, ..saving(name, outcome, currency) };
            headlines.extend(outcome.as_ref().map(saving));
        }
        if let Some(share) =
            report.saved.as_ref().map(Outcome::saved_by_cache_rule).filter(|share| *share != 0.0)
        {
            let detail = "of the bill is its part of that saving; it chose the caching, and removed nothing"
                .to_owned();
            headlines.push(Headline::new("Cache rule", format!("~{}", percent(share)), detail));
        }
        headlines.extend(report.saved.as_ref().map(|_| observed(report.observed)));
        if let Some((session, saved)) = report.worst.as_ref()
            && report.sessions > 1
        {
            let detail = format!("is the least saving of any session, in {}", short(session));
            headlines.push(Headline::new("Worst", format!("~{}", percent(*saved)), detail));
        }

        Self {
            title,
            about: about.join(" · "),
            findings: Advice::of(report, environment).into_iter().take(MAX_FINDINGS).collect(),
            headlines,
            tables: tables(report, currency),
            notes: notes::of_report(report, currency),
        }
    }
}

fn observed(Observed { recalls, searches, repeated_calls, .. }: Observed) -> Headline {
    let total = recalls + searches + repeated_calls;
    let searches = if searches == 1 { "1 search".to_owned() } else { format!("{searches} searches") };
    let detail = format!(
        "{}, {searches}, {} repeated after the result had left",
        count(recalls, "recall"),
        count(repeated_calls, "call")
    );
    Headline::new("Asked again", total.to_string(), detail)
}

fn activity(profile: &Profile) -> Headline {
    let detail = format!(
        "{}, {}, {}",
        count(profile.tool_results, "tool result"),
        count(profile.failed_calls, "failed call"),
        count(profile.compactions, "compaction")
    );
    Headline::new("Requests", profile.requests.to_string(), detail)
}

fn context(profile: &Profile) -> Headline {
    let mark = size_mark(profile);
    let mut detail = format!("{mark}{} tokens sent in all", amount(profile.sent));
    if profile.usage.output > Tokens(0) {
        detail += &format!(", {} received", amount(profile.usage.output));
    }
    Headline::new("Peak context", format!("{mark}{}", amount(profile.peak)), detail)
}

fn cache(profile: &Profile) -> Headline {
    let usage = &profile.usage;
    let breaks = &profile.cache_breaks;
    if usage.prompt() == Tokens(0) {
        return Headline::new("Cache hits", "-".into(), "no usage was recorded".into());
    }
    let currency = Currency::of(profile.bill.total);
    let part = percent(currency.value(breaks.cost) / currency.value(profile.bill.total));
    let detail = match breaks.count {
        0 => "of prompt tokens; no request broke the cache".to_owned(),
        _ => format!(
            "of prompt tokens; {} broke the cache, for ~{part} of the bill",
            count(breaks.count, "request")
        ),
    };
    Headline::new("Cache hits", percent(share(usage.cache_read.0, usage.prompt().0)), detail)
}

fn bill(profile: &Profile, currency: Currency) -> Headline {
    let bill = &profile.bill;
    let [cached, uncached, output] = [bill.cached, bill.uncached, bill.output]
        .map(|part| whole_percent(share(part.0, bill.total.tokens.0)));
    let unit = if currency == Currency::Tokens { "input tokens' worth: " } else { "" };
    let detail = format!("{unit}~{cached} cached input, ~{uncached} other input, ~{output} output");
    Headline::new("Bill", marked_bill(profile, currency), detail)
}

fn saving(name: &'static str, outcome: &Outcome, currency: Currency) -> Headline {
    let [before, after] = [outcome.untouched, outcome.governed].map(|side| currency.show(side.cost));
    let mut detail =
        format!("of the bill (~{before} → {after}), net of {}", count(outcome.recalls, "recall"));
    if let Some([missed, blind]) = outcome.misses.rates() {
        detail += &format!("; missed {missed}, blind {blind}");
    }
    Headline::new(name, format!("~{}", percent(outcome.saved())), detail)
}
