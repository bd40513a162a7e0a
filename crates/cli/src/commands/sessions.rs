//! `governor sessions`.

use std::collections::{BTreeSet, HashMap};

use governor_audit::labels::{excerpt, folder_name, short};
use governor_audit::summary::{LIST_PRICE_NOTE, gaps_in};
use governor_audit::{Ledger, TimeZone, Total};
use governor_core::{Decimal, SessionId};
use governor_engine::SessionInfo;
use serde::Serialize;

use crate::app::App;
use crate::describe::name;
use crate::failure::Outcome;
use crate::filters::{FilterArgs, PriceArgs};
use crate::format::{table, table_within};
use crate::journal::{load_bills, open_whole_or_empty};
use crate::terminal::{self, Out};

const TITLE_CHARS: usize = 40;

/// List the journal's sessions with their project, title, model and cost
///
/// A request that several sessions hold is counted under the one that made it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The order, with the greatest at the end [default: that of the journal, with `last` at the end]
    #[arg(long, value_name = "KEY", ignore_case = true)]
    sort: Option<Order>,
    /// Only this many, from the end
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Cost,
    Requests,
    Updated,
    Started,
    Project,
}

/// A line of `sessions --json`.
#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    session: SessionInfo,
    project: Option<&'a str>,
    title: Option<String>,
    model: Option<&'a str>,
    usd: Option<Decimal>,
    #[serde(skip)]
    total: Total,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let ((filter, zone), prices) = (self.filter.resolve()?, self.prices.read(app)?);
        let engine = open_whole_or_empty(app)?;
        let sessions = engine.sessions()?;
        if sessions.is_empty() {
            tell!("note: {} has no sessions yet", app.journal_path()?.display());
        }
        let (bills, status) = load_bills(app, &engine, &sessions)?;
        let (ledger, had_sessions) = (Ledger::new(bills).filtered(&filter), !sessions.is_empty());
        self.prices.warn_if_unmatched(&prices, ledger.sessions());
        let ids: BTreeSet<_> = sessions.iter().map(|session| session.id.to_string()).collect();
        let mut sessions: HashMap<_, _> =
            sessions.into_iter().map(|session| (session.id.clone(), session)).collect();

        let mut listed = Vec::new();
        for bill in ledger.sessions() {
            let Some(mut session) = sessions.remove(&bill.id) else { continue };
            let total = Total::of(bill, &bill.requests, &prices);
            (session.summary.requests, session.summary.usage) = (total.requests, total.usage);
            session.summary.usage.cost =
                bill.requests.iter().fold(Decimal::default(), |sum, it| sum + it.usage.cost);
            // A damaged text costs only the title. `verify` names it.
            let title = governor_audit::title(&engine, bill).unwrap_or_default();
            listed.push(Listed {
                session,
                project: bill.project.as_deref(),
                title,
                model: bill.model(),
                usd: total.usd,
                total,
            });
        }
        match self.sort {
            None => {}
            Some(Order::Cost) => listed.sort_by_key(|it| (it.usd, it.total.usage.prompt())),
            Some(Order::Requests) => listed.sort_by_key(|it| it.total.requests),
            Some(Order::Updated) => listed.sort_by_key(|it| it.session.summary.updated),
            Some(Order::Started) => listed.sort_by_key(|it| it.session.summary.started),
            Some(Order::Project) => listed.sort_by_key(|it| (it.project, it.session.summary.updated)),
        }
        listed.drain(..listed.len().saturating_sub(self.limit.unwrap_or(usize::MAX)));

        if out.wants_json {
            listed.iter().try_for_each(|session| out.json(session))?;
        } else if !listed.is_empty() {
            let updated = format!("updated ({})", zone.name());
            let headings =
                ["session", "host", "mode", "project", "title", "model", &updated, ">requests", ">cost"];
            let mut total = Total::default();
            listed.iter().for_each(|session| total += &session.total);
            let mut rows: Vec<_> = listed.into_iter().map(|session| row(session, &zone)).collect();
            match terminal::width() {
                Some(width) => {
                    shorten(&mut rows, &ids, width);
                    let spare = ["mode", "model", "host", ">requests", "project", &updated];
                    out.line(table_within(width, &headings, &rows, &spare))?;
                }
                None => out.line(table(headings, rows))?,
            }
            out.flush()?;
            let notes = total.usd.map(|_| LIST_PRICE_NOTE.to_owned()).into_iter();
            notes.chain(gaps_in(&total, &Total::default())).for_each(|note| tell!("note: {note}"));
        } else if had_sessions {
            tell!("note: no session passes the filters");
        }
        Ok(status)
    }
}

/// Cuts the titles to suit a terminal, and each id to its start if that names no other session of `all_ids`.
fn shorten(rows: &mut [[String; 9]], all_ids: &BTreeSet<String>, width: usize) {
    for [id, _, _, _, title, ..] in rows {
        let session = SessionId::from(&*id);
        let root = session.root().to_string();
        let start = short(&root.as_str().into());
        let mut alike = all_ids.range(start.clone()..).take_while(|other| other.starts_with(&start));
        if alike.all(|other| SessionId::from(other).root() == root) {
            *id = id.replacen(&root, &start, 1);
        }
        *title = excerpt(title, width / 3);
    }
}

fn row(Listed { session, project, title, model, total, .. }: Listed<'_>, zone: &TimeZone) -> [String; 9] {
    let SessionInfo { id, summary, .. } = session;
    let mode = if summary.imported { "imported".to_owned() } else { name(&summary.mode) };
    [
        id.to_string(),
        summary.host,
        if summary.forgotten { format!("{mode}, forgotten") } else { mode },
        project.map_or("-", |path| folder_name(path).unwrap_or(path)).to_owned(),
        excerpt(title.as_deref().unwrap_or("-"), TITLE_CHARS),
        model.unwrap_or("-").to_owned(),
        zone.minute(summary.updated).unwrap_or_else(|| "-".to_owned()),
        total.requests.to_string(),
        total.in_words(),
    ]
}
