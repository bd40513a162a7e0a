//! One line about a session as it is now. It is asked for after every reply, so it reads as few events as it can.

use std::fmt;

use governor_core::decision::Fill;
use governor_core::input::Mode;
use governor_core::text::Digest;
use governor_core::{Decimal, Decision, SessionId, Timestamp, Tokens};
use governor_engine::{Body, Error, Event, Fact, Records, RequestKind, SessionInfo};
use governor_hosts::Limit;
use serde::{Deserialize, Serialize};

use crate::labels::{about, count, dollars, percent, whole_percent};
use crate::session::{Audit, Outcome};
use crate::{Ledger, PriceList, SessionBill};

/// The saving of a long session is estimated anew once it has grown by one part in this many.
const GROWTH_PER_ESTIMATE: u64 = 100;
/// A session of fewer events is estimated anew after every change.
const SHORT_SESSION: u64 = 1_000;
/// Not every reply reports the limits, so this many are looked at.
const REPLIES_WITH_LIMITS: u32 = 8;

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
    latest_edit: Option<Edit>,
}

#[derive(Debug, Serialize)]
struct Edit {
    seq: u64,
    at: Timestamp,
    kind: String,
    summary: String,
}

/// A session's bill without the governor and with it, as it was at one event.
#[derive(Serialize, Deserialize)]
struct CachedSaving {
    events: u64,
    head: Digest,
    usd: [Decimal; 2],
    tokens: [Tokens; 2],
}

impl Status {
    /// The status of the first session of a `family`. `cache` is a connection that may write, if there is one.
    pub fn of(
        engine: &Records,
        cache: Option<&Records>,
        family: &[SessionInfo],
        prices: &PriceList,
    ) -> Result<Self, Error> {
        let main = &family[0];
        let ledger = Ledger::load(engine, family)?;
        let (total, mut outcome) = (ledger.total(prices), Outcome::default());
        for bill in ledger.sessions() {
            let Some(info) = family.iter().find(|info| info.id == bill.id) else { continue };
            let saving = saving(engine, cache, info, bill, prices)?;
            for (at, side) in [&mut outcome.untouched, &mut outcome.governed].into_iter().enumerate() {
                side.cost.known_usd = side.cost.known_usd + saving.usd[at];
                side.cost.tokens += saving.tokens[at];
            }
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
            Body::Decision(governor_engine::AnyDecision::Governor(Decision::Metered { fill })) => fill,
            _ => None,
        });
        let limits = latest_events(&["exchange"], REPLIES_WITH_LIMITS)?.into_iter().find_map(|(body, _)| {
            let Body::Fact(Fact::Exchange(exchange)) = body else { return None };
            governor_hosts::profiles()
                .map(|host| (host.limits)(&exchange.details.headers))
                .find(|it| !it.is_empty())
        });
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
            lacks_prices: !total.unpriced.is_empty(),
            saved: outcome.saved(),
            limits: limits.unwrap_or_default(),
            latest_edit,
        })
    }
}

/// The kinds of event that change what the model sees.
const EDITS: [&str; 7] =
    ["replaced", "evicted", "condensed", "brought_back", "restored", "restoration_deferred", "withdrawn"];

fn describe_edit(body: &Body) -> Option<String> {
    let Body::Decision(governor_engine::AnyDecision::Governor(decision)) = body else { return None };
    Some(match decision {
        Decision::Replaced(cut) => format!("shortened a result ({})", cut.rule),
        Decision::Evicted(batch) => format!("evicted {}", count(batch.results.len(), "result")),
        Decision::Condensed(condensing) => format!("condensed {} tokens", about(condensing.freed)),
        Decision::BroughtBack { .. } => "brought back a kept text".to_owned(),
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
        | Decision::Cached { .. }
        | Decision::CachingStopped { .. }
        | Decision::Failed { .. } => return None,
    })
}

fn saving(
    engine: &Records,
    cache: Option<&Records>,
    info: &SessionInfo,
    bill: &SessionBill,
    prices: &PriceList,
) -> Result<CachedSaving, Error> {
    let cached = engine
        .journal()
        .saving(info.id.as_str())?
        .and_then(|json| serde_json::from_str::<CachedSaving>(&json).ok());
    let is_recent = |cached: &CachedSaving| {
        let enough = cached.events + 1..cached.events + cached.events / GROWTH_PER_ESTIMATE;
        cached.head == info.head || (cached.events >= SHORT_SESSION && enough.contains(&info.events))
    };
    if let Some(cached) = cached.filter(is_recent) {
        return Ok(cached);
    }
    let history = engine.history(&info.id)?;
    let Outcome { untouched, governed, .. } = Audit::new(bill, &history, prices).under_run().outcome();
    let costs = [untouched.cost, governed.cost];
    let (usd, tokens) = (costs.map(|cost| cost.known_usd), costs.map(|cost| cost.tokens));
    let saving = CachedSaving { events: info.events, head: info.head, usd, tokens };
    if let Some((cache, json)) = cache.zip(serde_json::to_string(&saving).ok()) {
        // A journal that is busy or full only makes the next status slower.
        _ = cache.cache_saving(&info.id, &json);
    }
    Ok(saving)
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = vec![match (self.tokens, self.window) {
            (Some(tokens), Some(window)) => format!("context {}", Fill { tokens, window }),
            (Some(tokens), None) => format!("context {}k", (tokens.0 + 500) / 1000),
            (None, _) => "no reply yet".to_owned(),
        }];
        parts.extend(self.limits.iter().map(|Limit { minutes, used }| match minutes / 60 {
            168 => format!("{} of the weekly limit", whole_percent(*used)),
            hours => format!("{} of the {hours}-hour limit", whole_percent(*used)),
        }));
        let more = if self.lacks_prices { "+" } else { "" };
        parts.extend(self.usd.map(|usd| format!("{}{more}", dollars(usd.into()))));
        let verb = match (self.governed, self.saved < 0.0) {
            (true, false) => "saved",
            (true, true) => "added",
            (false, false) => "would save",
            (false, true) => "would add",
        };
        parts.push(format!("{verb} ~{}", percent(self.saved.abs())));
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
