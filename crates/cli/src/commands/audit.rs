//! `governor audit`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use governor_audit::story::PromptOwners;
use governor_audit::summary::{BeforeAndAfter, ComparisonSummary};
use governor_audit::{Auditor, Filter, GroupBy, Ledger, PolicyChoice, Report, SessionReport, policy_groups};
use governor_core::{PolicyTable, SessionId, Timestamp};
use governor_engine::Access;
use governor_import::{Import, Purpose};
use governor_page::{Families, PageFile};
use strum::VariantNames;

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

/// How far a report looks back if nothing is named: 30 days.
const RECENT_MILLISECONDS: i64 = 30 * 24 * 3_600_000;

/// How many sessions wait in memory, with their texts, to be written to the page in order.
const SESSIONS_AT_ONCE: usize = 16;

/// The sessions of so many of the dearest troubles get their place on the page first.
const TROUBLES_WITH_TEXT: usize = 10;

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
    #[arg(value_parser = PossibleValuesParser::new(GroupBy::VARIANTS).try_map(|key| key.parse::<GroupBy>()))]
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

/// One run of the command, once its sessions are known.
struct Reporter<'a> {
    app: &'a App,
    batch: &'a Batch,
    args: &'a Args,
    auditor: &'a Auditor,
    /// The sessions' own JSON lines are printed, and not their sum.
    prints_lines: bool,
    page: Option<PageFile>,
}

