//! `governor audit`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use governor_audit::session::{Audit, Scenario};
use governor_audit::summary::{BeforeAndAfter, ComparisonSummary};
use governor_audit::{
    Filter, GroupBy, Ledger, PriceList, Report, SessionBill, SessionReport, TimeZone, Total, policy_groups,
};
use governor_core::{PolicyTable, SessionId, Timestamp};
use governor_engine::{Access, Engine};
use governor_import::{Import, Purpose};
use governor_page::{Draft, PageFile};

use crate::app::{App, now};
use crate::batches::Batch;
use crate::escape::tell;
use crate::failure::{Failure, Outcome, Status};
use crate::filters::{FilterArgs, PriceArgs};
use crate::importing::{self, import_counted};
use crate::journal::with_sub_agents;
use crate::policies::PolicyArgs;
use crate::report::{print_before_and_after, print_comparison, print_findings, print_groups, print_report};
use crate::sharing::{SharingArgs, tell_of_masked};
use crate::terminal::Out;
use crate::usual_folders::{NO_SESSIONS, usual_folders};

const GROUPS: [&str; 8] = ["day", "week", "month", "project", "model", "host", "session", "policy"];

/// How far a report looks back if nothing is named: 30 days.
const RECENT_MILLISECONDS: i64 = 30 * 24 * 3_600_000;

/// How many sessions wait in memory, with their texts, to be written to the page in order.
const SESSIONS_AT_ONCE: usize = 16;

/// Show what sessions cost, why, and what to change
///
/// Transcripts are imported first. With nothing named, the hosts' usual folders and the journal are read. The report is
/// then on the last 30 days, unless you give --since, --until, --by or --html.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Transcripts, bundles, folders of them, or sessions in the journal, with their sub-agents
    #[arg(value_name = "PATH|SESSION")]
    names: Vec<PathBuf>,
    /// Give only requests, tokens and dollars, in groups. Name several to combine them. `policy` alone compares the groups
    #[arg(long, value_name = "KEY,…", value_delimiter = ',', ignore_case = true, conflicts_with_all = ["html", "findings"])]
    #[arg(value_parser = PossibleValuesParser::new(GROUPS).try_map(|key| key.parse::<GroupBy>()))]
    by: Vec<GroupBy>,
    /// Give only the findings
    #[arg(long)]
    findings: bool,
    /// Set the time before this day or RFC 3339 time beside the time from then on
    #[arg(long, value_name = "DATE", conflicts_with_all = ["by", "html", "findings"])]
    compare: Option<String>,
    /// Also write the audit as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Leave out all source text, paths and commands, for sharing
    #[arg(long)]
    no_text: bool,
    #[command(flatten)]
    sharing: SharingArgs,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

/// The sessions that a command line means.
#[derive(Default)]
struct Chosen {
    sessions: Vec<SessionId>,
    /// Those of them that were named by their transcripts.
    from_files: BTreeSet<SessionId>,
    status: Status,
}

/// What the audit of every session needs.
struct Auditor<'a> {
    args: &'a Args,
    policies: &'a PolicyTable,
    prices: &'a PriceList,
    zone: &'a TimeZone,
    from_files: BTreeSet<SessionId>,
    /// The sessions' own JSON lines are printed, and not their sum.
    prints_lines: bool,
    page: Option<PageFile<'a>>,
}

impl Args {
    pub(crate) fn run(mut self, app: &App, out: &mut Out) -> Outcome {
        let (policies, (mut filter, zone)) = (self.policy.table()?, self.filter.resolve()?);
        let prices = self
            .prices
            .read(app)?
            .with_policy(policies.get(self.policy.phase.as_deref().unwrap_or("default")));
        let compares_policies = self.by == [GroupBy::Policy];
        let nothing_named = self.names.is_empty();
        let date = self.compare.as_deref().map(|date| zone.span_of(date)).transpose();
        let date =
            date.map_err(|error| Failure::input(format_args!("--compare: {error}")))?.map(|(start, _)| start);
        let is_recent = nothing_named
            && self.by.is_empty()
            && self.html.is_none()
            && filter.since.or(filter.until).is_none();
        if is_recent {
            filter.since = Some(Timestamp(date.unwrap_or_else(now).0 - RECENT_MILLISECONDS));
        }
        if nothing_named {
            self.names = usual_folders()?.into_iter().map(|(_, path)| path).collect();
        }
        self.html.iter().try_for_each(|file| app.refuse_to_overwrite_journal(file))?;
        let create = |file| PageFile::create(file, &prices, &zone, self.sharing.secrets());
        let page = self.html.as_deref().map(create).transpose().map_err(|error| self.page_failure(error))?;

        let Chosen { sessions, from_files, status } = self.gather(app, &policies, nothing_named, &filter)?;
        if sessions.is_empty() {
            return if nothing_named && status == Status::Fine {
                Err(Failure::input(NO_SESSIONS))
            } else {
                Ok(status)
            };
        }
        let batch = Batch { engine: app.open(Access::ReadOnly)?, sessions };
        let (ledger, read) = batch.ledger(app)?;
        let (ledger, status) = (ledger.filtered(&filter), status.max(read));
        self.prices.warn_if_unmatched(&prices, ledger.sessions());
        let ledger = if self.no_text { ledger.without_text() } else { ledger };
        if ledger.sessions().is_empty() {
            if status == Status::Fine {
                tell(match is_recent {
                    true => {
                        "note: there is no request in the last 30 days; give --since DATE to look further back"
                    }
                    false => "note: no request passes the filters",
                });
            }
            return Ok(status);
        } else if !self.by.is_empty() && !compares_policies {
            let mut seen = BTreeSet::new();
            self.by.retain(|key| seen.insert(*key));
            return print_groups(out, app, &ledger, &self.by, &prices, &zone).map(|()| status);
        }
        let prints_lines = app.json && !self.findings && date.is_none() && !compares_policies;
        let mut auditor = Auditor {
            args: &self,
            policies: &policies,
            prices: &prices,
            zone: &zone,
            from_files,
            prints_lines,
            page,
        };
        if compares_policies {
            return Ok(status.max(auditor.compare_policies(app, out, &batch, &ledger)?));
        } else if let Some(date) = date {
            return Ok(status.max(auditor.compare(app, out, &batch, &ledger, date)?));
        }
        let (mut report, audited) = auditor.report(app, out, &batch, &ledger)?;
        if is_recent && !app.json {
            tell("note: this is the last 30 days; --since DATE gives another period");
        }
        // Days without any work are part of the period too.
        report.period =
            filter.since.map(|since| (since, filter.until.unwrap_or_else(now).min(now()))).or(report.period);
        auditor.print(app, out, &report)?;
        Ok(status.max(audited))
    }

