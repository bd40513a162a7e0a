//! `governor verify`.

use governor_core::SessionId;
use governor_core::text::Digest;
use governor_engine::{Damage, Error, Verifier};
use serde_json::json;

use crate::app::App;
use crate::batches::{self, Batch};
use crate::failure::{Outcome, Status};
use crate::format::count;
use crate::terminal::{Out, inline};

/// Check every event and text against its hash
///
/// This shows damage and careless edits. It shows a dropped tail or a full rewrite only against a head hash
/// that was kept elsewhere.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Sessions or bundles [default: the whole journal]
    #[arg(value_name = "SESSION|BUNDLE")]
    names: Vec<String>,
    /// Also check that one session's chain passes through this hash, as `verify` once printed it
    #[arg(long, value_name = "HASH", value_parser = parse_hash)]
    head: Option<Digest>,
}

fn parse_hash(text: &str) -> Result<Digest, &'static str> {
    serde_json::from_value(text.trim().into()).map_err(|_| "a head is 64 hex digits")
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let batches = batches::resolve(app, &self.names)?;
        if self.head.is_some() && batches.iter().map(|batch| batch.sessions.len()).sum::<usize>() != 1 {
            return Err(bad_input!("--head belongs to one session: name it"));
        }
        let mut status = Status::Fine;
        for Batch { engine, sessions } in batches {
            let verifier = engine.verifier();
            for id in &sessions {
                match self.verify(&verifier, id) {
                    Ok((events, head)) => {
                        let line = json!({"session": id, "ok": true, "events": events, "head": head});
                        let events = count(events, "event");
                        let head = head.map(|head| head.to_string()).unwrap_or_default();
                        out.json_or_line(
                            &line,
                            format!("ok        {}  {events}, head {head}", inline(id.as_str())),
                        )?;
                    }
                    Err(error) => status = report(out, Some(id), error)?,
                }
            }
            if self.names.is_empty()
                && status == Status::Fine
                && let Err(error) = verifier.verify_the_rest()
            {
                status = report(out, None, error)?;
            }
        }
        Ok(status)
    }

    fn verify(&self, verifier: &Verifier<'_>, id: &SessionId) -> Result<(usize, Option<Digest>), Error> {
        let chain = verifier.verify(id)?;
        match self.head {
            Some(head) if !chain.contains(&head) => {
                let problem =
                    format!("the chain ends here and never had the head {head}: it was cut or rewritten");
                Err(Damage::at(id.as_str(), chain.len() as u64, problem).into())
            }
            _ => Ok((chain.len(), chain.last().copied())),
        }
    }
}

fn report(out: &mut Out, session: Option<&SessionId>, error: Error) -> Outcome {
    if !error.is_damage() {
        return Err(error.into());
    }
    let line = json!({"session": session, "ok": false, "damage": error.to_string()});
    out.json_or_line(&line, format!("DAMAGED   {}", inline(&error.to_string())))?;
    Ok(Status::CheckFailed)
}
