//! The notes under a report, which say how far its figures can be trusted.

use crate::labels::{count, dollars};
use crate::session::Currency;
use crate::{Report, Total};

pub(super) const ESTIMATE_NOTE: &str =
    "~ marks an estimate. Savings assume that the agent acts the same, and say nothing of task success.";
pub(super) const UNIT_NOTE: &str =
    "Costs are in plain input tokens. For dollars, give the model's price with --prices FILE.";
pub const LIST_PRICE_NOTE: &str =
    "Dollars are list prices, also if you pay for a subscription, unless you gave prices of your own.";

/// How many models without a price are named.
const MODELS_NAMED: usize = 8;

pub(super) fn of_report(report: &Report, currency: Currency) -> Vec<String> {
    let profile = &report.profile;
    let unit = if currency == Currency::Tokens { UNIT_NOTE } else { LIST_PRICE_NOTE };
    let mut total = report.total.clone();
    // Where a session has no usage at all, the report estimates it, and a later note says so.
    total.without_usage = total.without_usage.saturating_sub(profile.estimated_requests);
    let notes = [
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
            .then(|| FORGOTTEN_NOTE.into()),
        (report.without_run_estimate > 0).then(|| {
            let sessions = count(report.without_run_estimate, "session");
            format!("Text was forgotten in {sessions}, so what `governor run` would save there is unknown.")
        }),
        (report.outcome.untouched.compactions > 0).then(|| {
            let times = count(report.outcome.untouched.compactions, "more time");
            format!("Without the governor, the host is taken to compact {times}; that is in the ungoverned bill.")
        }),
    ];
    [ESTIMATE_NOTE, unit]
        .map(str::to_owned)
        .into_iter()
        .chain(gaps_in(&total, &report.uncounted))
        .chain(notes.into_iter().flatten())
        .collect()
}

/// What a report cannot know of a session without its text.
pub const FORGOTTEN_NOTE: &str = "Text was forgotten, so labels, troubles, some failures and the cost of recalls are missing, \
    and a host's notes can count as prompts.";

/// What a total in dollars leaves out, or holds beyond its requests. `copies` are the requests that cannot be counted.
pub fn gaps_in(total: &Total, copies: &Total) -> impl Iterator<Item = String> + use<> {
    let notes = [
        unpriced_note(total),
        (total.without_usage > 0).then(|| {
            format!(
                "The provider reported no usage for {}, so the real cost is higher.",
                count(total.without_usage, "request")
            )
        }),
        total.has_unlisted.then(|| {
            let usage = total.unlisted_usd.map_or("Some usage".into(), |usd| dollars(usd.into()));
            format!(
                "{usage} is in the host's own total, for requests whose usage its transcript does not list."
            )
        }),
        (copies.requests > 0).then(|| {
            let usd = copies.usd.map(|usd| format!(" ({})", dollars(usd.into()))).unwrap_or_default();
            format!(
                "Not counted: {}{usd} that forks copied from parents which are not here.",
                count(copies.requests, "request")
            )
        }),
    ];
    notes.into_iter().flatten()
}

fn unpriced_note(total: &Total) -> Option<String> {
    let models = total.unpriced.keys().map(|model| if model.is_empty() { "an unnamed model" } else { model });
    let more = total.unpriced.len().checked_sub(MODELS_NAMED + 1).map(|more| format!("{} more", more + 1));
    let models = models.take(MODELS_NAMED).chain(more.as_deref()).collect::<Vec<_>>().join(", ");
    // A host's own total stands for any number of requests.
    let requests = if total.has_unlisted && total.unlisted_usd.is_none() {
        "that usage".into()
    } else {
        count(total.unpriced.values().sum::<u64>(), "request")
    };
    (!models.is_empty()).then(|| format!("No price is known for {models}, so dollars leave out {requests}."))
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
