//! The line that `governor run` prints when its command has ended.

use governor_audit::labels::{dollars, percent};
use governor_audit::session::{Obstacle, Outcome as Savings};
use governor_audit::{Auditor, Filter, Ledger, PriceList};
use governor_engine::{Access, BilledRequest};
use governor_proxy::Totals;

use crate::app::App;
use crate::failure::Outcome;
use crate::format::count;

/// A smaller saving is shown as 0.0%.
const NOTICEABLE: f64 = 0.0005;

/// The number of requests, their cost and the saving.
pub(crate) fn closing_line(app: &App, totals: &Totals) -> String {
    let Some(first) = totals.sessions.first() else {
        return "no request came through the proxy, so nothing was governed. If the command did call a model, it \
                takes its base URL from elsewhere: see docs/hosts.md."
            .into();
    };
    let auditor = Auditor::with_prices(PriceList::new(app.catalogue().unwrap_or_default()));
    let requests = format!("{} {}", count(totals.requests, "request"), cost(&totals.billed, &auditor.prices));
    // The command has done its work, so a journal that cannot be read only shortens this line.
    let Ok((savings, obstacle)) = savings(app, totals, &auditor) else { return format!("{requests}.") };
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
    format!("{requests}; {effect}.{uncached} See `governor audit {first}`.")
}

fn cost(billed: &[BilledRequest], prices: &PriceList) -> String {
    let (mut usd, mut unpriced) = (None, None);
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

/// The saving on this run's requests, without the earlier ones of a resumed session, and what stood in its way.
fn savings(app: &App, totals: &Totals, auditor: &Auditor) -> Outcome<(Savings, Obstacle)> {
    let (engine, mut sum) = (app.open(Access::ReadOnly)?, Savings::default());
    let sessions = totals.sessions.iter().map(|id| engine.find_session(id.as_str()));
    let this_run = Filter { since: totals.billed.iter().map(|billed| billed.at).min(), ..Filter::default() };
    let ledger = Ledger::load(&engine, &sessions.collect::<Result<Vec<_>, _>>()?)?;
    let mut obstacle = Obstacle::default();
    for bill in ledger.filtered(&this_run).sessions() {
        let report = auditor.report(&auditor.rows(&engine, bill)?.0, bill);
        // A resumed session may have had replies before this run.
        if bill.requests.iter().any(|request| request.lacks_usage || request.usage.prompt().0 > 0) {
            obstacle = obstacle.max(report.obstacle);
        }
        sum += report.outcome;
    }
    Ok((sum, obstacle))
}
