//! The line that `governor run` prints when its command has ended.

use governor_audit::labels::{dollars, percent};
use governor_audit::session::{Obstacle, Outcome as Savings};
use governor_audit::{Auditor, Filter, Ledger, PriceList};
use governor_core::{SessionId, Timestamp};
use governor_engine::{Access, BilledRequest};
use governor_proxy::Totals;

use crate::app::App;
use crate::failure::Outcome;
use crate::format::count;

/// A smaller saving is shown as 0.0%.
const NOTICEABLE: f64 = 0.0005;

/// What the journal has of one run, without the earlier requests of a resumed session.
#[derive(Default)]
pub(crate) struct RecordedRun {
    /// As `governor sessions` counts them: a request that was sent again counts once.
    requests: u64,
    savings: Savings,
    obstacle: Obstacle,
    /// Its sessions without their sub-agents. The one that was used last comes last.
    pub main_sessions: Vec<SessionId>,
}

impl RecordedRun {
    pub(crate) fn read(app: &App, totals: &Totals, started: Timestamp) -> Outcome<Self> {
        let engine = app.without_prices().open(Access::ReadOnly)?;
        let auditor = Auditor::with_prices(prices(app));
        let sessions = totals.sessions.iter().map(|id| engine.find_session(id.as_str()));
        let ledger = Ledger::load(&engine, &sessions.collect::<Result<Vec<_>, _>>()?)?;
        let ledger = ledger.filtered(&Filter { since: Some(started), ..Filter::default() });
        let mut bills = Vec::from_iter(ledger.sessions());
        bills.sort_by_key(|bill| bill.updated);

        let mut run = Self::default();
        for bill in bills {
            let report = auditor.report(&auditor.rows(&engine, bill)?.0, bill);
            // A resumed session may have had replies before this run.
            if bill.requests.iter().any(|request| request.lacks_usage || request.usage.prompt().0 > 0) {
                run.obstacle = run.obstacle.max(report.obstacle);
            }
            run.requests += report.total.requests;
            run.savings += report.outcome;
            if bill.spawned_by().is_none() {
                run.main_sessions.push(bill.id.clone());
            }
        }
        Ok(run)
    }
}

fn prices(app: &App) -> PriceList {
    PriceList::new(app.catalogue().unwrap_or_default())
}

/// The number of requests, their cost and the saving.
pub(crate) fn closing_line(app: &App, totals: &Totals, recorded: Option<&RecordedRun>) -> String {
    let Some(first) = totals.sessions.first() else {
        return "no request came through the proxy, so nothing was governed. If the command did call a model, it \
                takes its base URL from elsewhere: see docs/hosts.md."
            .into();
    };
    let requests =
        recorded.map(|run| run.requests).filter(|&requests| requests > 0).unwrap_or(totals.requests);
    let requests = format!("{} {}", count(requests, "request"), cost(&totals.billed, &prices(app)));
    let Some(RecordedRun { savings, obstacle, main_sessions, .. }) = recorded else {
        return format!("{requests}.");
    };
    let share = percent(savings.saved().abs());
    let effect = match (savings.proposed > 0, savings.saved() < 0.0) {
        _ if savings.saved().abs() < NOTICEABLE && savings.proposed == 0 => {
            format!("governing saved nothing, because {}", obstacle.explanation())
        }
        (true, false) => format!("governing would have saved an estimated {share}"),
        (true, true) => format!("governing would have added an estimated {share}"),
        (false, false) => format!("governing saved an estimated {share}"),
        (false, true) if savings.saved_by_cache_rule() < savings.saved() / 2.0 => {
            format!("keeping the cache through pauses has cost an estimated {share} more so far")
        }
        (false, true) => format!("recalls and cache rewrites have added an estimated {share} so far"),
    };
    let uncached = totals
        .why_uncached
        .map(|cause| format!(" No cache marks are added, because {cause}."))
        .unwrap_or_default();
    let sessions = match &main_sessions[..] {
        [] => first.to_string(),
        [.., _, _, _, last] => last.to_string(),
        few => few.iter().map(SessionId::as_str).collect::<Vec<_>>().join(" "),
    };
    format!("{requests}; {effect}.{uncached} See `governor audit {sessions}`.")
}

fn cost(billed: &[BilledRequest], prices: &PriceList) -> String {
    let mut usd = None;
    let mut unpriced = None;
    for request in billed {
        match prices.usd(request) {
            Some(price) => *usd.get_or_insert(0.0) += f64::from(price),
            None => unpriced = Some(&request.model),
        }
    }
    match (usd, unpriced) {
        (Some(usd), None) => format!("cost {} at list prices", dollars(usd)),
        (Some(usd), Some(model)) => {
            format!("cost {} at list prices, without {model}, which has none", dollars(usd))
        }
        (None, Some(model)) => format!("went to {model}, which has no list price"),
        (None, None) => "reported no usage".to_owned(),
    }
}
