//! Codex's rollout files: the context as `response_item` records, between events for its interface.

use std::mem;

use governor_core::input::{Call, Compacted, Message, Rewind, Role, SideRequest, Tier, Usage};
use governor_core::{ItemId, SessionId, Timestamp, Tokens};
use serde_json::value::RawValue;

use super::Codex;
use super::counts::{Counter, Counts};
use super::record::{Payload, Record};
use crate::transcript::Transcript;
use crate::transcript::content::{Content, UnpairedResult, append, arguments};
use crate::transcript::format::{Fields, Format, LineReader, ReadLines, read_lines};
use crate::transcript::recorder::{Recorder, name_after, start_with_hooks};
use governor_apis::usage::{Count, is_billed_search};

impl Format for Codex {
    fn title(&self) -> &'static str {
        "Codex"
    }

    fn line_reader(&self, record: &Fields<'_>, _is_first: bool) -> Option<ReadLines> {
        let is_ours = matches!(&*record.kind, "session_meta" | "response_item") && record.payload.is_some();
        is_ours.then_some(read_lines::<Reader>)
    }
}

#[derive(Default)]
struct Reader(Option<CodexSession>);

impl LineReader for Reader {
    type Record<'a> = Record<'a>;

    const TYPES: &[&str] =
        &["session_meta", "turn_context", "response_item", "compacted", "token_usage_record"];

    fn reads(kind: &str, line: &str) -> bool {
        Self::TYPES.contains(&kind) || line.contains(r#""token_count""#)
    }

    fn read(&mut self, mut record: Record<'_>, line: &str) {
        self.0.get_or_insert_with(|| CodexSession::new(&mut record, line)).read(record);
    }

    fn finish(self) -> Transcript {
        let Some(CodexSession { recorder, counter, mut notes, .. }) = self.0 else {
            return Transcript::default();
        };
        if counter.is_uncertain {
            notes
                .push("its token totals fall in places, so the usage of single requests may be wrong".into());
        }
        Transcript { notes, ..vec![recorder.recording].into() }
    }
}

/// A reply that waits for its token count, which some versions write only after the results.
struct OpenReply {
    at: Timestamp,
    message: Message,
    answers: Vec<(Timestamp, UnpairedResult)>,
}

#[derive(Default)]
struct CodexSession {
    recorder: Recorder,
    model: Option<String>,
    window: Option<Tokens>,
    tier: Tier,
    /// The hosted searches of the open reply.
    searches: u32,
    counter: Counter,
    notes: Vec<String>,
    open: Option<OpenReply>,
    last_item: Option<ItemId>,
    /// The system prompt. It is sent beside the history, so it outlasts a compaction.
    instructions: Option<ItemId>,
    /// A review has ended. The host then writes its result as a reply, for which it made no request.
    has_reviewed: bool,
    /// The last item before each of the user's turns.
    turns: Vec<Option<ItemId>>,
}

impl CodexSession {
    fn new(first: &mut Record<'_>, line: &str) -> Self {
        let meta =
            if first.kind == "session_meta" { mem::take(&mut first.payload) } else { Payload::default() };
        let is_copy = meta.forked_from_id.is_some() && meta.history_base.is_null();
        let spawner = meta.source["subagent"]["thread_spawn"]["parent_thread_id"].as_str().map(str::to_owned);
        let is_sub_agent = !meta.source["subagent"].is_null() || meta.parent_thread_id.is_some();
        let mut id = meta.id.map_or_else(|| name_after(line), SessionId::from);
        let mut start = start_with_hooks("codex");
        start.cwd = meta.cwd;
        start.parent = meta.forked_from_id.or(meta.parent_thread_id).or(spawner).map(SessionId::from);

        let mut notes = Vec::new();
        if let Some(base) = meta.history_base["thread_id"].as_str() {
            notes.push(format!(
                "its earlier context is in rollout {base}, so its requests are counted, but that part of them \
                 is not shown by kind"
            ));
            // After a revert, a thread goes on in a second file under the same id.
            if start.parent.as_ref().is_none_or(|parent| parent.as_str() != base) {
                let revert = format!("{id}~revert-{}", meta.history_base["end_ordinal_exclusive"]);
                start.parent = Some(mem::replace(&mut id, revert.into()));
            }
        }

        let mut session =
            Self { recorder: Recorder::new(id, start, first.timestamp), notes, ..Self::default() };
        session.recorder.recording.is_sub_agent = is_sub_agent;
        session.recorder.set_branch(meta.git["branch"].as_str());
        session.say(Role::System, meta.base_instructions);
        session.instructions = session.last_item.clone();
        session.recorder.inheriting = is_copy;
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
            // A copy of the parent's history begins with the parent's own first record.
            ("session_meta", _) if self.turns.is_empty() => {
                let own_id = self.recorder.recording.id.as_str();
                self.recorder.inheriting |= payload.id.is_some_and(|id| !own_id.starts_with(&id));
            }
            ("token_usage_record", _) => self.usage_record(payload),
            ("event_msg", "thread_settings_applied") => {
                self.tier = Tier::named(payload.thread_settings["service_tier"].as_str().unwrap_or_default());
            }
            ("turn_context", _) => self.model = payload.model.or(self.model.take()),
            ("compacted", _) => self.compact(payload),
            ("event_msg", "token_count") => payload.info.into_iter().for_each(|counts| self.count(&counts)),
            ("event_msg", "task_started") => {
                self.close(None);
                self.has_reviewed = false;
                self.set_window(payload.model_context_window);
                self.turns.push(self.last_item.clone());
            }
            ("event_msg", "thread_name_updated") => self.recorder.set_title(payload.thread_name),
            ("event_msg", "task_complete" | "turn_aborted") => self.close(None),
            ("event_msg", "thread_rolled_back") => self.roll_back(payload.num_turns),
            _ => {}
        }
    }

