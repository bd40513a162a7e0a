//! One line about a session as it is now. It is asked for after every reply, so it reads as few events as it can.

use std::fmt;

use governor_core::budget::{Gauge, Stop};
use governor_core::decision::Fill;
use governor_core::input::Mode;
use governor_core::{Decimal, Decision, SessionId, Timestamp, Tokens};
use governor_engine::budget::describe_left;
use governor_engine::{AnyDecision, Body, Error, Event, Fact, Records, RequestKind, SessionInfo};
use governor_hosts::{Limit, LimitReading};
use serde::Serialize;

use crate::auditor::Auditor;
use crate::bill::SessionBill;
use crate::labels::{about, count, dollars, percent, whole_percent};
use crate::ledger::Ledger;
use crate::session::{Figures, Outcome};
use crate::stored_rows::{NewRows, StoredRows};

/// The saving of a long session is estimated anew once it has grown by one part in this many.
const GROWTH_PER_ESTIMATE: u64 = 100;
/// A session of fewer events is estimated anew after every change.
const SHORT_SESSION: u64 = 1_000;

/// A session with its sub-agents. This is the line of `status --json`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    session: SessionId,
    /// The decisions are applied.
    governed: bool,
    /// The user has switched the governor off.
    off: bool,
    /// The size of the latest prompt.
    tokens: Option<Tokens>,
    window: Option<Tokens>,
    requests: u64,
    usd: Option<Decimal>,
    /// Some requests have no price.
    #[serde(skip)]
    lacks_prices: bool,
    /// The share of the bill that the governor saves, or would save.
    saved: f64,
    limits: Vec<Limit>,
    /// The budget that has the least left.
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<Gauge>,
    /// Why its latest request was refused, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<Stop>,
    /// How often it was told that it goes in circles.
    #[serde(skip_serializing_if = "governor_core::is_default")]
    loop_notes: usize,
    /// The part of `saved` that comes from the rule `cache`.
    saved_by_cache_rule: f64,
    latest_edit: Option<Edit>,
}

#[derive(Debug, Serialize)]
struct Edit {
    seq: u64,
    at: Timestamp,
    kind: String,
    summary: String,
}

impl Status {
    /// The status of the first session of a `family`. `cache` is a connection that may write, if there is one.
    pub fn of(
        engine: &Records,
        cache: Option<&Records>,
        family: &[SessionInfo],
        auditor: &Auditor,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let prices = &auditor.prices;
        let main = &family[0];
        let ledger = Ledger::load(engine, family)?;
        let total = ledger.total(prices);
        let mut outcome = Outcome::default();
        for bill in ledger.sessions() {
            outcome += outcome_of(engine, cache, bill, auditor)?;
        }
        let own = ledger.sessions().iter().filter(|bill| bill.id == main.id).flat_map(|bill| &bill.requests);
        let latest = own
            .rev()
            .find(|request| request.kind == RequestKind::Reply && request.usage.prompt() > Tokens(0));
        let latest_events = |kinds: &[&str], limit| {
            let decode = |event: Event| Ok((event.body(&main.id)?, event));
            engine
                .latest_events(&main.id, kinds, limit)?
                .into_iter()
                .map(decode)
                .collect::<Result<Vec<_>, Error>>()
        };
        let metered = latest_events(&["metered"], 1)?.into_iter().find_map(|(body, _)| match body {
            Body::Decision(AnyDecision::Governor(Decision::Metered { fill })) => fill,
            _ => None,
        });
        let limits = LimitReading::latest(engine, &main.id)?.map(|reading| reading.limits);
        let budget = match latest_events(&["start"], 1)?.pop() {
            Some((Body::Fact(Fact::Governor(governor_core::Fact::Start(setup))), _)) if !setup.imported => {
                engine.tightest_budget(&main.id, &setup.policy.budget, now)?
            }
            _ => None,
        };
        let refused = match latest_events(&["refused", "request", "switched"], 1)?.pop() {
            Some((Body::Decision(AnyDecision::Governor(Decision::Refused(stop))), _)) => Some(stop),
            _ => None,
        };
        let latest_edit = latest_events(&EDITS, 1)?.pop().map(|(body, Event { seq, at, kind, .. })| Edit {
            summary: describe_edit(&body).unwrap_or_else(|| kind.clone()),
            seq,
            at,
            kind,
        });
        let off = latest_events(&["switched"], 1)?.iter().any(|(body, _)| {
            matches!(body, Body::Fact(Fact::Governor(governor_core::Fact::Switched { on: false })))
        });
        let window_of_model = || prices.catalogue().profile(&latest?.model).window;
        Ok(Self {
            session: main.id.clone(),
            governed: main.summary.mode == Mode::Govern,
            off,
            tokens: latest.map(|request| request.usage.prompt()).or(metered.map(|fill| fill.tokens)),
            window: metered.map(|fill| fill.window).or_else(window_of_model),
            requests: total.requests,
            usd: total.usd,
            lacks_prices: total.is_incomplete(),
            saved: outcome.saved(),
            saved_by_cache_rule: outcome.saved_by_cache_rule(),
            limits: limits.unwrap_or_default(),
            budget,
            refused,
            loop_notes: engine.latest_events(&main.id, &["loop_noted"], u32::MAX)?.len(),
            latest_edit,
        })
    }
}

