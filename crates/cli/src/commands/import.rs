//! `governor import`, and the importing that `audit` does first.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use governor_core::PolicyTable;
use governor_engine::{Access, Engine, Error, ImportOutcome, Imported, JournalError};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::policies::PolicyArgs;
use crate::sources::{self, Content, Source};
use crate::terminal::{Out, inline, tell};

/// A file's first few warnings say what is wrong with it; a million would only hide that.
const WARNINGS_SHOWN: usize = 20;

/// Govern transcripts into the journal, in shadow mode, or copy bundles into it
///
/// The format is recognised from the content. Importing a file again appends only what is new.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Transcripts, bundles, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Compile a shadow manifest with this budget for each request
    #[arg(long, value_name = "TOKENS")]
    shadow_budget: Option<NonZeroU32>,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let mut policies = self.policy.table()?;
        policies.update_all(|policy| {
            policy.shadow_budget_tokens = self.shadow_budget.or(policy.shadow_budget_tokens)
        });
        let Imports { sessions, status } = import(app, &self.paths, policies, self.policy.phase)?;
        for (path, Imported { session, outcome, appended, other_policy, .. }) in &sessions {
            if *other_policy && *outcome != ImportOutcome::Live {
                tell(format_args!(
                    "note: {session} keeps the policy that it was imported with; `audit` and `whatif` try another"
                ));
            }
            if app.json {
                let path = path.to_string_lossy();
                out.json(
                    &json!({"path": path, "session": session, "outcome": outcome, "appended": appended}),
                )?;
                continue;
            }
            let what = match outcome {
                ImportOutcome::New => format!("imported, {}", count(*appended, "event")),
                ImportOutcome::Grown => format!("grown by {}", count(*appended, "event")),
                ImportOutcome::Live => "governed live, so not counted again".to_owned(),
                _ => "nothing new".to_owned(),
            };
            out.line(format_args!("{}  {what}", inline(session.as_str())))?;
        }
        Ok(status)
    }
}

/// The sessions of the files that could be read, and whether all could.
#[derive(Default)]
pub(crate) struct Imports {
    pub sessions: Vec<(PathBuf, Imported)>,
    pub status: Status,
}

/// Imports files and folders. A bad file is reported and the rest go on; a bad journal ends it.
pub(crate) fn import(
    app: &App,
    paths: &[PathBuf],
    policies: PolicyTable,
    phase: Option<String>,
) -> Outcome<Imports> {
    let sources = sources::find(paths);
    let style = ProgressStyle::with_template("importing {bar:30} {pos}/{len} files");
    let progress = ProgressBar::new(sources.len() as u64).with_style(style.map_err(Failure::input)?);
    let mut importer = Importer { app, progress, policies, phase, engine: None, done: Imports::default() };
    let mut unrelated = 0;
    thread::scope(|scope| {
        // The next file is parsed while this one is governed.
        let (sender, parsed) = mpsc::sync_channel(0);
        scope.spawn(move || {
            sources.into_iter().try_for_each(|source| sender.send(source.and_then(Source::read)).ok())
        });
        for file in parsed {
            match file {
                Ok((_, Content::Unrelated)) => unrelated += 1,
                Ok((path, content)) => importer.take(&path, content)?,
                Err(failure) => importer.complain(&failure),
            }
            importer.progress.inc(1);
        }
        Outcome::Ok(())
    })?;
    importer.progress.finish_and_clear();
    if unrelated > 0 {
        tell(format_args!("note: passed over {} with no transcript", count(unrelated, "JSON file")));
    }
    if importer.done.sessions.is_empty() && importer.done.status == Status::Fine {
        return Err(Failure::input("there is no session in what was named"));
    }
    Ok(importer.done)
}

struct Importer<'a> {
    app: &'a App,
    progress: ProgressBar,
    policies: PolicyTable,
    phase: Option<String>,
    /// Opened for the first good file, so that a bad one creates no journal.
    engine: Option<Engine>,
    done: Imports,
}

impl Importer<'_> {
    fn take(&mut self, path: &Path, content: Content) -> Outcome<()> {
        match content {
            Content::Unrelated => {}
            Content::Bundles(bundles) => {
                for bundle in bundles {
                    let outcome = self.engine()?.import_bundle(&bundle);
                    self.note(path, outcome)?;
                }
            }
            Content::Transcript(transcript) => {
                self.warn(path, &transcript.warnings);
                for recording in transcript.sessions {
                    let steps: Vec<_> =
                        recording.steps.into_iter().map(|step| (step.at, step.input)).collect();
                    let outcome =
                        self.engine()?.import(&recording.id, (recording.started, recording.start), &steps);
                    if let Ok(Imported { session, outcome: ImportOutcome::New, .. }) = &outcome
                        && *session != recording.id
                    {
                        self.warn(
                            path,
                            &[format!(
                                "it no longer matches session {}, so it becomes {session}",
                                recording.id
                            )],
                        );
                    }
                    self.note(path, outcome)?;
                }
            }
        }
        Ok(())
    }

    fn engine(&mut self) -> Outcome<&mut Engine> {
        let engine = match self.engine.take() {
            Some(engine) => engine,
            None => self
                .app
                .open(Access::Create)?
                .with_policies(self.policies.clone())
                .with_phase(self.phase.clone()),
        };
        Ok(self.engine.insert(engine))
    }

    fn note(&mut self, path: &Path, outcome: Result<Imported, Error>) -> Outcome<()> {
        match outcome {
            Ok(imported) => {
                self.warn(path, &imported.refusals);
                self.done.sessions.push((path.to_owned(), imported));
            }
            Err(Error::Journal(JournalError::Damaged(damage))) => {
                self.complain(&Failure::Other(Status::CheckFailed, format!("{}: {damage}", path.display())));
            }
            Err(
                error @ (Error::Journal(JournalError::TooLarge(_))
                | Error::BadInput(_)
                | Error::Unreadable { .. }),
            ) => {
                self.complain(&Failure::in_file(path, error));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn warn(&self, path: &Path, warnings: &[impl std::fmt::Display]) {
        let warn = |warning: &dyn std::fmt::Display| {
            self.progress.suspend(|| tell(format_args!("warning: {}: {warning}", path.display())));
        };
        warnings.iter().take(WARNINGS_SHOWN).for_each(|warning| warn(warning));
        if warnings.len() > 1 {
            warn(&format_args!("{} skipped in all", warnings.len()));
        }
    }

    fn complain(&mut self, failure: &Failure) {
        self.done.status = self.done.status.max(self.progress.suspend(|| failure.report(self.app)));
    }
}
