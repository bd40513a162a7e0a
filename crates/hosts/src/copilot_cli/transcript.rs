//! Copilot CLI's sessions: one file of events, with those of the sub-agents among them.
//!
//! Current versions write the usage of each request ahead of its reply. Older ones write only totals, when they end.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::path::PathBuf;

use governor_core::input::{Call, Compacted, Dropped, Message, Role, SideRequest, Usage};
use governor_core::{ItemId, SessionId, Timestamp};
use governor_engine::HostTotal;

use super::PROFILE;
use super::events::{Counts, Data, Event, ModelTotal};
use crate::environment::Environment;
use crate::transcript::content::{Content, UnpairedResult};
use crate::transcript::format::{Fields, Format, LineReader, ReadLines, read_lines};
use crate::transcript::recorder::{Recorder, name_after, start_with_hooks};
use crate::transcript::{Recording, Transcript};

pub(super) struct CopilotCli;

impl Format for CopilotCli {
    fn title(&self) -> &'static str {
        "GitHub Copilot CLI"
    }

    fn line_reader(&self, record: &Fields<'_>, _is_first: bool) -> Option<ReadLines> {
        ["session.start", "user.message"].contains(&&*record.kind).then_some(read_lines::<Reader>)
    }

    fn usual_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.folder_from("COPILOT_HOME", ".copilot").join("session-state")]
    }
}

#[derive(Default)]
struct Reader {
    /// The main conversation comes first.
    threads: Vec<Thread>,
    by_agent: HashMap<String, usize>,
    totals: Totals,
}

impl LineReader for Reader {
    type Record<'a> = Event;

    const TYPES: &[&str] = &[
        "assistant.message",
        "session.compaction_complete",
        "session.shutdown",
        "session.start",
        "session.usage_record",
        "system.message",
        "tool.execution_complete",
        "user.message",
    ];

    fn read(&mut self, event: Event, line: &str) {
        if self.threads.is_empty() {
            let id = event.data.session_id.as_ref().map_or_else(|| name_after(line), SessionId::from);
            let mut start = start_with_hooks(PROFILE.name);
            start.cwd.clone_from(&event.data.context.cwd);
            self.threads.push(Thread::new(Recorder::new(id, start, event.timestamp)));
        }
        let index = self.thread_of(&event);
        let thread = &mut self.threads[index];
        thread.recorder.advance(event.timestamp);
        match &*event.kind {
            "session.shutdown" => self.totals.add(&event.data.model_metrics, thread.recorder.now),
            _ => thread.read(event, &mut self.totals),
        }
    }

    fn finish(self) -> Transcript {
        let mut sessions: Vec<_> = self.threads.into_iter().map(Thread::finish).collect();
        if let Some(main) = sessions.first_mut() {
            main.host_totals = self.totals.written;
        }
        sessions.retain(|session| !session.steps.is_empty());
        sessions.into()
    }
}

impl Reader {
    fn thread_of(&mut self, event: &Event) -> usize {
        let Some(agent) = event.agent_id.as_ref().or(event.data.parent_tool_call_id.as_ref()) else {
            return 0;
        };
        *self.by_agent.entry(agent.clone()).or_insert_with(|| {
            let main = &self.threads[0].recorder.recording;
            let mut start = main.start.clone();
            start.parent = Some(main.id.clone());
            self.threads.push(Thread::new(Recorder::new(main.id.sub_agent(agent), start, event.timestamp)));
            self.threads.len() - 1
        })
    }
}

/// The totals that the host writes when it ends.
#[derive(Default)]
struct Totals {
    written: Vec<HostTotal>,
    latest: BTreeMap<String, Usage>,
    /// The usage of the compactions so far, which the host's totals leave out.
    compactions: BTreeMap<String, Usage>,
    replies: u64,
}

impl Totals {
    fn add(&mut self, models: &BTreeMap<String, ModelTotal>, now: Timestamp) {
        // Some versions begin to count anew when a session is resumed.
        let counts_all = models.values().map(|total| total.requests.count.0).sum::<u64>() >= self.replies;
        for (model, total) in models {
            let latest = self.latest.entry(model.clone()).or_default();
            *latest = if counts_all { total.usage.usage() } else { *latest + total.usage.usage() };
            let usage = *latest + self.compactions.get(model).copied().unwrap_or_default();
            self.written.push(HostTotal {
                model: model.clone(),
                usage,
                at: now,
                until: Some(Timestamp(now.0 + 1)),
            });
        }
    }
}

/// The conversation of one agent.
#[derive(Default)]
struct Thread {
    recorder: Recorder,
    model: Option<String>,
    /// The latest usage, until the next events show whether its request got a reply of the conversation.
    reported: Option<Counts>,
    /// The provider's id for the latest reply, which can come in several events.
    reply_id: Option<String>,
    /// The system prompt's item and text. Each resume writes it again.
    system: Option<(ItemId, String)>,
    /// The items since the latest compaction began. It runs in the background, and keeps them.
    recent: Vec<ItemId>,
}

