//! `governor shadow`.

use std::path::{Path, PathBuf};

use governor_core::SessionId;
use governor_core::input::{Mode, Start};
use governor_engine::{Access, Command, StoredManifest};
use governor_shadow::{Compiled, Manifest, Prompt, TextSegment};
use serde_json::{Value, json};

use crate::app::{App, now};
use crate::describe::name;
use crate::failure::{Failure, Outcome, Status};
use crate::files;
use crate::format::{count, table};
use crate::terminal::{Out, inline};

/// Compile, check and show shadow manifests: what a token budget would have kept of a prompt
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Compile a prompt's manifest and receipt, and journal them under its runId
    Compile {
        /// A JSON prompt in segments, or - for stdin
        file: PathBuf,
    },
    /// Check each manifest in a file against its hashes, its selection and its receipt
    Verify {
        /// What `compile --json` or `show --json` printed, or bare manifests; - for stdin
        file: PathBuf,
    },
    /// Rebuild a session's manifests from the journal, and check their hashes
    Show {
        /// An id, a unique prefix, or `last`
        session: String,
        /// The number of a manifest's event, or of its request [default: all]
        seq: Option<u64>,
    },
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        match self.action {
            Action::Compile { file } => compile(&file, app, out).map(|()| Status::Fine),
            Action::Verify { file } => verify(&file, out),
            Action::Show { session, seq } => show(&session, seq, app, out).map(|()| Status::Fine),
        }
    }
}

fn compile(file: &Path, app: &App, out: &mut Out) -> Outcome<()> {
    let prompt: Prompt<TextSegment> = files::json(file)?;
    let manifest = prompt.hashed().compile().map_err(|error| Failure::in_file(file, error))?;
    if prompt.run_id.is_empty() {
        return Err(Failure::in_file(file, "runId: is empty"));
    }
    let mut engine = app.open(Access::Create)?;
    let session = SessionId::from(&prompt.run_id);
    engine.start_if_new(
        &session,
        now(),
        Start { mode: Some(Mode::Shadow), ..Start::new(&prompt.adapter, []) },
    )?;
    engine.handle(&session, now(), Command::Shadow(prompt))?;
    print(manifest, out)
}

fn verify(file: &Path, out: &mut Out) -> Outcome {
    let text = files::json_text(file)?;
    let mut status = None;
    for (document, number) in serde_json::Deserializer::from_str(&text).into_iter::<Value>().zip(1..) {
        let verdict = governor_shadow::verify(&document.map_err(|error| Failure::in_file(file, error))?);
        status = status.max(Some(Status::of_check(verdict.is_ok())));
        match verdict {
            Ok(Manifest { manifest_hash: hash, .. }) => {
                out.json_or_line(&json!({"ok": true, "manifestHash": hash}), format!("ok      {hash}"))
            }
            Err(error) => out.json_or_line(
                &json!({"ok": false, "field": error.field, "problem": error.problem}),
                format!("FAILED  document {number}: {}", inline(&error.to_string())),
            ),
        }?;
    }
    status.ok_or_else(|| Failure::in_file(file, "it holds no manifest"))
}

fn show(session: &str, seq: Option<u64>, app: &App, out: &mut Out) -> Outcome<()> {
    let engine = app.open(Access::ReadOnly)?;
    let id = crate::journal::find_session(app, &engine, session)?.id;
    let history = engine.history(&id)?;
    let mut manifests = history.manifests().peekable();
    if manifests.peek().is_none() {
        return Err(bad_input!(
            "session {id} has no manifests: a session gets them from its start, by shadowBudgetTokens in the policy or by `import --shadow-budget` into a journal that does not have it yet"
        ));
    }
    match seq {
        Some(seq) => {
            let none = || bad_input!("event {seq} has no manifest: `shadow show {id}` lists those that do");
            let stored =
                manifests.find(|stored| (stored.cause..=stored.seq).contains(&seq)).ok_or_else(none)?;
            print(rebuild(&stored)?, out)
        }
        None if out.wants_json => manifests.try_for_each(|stored| print(rebuild(&stored)?, out)),
        None => {
            let rows = manifests
                .map(|stored| Ok(row(stored.seq, &rebuild(&stored)?)))
                .collect::<Outcome<Vec<_>>>()?;
            out.line(table(
                [">seq", "captured", ">actual", ">proposed", ">segments", ">excluded", "hash"],
                rows,
            ))
        }
    }
}

fn rebuild(stored: &StoredManifest<'_>) -> Outcome<Manifest> {
    stored
        .rebuild()
        .map_err(|error| Failure::Other(Status::CheckFailed, format!("event {}: {error}", stored.seq)))
}

fn row(seq: u64, manifest: &Manifest) -> [String; 7] {
    [
        seq.to_string(),
        manifest.captured_at.clone(),
        manifest.actual_estimated_tokens.to_string(),
        manifest.proposed_estimated_tokens.to_string(),
        manifest.decisions.len().to_string(),
        (manifest.decisions.len() - manifest.included_count()).to_string(),
        format!("{:.12}", manifest.manifest_hash),
    ]
}

fn print(manifest: Manifest, out: &mut Out) -> Outcome<()> {
    if out.wants_json {
        return out.json(&Compiled::from(manifest));
    }
    let rows = manifest.decisions.iter().map(|decision| {
        let id = decision.segment_id.clone();
        let tokens = decision.estimated_tokens.to_string();
        [id, name(&decision.kind), tokens, name(&decision.proposed_decision), name(&decision.reason)]
    });
    out.line(table(["segment", "kind", ">tokens", "proposed", "reason"], rows))?;
    writeln!(
        out,
        "\nA budget of {} would keep {} of {}, in {} of {}.",
        manifest.shadow_budget_tokens,
        manifest.proposed_estimated_tokens,
        count(manifest.actual_estimated_tokens, "token"),
        manifest.included_count(),
        count(manifest.decisions.len(), "segment")
    )?;
    if manifest.required_over_budget {
        out.line("The required segments alone exceed it.")?;
    }
    writeln!(out, "manifestHash {}", manifest.manifest_hash)
}