impl Args {
    pub(crate) fn run(mut self, app: &App, out: &mut Out) -> Outcome {
        let policies = self.policy.table()?;
        let (mut filter, zone) = self.filter.resolve()?;
        let prices = self
            .prices
            .read(app)?
            .with_policy(policies.get(self.policy.phase.as_deref().unwrap_or("default")));
        let compares_policies = self.by == [GroupBy::Policy];
        // A prompt's number means something only in its session.
        if self.by.contains(&GroupBy::Prompt) && !self.by.contains(&GroupBy::Session) {
            self.by
                .insert(self.by.iter().take_while(|key| **key != GroupBy::Prompt).count(), GroupBy::Session);
        }
        let mut seen = BTreeSet::new();
        self.by.retain(|key| seen.insert(*key));
        let nothing_named = self.names.is_empty();
        let date = self.compare.as_deref().map(|date| zone.span_of(date)).transpose();
        let date = date.map_err(|error| bad_input!("--compare: {error}"))?.map(|(start, _)| start);
        let is_recent = nothing_named
            && self.by.is_empty()
            && self.html.is_none()
            && filter.since.or(filter.until).is_none();
        if is_recent {
            filter.since = Some(Timestamp(date.unwrap_or_else(now).0 - RECENT_MILLISECONDS));
        }
        let environment = crate::hosts::environment()?;
        if nothing_named {
            self.names = governor_hosts::transcript_paths(&environment);
        }
        self.html.iter().try_for_each(|file| app.refuse_to_overwrite_journal(file))?;
        let create = |file| PageFile::create(file, self.sharing.secrets());
        let page = self.html.as_deref().map(create).transpose().map_err(|error| self.page_failure(error))?;

        let Chosen { sessions, from_files, status } = self.gather(app, &policies, nothing_named, &filter)?;
        if sessions.is_empty() && nothing_named && status == Status::Fine {
            return Err(bad_input!(
                "the hosts have no sessions in their usual folders: name a transcript, folder or session"
            ));
        } else if sessions.is_empty() {
            return Ok(status);
        }
        let batch = Batch { engine: app.open(Access::ReadOnly)?, sessions };
        let (ledger, read) = batch.ledger(app)?;
        let ledger = ledger.filtered(&filter);
        let status = status.max(read);
        self.prices.warn_if_unmatched(&prices, ledger.sessions());
        let ledger = if self.no_text { ledger.without_text() } else { ledger };
        if ledger.sessions().is_empty() {
            if status == Status::Fine {
                tell(if is_recent {
                    "note: there is no request in the last 30 days; give --since DATE to look further back"
                } else {
                    "note: no request passes the filters"
                });
            }
            return Ok(status);
        }
        let prints_lines = out.wants_json && !self.findings && date.is_none() && !compares_policies;
        let is_policy_named = self.policy.policy.is_some() || self.policy.phase.is_some();
        let policies = PolicyChoice::new(policies, self.policy.phase.clone(), is_policy_named, from_files);
        let auditor = &Auditor { prices, zone, policies, hides_text: self.no_text, environment };
        let mut reporter = Reporter { app, batch: &batch, args: &self, auditor, prints_lines, page };
        if compares_policies {
            return Ok(status.max(reporter.compare_policies(out, &ledger)?));
        } else if !self.by.is_empty() {
            return Ok(status.max(reporter.print_groups(out, &ledger)?));
        } else if let Some(date) = date {
            return Ok(status.max(reporter.compare(out, &ledger, date)?));
        }
        let (mut report, audited) = reporter.report(out, &ledger)?;
        if is_recent && !out.wants_json {
            tell!("note: this is the last 30 days; --since DATE gives another period");
        }
        // Days without any work are part of the period too.
        report.period =
            filter.since.map(|since| (since, filter.until.unwrap_or_else(now).min(now()))).or(report.period);
        reporter.print(out, &report)?;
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
        let mut paths = Vec::new();
        let mut chosen = Chosen::default();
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
        let needs_events = self.by.is_empty() || self.by.contains(&GroupBy::Prompt);
        let counts_first = nothing_named && filter.since.is_some();
        if !paths.is_empty() {
            let purpose = match filter.since {
                _ if !needs_events => Purpose::Count,
                Some(since)
                    if counts_first && *filter == (Filter { since: Some(since), ..Filter::default() }) =>
                {
                    Purpose::AuditSince(since)
                }
                _ if counts_first => Purpose::Count,
                _ => Purpose::Audit,
            };
            let policies = policies.clone();
            let phase = self.policy.phase.clone();
            let import = Import { purpose, policies, phase, restore: false, in_usual_folders: nothing_named };
            let (imports, status) = importing::import(app, &import, &paths)?;
            chosen.from_files.extend(imports.sessions.iter().cloned());
            chosen.sessions.extend(imports.sessions);
            chosen.status = chosen.status.max(status);
        }
        if nothing_named && app.journal_path()?.exists() {
            if counts_first && needs_events {
                let counted =
                    Batch { engine: app.open(Access::ReadOnly)?, sessions: chosen.sessions.clone() };
                let in_period = counted.ledger(app)?.0.filtered(filter);
                let wanted: BTreeSet<_> = in_period.sessions().iter().map(|session| &session.id).collect();
                import_counted(app, |session| wanted.contains(session))?;
            } else {
                import_counted(app, |_| needs_events)?;
            }
            // Saving the roll-ups only makes the next report quicker, so a journal that is busy or read-only is fine.
            _ = app.open_for_cache().map(|engine| engine.save_rollups());
            chosen
                .sessions
                .extend(app.open(Access::ReadOnly)?.sessions()?.into_iter().map(|session| session.id));
        }
        let mut seen = BTreeSet::new();
        chosen.sessions.retain(|session| seen.insert(session.clone()));
        Ok(chosen)
    }
}