impl Thread {
    fn new(recorder: Recorder) -> Self {
        Self { recorder, ..Self::default() }
    }

    fn read(&mut self, Event { kind, id, mut data, .. }: Event, totals: &mut Totals) {
        let item = ItemId::from(id);
        match &*kind {
            "session.start" | "session.resume" | "session.model_change" => {
                self.recorder.set_branch(data.context.branch.as_deref());
                self.model = data.model.or(self.model.take());
            }
            "system.message" => self.set_system(item, data.content.unwrap_or_default()),
            "system.notification" => self.say(item, Role::System, data),
            "user.message" if data.source.as_ref().is_some_and(|source| source.starts_with("skill-")) => {
                self.say(item, Role::System, data);
            }
            "user.message" => self.say(item, Role::User, data),
            "session.usage_record" => {
                if let Some(unanswered) = std::mem::replace(&mut self.reported, data.usage) {
                    self.add_side_request(&unanswered);
                }
            }
            "assistant.message" => self.reply(item, data, totals),
            "tool.execution_complete" => self.result(data),
            "session.compaction_start" => self.recent.clear(),
            "session.compaction_complete" => {
                if let Some(counts) = data.usage.take() {
                    let request = self.add_side_request(&counts);
                    let sum = totals.compactions.entry(request.model).or_default();
                    *sum = *sum + request.usage;
                }
                if data.success {
                    self.compact(data.content.unwrap_or_default());
                }
            }
            "session.context_cleared" => {
                self.recent.clear();
                self.compact(String::new());
            }
            _ => {}
        }
    }

    fn finish(mut self) -> Recording {
        // The reply to a request that is still `reported` may be about to be written.
        let settled = self.recorder.recording.steps.len();
        if let Some(unanswered) = self.reported.take() {
            self.add_side_request(&unanswered);
        }
        let mut recording = self.recorder.recording;
        recording.unfinished = recording.steps.split_off(settled);
        recording
    }

    fn set_system(&mut self, item: ItemId, text: String) {
        if self.system.as_ref().is_some_and(|(_, current)| *current == text) {
            return;
        }
        if let Some((earlier, _)) = self.system.replace((item.clone(), text.clone())) {
            self.recorder.push(Dropped::new([earlier]));
        }
        self.recorder.message(Message { item: Some(item), ..Message::new(Role::System, text) });
    }

    fn say(&mut self, item: ItemId, role: Role, data: Data) {
        self.recent.push(item.clone());
        self.recorder
            .message(Message { item: Some(item), ..Message::new(role, data.content.unwrap_or_default()) });
    }

    fn reply(&mut self, item: ItemId, data: Data, totals: &mut Totals) {
        let mut reply = Message::new(Role::Assistant, data.content.unwrap_or_default());
        reply.item = Some(item.clone());
        self.recent.push(item);
        reply.model = data.model.or(self.model.clone());
        let calls = data.tool_requests.into_iter();
        reply.calls = calls.map(|call| Call::new(call.tool_call_id, call.name, call.arguments)).collect();
        if self.reported.is_none() && data.api_call_id.is_some() && data.api_call_id == self.reply_id {
            return self.recorder.message(reply);
        }
        let counts = self.reported.take_if(|counts| counts.api_call_id == data.api_call_id);
        reply.usage = counts.as_ref().map(Counts::usage);
        reply.response_id = counts.and_then(|counts| self.response_id(&counts));
        self.reply_id = data.api_call_id;
        totals.replies += 1;
        self.recorder.reply(reply, None);
    }

    fn result(&mut self, data: Data) {
        let outcome = data.result.unwrap_or_default();
        let mut content =
            Content::from(data.error["message"].as_str().map_or(outcome.content, str::to_owned));
        content.images = outcome.binary_results_for_llm.len() as u32;
        self.recent.push(ItemId::from(&data.tool_call_id));
        self.recorder
            .answer(UnpairedResult { call: data.tool_call_id, content, is_error: !data.success }, None);
    }

    fn compact(&mut self, summary: String) {
        let system = self.system.iter().map(|(item, _)| item.clone());
        self.recorder.push(Compacted::new(summary, system.chain(take(&mut self.recent))));
    }

    fn add_side_request(&mut self, counts: &Counts) -> SideRequest {
        let model = counts.model.as_ref().or(self.model.as_ref()).cloned().unwrap_or_default();
        let request =
            SideRequest { response_id: self.response_id(counts), ..SideRequest::new(model, counts.usage()) };
        self.recorder.push(request.clone());
        request
    }

    /// Some servers number their replies from one, so the id alone would not tell requests apart.
    fn response_id(&self, counts: &Counts) -> Option<String> {
        Some(format!("{}@{}", counts.api_call_id.as_ref()?, self.recorder.now.0))
    }
}
