//! Qwen Code's sessions: rows like Claude Code's, with messages in the form of Gemini's API.
//! Older versions have their telemetry among those rows.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use governor_core::input::{Call, Compacted, Rewind, Role, SideRequest, Usage};
use governor_core::{Input, ItemId, SessionId, canonical_json};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::PROFILE;
use super::usage::{Counts, request_in};
use crate::environment::Environment;
use crate::settings;
use crate::transcript::Transcript;
use crate::transcript::content::{Content, Time, UnpairedResult};
use crate::transcript::format::{Fields, Format, LineReader, ReadLines, read_lines};
use crate::transcript::parts::{content_of, each_part};
use crate::transcript::recorder::{Recorder, name_after, start_with_hooks};

pub(super) struct QwenCode;

impl Format for QwenCode {
    fn title(&self) -> &'static str {
        "Qwen Code"
    }

    fn line_reader(&self, record: &Fields<'_>, _is_first: bool) -> Option<ReadLines> {
        #[derive(Deserialize)]
        struct WithParts {
            #[serde(rename = "parts")]
            _parts: IgnoredAny,
        }

        record.session_id?;
        let has_parts =
            record.message.is_some_and(|message| serde_json::from_str::<WithParts>(message.get()).is_ok());
        if has_parts || record.system_payload.is_some() { Some(read_lines::<Reader>) } else { None }
    }

    fn is_companion(&self, path: &Path) -> bool {
        path.ends_with("usage_record.jsonl")
    }

    fn usual_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        let home = environment.path_from("QWEN_RUNTIME_DIR");
        vec![home.unwrap_or_else(|| environment.folder_from("QWEN_HOME", ".qwen")).join("projects")]
    }

    fn locate(&self, path: &Path, transcript: &mut Transcript) {
        let Some(session) = transcript.sessions.first_mut().filter(|it| it.start.host == PROFILE.name) else {
            return;
        };
        let beside = |extension| settings::read(&path.with_extension(extension)).unwrap_or_default();
        if !session.is_sub_agent {
            let title = beside("title.json");
            let title = if title["source"] == "prompt" { None } else { title["displayName"].as_str() };
            session.title = session.title.take().or(title.map(str::to_owned));
            return super::side_requests::add(&std::path::absolute(path).unwrap_or_default(), session);
        }
        // A sub-agent's rows do not name its model.
        let description = beside("meta.json");
        let Some(model) = description["persistedCliFlags"]["model"].as_str() else { return };
        for (_, input) in &mut session.steps {
            match input {
                Input::Request(request) => request.model = model.to_owned(),
                Input::Message(reply) if reply.usage.is_some() => reply.model = Some(model.to_owned()),
                _ => {}
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    uuid: String,
    parent_uuid: Option<String>,
    session_id: Option<String>,
    agent_id: Option<String>,
    timestamp: Time,
    cwd: Option<String>,
    git_branch: Option<String>,
    model: Option<String>,
    message: Value,
    usage_metadata: Option<Counts>,
    system_payload: Value,
    /// The row is a copy from this other session.
    forked_from: Value,
}

#[derive(Default)]
struct Reader {
    recorder: Option<Recorder>,
    /// The latest request in the telemetry, until the next rows show whether it got a reply of the conversation.
    reported: Option<SideRequest>,
    /// For each row, the last item that the context had after it.
    last_items: HashMap<String, Option<ItemId>>,
    last_item: Option<ItemId>,
    has_messages: bool,
}

impl LineReader for Reader {
    type Record<'a> = Row;

    const TYPES: &[&str] = &["user", "assistant", "tool_result", "system"];

    fn read(&mut self, row: Row, line: &str) {
        let mut recorder = self.recorder.take().unwrap_or_else(|| start(&row, line));
        recorder.advance(row.timestamp);
        recorder.set_branch(row.git_branch.as_deref());
        recorder.inheriting = row.forked_from.is_object();
        let id = row.uuid.clone();
        self.has_messages |= row.kind != "system";
        match &*row.kind {
            "user" => self.prompt(&mut recorder, &row),
            "assistant" => self.reply(&mut recorder, row),
            "tool_result" => self.results(&mut recorder, &row),
            "system" => self.event(&mut recorder, &row),
            _ => {}
        }
        self.last_items.insert(id, self.last_item.clone());
        self.recorder = Some(recorder);
    }

    fn finish(self) -> Transcript {
        // The reply to a request that is still `reported` may be about to be written.
        // A file that has only telemetry is no session.
        let recorder = if self.has_messages { self.recorder } else { None };
        Vec::from_iter(recorder.map(|recorder| recorder.recording)).into()
    }
}

fn start(first: &Row, line: &str) -> Recorder {
    let mut id = first.session_id.as_ref().map_or_else(|| name_after(line), SessionId::from);
    let mut start = start_with_hooks(PROFILE.name);
    start.cwd.clone_from(&first.cwd);
    start.parent = first.forked_from["sessionId"].as_str().map(SessionId::from);
    if let Some(agent) = &first.agent_id {
        start.parent = Some(id.clone());
        id = id.sub_agent(agent);
    }
    let mut recorder = Recorder::new(id, start, first.timestamp);
    recorder.recording.is_sub_agent = first.agent_id.is_some();
    recorder
}

impl Reader {
    fn prompt(&mut self, recorder: &mut Recorder, row: &Row) {
        let mut message = content_of(&row.message["parts"]).into_message(Role::User);
        self.last_item = Some(row.uuid.as_str().into());
        message.item.clone_from(&self.last_item);
        recorder.message(message);
    }

    fn reply(&mut self, recorder: &mut Recorder, row: Row) {
        let parts = &row.message["parts"];
        let mut reply = content_of(parts).into_message(Role::Assistant);
        for call in each_part(parts).filter_map(|part| part.get("functionCall")) {
            let [id, name] = ["id", "name"].map(|key| call[key].as_str().unwrap_or_default());
            reply.calls.push(Call::new(id, name, call["args"].clone()));
        }
        self.last_item = Some(row.uuid.into());
        reply.item.clone_from(&self.last_item);
        // A sub-agent writes each call in a row of its own, after the one with the usage.
        if row.agent_id.is_some() && row.usage_metadata.is_none() {
            return recorder.message(reply);
        }
        reply.model = row.model;
        reply.usage = row.usage_metadata.map(Usage::from);
        let own = self.reported.take_if(|request| Some(request.usage) == reply.usage);
        reply.response_id = own.and_then(|request| request.response_id);
        recorder.reply(reply, None);
    }

    fn results(&mut self, recorder: &mut Recorder, row: &Row) {
        for result in each_part(&row.message["parts"]).filter_map(|part| part.get("functionResponse")) {
            let response = &result["response"];
            let text = response["output"].as_str().or(response["error"].as_str());
            let content = Content::from(text.map_or_else(|| canonical_json(response.clone()), str::to_owned));
            let call = result["id"].as_str().unwrap_or_default().to_owned();
            self.last_item = Some(call.as_str().into());
            let is_error = response.get("error").is_some();
            recorder.answer(UnpairedResult { call, content, is_error }, result["name"].as_str());
        }
    }

    fn event(&mut self, recorder: &mut Recorder, row: &Row) {
        let payload = &row.system_payload;
        match row.subtype.as_deref().unwrap_or_default() {
            "ui_telemetry" if !recorder.inheriting => {
                let event = &payload["uiEvent"];
                let Some(request) = request_in(event) else { return };
                if event["subagent_name"].is_string() {
                    // The sub-agent's own file may have it too.
                    recorder.recording.unfinished.push((recorder.now, request.into()));
                } else if let Some(unanswered) = self.reported.replace(request) {
                    recorder.push(unanswered);
                }
            }
            "chat_compression" => {
                let Some(first) = payload["compressedHistory"].get(0) else { return };
                let item = ItemId::from(row.uuid.as_str());
                self.last_item = Some(item.clone());
                recorder.push(Compacted::new(content_of(&first["parts"]).text, []).named(item));
            }
            "rewind" => {
                self.last_item =
                    row.parent_uuid.as_ref().and_then(|parent| self.last_items.get(parent)?.clone());
                recorder.push(Rewind::new(self.last_item.clone()));
            }
            "custom_title" => recorder.set_title(payload["customTitle"].as_str().map(str::to_owned)),
            _ => {}
        }
    }
}
