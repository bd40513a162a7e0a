//! Cline's sessions: a document of messages in Anthropic's form, and beside it one that describes the session.

use std::path::{Path, PathBuf};

use governor_apis::usage::{Count, dollars, from_whole_prompt};
use governor_core::input::{Call, Compacted, Role, Usage};
use governor_core::{SessionId, canonical_json};
use serde::Deserialize;
use serde_json::Value;

use super::PROFILE;
use crate::environment::Environment;
use crate::settings;
use crate::transcript::content::{Content, Time, UnpairedResult, append};
use crate::transcript::format::{Fields, Format, read_documents};
use crate::transcript::parts::each_part;
use crate::transcript::recorder::{Recorder, start_with_hooks};
use crate::transcript::{Recording, Transcript};

pub(super) struct Cline;

impl Format for Cline {
    fn title(&self) -> &'static str {
        "Cline"
    }

    fn read_document(&self, top: &Fields<'_>, json: &str) -> Option<serde_json::Result<Vec<Recording>>> {
        // `ID.compaction.json` has messages too, but only as a shorter form of the session's.
        if top.source_message_count.is_some() {
            return Some(Ok(Vec::new()));
        }
        let is_ours = top.session_id.is_some() && top.updated_at.is_some() && top.messages.is_some();
        is_ours.then(|| read_documents(json, |document| [read(document)]))
    }

    fn usual_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        let data = environment.path_from("CLINE_DATA_DIR");
        let data = data.unwrap_or_else(|| environment.folder_from("CLINE_DIR", ".cline").join("data"));
        vec![environment.path_from("CLINE_SESSION_DATA_DIR").unwrap_or_else(|| data.join("sessions"))]
    }

    /// `ID.messages.json` has the project and the title in `ID.json`.
    fn locate(&self, path: &Path, transcript: &mut Transcript) {
        let Some(session) = transcript.sessions.first_mut().filter(|it| it.start.host == PROFILE.name) else {
            return;
        };
        let manifest = match &session.start.parent {
            Some(parent) => path.with_file_name(format!("{parent}.json")),
            None => path.with_extension("").with_extension("json"),
        };
        let Ok(manifest) = settings::read(&manifest) else { return };
        session.start.cwd = manifest["cwd"].as_str().map(str::to_owned);
        if session.start.parent.is_none() {
            session.title = manifest["metadata"]["title"].as_str().map(str::to_owned);
        }
    }
}

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "sessionId")]
    session_id: String,
    updated_at: Time,
    agent: Option<String>,
    system_prompt: Option<String>,
    messages: Vec<StoredMessage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredMessage {
    id: Option<String>,
    role: String,
    content: Value,
    ts: Time,
    metadata: Value,
    model_info: Value,
    metrics: Option<Metrics>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metrics {
    /// It includes the cached tokens.
    input_tokens: Count,
    output_tokens: Count,
    cache_read_tokens: Count,
    cache_write_tokens: Count,
    cost: Option<f64>,
}

impl From<Metrics> for Usage {
    fn from(metrics: Metrics) -> Self {
        let Metrics { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost } = metrics;
        let usage = from_whole_prompt(input_tokens, output_tokens, cache_read_tokens, cache_write_tokens);
        Self { cost: dollars(cost), ..usage }
    }
}

fn read(document: Document) -> Recording {
    let mut start = start_with_hooks(PROFILE.name);
    let mut id = SessionId::from(&document.session_id);
    // A sub-agent's id begins with that of its session.
    if let Some((parent, agent)) = document.session_id.split_once("__")
        && document.agent.is_some_and(|agent| agent != "lead")
    {
        start.parent = Some(parent.into());
        id = SessionId::from(parent).sub_agent(agent);
    }
    let started = document.messages.iter().find_map(|message| message.ts.0).or(document.updated_at.0);
    let mut recorder = Recorder::new(id, start, Time(started));
    recorder.say(Role::System, document.system_prompt.unwrap_or_default());
    for message in document.messages {
        recorder.advance(message.ts);
        // Such a message, like an error from the provider, is shown only to the user.
        if message.metadata["displayOnly"] == true {
            continue;
        }
        let mut content = content_of(&message.content);
        if message.metadata["kind"] == "compaction_summary" {
            recorder.push(Compacted::new(content.text, []));
        } else if message.role == "assistant" {
            let calls = std::mem::take(&mut content.calls);
            let mut reply = content.into_message(Role::Assistant);
            reply.calls = calls;
            reply.model = message.model_info["id"].as_str().map(str::to_owned);
            reply.usage = message.metrics.map(Usage::from);
            // A fork copies its messages with their ids and times.
            reply.response_id = message.id.zip(message.ts.0).map(|(id, at)| format!("{id}@{}", at.0));
            recorder.reply(reply, None);
        } else {
            for result in std::mem::take(&mut content.results) {
                recorder.answer(result, None);
            }
            recorder.say(Role::User, content);
        }
    }
    recorder.recording
}

fn content_of(blocks: &Value) -> Content {
    let mut content = Content::default();
    for block in each_part(blocks) {
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        match field("type") {
            "tool_use" => content.calls.push(Call::new(field("id"), field("name"), block["input"].clone())),
            "tool_result" => content.results.push(result_of(block)),
            "image" => content.images += 1,
            "file" => append(&mut content.text, field("content").to_owned()),
            _ => append(&mut content.text, without_mode(block.as_str().unwrap_or(field("text"))).to_owned()),
        }
    }
    content
}

/// A prompt is wrapped in a tag that gives the mode in which it was typed.
fn without_mode(text: &str) -> &str {
    let inside = || text.strip_prefix("<user_input")?.split_once('>')?.1.strip_suffix("</user_input>");
    inside().unwrap_or(text)
}

/// Its own tools take several files or commands, and give a `query` and a `result` for each.
fn result_of(block: &Value) -> UnpairedResult {
    let written = &block["content"];
    let parsed: Option<Value> = written.as_str().and_then(|text| serde_json::from_str(text).ok());
    let answers = parsed.filter(|parsed| each_part(parsed).all(|answer| answer.get("query").is_some()));
    let mut content = Content::default();
    let mut is_error = block["is_error"] == true;
    for answer in each_part(answers.as_ref().unwrap_or(written)) {
        if answer.get("query").is_none() {
            let more = content_of(answer);
            append(&mut content.text, more.text);
            content.images += more.images;
            continue;
        }
        is_error |= answer["success"] == false;
        for part in ["result", "error"].into_iter().filter_map(|key| answer.get(key)) {
            append(
                &mut content.text,
                part.as_str().map_or_else(|| canonical_json(part.clone()), str::to_owned),
            );
        }
    }
    UnpairedResult { call: block["tool_use_id"].as_str().unwrap_or_default().to_owned(), content, is_error }
}
