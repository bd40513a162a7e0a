//! The arguments of a replay, which `run` and `proxy` share, and what the user is told before and after one.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use governor_audit::describe;
use governor_engine::git::{GitStatus, WorkTree};
use governor_engine::{Access, Bundle};
use governor_hosts::Environment;
use governor_import::read_bundles;
use governor_proxy::{Replay, ReplayOptions, Verdict};
use regex::Regex;

use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::format::count;
use crate::terminal::{confirm, tell};

#[derive(clap::Args)]
#[command(next_help_heading = "Replay")]
pub(crate) struct ReplayArgs {
    /// Answer from a recorded session or a bundle, at no cost. The agent really runs the recorded tool calls
    #[arg(long = "replay", value_name = "SESSION|BUNDLE", conflicts_with = "shadow")]
    pub source: Option<String>,
    /// Answer only the first N requests from the recording, and send the rest to the provider, at your cost
    #[arg(long, value_name = "N", requires = "source", value_parser = request_number)]
    pub until: Option<NonZeroUsize>,
    /// Add this hint for the model after request N
    #[arg(long, value_name = "TEXT", requires = "until", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    note: Option<String>,
    /// Take the recorded results in place of what the tools print now
    #[arg(long, requires = "source")]
    recorded_results: bool,
    /// Pass over text that matches. It can be given several times
    #[arg(long, value_name = "REGEX", requires = "source")]
    ignore: Vec<Regex>,
    /// Only report the requests that differ or never come
    #[arg(long, requires = "source")]
    loose: bool,
    /// Do not ask before it starts
    #[arg(long, short, requires = "source")]
    yes: bool,
}

/// A replay that the user has agreed to.
pub(crate) struct Prepared {
    pub replay: Replay,
    pub bundles: Vec<Bundle>,
}

impl ReplayArgs {
    /// The replay, if one was asked for. `agent` says where the agent runs, if that is known.
    pub(crate) fn prepare(
        &self,
        app: &App,
        agent: Option<&Environment>,
        is_coding_host: bool,
    ) -> Outcome<Option<Prepared>> {
        let Some(source) = &self.source else { return Ok(None) };
        let is_bundle = crate::batches::is_bundle(source);
        let bundles =
            if is_bundle { self.read_recording(app, Path::new(source))? } else { export(app, source)? };
        let options = ReplayOptions {
            ignore: self.ignore.clone(),
            is_loose: self.loose,
            uses_recorded_results: self.recorded_results,
            until: self.until,
            note: self.note.clone(),
            folder: agent.map(|agent| agent.folder.to_string_lossy().into_owned()),
            home: agent.map(|agent| agent.home.to_string_lossy().into_owned()),
            root: agent
                .and_then(|agent| WorkTree::around(&agent.folder))
                .map(|tree| tree.root().to_string_lossy().into_owned()),
            report: Arc::new(|difference| tell!("governor: {difference}")),
        };
        let replay = Replay::new(&bundles, options)?;

        tell!(
            "governor: this is a replay. The agent really runs the recorded tool calls, with your permissions."
        );
        if let Some(until) = self.until {
            tell!("governor: after request {until}, the requests go to the provider, at your cost.");
        }
        if let Some((recorded, agent)) = replay.circumstances().git.zip(agent) {
            warn_of_other_files(&recorded, GitStatus::of(&agent.folder).as_ref());
        }
        if (is_bundle || is_coding_host) && !self.yes && !confirm()? {
            return Err(bad_input!("nothing was replayed; --yes agrees without being asked"));
        }
        // The live requests build on the recorded session's edits, and the model may recall its texts.
        if is_bundle && self.until.is_some() {
            let mut engine = app.open(Access::Create)?;
            for bundle in &bundles {
                engine.maintenance().import_bundle(bundle)?;
            }
        }
        Ok(Some(Prepared { replay, bundles }))
    }

    /// The bundles in a file. A second try builds on the journal's own copy if there is one, whose keys are not masked.
    fn read_recording(&self, app: &App, path: &Path) -> Outcome<Vec<Bundle>> {
        let bundles = read_bundles(path).map_err(|error| {
            bad_input!("{error}\nhint: a replay needs a session that `governor run` has recorded, or its bundle from `governor export`")
        })?;
        let own =
            self.until.and(bundles.first()).and_then(|first| export(app, first.session().as_str()).ok());
        Ok(own.filter(|own| own[0].session() == bundles[0].session()).unwrap_or(bundles))
    }

    /// Tells how a replay went, and whether it has passed.
    pub(crate) fn judge(&self, verdict: Verdict) -> Status {
        let Verdict { matched, differed, was_stopped, missing, next_run, went_on } = verdict;
        let mut line = format!("governor: {} as recorded", count(matched, "request"));
        if differed > 0 {
            line += &format!(", {differed} different");
        }
        if let Some(first) = missing.first() {
            line += &format!(", {} never came (the first is {first})", missing.len());
        }
        tell(line);
        if let Some(request) = next_run {
            tell!(
                "governor: the recording goes on with another command, at request {request}. Replay it again with that command."
            );
        } else if let Some(until) = self.until
            && !went_on
            && !was_stopped
            && missing.is_empty()
        {
            let note = if self.note.is_some() { ", so the note was not sent" } else { "" };
            tell!(
                "governor: the agent did not go on after request {until}{note}. To change that reply, stop one request earlier."
            );
            return Status::CheckFailed;
        }
        if was_stopped && !self.recorded_results && self.until.is_none() {
            tell!(
                "hint: --recorded-results passes over what the tools print, and --loose goes on after any difference"
            );
        } else if was_stopped {
            tell!("hint: --loose goes on after a difference");
        }
        Status::of_check(self.loose || (!was_stopped && missing.is_empty()))
    }
}

fn export(app: &App, name: &str) -> Outcome<Vec<Bundle>> {
    let engine = app.open(Access::ReadOnly)?;
    Ok(engine.export_with_linked(&crate::journal::find_session(app, &engine, name)?.id)?)
}

fn request_number(number: &str) -> Result<NonZeroUsize, &'static str> {
    number
        .trim()
        .parse()
        .map_err(|_| "give the number of a request, from 1; `governor request SESSION` lists them")
}

fn warn_of_other_files(recorded: &GitStatus, present: Option<&GitStatus>) {
    if present != Some(recorded) {
        let here = present.map_or("in no git repository".to_owned(), describe::commit);
        tell!(
            "governor: warning: the recording began {}. This folder is {here}.",
            describe::commit(recorded)
        );
    } else if !recorded.clean {
        tell!(
            "governor: warning: the recording began with uncommitted changes, which may not be those in this folder."
        );
    }
}