    fn page_failure(&self, error: std::io::Error) -> Failure {
        Failure::in_file(&self.html.clone().unwrap_or_default(), error)
    }

    /// The sessions that were named and those of the paths that were, each once.
    fn gather(
        &self,
        app: &App,
        policies: &PolicyTable,
        nothing_named: bool,
        filter: &Filter,
    ) -> Outcome<Chosen> {
        let (mut paths, mut chosen) = (Vec::new(), Chosen::default());
        for name in &self.names {
            if name.try_exists().unwrap_or(true) {
                paths.push(name.clone());
                continue;
            }
            match with_sub_agents(app, name) {
                Ok(sessions) => chosen.sessions.extend(sessions),
                Err(failure) => chosen.status = chosen.status.max(app.report(&failure)),
            }
        }
        // Counting a transcript is quick, and shows whether it has a request in the period and must be imported.
        let counts_first = nothing_named && filter.since.is_some();
        if !paths.is_empty() {
            let purpose = if self.by.is_empty() && !counts_first { Purpose::Audit } else { Purpose::Count };
            let (policies, phase) = (policies.clone(), self.policy.phase.clone());
            let import = Import { purpose, policies, phase, restore: false, in_usual_folders: nothing_named };
            let (imports, status) = importing::import(app, &import, &paths)?;
            chosen.from_files.extend(imports.sessions.iter().cloned());
            chosen.sessions.extend(imports.sessions);
            chosen.status = chosen.status.max(status);
        }
        if nothing_named && app.journal_path()?.exists() {
            if counts_first && self.by.is_empty() {
                let counted =
                    Batch { engine: app.open(Access::ReadOnly)?, sessions: chosen.sessions.clone() };
                let in_period = counted.ledger(app)?.0.filtered(filter);
                let wanted: BTreeSet<_> = in_period.sessions().iter().map(|session| &session.id).collect();
                import_counted(app, |session| wanted.contains(session))?;
            } else {
                import_counted(app, |_| self.by.is_empty())?;
            }
            // Saving the roll-ups only makes the next report quicker, so a journal that is busy or read-only is fine.
            _ = app.open(Access::Brief).and_then(|engine| Ok(engine.save_rollups()?));
            chosen
                .sessions
                .extend(app.open(Access::ReadOnly)?.sessions()?.into_iter().map(|session| session.id));
        }
        let mut seen = BTreeSet::new();
        chosen.sessions.retain(|session| seen.insert(session.clone()));
        Ok(chosen)
    }
}

