//! OpenCode's database, and the document that `opencode export` writes of one session.
//!
//! A session's messages are in the tables `message` and `part`, or in version 2 of its
//! storage in `session_message`, with their parts inside.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use governor_core::input::{Call, Compacted, Dropped, Message, Role, SideRequest, Usage};
use governor_core::{ItemId, SessionId, Timestamp};
use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::OpenCode;
use crate::json;
use crate::transcript::content::{Content, Time, UnpairedResult, append};
use crate::transcript::format::{Fields, Format, problem, read_documents};
use crate::transcript::recorder::{Recorder, start_with_hooks};
use crate::transcript::{ReadError, Recording, Transcript, Transcripts};
use governor_apis::usage::{Count, dollars};

const HOST: &str = super::profile::PROFILE.name;

/// OpenCode may be writing while its database is read.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// How the titles begin that a session has until the host has generated one.
const PLACEHOLDER_TITLES: [&str; 2] = ["New session - ", "Child session - "];

impl Format for OpenCode {
    fn title(&self) -> &'static str {
        "OpenCode"
    }

    /// Each release channel has a database of its own.
    fn has_file_name(&self, name: &str) -> bool {
        super::database::is_database_name(name)
    }

    fn read_document(&self, top: &Fields<'_>, json: &str) -> Option<serde_json::Result<Vec<Recording>>> {
        let read = |Export { info, messages }| {
            record(HOST, info, messages.into_iter().map(StoredMessage::unwrapped).collect())
        };
        (top.info["id"].is_string() && top.messages.is_some()).then(|| read_documents(json, read))
    }

    fn read_database(&self, path: &Path) -> rusqlite::Result<Option<Transcripts>> {
        read_database_of(HOST, path)
    }
}

/// The sessions of a `host` that has OpenCode's tables, if this database has them.
pub(crate) fn read_database_of(host: &'static str, path: &Path) -> rusqlite::Result<Option<Transcripts>> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    db.busy_timeout(LOCK_PATIENCE)?;
    // An upgrade to version 2 copies the sessions to a table of its own, where they go on.
    let mut sessions = BTreeMap::new();
    let mut is_known = false;
    for (table, is_version_2) in [("session", false), ("session_v2", true)] {
        if db.table_exists(None, table)? && db.column_exists(None, table, "directory")? {
            is_known = true;
            let title = if db.column_exists(None, table, "title")? { "title" } else { "NULL" };
            let sql = format!("SELECT id, parent_id, directory, time_created, {title} FROM {table}");
            for row in db.prepare(&sql)?.query_map([], |row| row.try_into())? {
                let (id, parent_id, directory, created, title): (String, _, _, _, _) = row?;
                let time = Times { created: Time(Some(Timestamp(created))), ..Times::default() };
                sessions.insert(id.clone(), (Info { id, parent_id, directory, time, title }, is_version_2));
            }
        }
    }
    if !is_known {
        return Ok(None);
    }
    let mut sessions = Vec::from_iter(sessions.into_values());
    sessions.sort_by_key(|(info, _)| info.time.created.0);
    let read = move |session| {
        read_session(host, &db, session).map_err(|error| ReadError::Damaged(error.to_string()))
    };
    Ok(Some(Box::new(sessions.into_iter().map(read))))
}

#[derive(Deserialize)]
struct Export {
    info: Info,
    messages: Vec<StoredMessage>,
}

