//! Codex's rollout files: the context as `response_item` records, between events for its interface.

use std::borrow::Cow;
use std::mem;

use governor_core::input::{Call, Compacted, Message, Rewind, Role, Usage};
use governor_core::{ItemId, SessionId, Timestamp, Tokens};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::content::{Content, Time, UnpairedResult, append, arguments};
use crate::format::{Fields, Format, LineReader, ReadLines, read_lines};
use crate::recorder::{Recorder, name_after, start_with_hooks};
use crate::transcript::Recording;
use crate::usage::{Count, from_whole_prompt};

/// A rollout file.
pub(crate) struct Codex;

impl Format for Codex {
    fn title(&self) -> &'static str {
        "Codex"
    }

    fn line_reader(&self, record: &Fields<'_>, _is_first: bool) -> Option<ReadLines> {
        let is_ours = matches!(&*record.kind, "session_meta" | "response_item") && record.payload.is_some();
        is_ours.then_some(read_lines::<Reader>)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record<'a> {
    timestamp: Time,
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    payload: Payload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    id: Option<String>,
    cwd: Option<String>,
    forked_from_id: Option<String>,
    parent_thread_id: Option<String>,
    source: Value,
    base_instructions: Content,
    model: Option<String>,
    turn_id: Option<String>,
    num_turns: usize,
    info: Option<Counts>,
    model_context_window: Option<Count>,
    role: Option<String>,
    content: Content,
    call_id: Option<String>,
    name: Option<String>,
    #[serde(alias = "input")]
    arguments: Value,
    output: Content,
    #[serde(borrow)]
    tools: Option<&'a RawValue>,
    message: Content,
    replacement_history: Option<Vec<Payload<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    total_token_usage: Billed,
    last_token_usage: Billed,
    model_context_window: Option<Count>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct Billed {
    input_tokens: Count,
    cached_input_tokens: Count,
    output_tokens: Count,
}

#[derive(Default)]
struct Reader(Option<Session>);

impl LineReader for Reader {
    type Record<'a> = Record<'a>;

    const TYPES: &[&str] = &["session_meta", "turn_context", "response_item", "compacted"];

    fn read(&mut self, mut record: Record<'_>, line: &str) {
        self.0.get_or_insert_with(|| Session::new(&mut record, line)).read(record);
    }

    fn finish(self) -> Vec<Recording> {
        self.0.into_iter().map(|session| session.recorder.finish()).collect()
    }
}

/// A reply that waits for its token count, which some versions write only after the results.
struct OpenReply {
    at: Timestamp,
    message: Message,
    answers: Vec<(Timestamp, UnpairedResult)>,
}

struct Session {
    recorder: Recorder,
    model: Option<String>,
    window: Option<Tokens>,
    total: Billed,
    open: Option<OpenReply>,
    last_item: Option<ItemId>,
    /// The last item before each of the user's turns.
    turns: Vec<Option<ItemId>>,
}

impl Session {
    fn new(first: &mut Record<'_>, line: &str) -> Self {
        let meta =
            if first.kind == "session_meta" { mem::take(&mut first.payload) } else { Payload::default() };
        let is_fork = meta.forked_from_id.is_some();
        let spawner = meta.source["subagent"]["thread_spawn"]["parent_thread_id"].as_str().map(str::to_owned);
        let mut start = start_with_hooks("codex");
        start.cwd = meta.cwd;
        start.parent = meta.forked_from_id.or(meta.parent_thread_id).or(spawner).map(SessionId::from);
        let id = meta.id.map_or_else(|| name_after(line), SessionId::from);

        let mut session = Self {
            recorder: Recorder::new(id, start, first.timestamp),
            model: None,
            window: None,
            total: Billed::default(),
            open: None,
            last_item: None,
            turns: Vec::new(),
        };
        session.say(Role::System, meta.base_instructions.text);
        session.recorder.inheriting = is_fork;
        session
    }

    fn read(&mut self, record: Record<'_>) {
        if self.recorder.inheriting && self.ends_copy(&record) {
            self.close(None);
            self.recorder.inheriting = false;
        }
        self.recorder.advance(record.timestamp);
        let payload = record.payload;
        match (&*record.kind, &*payload.kind) {
            ("response_item", _) => self.item(payload),
            ("turn_context", _) => self.model = payload.model.or(self.model.take()),
            ("compacted", _) => self.compact(payload),
            ("event_msg", "token_count") => payload.info.into_iter().for_each(|counts| self.count(&counts)),
            ("event_msg", "task_started") => {
                self.close(None);
                self.set_window(payload.model_context_window);
                self.turns.push(self.last_item.clone());
            }
            ("event_msg", "task_complete" | "turn_aborted") => self.close(None),
            ("event_msg", "thread_rolled_back") => self.roll_back(payload.num_turns),
            _ => {}
        }
    }

    /// A fork copies its parent's records in one burst, under new times. Turn ids stay, and being
    /// version 7 UUIDs they sort by time, so the first turn that is younger than the session is its own.
    fn ends_copy(&self, record: &Record<'_>) -> bool {
        let is_own =
            |turn: &str| turn.get(14..15) == Some("7") && turn >= self.recorder.recording().id.as_str();
        let has_paused = record.timestamp.0.is_some_and(|at| at.seconds_since(self.recorder.now) > 0);
        has_paused || record.payload.turn_id.as_deref().is_some_and(is_own)
    }

    fn item(&mut self, item: Payload<'_>) {
        match (&*item.kind, item.role.as_deref()) {
            ("message", Some("assistant")) => append(&mut self.reply().text, item.content.text),
            ("reasoning" | "web_search_call" | "tool_search_call", _) => _ = self.reply(),
            ("function_call" | "custom_tool_call", _) => {
                let (id, tool) = (item.call_id.unwrap_or_default(), item.name.unwrap_or_default());
                self.reply().calls.push(Call::new(id, tool, arguments(item.arguments)));
            }
            ("function_call_output" | "custom_tool_call_output", _) => {
                let is_error = reports_failure(&item.output.text);
                let answer =
                    UnpairedResult { call: item.call_id.unwrap_or_default(), content: item.output, is_error };
                match &mut self.open {
                    Some(open) => open.answers.push((self.recorder.now, answer)),
                    None => self.answer(answer),
                }
            }
            // Closing the reply here would part it from its count, so these tools are listed just ahead of it.
            ("tool_search_output", _) => {
                self.say(Role::System, item.tools.map(RawValue::to_string).unwrap_or_default())
            }
            ("message" | "agent_message", role) => {
                self.close(None);
                self.say(role_of(role), item.content.text);
            }
            _ => {}
        }
    }

    /// The reply being written. Output from the model after a result belongs to the next.
    fn reply(&mut self) -> &mut Message {
        if self.open.as_ref().is_some_and(|open| !open.answers.is_empty()) {
            self.close(None);
        }
        let at = self.recorder.now;
        let new = || OpenReply { at, message: Message::new(Role::Assistant, ""), answers: Vec::new() };
        &mut self.open.get_or_insert_with(new).message
    }

    fn count(&mut self, counts: &Counts) {
        self.set_window(counts.model_context_window);
        // Counts are repeated, and one with no input follows a compaction.
        let is_new = mem::replace(&mut self.total, counts.total_token_usage) != self.total;
        let Billed { input_tokens, cached_input_tokens, output_tokens } = counts.last_token_usage;
        if is_new && input_tokens.0 > 0 {
            if self.open.is_none() && !self.recorder.inheriting {
                self.reply();
            }
            self.close(Some(from_whole_prompt(input_tokens, output_tokens, cached_input_tokens, Count(0))));
        }
    }

    fn set_window(&mut self, window: Option<Count>) {
        self.window = window.map(|count| Tokens(count.0)).or(self.window);
    }

    fn close(&mut self, usage: Option<Usage>) {
        let Some(OpenReply { at, mut message, answers }) = self.open.take() else { return };
        message.item = Some(self.name_item());
        message.model.clone_from(&self.model);
        message.usage = usage;
        let now = mem::replace(&mut self.recorder.now, at);
        self.recorder.reply(message, self.window);
        for (at, answer) in answers {
            self.recorder.now = at;
            self.answer(answer);
        }
        self.recorder.now = now;
    }

    fn compact(&mut self, compaction: Payload<'_>) {
        self.close(None);
        let summary = compaction.message.text;
        let mut history = compaction.replacement_history.unwrap_or_default();
        history.pop_if(|last| !summary.is_empty() && last.content.text.ends_with(&summary));
        let mut compacted = Compacted::new(summary, []);
        compacted.item = Some(self.name_item());
        self.recorder.push(compacted);
        history.into_iter().for_each(|kept| self.say(role_of(kept.role.as_deref()), kept.content.text));
    }

    fn roll_back(&mut self, turns: usize) {
        self.close(None);
        if let Some(item) = self.turns.drain(self.turns.len().saturating_sub(turns)..).next() {
            self.last_item.clone_from(&item);
            self.recorder.push(Rewind::new(item));
        }
    }

    fn say(&mut self, role: Role, text: String) {
        if !text.is_empty() {
            let mut message = Message::new(role, text);
            message.item = Some(self.name_item());
            self.recorder.message(message);
        }
    }

    fn answer(&mut self, answer: UnpairedResult) {
        self.last_item = Some(answer.call.as_str().into());
        self.recorder.answer(answer, None);
    }

    fn name_item(&mut self) -> ItemId {
        self.last_item.insert(format!("item-{}", self.recorder.recording().steps.len()).into()).clone()
    }
}

fn role_of(role: Option<&str>) -> Role {
    match role {
        Some("assistant") => Role::Assistant,
        Some("developer" | "system") => Role::System,
        _ => Role::User,
    }
}

/// Codex has no error flag. A command's fate is in the few lines above `Output:`.
fn reports_failure(output: &str) -> bool {
    const HEADER_LINES: usize = 8;
    output.lines().take(HEADER_LINES).take_while(|line| *line != "Output:").any(|line| {
        let code =
            line.strip_prefix("Process exited with code ").or_else(|| line.strip_prefix("Exit code: "));
        line == "Script failed" || code.is_some_and(|code| code != "0")
    })
}