impl Auditor<'_> {
    fn compare_policies(self, app: &App, out: &mut Out, batch: &Batch, ledger: &Ledger) -> Outcome {
        let live: Vec<_> = ledger.sessions().iter().filter(|bill| bill.group.is_some()).collect();
        let (reports, status) =
            batch.audit_each(app, &live, |engine, bill| Ok(self.audit(engine, bill)?.0))?;
        let groups = policy_groups(ledger, &reports);
        if groups.is_empty() {
            tell("note: none of these sessions ran under the governor, so they have no policy to compare");
        } else if app.json {
            groups.iter().try_for_each(|group| out.json(group))?;
        } else {
            print_comparison(out, ComparisonSummary::of_groups(&groups))?;
        }
        Ok(status)
    }

    fn compare(
        mut self,
        app: &App,
        out: &mut Out,
        batch: &Batch,
        ledger: &Ledger,
        date: Timestamp,
    ) -> Outcome {
        let mut report = |since, until| {
            self.report(
                app,
                out,
                batch,
                &ledger.clone().filtered(&Filter { since, until, ..Filter::default() }),
            )
        };
        let ((before, of_before), (after, of_after)) =
            (report(None, Some(Timestamp(date.0 - 1)))?, report(Some(date), None)?);
        let name = self.args.compare.as_deref().unwrap_or_default().trim();
        if before.sessions == 0 || after.sessions == 0 {
            let side = if before.sessions == 0 { "before" } else { "on or after" };
            return Err(Failure::input(format_args!("--compare: there is no request {side} {name}")));
        }
        let change = BeforeAndAfter::of(&before, &after);
        if app.json { out.json(&change) } else { print_before_and_after(out, name, &change) }?;
        Ok(of_before.max(of_after))
    }

    fn report(
        &mut self,
        app: &App,
        out: &mut Out,
        batch: &Batch,
        ledger: &Ledger,
    ) -> Outcome<(Report, Status)> {
        let mut bills: Vec<_> = ledger.sessions().iter().enumerate().collect();
        if self.page.is_some() {
            // The page has room for the details of only so many sessions, so the dearest go first.
            let cost = |bill: &SessionBill| Total::of(bill, &bill.requests, self.prices);
            bills.sort_by_cached_key(|(_, bill)| Reverse((cost(bill).usd, cost(bill).usage.prompt())));
        }
        let (mut sessions, mut status) = (Vec::new(), Status::Fine);
        for chunk in bills.chunks(if self.page.is_some() { SESSIONS_AT_ONCE } else { usize::MAX }) {
            let (audited, of_chunk) = batch.audit_each(app, chunk, |engine, (position, bill)| {
                Ok((*position, self.audit(engine, bill)?))
            })?;
            status = status.max(of_chunk);
            for (position, (session, draft)) in audited {
                if let Some((page, draft)) = self.page.as_mut().zip(draft) {
                    page.add(draft, bills.len()).map_err(|error| self.args.page_failure(error))?;
                }
                sessions.push((position, session));
            }
        }
        sessions.sort_by_key(|(position, _)| *position);

        let mut report = Report::default();
        for (_, session) in sessions {
            if self.prints_lines {
                out.json(&session)?;
            }
            report.add(session);
        }
        Ok((report, status))
    }

    fn print(self, app: &App, out: &mut Out, report: &Report) -> Outcome<()> {
        if report.sessions == 0 {
            return Ok(());
        }
        if let Some(page) = self.page {
            tell_of_masked(
                page.finish(report, !self.args.no_text).map_err(|error| self.args.page_failure(error))?,
            );
        }
        match (self.args.findings, app.json) {
            (true, true) => report.findings().iter().try_for_each(|finding| out.json(finding)),
            (true, false) => print_findings(out, report),
            (false, true) => Ok(()),
            (false, false) => print_report(out, report),
        }
    }

    fn audit(&self, engine: &Engine, bill: &SessionBill) -> Outcome<(SessionReport, Option<Draft>)> {
        let history = engine.history(&bill.id)?;
        let mut audit = Audit::new(bill, &history, self.prices);
        if self.args.no_text {
            audit = audit.without_text();
        }
        // The audit of a transcript must not depend on the policy under which an earlier command imported it.
        let is_transcript = self.from_files.contains(&bill.id) && audit.setup().imported;
        let PolicyArgs { policy, phase, .. } = &self.args.policy;
        let phase_name =
            phase.as_deref().unwrap_or(if is_transcript { "default" } else { &audit.setup().phase });
        let is_asked = policy.is_some() || phase.is_some();
        let is_forgotten =
            || engine.session(&bill.id).is_ok_and(|it| it.is_some_and(|it| it.summary.forgotten));
        let what_if = *self.policies.get(phase_name) != audit.setup().policy
            && (is_asked || (is_transcript && !is_forgotten()));
        let mut scenario = Scenario { can: audit.abilities_under_run(), ..Scenario::default() };
        if what_if {
            (scenario.policies, scenario.phase) = (Some(self.policies.clone()), Some(phase_name.to_owned()));
            audit = decide_anew(&audit, &scenario)?;
        } else {
            audit = audit.under_run();
        }

        let mut report = SessionReport::of(&audit, bill, self.prices, what_if);
        report.day = self.zone.day(report.started).map(|day| day.to_string());
        report.title = governor_audit::title(engine, bill)?;
        let draft = |page: &PageFile<'_>| {
            Outcome::Ok(page.draft(&audit, &history, bill, &report, &engine.request_events(&bill.id)?))
        };
        let draft = self.page.as_ref().map(draft).transpose()?;
        Ok((report, draft))
    }
}

pub(super) fn decide_anew<'a>(audit: &Audit<'a>, scenario: &Scenario) -> Outcome<Audit<'a>> {
    audit.under(scenario).map_err(|_| Failure::Forgotten(audit.session().clone()))
}
