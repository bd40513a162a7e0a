//! Journals to test on.

use governor_core::text::Digest;
use governor_core::{Input, PolicyTable, SessionId, Timestamp};
use governor_engine::{Bundle, BundleError, Engine};
use governor_store::{Event, Head};
use serde_json::Value;

pub(crate) fn id() -> SessionId {
    "s".into()
}

/// A journal in memory, in which these inputs were governed live.
pub(crate) fn governed(policies: &PolicyTable, inputs: &[(Timestamp, Input)]) -> Engine {
    let mut engine = Engine::in_memory().unwrap().with_policies(policies.clone());
    for (at, input) in inputs {
        engine.handle(&id(), *at, input.clone()).unwrap();
    }
    engine
}

pub(crate) fn head(engine: &Engine) -> Option<Digest> {
    engine.session(&id()).unwrap().map(|session| session.head)
}

/// A bundle whose events were edited, and then given a sound chain again.
pub(crate) fn forge(bundle: &Bundle, edit: impl FnOnce(&mut Vec<Value>)) -> Result<Engine, Refused> {
    let lines: Vec<Value> = bundle.to_string().lines().map(|line| line.parse().unwrap()).collect();
    let (mut events, mut others): (Vec<_>, Vec<_>) = lines.into_iter().partition(|line| line["seq"].is_u64());
    edit(&mut events);
    let mut head = Head::genesis(id().as_str());
    for event in &mut events {
        let kind = event["kind"].as_str().unwrap();
        let payload = &event["payload"].to_string();
        let at = event["at"].as_i64().unwrap();
        let cause = event["cause"].as_u64();
        let key = event["key"].as_str();
        head = head.then(&Event { at, kind, cause, key, payload });
        event["seq"] = head.seq.into();
        event["hash"] = Digest(head.hash).to_string().into();
    }
    others[0]["events"] = head.seq.into();
    others[0]["head"] = Digest(head.hash).to_string().into();

    let file: String = others.iter().chain(&events).map(|line| format!("{line}\n")).collect();
    let mut engine = Engine::in_memory()?;
    engine.maintenance().import_bundle(&Bundle::read(file.as_bytes())?[0])?;
    Ok(engine)
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) enum Refused {
    File(#[from] BundleError),
    Events(#[from] governor_engine::Error),
}
