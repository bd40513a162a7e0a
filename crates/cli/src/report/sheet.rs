//! A report in words and tables. The terminal and the page show the same sheet.

use governor_core::{Decimal, Tokens};
use governor_engine::audit::{Outcome, Profile};
use serde::Serialize;

use super::findings::Sum;
use super::tables::{Table, tables};
use super::words::{Currency, amount, day, dollars, miss_rates, percent, share, whole_percent};
use crate::format::count;

pub(super) const ESTIMATE_NOTE: &str =
    "~ marks an estimate. Savings assume that the agent acts the same, and say nothing of task success.";
pub(super) const UNIT_NOTE: &str =
    "Costs are in plain input tokens. For dollars, give `usdPerMillion` under `prices` in a policy.";

#[derive(Serialize)]
pub(super) struct Sheet {
    pub title: String,
    pub about: String,
    pub headlines: Vec<Headline>,
    pub tables: Vec<Table>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Headline {
    pub name: &'static str,
    pub figure: String,
    pub detail: String,
    pub is_saving: bool,
}

impl Headline {
    fn new(name: &'static str, figure: String, detail: String) -> Self {
        Self { name, figure, detail, is_saving: false }
    }
}

impl Sheet {
    pub(super) fn of(sum: &Sum) -> Self {
        let profile = &sum.profile;
        let currency = Currency::of(profile.bill.total);
        let (title, mut about): (_, Vec<_>) = match &sum.dearest[..] {
            [only] => {
                let facts = [only.host.clone(), only.model.clone()].into_iter().chain(day(only.started));
                (format!("Session {}", only.session), facts.filter(|fact| !fact.is_empty()).collect())
            }
            _ => {
                let hosts = sum.hosts.iter().map(|(host, sessions)| format!("{host} ({sessions})"));
                (count(sum.sessions, "session"), hosts.collect())
            }
        };
        let what_if = if sum.what_ifs > 0 { "what-if under " } else { "" };
        about.push(format!("{what_if}policy {}", Vec::from_iter(sum.phases.clone()).join(", ")));

        let mut headlines =
            vec![activity(profile), context(profile), cache(profile), bill(profile, currency)];
        let savings = [("Saved", &sum.saved), ("Would save", &sum.would_save)];
        let savings = savings.into_iter().filter_map(|(name, outcome)| Some((name, outcome.as_ref()?)));
        let beyond = (sum.with_eviction.governed != sum.outcome.governed)
            .then_some(("If evicting", &sum.with_eviction));
        headlines.extend(
            savings.map(|(name, outcome)| Headline { is_saving: true, ..saving(name, outcome, currency) }),
        );
        headlines.extend(beyond.map(|(name, outcome)| saving(name, outcome, currency)));

        let notes = notes(sum, currency, beyond.is_some());
        Self { title, about: about.join(" · "), headlines, tables: tables(sum, currency), notes }
    }
}

/// The mark for sizes, which are estimates only where the provider did not report them.
pub(super) fn size_mark(profile: &Profile) -> &'static str {
    if profile.estimated_requests > 0 { "~" } else { "" }
}

/// The bill, which is no estimate where the transcript itself states it.
pub(super) fn marked_bill(profile: &Profile, currency: Currency) -> String {
    let shown = currency.show(profile.bill.total);
    if shown == dollars(profile.usage.cost.into()) { shown } else { format!("~{shown}") }
}

fn activity(profile: &Profile) -> Headline {
    let detail = format!(
        "{}, {}",
        count(profile.tool_results, "tool result"),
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
    let (usage, breaks) = (&profile.usage, &profile.cache_breaks);
    if usage.prompt() == Tokens(0) {
        return Headline::new("Cache hits", "-".into(), "no usage was recorded".into());
    }
    let part = percent(share(breaks.cost.tokens.0, profile.bill.total.tokens.0));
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
    if let Some([missed, blind]) = miss_rates(&outcome.misses) {
        detail += &format!("; missed {missed}, blind {blind}");
    }
    Headline::new(name, format!("~{}", percent(outcome.saved())), detail)
}

pub(super) fn hypothetical_note<'a>(hosts: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let hosts: Vec<_> = hosts.into_iter().map(String::as_str).collect();
    let note = format!("Savings are hypothetical for {}: no live integration.", hosts.join(", "));
    (!hosts.is_empty()).then_some(note)
}

pub(super) fn unprobed_note(records: u64) -> Option<String> {
    let note =
        format!("{} stayed, because no probe for a summary was recorded.", count(records, "store record"));
    (records > 0).then_some(note)
}

fn notes(sum: &Sum, currency: Currency, shows_beyond: bool) -> Vec<String> {
    let profile = &sum.profile;
    let priced = (profile.usage.cost > Decimal::default()).then(|| {
        let stated = dollars(profile.usage.cost.into());
        format!("Costs are in plain input tokens: only some requests have a price, {stated} in all.")
    });
    let notes = [
        Some(ESTIMATE_NOTE.to_owned()),
        (currency == Currency::Tokens).then(|| priced.unwrap_or_else(|| UNIT_NOTE.to_owned())),
        (sum.what_ifs > 0).then(|| {
            let sessions = count(sum.what_ifs, "session");
            format!("What-if: the journal holds {sessions} under another policy, and stays as it is.")
        }),
        sum.saved.as_ref().map(|_| {
            "Where the governor ran live, the reported usage is the governed one; untouched is the estimate.".into()
        }),
        shows_beyond.then(|| "\"If evicting\" needs a host that can change old results, as pi can.".into()),
        hypothetical_note(&sum.hypothetical_hosts),
        unprobed_note(sum.outcome.unprobed),
        (profile.estimated_requests > 0).then(|| {
            let requests = count(profile.estimated_requests, "request");
            format!("The sizes of {requests} are worked out from text, not reported by the provider.")
        }),
        (sum.outcome.misses.forgotten > 0)
            .then(|| "Text was forgotten, so labels, missed rates and the cost of recalls are missing.".into()),
    ];
    notes.into_iter().flatten().collect()
}
