//! `governor replay`.

use governor_core::SessionId;
use governor_engine::{Divergence, Replay, Verdict};
use serde_json::json;

use crate::app::App;
use crate::batches;
use crate::failure::{Outcome, Status};
use crate::format::count;
use crate::terminal::{Out, inline};

/// Verify sessions, and check that today's code makes the recorded decisions
///
/// A session that older rules decided may differ. It is reported as "rules changed", which is no failure.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Sessions or bundles [default: every session]
    #[arg(value_name = "SESSION|BUNDLE")]
    names: Vec<String>,
    /// Fail also if a decision differs because the rules have changed
    #[arg(long)]
    strict: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let mut status = Status::Fine;
        for batch in batches::resolve(app, &self.names)? {
            let replays = batch.map(app, &batch.sessions, |engine, id| Ok(engine.replay(id)))?;
            for (id, replay) in batch.sessions.iter().zip(replays) {
                let passes = |replay: &Replay| replay.is_ok() && !(self.strict && rules_changed(replay));
                status = status.max(Status::of_check(replay.as_ref().is_ok_and(passes)));
                match replay {
                    Ok(replay) if out.wants_json => out.json(&as_json(id, &replay))?,
                    Ok(replay) => print(id, &replay, out)?,
                    Err(error) if !error.is_damage() => return Err(error.into()),
                    Err(damage) => {
                        let events = batch.engine.session(id)?.map(|info| info.events);
                        let damage = damage.to_string();
                        let line = json!({"session": id, "ok": false, "events": events, "stateHash": null, "damage": damage});
                        out.json_or_line(&line, format!("DAMAGED   {}", inline(&damage)))?;
                    }
                }
            }
        }
        Ok(status)
    }
}

fn rules_changed(replay: &Replay) -> bool {
    matches!(&replay.verdict, Verdict::Diverged(divergence) if divergence.rules_changed)
}

fn as_json(id: &SessionId, replay: &Replay) -> serde_json::Value {
    let mut line = json!({
        "session": id, "ok": replay.is_ok(), "events": replay.events, "stateHash": replay.state_hash,
        "redecided": replay.verdict != Verdict::Forgotten, "rulesChanged": rules_changed(replay),
    });
    if let Verdict::Diverged(divergence) = &replay.verdict {
        line["divergence"] = json!(divergence);
    }
    line
}

fn print(id: &SessionId, replay: &Replay, out: &mut Out) -> Outcome<()> {
    let id = inline(id.as_str());
    let events = count(replay.events, "event");
    let hash = replay.state_hash.short();
    match &replay.verdict {
        Verdict::Diverged(divergence) if divergence.rules_changed => writeln!(
            out,
            "ok        {id}  {events} verified and folded, state {hash}; rules changed, so event {} is decided otherwise today",
            divergence.seq
        ),
        Verdict::Diverged(divergence) => {
            let Divergence { seq, cause, recorded, decided, .. } = &**divergence;
            writeln!(out, "DIVERGED  session {id}, event {seq}, about input {cause}")?;
            writeln!(out, "  recorded  {}\n  today     {}", json!(recorded), json!(decided))
        }
        Verdict::Forgotten => writeln!(
            out,
            "ok        {id}  {events} verified and folded, state {hash}; its text was forgotten, so it cannot be re-decided"
        ),
        _ => writeln!(out, "ok        {id}  {events} re-decided, state {hash}"),
    }
}
