//! Gemini CLI's sessions: one JSON document, or a header and then a line for each message. A message is written
//! again whenever it gains calls or results, and other lines change the history.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use governor_core::input::{Call, Compacted, Dropped, Message, Rewind, Role};
use governor_core::{ItemId, SessionId, canonical_json};
use serde::Deserialize;
use serde_json::Value;

use super::GeminiCli;
use crate::environment::entries;
use crate::transcript::content::{Time, UnpairedResult};
use crate::transcript::format::{Fields, Format, LineReader, ReadLines, read_documents, read_lines};
use crate::transcript::parts::{content_of, each_part};
use crate::transcript::recorder::{Recorder, name_after, start_with_hooks};
use crate::transcript::{Recording, Transcript};
use governor_apis::usage::GeminiUsage;

const HOST: &str = "gemini-cli";
/// The id of every session of the server that editors use.
const EDITOR_SERVER: &str = "a2a-server";
/// The reply that the host itself writes after the summary of a compaction.
const THANKS_FOR_SUMMARY: &str = "Got it. Thanks for the additional context!";

impl Format for GeminiCli {
    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn line_reader(&self, record: &Fields<'_>, _is_first: bool) -> Option<ReadLines> {
        if record.project_hash.is_some() || record.kind == "gemini" {
            Some(read_lines::<Reader>)
        } else {
            None
        }
    }

    fn read_document(&self, top: &Fields<'_>, json: &str) -> Option<serde_json::Result<Vec<Recording>>> {
        let read = |document| {
            let mut reader = Reader::default();
            reader.read(document, "");
            reader.finish().sessions
        };
        top.project_hash.map(|_| read_documents(json, read))
    }

    /// The file is `PROJECT/chats/NAME`, or for a sub-agent `PROJECT/chats/PARENT/NAME`.
    fn locate(&self, path: &Path, transcript: &mut Transcript) {
        let session = transcript.sessions.first_mut().filter(|session| session.start.host == HOST);
        let Some((session, path)) = session.zip(std::path::absolute(path).ok()) else {
            return;
        };
        let Some(chats) = path.ancestors().skip(1).take(2).find(|folder| folder.ends_with("chats")) else {
            return;
        };
        if let Some(parent) = path.parent().filter(|folder| *folder != chats).and_then(Path::file_name) {
            session.start.parent = Some(SessionId::from(parent.to_string_lossy()));
        } else if shares_id_with_earlier_file(&path, session) {
            session.start.parent = Some(session.id.clone());
        }
        if session.start.parent.as_ref() == Some(&session.id) {
            session.id = session.id.sub_agent(&session.started.0.to_string());
            session.is_sub_agent = true;
        }
        if session.start.cwd.is_none() {
            let root = fs::read_to_string(chats.with_file_name(".project_root")).ok();
            session.start.cwd = root.map(|root| root.trim().to_owned());
        }
    }
}

/// Older versions give a sub-agent its parent's id, and a file beside the parent's: `session-TIME-ID.json`, with the
/// start of that id. A copy of a file, as from JSON to JSON Lines, keeps the time.
fn shares_id_with_earlier_file(path: &Path, session: &Recording) -> bool {
    let Some(suffix) = session.id.as_str().get(..8) else {
        return false;
    };
    if session.id.as_str().starts_with(EDITOR_SERVER) {
        return false;
    }
    let name =
        |path: &Path| Some(path.file_stem()?.to_str().filter(|name| name.ends_with(suffix))?.to_owned());
    let files = path.parent().into_iter().flat_map(entries);
    files.filter_map(|file| name(&file)).min().zip(name(path)).is_some_and(|(first, own)| first < own)
}

