//! The requests of a Qwen Code session that only other files have: its telemetry, and the monthly files of usage.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use governor_core::input::{SideRequest, Usage};
use governor_core::{Input, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::usage::Counts;
use crate::environment::entries;
use crate::transcript::Recording;
use crate::transcript::content::Time;

/// Adds them to the session in `PROJECT/chats/ID.jsonl`. Those files grow by themselves, so their requests are counted
/// and not journaled.
pub(super) fn add(chat: &Path, session: &mut Recording) {
    let id = session.id.as_str();
    let project = chat.ancestors().nth(2).unwrap_or(chat);
    let mut records = in_telemetry(chat);
    // The monthly files also have the requests that the telemetry leaves out, but a user can switch them off.
    for file in project.ancestors().nth(2).into_iter().flat_map(|home| entries(&home.join("usage"))) {
        records.extend(in_monthly_file(file).get(id).into_iter().flatten().cloned());
    }
    let mut of_sub_agents = in_sub_agents(&project.join("subagents").join(id));

    let steps = session.steps.iter().chain(&session.unfinished);
    let mut listed: Vec<_> = steps.filter_map(|(_, input)| usage_of(input)).collect();
    let mut seen = HashSet::new();
    for record in records {
        let is_repeat = record.execution_id.clone().is_some_and(|id| !seen.insert(id));
        let usage = Usage::from(record.counts);
        let was_rejected = usage == Usage::default();
        if !is_repeat && !was_rejected && !take_match(&mut listed, usage) {
            session.unfinished.push(record.into_step());
        }
    }
    session
        .unfinished
        .retain(|(_, input)| !usage_of(input).is_some_and(|usage| take_match(&mut of_sub_agents, usage)));
}

#[derive(Clone, Deserialize)]
struct Record {
    #[serde(alias = "executionId")]
    execution_id: Option<String>,
    #[serde(rename = "sessionId", default)]
    session_id: String,
    #[serde(alias = "event.timestamp")]
    timestamp: Time,
    model: String,
    #[serde(flatten)]
    counts: Counts,
}

impl Record {
    fn into_step(self) -> (Timestamp, Input) {
        let request = SideRequest {
            response_id: self.execution_id,
            ..SideRequest::new(self.model, self.counts.into())
        };
        (self.timestamp.0.unwrap_or_default(), request.into())
    }
}

fn in_telemetry(chat: &Path) -> Vec<Record> {
    let rows = lines_with(&chat.with_extension("telemetry.json"), "qwen-code.api_response");
    let own = rows.iter().filter(|row| row["forkedFrom"].is_null());
    own.filter_map(|row| Record::deserialize(&row["systemPayload"]["uiEvent"]).ok()).collect()
}

type BySession = Arc<HashMap<String, Vec<Record>>>;

/// Every session looks into the same files, so each is read again only when its size has changed.
fn in_monthly_file(file: PathBuf) -> BySession {
    static READ: LazyLock<Mutex<HashMap<(PathBuf, u64), BySession>>> = LazyLock::new(Mutex::default);
    let size = file.metadata().map_or(0, |file| file.len());
    let mut read = READ.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let by_session = read.entry((file, size)).or_insert_with_key(|(file, _)| {
        let mut by_session = HashMap::<_, Vec<_>>::new();
        for record in
            lines_with(file, "sessionId").into_iter().filter_map(|row| Record::deserialize(row).ok())
        {
            by_session.entry(record.session_id.clone()).or_default().push(record);
        }
        by_session.into()
    });
    by_session.clone()
}

fn in_sub_agents(folder: &Path) -> Vec<Usage> {
    let replies = entries(folder).flat_map(|file| lines_with(&file, r#""usageMetadata""#));
    replies.filter_map(|row| Counts::deserialize(&row["usageMetadata"]).ok()).map(Usage::from).collect()
}

fn usage_of(input: &Input) -> Option<Usage> {
    match input {
        Input::Message(message) => message.usage,
        Input::SideRequest(request) => Some(request.usage),
        _ => None,
    }
}

/// Takes one usage that equals `wanted` out of the list, and says whether there was one.
fn take_match(usages: &mut Vec<Usage>, wanted: Usage) -> bool {
    let position = usages.iter().position(|usage| *usage == wanted);
    position.map(|position| usages.remove(position)).is_some()
}

/// The records of a file's lines that hold this text. A file that cannot be read has none.
fn lines_with(file: &Path, text: &str) -> Vec<Value> {
    let bytes = fs::read(file).unwrap_or_default();
    let lines = String::from_utf8_lossy(&bytes);
    lines
        .lines()
        .filter(|line| line.contains(text))
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}