impl Reporter<'_> {
    fn print_groups(self, out: &mut Out, ledger: &Ledger) -> Outcome {
        let Auditor { prices, zone, .. } = self.auditor;
        let by = &self.args.by;
        if !by.contains(&GroupBy::Prompt) {
            print_groups(out, ledger, by, &ledger.group(by, prices, zone), prices, zone)?;
            return Ok(Status::Fine);
        }
        let bills = Vec::from_iter(ledger.sessions());
        let (rows, status) =
            self.batch.with_rows(self.app, self.auditor, &bills, |bill, rows| (bill, rows))?;
        let prompts = PromptOwners::new(rows.iter().map(|(bill, rows)| (*bill, rows)));
        let mut groups = ledger.group_with_prompts(by, prices, zone, Some(&prompts));
        let mut namer = self.auditor.namer(&self.batch.engine);
        for group in groups.iter_mut() {
            group.add_words(&prompts, &mut namer);
        }
        print_groups(out, ledger, by, &groups, prices, zone)?;
        Ok(status)
    }

    fn compare_policies(self, out: &mut Out, ledger: &Ledger) -> Outcome {
        let live = ledger.sessions().iter().filter(|bill| bill.group.is_some());
        let (reports, status) = self.batch.reports(self.app, self.auditor, live)?;
        let groups = policy_groups(ledger, &reports);
        if groups.is_empty() {
            tell!("note: none of these sessions ran under the governor, so they have no policy to compare");
        } else if out.wants_json {
            groups.iter().try_for_each(|group| out.json(group))?;
        } else {
            print_comparison(out, ComparisonSummary::of_groups(&groups))?;
        }
        Ok(status)
    }

    fn compare(mut self, out: &mut Out, ledger: &Ledger, date: Timestamp) -> Outcome {
        let mut report = |since, until| {
            self.report(out, &ledger.clone().filtered(&Filter { since, until, ..Filter::default() }))
        };
        let (before, of_before) = report(None, Some(Timestamp(date.0 - 1)))?;
        let (after, of_after) = report(Some(date), None)?;
        let name = self.args.compare.as_deref().unwrap_or_default().trim();
        if before.sessions == 0 || after.sessions == 0 {
            let side = if before.sessions == 0 { "before" } else { "on or after" };
            return Err(bad_input!("--compare: there is no request {side} {name}"));
        }
        let change = BeforeAndAfter::of(&before, &after, &self.auditor.environment);
        if out.wants_json { out.json(&change) } else { print_before_and_after(out, name, &change) }?;
        Ok(of_before.max(of_after))
    }

    fn report(&mut self, out: &mut Out, ledger: &Ledger) -> Outcome<(Report, Status)> {
        let (mut sessions, status) = self.batch.reports(self.app, self.auditor, ledger.sessions())?;
        if self.prints_lines {
            for session in &mut sessions {
                session.add_words(&mut self.auditor.namer(&self.batch.engine));
                out.json(session)?;
            }
        }
        let mut namer = self.auditor.namer(&self.batch.engine).keeping_sources();
        let report = Report::of(sessions.iter(), &mut namer);
        if let Some(page) = &mut self.page {
            page.learn_secrets(&namer.take_sources());
        }
        let filled = self.fill_page(ledger, &sessions, &report)?;
        Ok((report, status.max(filled)))
    }

    fn fill_page(&mut self, ledger: &Ledger, reports: &[SessionReport], whole: &Report) -> Outcome {
        let Some(page) = &mut self.page else { return Ok(Status::Fine) };
        let families = Families::new(ledger.sessions(), reports.iter());
        // The page has room for the details of only so many sessions, so the dearest go first, after those
        // to which the list of troubles leads.
        let mut sessions: Vec<_> = families.sessions().collect();
        let troubled: BTreeSet<_> =
            whole.dearest_troubles.iter().take(TROUBLES_WITH_TEXT).map(|it| &it.session).collect();
        sessions.sort_by_key(|(bill, report)| {
            Reverse((troubled.contains(&bill.id), report.total.usd, report.total.usage.prompt()))
        });
        let mut status = Status::Fine;
        for chunk in sessions.chunks(SESSIONS_AT_ONCE) {
            let (drafts, of_chunk) = self.batch.audit_each(self.app, chunk, |engine, (bill, report)| {
                Ok(page.draft(engine, self.auditor, bill, report, &families)?)
            })?;
            status = status.max(of_chunk);
            for draft in drafts {
                page.add(draft, sessions.len()).map_err(|error| self.args.page_failure(error))?;
            }
        }
        Ok(status)
    }

    fn print(self, out: &mut Out, report: &Report) -> Outcome<()> {
        if report.sessions == 0 {
            return Ok(());
        }
        if let Some(page) = self.page {
            tell_of_masked(page.finish(report, self.auditor).map_err(|error| self.args.page_failure(error))?);
        }
        let environment = &self.auditor.environment;
        match (self.args.findings, out.wants_json) {
            (true, true) => report.findings(environment).iter().try_for_each(|finding| out.json(finding)),
            (true, false) => print_findings(out, report, environment),
            (false, true) => Ok(()),
            (false, false) => print_report(out, report, environment),
        }
    }
}