/// A header, a message, or a change to the history.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    session_id: Option<String>,
    start_time: Time,
    kind: Option<String>,
    /// The title that the host generated.
    summary: Option<String>,
    directories: Vec<String>,
    messages: Option<Vec<Record>>,

    id: Option<String>,
    timestamp: Time,
    #[serde(rename = "type")]
    author: String,
    /// A string, a part, or a list of those.
    content: Value,
    model: Option<String>,
    tokens: Option<GeminiUsage>,
    tool_calls: Option<Vec<ToolCall>>,

    #[serde(rename = "$set")]
    set: Option<Box<Record>>,
    #[serde(rename = "$patch")]
    patch: Option<Patch>,
    #[serde(rename = "$rewindTo")]
    rewind_to: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Patch {
    remove_ids: HashSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolCall {
    id: String,
    name: String,
    args: Value,
    status: String,
    result: Value,
    timestamp: Time,
}

#[derive(Default)]
struct Reader {
    /// The header, until the first message has shown the project.
    header: Option<Record>,
    session: Option<GeminiSession>,
}

impl LineReader for Reader {
    type Record<'a> = Record;

    const TYPES: &[&str] = &["", "user", "gemini"];

    fn read(&mut self, mut record: Record, line: &str) {
        if let Some((session, change)) = self.session.as_mut().zip(record.set.as_mut()) {
            session.recorder.set_title(change.summary.take());
        }
        let messages = record.messages.take().or_else(|| record.set.take()?.messages);
        if record.session_id.is_some() && self.session.is_none() {
            self.header = Some(record);
            for message in messages.unwrap_or_default() {
                self.read(message, line);
            }
            return;
        }
        if let Some(messages) = messages {
            // The whole history is written anew.
            let ids: HashSet<_> = messages.iter().filter_map(|message| message.id.clone()).collect();
            for message in messages {
                self.read(message, line);
            }
            if let Some(session) = &mut self.session {
                session.remove(|id| !ids.contains(id));
            }
            return;
        }
        if record.id.is_some() {
            let header = &mut self.header;
            let new = || GeminiSession::new(header.take().unwrap_or_default(), &record, line);
            self.session.get_or_insert_with(new).message(record);
        } else if let Some(session) = &mut self.session {
            for patch in record.patch.iter() {
                session.remove(|id| patch.remove_ids.contains(id));
            }
            for id in record.rewind_to.iter() {
                session.rewind_to_before(id);
            }
        }
    }

    fn finish(self) -> Transcript {
        Vec::from_iter(self.session.map(|session| session.recorder.recording)).into()
    }
}

#[derive(Default)]
struct GeminiSession {
    recorder: Recorder,
    /// The messages in the context, each with the items that it has brought.
    history: Vec<(String, Vec<ItemId>)>,
    /// For each message so far, whether its usage is recorded, and the ids of its calls that are.
    seen: HashMap<String, (bool, HashSet<String>)>,
    /// The summary of a compaction, while the line that says what it replaces has not come.
    summary: Option<(ItemId, String)>,
    /// The text of the latest prompt, which the next line may show to be a summary.
    last_prompt: Option<String>,
}

impl GeminiSession {
    fn new(header: Record, first: &Record, line: &str) -> Self {
        let mut start = start_with_hooks(HOST);
        start.cwd =
            header.directories.into_iter().next().or_else(|| workspace_in(&content_of(&first.content).text));
        let started = Time(header.start_time.0.or(first.timestamp.0));
        let id = match header.session_id {
            Some(id) if id == EDITOR_SERVER => format!("{id}-{}", started.0.unwrap_or_default().0).into(),
            Some(id) => id.into(),
            None => name_after(line),
        };
        let mut recorder = Recorder::new(id, start, started);
        recorder.set_title(header.summary);
        recorder.recording.is_sub_agent = header.kind.as_deref() == Some("subagent");
        Self { recorder, ..Self::default() }
    }

    fn message(&mut self, mut record: Record) {
        let Some(id) = record.id.take() else {
            return;
        };
        if !matches!(&*record.author, "user" | "gemini") {
            return;
        }
        let is_new = !self.seen.contains_key(&id);
        if is_new {
            self.recorder.advance(record.timestamp);
            self.seen.insert(id.clone(), Default::default());
            self.history.push((id.clone(), Vec::new()));
        }
        match &*record.author {
            "gemini" => self.reply(&id, record, is_new),
            _ if is_new => self.prompt(&id, &record.content),
            _ => {}
        }
    }

    fn prompt(&mut self, id: &str, parts: &Value) {
        for response in each_part(parts).map(|part| &part["functionResponse"]) {
            self.answer(response["id"].as_str().unwrap_or_default(), response, false);
        }
        let content = content_of(parts);
        if content.text.contains("<state_snapshot>") {
            self.summary = Some((id.into(), content.text));
            self.last_prompt = None;
        } else if !content.text.is_empty() {
            let role = if content.text.starts_with("<session_context>") { Role::System } else { Role::User };
            self.last_prompt = Some(content.text.clone());
            let mut message = content.into_message(role);
            message.item = Some(self.name_item(id.into()));
            self.recorder.message(message);
        }
    }

    /// What a reply gains when it is written again becomes a further message.
    fn reply(&mut self, id: &str, record: Record, is_new: bool) {
        if let Some(summary) = self.last_prompt.take()
            && record.tokens.is_none()
            && content_of(&record.content).text == THANKS_FOR_SUMMARY
            && let [.., (_, items_of_summary), _] = &mut self.history[..]
        {
            items_of_summary.clear();
            self.summary = Some((format!("{id}+summary").into(), summary));
        }
        let Some((is_billed, known_calls)) = self.seen.get_mut(id) else { return };
        // A compaction writes the replies that it keeps anew, with their calls among the parts.
        let in_parts = || {
            let calls = each_part(&record.content).map(|part| &part["functionCall"]);
            calls.filter_map(|call| ToolCall::deserialize(call).ok()).collect()
        };
        let calls: Vec<_> = record.tool_calls.unwrap_or_else(in_parts);
        let mut reply = Message::new(
            Role::Assistant,
            if is_new { content_of(&record.content).text } else { String::new() },
        );
        let new_calls = calls.iter().filter(|call| known_calls.insert(call.id.clone()));
        reply.calls = new_calls.map(|call| Call::new(&call.id, &call.name, call.args.clone())).collect();
        if !*is_billed && let Some(tokens) = &record.tokens {
            *is_billed = true;
            reply.usage = Some(tokens.clone().into());
        }
        if is_new || reply.usage.is_some() || !reply.calls.is_empty() {
            let item =
                if is_new { id.to_owned() } else { format!("{id}+{}", self.recorder.recording.steps.len()) };
            reply.model = record.model;
            if reply.usage.is_some() {
                // No line has said what the summary replaces, so it replaces everything.
                if self.summary.is_some() {
                    self.remove(|other| other != id);
                }
                reply.item = Some(self.name_item(item.into()));
                reply.response_id = Some(id.to_owned());
                self.recorder.reply(reply, None);
            } else {
                reply.item = Some(self.name_item(item.into()));
                self.recorder.message(reply);
            }
        }
        for call in calls.iter().filter(|call| !call.result.is_null()) {
            self.recorder.advance(call.timestamp);
            // A call's `result` can hold those of the calls beside it too.
            let responses =
                each_part(&call.result).map(|part| &part["functionResponse"]).filter(|it| it.is_object());
            let own =
                responses.clone().find(|response| response["id"] == *call.id).or(responses.clone().next());
            self.answer(&call.id, own.unwrap_or(&Value::Null), call.status == "error");
        }
    }

    /// Records a result, unless its call has had one.
    fn answer(&mut self, call: &str, response: &Value, has_failed: bool) {
        if !self.recorder.awaits(&call.into()) {
            return;
        }
        let response = &response["response"];
        let text = response["output"].as_str().or(response["error"].as_str()).map(str::to_owned);
        let text = text
            .or_else(|| response.is_object().then(|| canonical_json(response.clone())))
            .unwrap_or_default();
        self.name_item(call.into());
        let is_error = has_failed || !response["error"].is_null();
        self.recorder.answer(UnpairedResult { call: call.to_owned(), content: text.into(), is_error }, None);
    }

    /// Files an item under the latest message.
    fn name_item(&mut self, item: ItemId) -> ItemId {
        if let Some((_, items)) = self.history.last_mut() {
            items.push(item.clone());
        }
        item
    }

    fn remove(&mut self, goes: impl Fn(&str) -> bool) {
        let gone: Vec<_> =
            self.history.extract_if(.., |(id, _)| goes(id)).flat_map(|(_, items)| items).collect();
        if gone.is_empty() {
            return;
        }
        match self.summary.take() {
            Some((item, text)) => {
                self.recorder.push(
                    Compacted::new(text, self.history.iter().flat_map(|(_, items)| items.clone()))
                        .named(item),
                );
            }
            None => self.recorder.push(Dropped::new(gone)),
        }
    }

    fn rewind_to_before(&mut self, id: &str) {
        if let Some(position) = self.history.iter().position(|(other, _)| other == id) {
            self.history.truncate(position);
            self.recorder
                .push(Rewind::new(self.history.iter().rev().find_map(|(_, items)| items.last().cloned())));
        }
    }
}

/// The first workspace folder that the host's opening message lists.
fn workspace_in(opening: &str) -> Option<String> {
    let (_, list) = opening.strip_prefix("<session_context>")?.split_once("**Workspace Directories:**")?;
    Some(list.trim_start().lines().next()?.strip_prefix("- ")?.trim().to_owned())
}