/// The kinds of event that change what the model sees.
const EDITS: [&str; 10] = [
    "replaced",
    "evicted",
    "condensed",
    "brought_back",
    "hinted",
    "budget_warned",
    "loop_noted",
    "restored",
    "restoration_deferred",
    "withdrawn",
];

fn describe_edit(body: &Body) -> Option<String> {
    let Body::Decision(AnyDecision::Governor(decision)) = body else { return None };
    Some(match decision {
        Decision::Replaced(cut) => format!("shortened a result ({})", cut.rule),
        Decision::Evicted(batch) => format!("evicted {}", count(batch.results.len(), "result")),
        Decision::Condensed(condensing) => format!("condensed {} tokens", about(condensing.freed)),
        Decision::BroughtBack { .. } => "brought back a kept text".to_owned(),
        Decision::Hinted { .. } => "added your hint".to_owned(),
        Decision::BudgetWarned { .. } => "warned of the budget".to_owned(),
        Decision::LoopNoted { .. } => "pointed out a loop".to_owned(),
        Decision::Restored(_) => "restored the host's history".to_owned(),
        Decision::Withdrawn {} => "withdrawn, because the provider rejected it".to_owned(),
        Decision::RestorationDeferred {} => {
            "stays condensed, because the host's history does not fit".to_owned()
        }
        Decision::Kept { .. }
        | Decision::Metered { .. }
        | Decision::Steered { .. }
        | Decision::CompactionRequested { .. }
        | Decision::Rearmed { .. }
        | Decision::Accepted {}
        | Decision::Suspended(_)
        | Decision::Reinstated {}
        | Decision::SizeSuspected {}
        | Decision::SizeRuledOut {}
        | Decision::HandedBack { .. }
        | Decision::SizeReported { .. }
        | Decision::ReasoningRemoved { .. }
        | Decision::BackedOff { .. }
        | Decision::Refused(_)
        | Decision::Raised(_)
        | Decision::Cached { .. }
        | Decision::CachingStopped { .. }
        | Decision::Failed { .. } => return None,
    })
}

fn outcome_of(
    engine: &Records,
    cache: Option<&Records>,
    bill: &SessionBill,
    auditor: &Auditor,
) -> Result<Outcome, Error> {
    let is_recent = |stored: &StoredRows| {
        let little_more = stored.events + 1..stored.events + stored.events / GROWTH_PER_ESTIMATE;
        stored.covers(bill) || (stored.events >= SHORT_SESSION && little_more.contains(&bill.events))
    };
    let (rows, new) = auditor.rows_if(engine, bill, is_recent)?;
    if let (Some(cache), Some(new)) = (cache, new) {
        // A journal that is busy or full only makes the next status slower.
        _ = cache.save_rollup(&bill.id).and_then(|()| NewRows::save(cache, &[new]));
    }
    Ok(Figures::new(&rows, bill, &auditor.prices).outcome())
}

impl Status {
    fn saving_in_words(&self) -> String {
        // The long lifetime costs more at first and pays only after a pause, so it is not told as a loss by the edits.
        let by_edits = self.saved - self.saved_by_cache_rule;
        if self.saved < 0.0 && self.saved_by_cache_rule < 0.0 && by_edits > self.saved_by_cache_rule {
            return format!("~{} more so far, to keep the cache through pauses", percent(-self.saved));
        }
        let verb = match (self.governed, self.saved < 0.0) {
            (true, false) => "saved",
            (true, true) => "added",
            (false, false) => "would save",
            (false, true) => "would add",
        };
        format!("{verb} ~{}", percent(self.saved.abs()))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = vec![match (self.tokens, self.window) {
            (Some(tokens), Some(window)) => format!("context {}", Fill { tokens, window }),
            (Some(tokens), None) => format!("context {}k", (tokens.0 + 500) / 1000),
            (None, _) => "no reply yet".to_owned(),
        }];
        parts.extend(self.limits.iter().map(|Limit { minutes, used, .. }| match minutes / 60 {
            168 => format!("{} of the weekly limit", whole_percent(*used)),
            hours => format!("{} of the {hours}-hour limit", whole_percent(*used)),
        }));
        let more = if self.lacks_prices { "+" } else { "" };
        parts.extend(self.usd.map(|usd| format!("{}{more}", dollars(usd.into()))));
        parts.extend(self.budget.map(describe_left));
        parts.extend(self.refused.map(|stop| format!("stopped: {}", crate::describe::stop(&stop))));
        parts
            .extend((self.loop_notes > 0).then(|| format!("{} pointed out", count(self.loop_notes, "loop"))));
        parts.push(self.saving_in_words());
        let name = if self.governed { "last edit" } else { "last proposal" };
        parts.push(
            self.latest_edit
                .as_ref()
                .map_or("no edit".to_owned(), |edit| format!("{name}: {}", edit.summary)),
        );
        parts.extend(self.off.then(|| "switched off".to_owned()));
        f.write_str(&parts.join(" · "))
    }
}