/// A session without its messages.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    id: String,
    #[serde(rename = "parentID")]
    parent_id: Option<String>,
    directory: Option<String>,
    time: Times,
    title: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredMessage {
    id: String,
    /// An export of version 1 has the message here, beside its parts.
    info: Option<Box<StoredMessage>>,
    #[serde(alias = "type")]
    role: String,
    error: Value,
    time: Times,
    #[serde(rename = "modelID")]
    model_id: Option<String>,
    /// Version 2 names the model here, as `id`.
    model: Value,
    tokens: Option<Billed>,
    cost: Option<f64>,
    /// `true` for a reply that is a summary. In version 2, a compaction's text.
    summary: Value,
    /// The rest is only in version 2.
    text: String,
    #[serde(alias = "parts")]
    content: Vec<Part>,
    recent: String,
    command: String,
    output: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Times {
    created: Time,
    completed: Time,
    /// When the host cleared a result to save room.
    #[serde(alias = "pruned")]
    compacted: Time,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Billed {
    total: Count,
    input: Count,
    output: Count,
    reasoning: Count,
    cache: BTreeMap<String, Count>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    #[serde(rename = "type")]
    kind: String,
    text: String,
    ignored: bool,
    id: String,
    #[serde(rename = "callID")]
    call_id: Option<String>,
    #[serde(alias = "name")]
    tool: String,
    state: ToolState,
    time: Times,
    /// For a compaction, the first message that it keeps.
    tail_start_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolState {
    status: String,
    input: Value,
    #[serde(alias = "content")]
    output: Content,
    error: Value,
    attachments: Vec<serde::de::IgnoredAny>,
    time: Times,
}

impl StoredMessage {
    fn unwrapped(self) -> Self {
        match self.info {
            Some(info) => Self { content: self.content, ..*info },
            None => self,
        }
    }

    fn usage(&self) -> Option<Usage> {
        let Billed { total, input, output, reasoning, cache } = self.tokens.as_ref()?;
        let [read, written] = ["read", "write"].map(|kind| cache.get(kind).map_or(0, |count| count.0));
        let mut usage = Usage::new(input.0, output.0.saturating_add(reasoning.0), read, written);
        // Older versions count the reasoning within the output too, which the total shows.
        if total.0 == usage.prompt().0.saturating_add(output.0) {
            usage.output.0 = output.0;
        }
        usage.cost = dollars(self.cost);
        Some(usage)
    }

    /// A fork copies messages under new ids and with no link to its origin, but their times stay.
    fn response_id(&self) -> Option<String> {
        Some(format!("opencode:{}", self.time.created.0?.0))
    }

    fn model(&self) -> Option<String> {
        self.model_id.clone().or_else(|| Some(self.model["id"].as_str()?.to_owned()))
    }
}

fn read_session(
    host: &str,
    db: &Connection,
    (info, is_version_2): (Info, bool),
) -> rusqlite::Result<Transcript> {
    // All of a session is read as at one moment.
    let _moment = db.unchecked_transaction()?;
    let mut notes = Vec::new();
    let messages = messages_of(db, &info.id, is_version_2, &mut notes)?;
    Ok(Transcript { notes, ..Vec::from_iter(record(host, info, messages)).into() })
}

fn record(host: &str, info: Info, messages: Vec<StoredMessage>) -> Option<Recording> {
    let mut start = start_with_hooks(host);
    start.cwd = info.directory;
    start.parent = info.parent_id.map(SessionId::from);
    let is_sub_agent = start.parent.is_some();
    let mut recorder = Recorder::new(info.id.into(), start, info.time.created);
    recorder.set_title(
        info.title.filter(|title| !PLACEHOLDER_TITLES.iter().any(|start| title.starts_with(start))),
    );
    let mut session =
        OpenCodeSession { recorder, items: Vec::new(), keeps_from: None, cleared: BTreeMap::new() };

    let count = messages.len();
    let mut settled = usize::MAX;
    for (position, message) in messages.into_iter().enumerate() {
        if position + 1 == count && message.role == "assistant" && message.time.completed.0.is_none() {
            settled = session.recorder.recording.steps.len();
        }
        session.read(message);
    }
    let mut recording = session.recorder.recording;
    recording.unfinished = recording.steps.split_off(settled.min(recording.steps.len()));
    recording.is_sub_agent = is_sub_agent;
    (count > 0).then_some(recording)
}

/// A session's messages in order, each with its id and its parts.
fn messages_of(
    db: &Connection,
    session: &str,
    is_version_2: bool,
    notes: &mut Vec<String>,
) -> rusqlite::Result<Vec<StoredMessage>> {
    let select = |table: &str, sql: &str| -> rusqlite::Result<Vec<(String, String, String)>> {
        if !db.table_exists(None, table)? {
            return Ok(Vec::new());
        }
        let read = |row: &rusqlite::Row<'_>| {
            let json = json::repair(row.get_ref(2)?.as_bytes().unwrap_or_default());
            Ok((row.get(0)?, row.get(1)?, json.into_owned()))
        };
        db.prepare_cached(sql)?.query_map([session], read)?.collect()
    };
    let mut parts = BTreeMap::<_, Vec<Part>>::new();
    for (id, message, json) in
        select("part", "SELECT id, message_id, data FROM part WHERE session_id = ? ORDER BY id")?
    {
        parts.entry(message).or_default().extend(parse(&id, &json, notes));
    }
    let mut rows =
        select("message", "SELECT id, '', data FROM message WHERE session_id = ? ORDER BY time_created, id")?;
    if rows.is_empty() || is_version_2 {
        // What an upgrade copied is read from the old tables, so that it matches an earlier import.
        let sql = "SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq";
        let time = |json: &str| serde_json::from_str::<StoredMessage>(json).ok()?.time.created.0;
        let last_copied = rows.iter().rev().find_map(|(.., json)| time(json));
        let is_new = |(.., json): &(_, _, String)| last_copied.is_none() || time(json) > last_copied;
        rows.extend(select("session_message", sql)?.into_iter().filter(is_new));
    }
    let read = |(id, kind, json): (String, String, String)| {
        let mut message: StoredMessage = parse(&id, &json, notes)?;
        message.content.extend(parts.remove(&id).unwrap_or_default());
        message.role = if kind.is_empty() { message.role } else { kind };
        Some(StoredMessage { id, ..message })
    };
    Ok(rows.into_iter().filter_map(read).collect())
}

fn parse<T: DeserializeOwned>(id: &str, json: &str, notes: &mut Vec<String>) -> Option<T> {
    serde_json::from_str(json)
        .map_err(|error| notes.push(format!("row {id} skipped: {}", problem(&error))))
        .ok()
}

struct OpenCodeSession {
    recorder: Recorder,
    /// The ids of the messages and results so far.
    items: Vec<ItemId>,
    /// The first message that the compaction under way keeps.
    keeps_from: Option<ItemId>,
    /// The results that the host cleared later, by the time at which it did.
    cleared: BTreeMap<Timestamp, Vec<ItemId>>,
}

impl OpenCodeSession {
    fn read(&mut self, message: StoredMessage) {
        self.recorder.advance(message.time.created);
        self.recorder.inheriting = self.recorder.now < self.recorder.recording.started;
        let later = self.cleared.split_off(&self.recorder.now);
        let due: Vec<_> = std::mem::replace(&mut self.cleared, later).into_values().flatten().collect();
        if !due.is_empty() {
            self.recorder.push(Dropped::new(due));
        }
        let item = ItemId::from(&message.id);
        match &*message.role {
            "assistant" if message.summary == true => self.summary(item, message),
            "assistant" => self.reply(item, message),
            "user" => self.prompt(item, message),
            "system" | "synthetic" => self.say(item, Message::new(Role::System, message.text)),
            "shell" => {
                self.say(item, Message::new(Role::User, format!("$ {}\n{}", message.command, message.output)))
            }
            "compaction" => {
                let mut summary = message.summary.as_str().unwrap_or_default().to_owned();
                append(&mut summary, message.recent);
                self.recorder.push(Compacted::new(summary, []));
            }
            _ => {}
        }
    }

    fn say(&mut self, item: ItemId, mut message: Message) {
        message.item = Some(item.clone());
        self.items.push(item);
        self.recorder.message(message);
    }

    fn prompt(&mut self, item: ItemId, stored: StoredMessage) {
        let mut message = Message::new(Role::User, stored.text);
        for part in stored.content {
            match &*part.kind {
                "text" if !part.ignored => append(&mut message.text, part.text),
                "file" => message.images += 1,
                "compaction" => return self.keeps_from = part.tail_start_id.map(ItemId::from),
                _ => {}
            }
        }
        self.say(item, message);
    }

    fn summary(&mut self, item: ItemId, stored: StoredMessage) {
        if let Some(usage) = stored.usage() {
            let model = stored.model().unwrap_or_default();
            self.recorder.push(SideRequest { model, usage, response_id: stored.response_id(), late: false });
        }
        let mut summary = String::new();
        stored
            .content
            .into_iter()
            .filter(|part| part.kind == "text")
            .for_each(|part| append(&mut summary, part.text));
        // A summary that failed leaves the context as it was.
        if !summary.is_empty() {
            let first_kept =
                self.keeps_from.take().and_then(|first| self.items.iter().position(|item| *item == first));
            self.recorder.push(
                Compacted::new(summary, self.items[first_kept.unwrap_or(self.items.len())..].to_vec())
                    .named(item),
            );
        }
    }

    fn reply(&mut self, item: ItemId, stored: StoredMessage) {
        let mut reply = Message::new(Role::Assistant, "");
        reply.model = stored.model();
        reply.usage = stored.usage();
        reply.response_id = stored.response_id();
        reply.item = Some(item.clone());
        self.items.push(item);
        let mut results = Vec::new();
        for Part { kind, text, id, call_id, tool, state, time, .. } in stored.content {
            if kind == "text" {
                append(&mut reply.text, text);
            } else if kind == "tool" {
                let ToolState { status, input, output: mut content, error, attachments, time: state_time } =
                    state;
                let call = call_id.unwrap_or(id);
                reply.calls.push(Call::new(&call, tool, input));
                append(
                    &mut content.text,
                    error.as_str().or(error["message"].as_str()).unwrap_or_default().to_owned(),
                );
                content.images += attachments.len() as u32;
                if let Some(at) = state_time.compacted.0.or(time.compacted.0) {
                    self.cleared.entry(at).or_default().push(ItemId::from(&call));
                }
                if status == "completed" || status == "error" {
                    results.push(UnpairedResult { call, content, is_error: status == "error" });
                }
            }
        }
        let was_aborted = stored.error["name"] == "MessageAbortedError" || stored.error["type"] == "aborted";
        if stored.error.is_null() || was_aborted {
            self.recorder.reply(reply, None)
        } else {
            self.recorder.failed_reply(reply)
        }
        for result in results {
            self.items.push(ItemId::from(&result.call));
            self.recorder.answer(result, None);
        }
    }
}
