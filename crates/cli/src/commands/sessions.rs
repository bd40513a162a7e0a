//! `governor sessions`.

use std::collections::{BTreeSet, HashMap};

use governor_audit::labels::{excerpt, folder_name, short};
use governor_audit::listing::{Line, Listing};
use governor_audit::summary::{LIST_PRICE_NOTE, gaps_in};
use governor_audit::{Filter, Ledger, TimeZone, Total, projects_of_worktrees};
use governor_core::input::Usage;
use governor_core::{Decimal, SessionId};
use governor_engine::{Engine, Error, SessionInfo};
use serde::Serialize;

use crate::app::App;
use crate::describe::name;
use crate::failure::{Failure, Outcome, Status};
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
struct Listed {
    #[serde(flatten)]
    session: SessionInfo,
    project: Option<String>,
    title: Option<String>,
    model: Option<String>,
    usd: Option<Decimal>,
    #[serde(skip)]
    total: Total,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let (filter, zone) = self.filter.resolve()?;
        let engine = open_whole_or_empty(app)?;
        let sessions = engine.sessions()?;
        if sessions.is_empty() {
            tell!("note: {} has no sessions yet", app.journal_path()?.display());
        }
        let had_sessions = !sessions.is_empty();
        let ids: BTreeSet<_> = sessions.iter().map(|session| session.id.to_string()).collect();
        let (mut lines, status) = self.lines(app, &engine, &sessions, &filter)?;
        let mut listed = Vec::new();
        let moment = engine.journal().freeze().map_err(Error::from)?;
        for session in sessions {
            if let Some(line) = lines.remove(&session.id) {
                listed.push(Listed::new(&engine, session, line));
            }
        }
        drop(moment);
        let projects = projects_of_worktrees(&listed.iter().filter_map(|it| it.project.as_deref()).collect());
        for project in listed.iter_mut().filter_map(|it| it.project.as_mut()) {
            if let Some(main) = projects.get(project) {
                project.clone_from(main);
            }
        }
        match self.sort {
            None => {}
            Some(Order::Cost) => listed.sort_by_key(|it| (it.usd, it.total.usage.prompt())),
            Some(Order::Requests) => listed.sort_by_key(|it| it.total.requests),
            Some(Order::Updated) => listed.sort_by_key(|it| it.session.summary.updated),
            Some(Order::Started) => listed.sort_by_key(|it| it.session.summary.started),
            Some(Order::Project) => listed.sort_by_key(|it| (it.project.clone(), it.session.summary.updated)),
        }
        listed.drain(..listed.len().saturating_sub(self.limit.unwrap_or(usize::MAX)));

        if out.wants_json {
            listed.iter().try_for_each(|session| out.json(session))?;
        } else if !listed.is_empty() {
            let updated = format!("updated ({})", zone.name());
            let headings =
                ["session", "host", "mode", "project", "title", "model", &updated, ">requests", ">cost"];
            let mut total = Total::default();
            for session in listed.iter() {
                total += &session.total;
            }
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
            for note in notes.chain(gaps_in(&total, &Total::default())) {
                tell!("note: {note}");
            }
        } else if had_sessions {
            tell!("note: no session passes the filters");
        }
        Ok(status)
    }

    /// The line of each session that passes the filter.
    fn lines(
        &self,
        app: &App,
        engine: &Engine,
        sessions: &[SessionInfo],
        filter: &Filter,
    ) -> Outcome<(HashMap<SessionId, Line>, Status)> {
        let prices = self.prices.read(app)?;
        if *filter != Filter::default() || self.prices.is_given() {
            let (bills, status) = load_bills(app, engine, sessions)?;
            let ledger = Ledger::new(bills).filtered(filter);
            self.prices.warn_if_unmatched(&prices, ledger.sessions());
            let lines = ledger.sessions().iter().map(|bill| (bill.id.clone(), Line::of(bill, &prices)));
            return Ok((lines.collect(), status));
        }
        let mut worst = Status::Fine;
        let moment = engine.journal().freeze().map_err(Error::from)?;
        let listing = Listing::of(engine, sessions, &prices, |due| {
            let (bills, status) = load_bills(app, engine, due)?;
            worst = worst.max(status);
            Ok::<_, Failure>(bills)
        })?;
        drop(moment);
        if listing.has_new_lines() && worst == Status::Fine {
            // A journal that is busy or read-only is only listed more slowly the next time.
            _ = app.open_for_cache().map(|writable| listing.save(&writable, sessions));
        }
        Ok((listing.lines.into_iter().collect(), worst))
    }
}

impl Listed {
    fn new(engine: &Engine, mut session: SessionInfo, line: Line) -> Self {
        session.summary.requests = line.total.requests;
        session.summary.usage = Usage { cost: line.host_cost, ..line.total.usage };
        Self {
            session,
            // A damaged text costs only the project or the title. `verify` names it.
            project: line.folder.and_then(|folder| engine.text(&folder).ok()?),
            title: governor_audit::title(engine, &line.opening_prompts).unwrap_or_default(),
            model: line.model,
            usd: line.total.usd,
            total: line.total,
        }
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

fn row(Listed { session, project, title, model, total, .. }: Listed, zone: &TimeZone) -> [String; 9] {
    let SessionInfo { id, summary, .. } = session;
    let mode = if summary.imported { "imported".to_owned() } else { name(&summary.mode) };
    [
        id.to_string(),
        summary.host,
        if summary.forgotten { format!("{mode}, forgotten") } else { mode },
        project.as_deref().map_or("-", |path| folder_name(path).unwrap_or(path)).to_owned(),
        excerpt(title.as_deref().unwrap_or("-"), TITLE_CHARS),
        model.unwrap_or_else(|| "-".to_owned()),
        zone.minute(summary.updated).unwrap_or_else(|| "-".to_owned()),
        total.requests.to_string(),
        total.in_words(),
    ]
}
