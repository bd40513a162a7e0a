//! The notes under a report, which say how far its figures can be trusted.

use governor_audit::labels::{Currency, count, dollars};
use governor_audit::{Report, Total};

pub(super) const ESTIMATE_NOTE: &str =
    "~ marks an estimate. Savings assume that the agent acts the same, and say nothing of task success.";
pub(super) const UNIT_NOTE: &str =
    "Costs are in plain input tokens. For dollars, give the model's price with --prices FILE.";
pub(super) const LIST_PRICE_NOTE: &str =
    "Dollars are list prices, also if you pay for a subscription, unless you gave prices of your own.";

/// How many models without a price are named.
const MODELS_NAMED: usize = 8;

pub(super) fn of_report(report: &Report, currency: Currency) -> Vec<String> {
    let profile = &report.profile;
    let notes = [
        Some(ESTIMATE_NOTE.to_owned()),
        Some(if currency == Currency::Tokens { UNIT_NOTE } else { LIST_PRICE_NOTE }.to_owned()),
        unpriced_note(&report.total),
        without_usage_note(&report.total).filter(|_| profile.estimated_requests < report.total.without_usage),
        unlisted_note(&report.total),
        uncounted_note(&report.uncounted),
        (report.what_ifs > 0).then(|| {
            let sessions = count(report.what_ifs, "session");
            format!("What-if: the journal holds {sessions} under another policy, and stays as it is.")
        }),
        report.saved.as_ref().map(|_| {
            "Where the governor ran live, the reported usage is the governed one; untouched is the estimate.".into()
        }),
        hypothetical_note(&report.hypothetical_hosts),
        unprobed_note(report.outcome.unprobed),
        (profile.estimated_requests > 0).then(|| {
            let requests = count(profile.estimated_requests, "request");
            format!("The sizes of {requests} are worked out from text, not reported by the provider.")
        }),
        (profile.pruned_requests > 0).then(|| {
            let requests = count(profile.pruned_requests, "request");
            format!("In {requests} the provider counted less than the transcript holds; only that share is saved.")
        }),
        (report.outcome.misses.forgotten > 0)
            .then(|| "Text was forgotten, so labels, missed rates and the cost of recalls are missing.".into()),
        (report.without_run_estimate > 0).then(|| {
            let sessions = count(report.without_run_estimate, "session");
            format!("Text was forgotten in {sessions}, so what `governor run` would save there is unknown.")
        }),
        (report.outcome.untouched.compactions > 0).then(|| {
            let times = count(report.outcome.untouched.compactions, "more time");
            format!("Without the governor, the host is taken to compact {times}; that is in the ungoverned bill.")
        }),
    ];
    notes.into_iter().flatten().collect()
}

/// What a reader must know about these dollars.
pub(crate) fn price_notes(total: &Total) -> impl Iterator<Item = String> {
    total
        .usd
        .map(|_| LIST_PRICE_NOTE.to_owned())
        .into_iter()
        .chain(unpriced_note(total))
        .chain(without_usage_note(total))
}

pub(super) fn unpriced_note(total: &Total) -> Option<String> {
    let name = |model: &String| if model.is_empty() { "an unnamed model".to_owned() } else { model.clone() };
    let mut models: Vec<_> = total.unpriced.keys().take(MODELS_NAMED).map(name).collect();
    models.extend(
        (total.unpriced.len() > MODELS_NAMED)
            .then(|| format!("{} more", total.unpriced.len() - MODELS_NAMED)),
    );
    let requests = count(total.unpriced.values().sum::<u64>(), "request");
    (!models.is_empty())
        .then(|| format!("No price is known for {}, so dollars leave out {requests}.", models.join(", ")))
}

pub(super) fn without_usage_note(total: &Total) -> Option<String> {
    let requests = count(total.without_usage, "request");
    (total.without_usage > 0)
        .then(|| format!("The provider reported no usage for {requests}, so the real cost is higher."))
}

pub(super) fn unlisted_note(total: &Total) -> Option<String> {
    let usd = dollars(total.unlisted_usd?.into());
    Some(format!(
        "{usd} is in the host's own total, for requests that its transcript does not list, such as recaps."
    ))
}

pub(super) fn uncounted_note(copies: &Total) -> Option<String> {
    let usd = copies.usd.map(|usd| format!(" ({})", dollars(usd.into()))).unwrap_or_default();
    let note = format!(
        "Not counted: {}{usd} that forks copied from parents which are not here.",
        count(copies.requests, "request")
    );
    (copies.requests > 0).then_some(note)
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
