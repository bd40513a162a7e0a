//! Amp, whose threads are read. Each is one document of messages.

use std::path::PathBuf;

use governor_apis::usage::Count;
use governor_core::canonical_json;
use governor_core::input::{Call, Role, SideRequest, Usage};
use governor_core::policy::{ToolKind, Vocabulary};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use crate::Profile;
use crate::environment::Environment;
use crate::transcript::Recording;
use crate::transcript::content::{Content, Time, UnpairedResult, append};
use crate::transcript::format::{Fields, Format, read_documents};
use crate::transcript::recorder::{Recorder, start_with_hooks};

pub(crate) const PROFILE: Profile = Profile {
    name: "amp",
    uses_proxy: false,
    vocabulary: Vocabulary {
        tools: &[
            (&["bash"], ToolKind::Shell, &["command", "cmd"]),
            (&["edit_file", "create_file"], ToolKind::Edit, &["path"]),
        ],
        ..Vocabulary::NONE
    },
    transcripts: Some(&Amp),
    ..Profile::PLAIN
};

struct Amp;

impl Format for Amp {
    fn title(&self) -> &'static str {
        "Amp"
    }

    fn read_document(&self, top: &Fields<'_>, json: &str) -> Option<serde_json::Result<Vec<Recording>>> {
        let is_ours = top.revision.is_some() && top.id.is_some() && top.messages.is_some();
        is_ours.then(|| read_documents(json, |thread| [read(thread)]))
    }

    fn usual_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.folder_from("XDG_DATA_HOME", ".local/share").join("amp/threads")]
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Thread {
    id: String,
    created: Time,
    title: Option<String>,
    env: Value,
    messages: Vec<StoredMessage>,
    usage_ledger: UsageLedger,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredMessage {
    role: String,
    message_id: Option<u64>,
    content: Vec<Value>,
    usage: Option<Billed>,
    meta: Meta,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    sent_at: Time,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Billed {
    model: Option<String>,
    timestamp: Time,
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
}

/// Some versions list all requests here, but without the cache's figures.
#[derive(Default, Deserialize)]
#[serde(default)]
struct UsageLedger {
    events: Vec<LedgerEvent>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LedgerEvent {
    timestamp: Time,
    model: String,
    tokens: LedgerTokens,
    to_message_id: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LedgerTokens {
    input: Count,
    output: Count,
}

fn read(thread: Thread) -> Recording {
    let mut start = start_with_hooks(PROFILE.name);
    let project =
        thread.env["initial"]["trees"][0]["uri"].as_str().and_then(|uri| uri.strip_prefix("file://"));
    start.cwd = project.map(|path| percent_decode_str(path).decode_utf8_lossy().into_owned());
    let mut recorder = Recorder::new(thread.id.into(), start, thread.created);
    recorder.set_title(thread.title);
    let mut ledger = thread.usage_ledger.events;
    for message in thread.messages {
        let mut content = content_of(&message.content);
        if message.role != "assistant" {
            recorder.advance(message.meta.sent_at);
            for result in std::mem::take(&mut content.results) {
                recorder.answer(result, None);
            }
            recorder.say(Role::User, content);
            continue;
        }
        let mut billed = message.usage.unwrap_or_default();
        let is_own =
            |event: &LedgerEvent| event.to_message_id.is_some() && event.to_message_id == message.message_id;
        if let Some(event) = ledger.iter().position(is_own).map(|index| ledger.remove(index)) {
            billed.model = Some(event.model);
            billed.timestamp = event.timestamp;
            billed.input_tokens = event.tokens.input;
            billed.output_tokens = event.tokens.output;
        }
        let calls = std::mem::take(&mut content.calls);
        let mut reply = content.into_message(Role::Assistant);
        reply.calls = calls;
        reply.model = billed.model;
        reply.usage = Some(Usage::new(
            billed.input_tokens.0,
            billed.output_tokens.0,
            billed.cache_read_input_tokens.0,
            billed.cache_creation_input_tokens.0,
        ));
        recorder.advance(billed.timestamp);
        recorder.reply(reply, None);
    }
    for LedgerEvent { timestamp, model, tokens, .. } in ledger {
        recorder.advance(timestamp);
        recorder.push(SideRequest::new(model, Usage::new(tokens.input.0, tokens.output.0, 0, 0)));
    }
    recorder.recording
}

fn content_of(blocks: &[Value]) -> Content {
    let mut content = Content::default();
    for block in blocks {
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        match field("type") {
            "text" => append(&mut content.text, field("text").to_owned()),
            "image" => content.images += 1,
            "tool_use" => content.calls.push(Call::new(field("id"), field("name"), block["input"].clone())),
            "tool_result" => content.results.push(result_of(field("toolUseID"), &block["run"])),
            _ => {}
        }
    }
    content
}

fn result_of(call: &str, run: &Value) -> UnpairedResult {
    let outcome = run.get("result").or(run.get("error")).unwrap_or(run);
    let text = outcome.as_str().or(outcome["output"].as_str());
    let text = text.map_or_else(|| canonical_json(outcome.clone()), str::to_owned);
    let is_error = run["status"] == "error" || outcome["exitCode"].as_i64().is_some_and(|code| code != 0);
    UnpairedResult { call: call.to_owned(), content: text.into(), is_error }
}
