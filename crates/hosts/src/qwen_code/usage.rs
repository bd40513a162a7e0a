//! Qwen Code's records of usage. They are the only trace of the requests that add nothing to a conversation.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use governor_apis::usage::{Count, from_whole_prompt};
use governor_core::input::{SideRequest, Usage};
use governor_core::{Input, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::environment::entries;
use crate::transcript::Recording;
use crate::transcript::content::Time;

/// The counts of one request, under the names of a reply, of the telemetry or of the monthly file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    #[serde(alias = "promptTokenCount", alias = "inputTokens")]
    input_token_count: Count,
    #[serde(alias = "cachedContentTokenCount", alias = "cachedTokens")]
    cached_content_token_count: Count,
    #[serde(alias = "candidatesTokenCount", alias = "outputTokens")]
    output_token_count: Count,
    #[serde(alias = "thoughtsTokenCount", alias = "thoughtsTokens")]
    thoughts_token_count: Count,
    #[serde(alias = "totalTokenCount", alias = "totalTokens")]
    total_token_count: Count,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        // Whether the output includes the thoughts depends on the provider, and shows in the total.
        let with_thoughts = counts.output_token_count + counts.thoughts_token_count;
        let are_apart = counts.total_token_count == counts.input_token_count + with_thoughts;
        let output = if are_apart { with_thoughts } else { counts.output_token_count };
        from_whole_prompt(counts.input_token_count, output, counts.cached_content_token_count, Count(0))
    }
}

/// The request that an event of the telemetry reports, if it reports one.
pub(super) fn request_in(event: &Value) -> Option<SideRequest> {
    if event["event.name"] != "qwen-code.api_response" {
        return None;
    }
    let usage = Usage::from(Counts::deserialize(event).ok()?);
    // Some servers number their replies from one, so the id alone would not tell requests apart.
    let response_id = format!("{}@{}", event["response_id"].as_str()?, event["event.timestamp"].as_str()?);
    Some(SideRequest { response_id: Some(response_id), ..SideRequest::new(event["model"].as_str()?, usage) })
}

/// Adds the requests that only other files have to the session in `PROJECT/chats/ID.jsonl`. Those files grow by
/// themselves, so their requests are counted and not journaled.
pub(super) fn add_side_requests(chat: &Path, session: &mut Recording) {
    let id = session.id.as_str();
    let project = chat.ancestors().nth(2).unwrap_or(chat);
    let mut listed: Vec<_> = session.steps.iter().filter_map(|(_, input)| usage_of(input)).collect();
    let mut elsewhere = Vec::new();
    for file in entries(&project.join("subagents").join(id)) {
        let replies = lines_with(&file, r#""usageMetadata""#);
        elsewhere.extend(
            replies.iter().filter_map(|row| Counts::deserialize(&row["usageMetadata"]).ok()).map(Usage::from),
        );
    }

    let telemetry = lines_with(&chat.with_extension("telemetry.json"), "qwen-code.api_response");
    let mut events: Vec<_> =
        telemetry.into_iter().map(|mut row| row["systemPayload"]["uiEvent"].take()).collect();
    // The monthly files also have the requests that the telemetry leaves out, but a user can switch them off.
    let months = project.ancestors().nth(2).into_iter().flat_map(|home| entries(&home.join("usage")));
    events.extend(months.flat_map(|file| lines_with(&file, id)).filter(|row| row["sessionId"] == id));
    let mut seen = HashSet::new();
    let records = events.iter().filter_map(|event| Record::deserialize(event).ok());
    let records =
        records.filter(|record| record.execution_id.is_none() || seen.insert(record.execution_id.clone()));

    listed.extend(session.unfinished.iter().filter_map(|(_, input)| usage_of(input)));
    let others = records.map(Record::into_step).filter(|(_, input)| !take_match(&mut listed, input));
    session.unfinished.extend(others);
    session.unfinished.retain(|(_, input)| !take_match(&mut elsewhere, input));
}

/// A request in the telemetry or in a monthly file.
#[derive(Deserialize)]
struct Record {
    #[serde(alias = "executionId")]
    execution_id: Option<String>,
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

fn usage_of(input: &Input) -> Option<Usage> {
    match input {
        Input::Message(message) => message.usage,
        Input::SideRequest(request) => Some(request.usage),
        _ => None,
    }
}

/// Takes one usage that equals the input's out of the list, and says whether there was one.
fn take_match(usages: &mut Vec<Usage>, input: &Input) -> bool {
    let position = usages.iter().position(|usage| Some(*usage) == usage_of(input));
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