    /// Whether `record` is the first that was not copied from the parent. Turn ids are version 7 UUIDs, which
    /// sort by time, so the first turn that is younger than the session is its own. Older versions have no turn
    /// ids. Their copies either keep times from before the session's start, or all get that very time.
    fn ends_copy(&self, record: &Record<'_>) -> bool {
        let is_own =
            |turn: &str| turn.get(14..15) == Some("7") && turn >= self.recorder.recording.id.as_str();
        let started = self.recorder.recording.started;
        let previous = self.recorder.now;
        let is_later = |at: Timestamp| at > started && (previous < started || at.seconds_since(previous) > 0);
        record.timestamp.0.is_some_and(is_later) || record.payload.turn_id.as_deref().is_some_and(is_own)
    }

    fn item(&mut self, item: Payload<'_>) {
        match (&*item.kind, item.role.as_deref()) {
            ("message", Some("assistant")) if mem::take(&mut self.has_reviewed) => {
                self.say(Role::Assistant, item.content)
            }
            ("message", Some("assistant")) => append(&mut self.reply().text, item.content.text),
            (kind @ ("reasoning" | "web_search_call" | "tool_search_call"), _) => {
                self.searches += u32::from(is_billed_search(kind, &item.action));
                self.reply();
            }
            ("function_call" | "custom_tool_call", _) => {
                let id = item.call_id.unwrap_or_default();
                let tool = item.name.unwrap_or_default();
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
                let text = &item.content.text;
                self.has_reviewed =
                    text.starts_with("<user_action>") && text.contains("<action>review</action>");
                self.say(role_of(role), item.content);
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
        if let Some(usage) = self.counter.count(counts, self.open.is_some()) {
            if self.open.is_none() && !self.recorder.inheriting {
                self.reply();
            }
            self.close(Some(usage));
        }
    }

    /// A record that follows no reply is that of a compaction, which no `token_count` reports.
    fn usage_record(&mut self, record: Payload<'_>) {
        let id = record.response_id;
        let Some(usage) = record.usage.and_then(|billed| self.counter.record(id.as_deref(), billed)) else {
            return;
        };
        if let Some(open) = &mut self.open {
            open.message.response_id = id;
            self.close(Some(usage));
        } else {
            self.recorder.push(SideRequest {
                late: false,
                model: self.model.clone().unwrap_or_default(),
                usage,
                response_id: id,
            });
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
        if let Some(usage) = &mut message.usage {
            usage.tier = self.tier;
            usage.web_searches = mem::take(&mut self.searches);
        }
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
        let item = self.name_item();
        self.recorder.push(Compacted::new(summary, self.instructions.clone()).named(item));
        for kept in history {
            self.say(role_of(kept.role.as_deref()), kept.content);
        }
    }

    fn roll_back(&mut self, turns: usize) {
        self.close(None);
        if let Some(item) = self.turns.drain(self.turns.len().saturating_sub(turns)..).next() {
            self.last_item.clone_from(&item);
            self.recorder.push(Rewind::new(item));
        }
    }

    fn say(&mut self, role: Role, content: impl Into<Content>) {
        let mut message = content.into().into_message(role);
        if !message.text.is_empty() {
            message.item = Some(self.name_item());
            self.recorder.message(message);
        }
    }

    fn answer(&mut self, answer: UnpairedResult) {
        self.last_item = Some(answer.call.as_str().into());
        self.recorder.answer(answer, None);
    }

    fn name_item(&mut self) -> ItemId {
        self.last_item.insert(format!("item-{}", self.recorder.recording.steps.len()).into()).clone()
    }
}

fn role_of(role: Option<&str>) -> Role {
    match role {
        Some("assistant") => Role::Assistant,
        Some("developer" | "system") => Role::System,
        _ => Role::User,
    }
}

/// Codex has no error flag. A command's exit status is in the few lines above `Output:`.
fn reports_failure(output: &str) -> bool {
    const HEADER_LINES: usize = 8;
    output.lines().take(HEADER_LINES).take_while(|line| *line != "Output:").any(|line| {
        let code =
            line.strip_prefix("Process exited with code ").or_else(|| line.strip_prefix("Exit code: "));
        line == "Script failed" || code.is_some_and(|code| code != "0")
    })
}
