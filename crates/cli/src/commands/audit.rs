//! `governor audit`.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use governor_core::{PolicyTable, SessionId};
use governor_engine::audit::{Audit, Scenario};
use governor_engine::{Access, Engine, Error, ImportOutcome, Imported, JournalError, SessionInfo};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::importer::{Imports, import};
use crate::policies::PolicyArgs;
use crate::report::{Findings, Page, Sum, print_sum};
use crate::terminal::{Out, inline, tell};

/// Show where the context and the money went, and what the policy saved or would save
///
/// Transcripts are imported first. With nothing named, the hosts' usual folders are offered.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Transcripts, bundles, folders of them, or sessions in the journal, with their sub-agents
    #[arg(value_name = "PATH|SESSION")]
    names: Vec<PathBuf>,
    /// Also write the audit as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Leave out all source text, paths and commands, for sharing
    #[arg(long)]
    no_text: bool,
    #[command(flatten)]
    policy: PolicyArgs,
}

#[derive(Default)]
struct Chosen {
    sessions: Vec<SessionId>,
    /// Transcripts that an earlier command imported. Their audit must not depend on the policy that it used.
    under_other_policy: BTreeSet<SessionId>,
    status: Status,
}

impl Args {
    pub(crate) fn run(mut self, app: &App, out: &mut Out) -> Outcome {
        let policies = self.policy.table()?;
        if self.names.is_empty() {
            self.names = offer_usual_folders()?;
            if self.names.is_empty() {
                return Ok(Status::Fine);
            }
        }
        self.html.iter().try_for_each(|file| app.refuse_to_overwrite_journal(file))?;
        let mut page = self.html.as_deref().map(Page::create).transpose()?;
        let Chosen { sessions, under_other_policy, mut status } = self.gather(app, &policies)?;
        if sessions.is_empty() {
            return Ok(status);
        }
        let (engine, mut sum) = (app.open(Access::ReadOnly)?, Sum::default());
        status = status.max(for_each_session(app, &sessions, |session| {
            let findings =
                self.audit(&engine, session, &policies, under_other_policy.contains(session), page.as_mut())?;
            if app.json {
                out.json(&findings)?;
            }
            sum.add(findings);
            Ok(())
        })?);
        if sum.is_empty() {
            return Ok(status);
        }
        page.map(|page| page.finish(&sum)).transpose()?;
        if !app.json {
            print_sum(out, &sum)?;
        }
        Ok(status)
    }

    /// The sessions that were named and those of the paths that were, each once.
    fn gather(&self, app: &App, policies: &PolicyTable) -> Outcome<Chosen> {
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
        if !paths.is_empty() {
            let Imports { sessions, status } =
                import(app, &paths, policies.clone(), self.policy.phase.clone())?;
            for (_, Imported { session, outcome, other_policy, .. }) in sessions {
                if other_policy && outcome != ImportOutcome::Live {
                    chosen.under_other_policy.insert(session.clone());
                }
                chosen.sessions.push(session);
            }
            chosen.status = chosen.status.max(status);
        }
        let mut seen = BTreeSet::new();
        chosen.sessions.retain(|session| seen.insert(session.clone()));
        Ok(chosen)
    }

    fn audit(
        &self,
        engine: &Engine,
        session: &SessionId,
        policies: &PolicyTable,
        under_other_policy: bool,
        page: Option<&mut Page>,
    ) -> Outcome<Findings> {
        let history = engine.history(session)?;
        let mut audit = Audit::new(session.clone(), &history);
        if self.no_text {
            audit = audit.without_text();
        }
        let asked = under_other_policy || self.policy.policy.is_some() || self.policy.phase.is_some();
        let usual = if under_other_policy { "default" } else { &audit.setup().phase };
        let phase = self.policy.phase.as_deref().unwrap_or(usual);
        let what_if = asked && *policies.get(phase) != audit.setup().policy;
        if what_if {
            let mut scenario = Scenario::default();
            (scenario.policies, scenario.phase) = (Some(policies.clone()), Some(phase.to_owned()));
            audit = decide_anew(&audit, &scenario)?;
        }
        let findings = Findings::of(&audit, what_if);
        page.map(|page| page.add(&audit, &findings)).transpose()?;
        Ok(findings)
    }
}

pub(super) fn decide_anew<'a>(audit: &Audit<'a>, scenario: &Scenario) -> Outcome<Audit<'a>> {
    audit.under(scenario).map_err(|_| Failure::Forgotten(audit.session().clone()))
}

/// Visits sessions behind a progress bar. One that is damaged or forgotten is reported, and the rest go on.
pub(super) fn for_each_session(
    app: &App,
    sessions: &[SessionId],
    mut visit: impl FnMut(&SessionId) -> Outcome<()>,
) -> Outcome {
    let style =
        ProgressStyle::with_template("auditing  {bar:30} {pos}/{len} sessions").map_err(Failure::input)?;
    let progress = if app.json { ProgressBar::hidden() } else { ProgressBar::new(sessions.len() as u64) };
    let progress = progress.with_style(style).with_finish(ProgressFinish::AndClear);
    let mut status = Status::Fine;
    for session in sessions {
        if let Err(failure) = visit(session) {
            let concerns_only_it = match &failure {
                Failure::Engine(error) => error.is_damage() || matches!(error, Error::Unreadable { .. }),
                failure => matches!(failure, Failure::Forgotten(_)),
            };
            if !concerns_only_it {
                return Err(failure);
            }
            status = status.max(progress.suspend(|| app.report(&failure)));
        }
        progress.inc(1);
    }
    Ok(status)
}

/// A session and its sub-agents. If `last` is one of those, it stands for them all.
fn with_sub_agents(app: &App, name: &Path) -> Outcome<Vec<SessionId>> {
    let find = |engine: Engine| {
        let SessionInfo { id, summary, .. } = engine.find_session(&name.to_string_lossy())?;
        let main = match summary.parent.filter(|parent| id.as_str().starts_with(&format!("{parent}/"))) {
            Some(parent) if name == "last" && engine.session(&parent)?.is_some() => parent,
            _ => id,
        };
        let sub_agents = engine.sub_agents(&main)?.into_iter().map(|session| session.id);
        Ok(std::iter::once(main).chain(sub_agents).collect())
    };
    app.open(Access::ReadOnly).and_then(find).map_err(|failure| match failure {
        Failure::Engine(Error::UnknownSession(_) | Error::Journal(JournalError::Missing)) => {
            Failure::in_file(name, "there is no such file or folder, and no such session in the journal")
        }
        failure => failure,
    })
}

/// The hosts' folders, if the user wants them read. Nothing is read unasked: a script only gets their names.
fn offer_usual_folders() -> Outcome<Vec<PathBuf>> {
    let usual = std::env::home_dir()
        .map(|home| governor_hosts::transcript_folders(&home, |name| std::env::var_os(name)));
    let folders: Vec<_> = usual.into_iter().flatten().filter(|(_, folder)| folder.is_dir()).collect();
    if folders.is_empty() {
        return Err(Failure::input(
            "pi, Claude Code and Codex have no sessions in their usual folders: name a transcript, folder or session",
        ));
    }
    tell("The hosts keep their sessions here:");
    for (host, folder) in &folders {
        tell(format_args!("  {host:<12} {}", inline(&folder.to_string_lossy())));
    }
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        tell("To audit any of them: governor audit FOLDER");
        return Ok(Vec::new());
    }
    tell("Import them into the journal and audit them? [y/N]");
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    let wanted = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    Ok(folders.into_iter().filter(|_| wanted).map(|(_, folder)| folder).collect())
}
