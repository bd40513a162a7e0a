//! pi's session files, versions 1 to 3: a header, then a tree of entries in the order of writing.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::iter;

use governor_core::input::{Ability, Compacted, Dropped, Message, Rewind, Role, SideRequest, Start, Usage};
use governor_core::{ItemId, SessionId, Tokens};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Pi;
use crate::transcript::content::{Content, Time, UnpairedResult, append};
use crate::transcript::format::{Fields, Format, LineReader, ReadLines, read_lines};
use crate::transcript::recorder::{Recorder, name_after};
use crate::transcript::{Recording, Transcript};
use governor_apis::usage::{Count, dollars};

impl Format for Pi {
    fn title(&self) -> &'static str {
        "pi"
    }

    fn line_reader(&self, record: &Fields<'_>, _is_first: bool) -> Option<ReadLines> {
        let is_ours = match &*record.kind {
            "session" => record.id.is_some(),
            "message" => record.message.is_some() && record.timestamp.is_some(),
            _ => false,
        };
        is_ours.then_some(read_lines::<Reader>)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    id: Option<String>,
    /// Absent in version 1, and null for a root.
    #[serde(deserialize_with = "governor_core::present")]
    parent_id: Option<Option<String>>,
    timestamp: Time,
    cwd: Option<String>,
    parent_session: Option<String>,
    branched_from: Option<String>,
    #[serde(borrow)]
    message: Body<'a>,
    content: Content,
    summary: Option<String>,
    /// In a `session_info`, the title that the user gave.
    name: Option<String>,
    model: Option<String>,
    /// What a summary, or a request that kept the cache warm, has cost.
    usage: Option<Billed>,
    first_kept_entry_id: Option<String>,
    first_kept_entry_index: Option<usize>,
    target_id: Option<String>,
    #[serde(borrow)]
    replacement: Option<Body<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Body<'a> {
    #[serde(borrow)]
    role: Cow<'a, str>,
    content: Content,
    sections: BTreeMap<String, Content>,
    model: Option<String>,
    usage: Option<Billed>,
    response_id: Option<String>,
    tool_call_id: String,
    tool_name: Option<String>,
    is_error: Option<bool>,
    command: String,
    output: String,
    exclude_from_context: Option<bool>,
    stop_reason: Option<String>,
    timestamp: Time,
    /// What a tool keeps for the interface. Each extension has a shape of its own.
    #[serde(borrow)]
    details: Option<&'a RawValue>,
}

/// The `details` of a tool that ran sub-agents.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Delegation<'a> {
    #[serde(borrow)]
    results: Vec<SubAgent<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SubAgent<'a> {
    #[serde(borrow)]
    messages: Vec<Body<'a>>,
    model: Option<String>,
    /// The sum over its requests, which some extensions keep in place of the messages.
    usage: Option<Billed>,
    session_file: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Billed {
    input: Count,
    output: Count,
    cache_read: Count,
    cache_write: Count,
    cache_write_1h: Count,
    cost: Option<Cost>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Cost {
    Parts { total: Option<f64> },
    Total(Option<f64>),
}

impl From<Billed> for Usage {
    fn from(billed: Billed) -> Self {
        let mut usage = Self::new(billed.input.0, billed.output.0, billed.cache_read.0, billed.cache_write.0);
        usage.cache_write_1h = Tokens(billed.cache_write_1h.0);
        usage.cost = dollars(billed.cost.and_then(|(Cost::Parts { total } | Cost::Total(total))| total));
        usage
    }
}

#[derive(Default)]
struct Reader {
    sessions: Vec<PiSession>,
}

impl LineReader for Reader {
    type Record<'a> = Entry<'a>;

    const TYPES: &[&str] =
        &["session", "message", "custom_message", "branch_summary", "compaction", "context_edit", "usage"];

    fn read(&mut self, entry: Entry<'_>, line: &str) {
        let is_header = entry.kind == "session";
        if is_header || self.sessions.is_empty() {
            let id = match entry.id.as_deref() {
                Some(id) if is_header => SessionId::from(id),
                _ => name_after(line),
            };
            self.sessions.push(PiSession::new(id, &entry));
        }
        if let Some(session) = self.sessions.last_mut()
            && !is_header
        {
            session.read(entry);
        }
    }

    fn finish(self) -> Transcript {
        let with_sub_agents =
            |session: PiSession| iter::once(session.recorder.recording).chain(session.sub_agents);
        self.sessions.into_iter().flat_map(with_sub_agents).collect::<Vec<_>>().into()
    }
}

/// What an entry does to the context.
enum Change {
    Nothing,
    Adds(ItemId),
    /// Adds to the system prompt, which a compaction keeps.
    AddsToSystemPrompt(ItemId),
    Summarises(ItemId),
    Drops(ItemId),
}

struct Node {
    /// The nearest ancestor that changed the context.
    before: Option<usize>,
    change: Change,
}

#[derive(Default)]
struct PiSession {
    recorder: Recorder,
    /// The header and the entries, in file order, which is how version 1 refers to them.
    nodes: Vec<Node>,
    by_id: HashMap<String, usize>,
    system_prompt: Vec<ItemId>,
    /// The model of the latest reply, which also writes the summaries.
    model: String,
    sub_agents: Vec<Recording>,
}

impl PiSession {
    fn new(id: SessionId, header: &Entry<'_>) -> Self {
        use Ability::{Compact, Condense, Evict, Recall, Replace, Steer};
        let mut start = Start::new("pi", [Replace, Evict, Steer, Compact, Recall, Condense]);
        start.cwd.clone_from(&header.cwd);
        start.parent =
            header.parent_session.as_deref().or(header.branched_from.as_deref()).map(id_in_file_name);
        let mut recorder = Recorder::new(id, start, header.timestamp);
        // In version 1 a session's own first entries can be older than its header, so copies cannot be told apart.
        recorder.inheriting = header.parent_session.is_some();
        let nodes = vec![Node { before: None, change: Change::Nothing }];
        Self { recorder, nodes, ..Self::default() }
    }

    fn read(&mut self, mut entry: Entry<'_>) {
        self.recorder.advance(entry.timestamp);
        // A fork begins with copies of its parent's entries, which keep their times.
        self.recorder.inheriting &= self.recorder.now < self.recorder.recording.started;

        let index = self.nodes.len();
        let last = self.nodes.len() - 1;
        let parent = match &entry.parent_id {
            Some(None) => 0,
            // A parent that is missing was on a damaged line.
            Some(Some(id)) => self.by_id.get(id).copied().unwrap_or(last),
            None => last,
        };
        let before = self.latest_change(parent);
        if before != self.latest_change(last) {
            self.rewind(before);
        }

        if let Some(usage) = entry.usage.take().map(Usage::from).filter(|usage| usage.prompt() > Tokens(0)) {
            self.recorder.push(SideRequest::new(entry.model.as_ref().unwrap_or(&self.model), usage));
        }

        let id = entry.id.take().unwrap_or_else(|| format!("entry-{index}"));
        let change = self.apply(entry, id.as_str().into(), before);
        self.by_id.insert(id, index);
        self.nodes.push(Node { before, change });
    }

    fn latest_change(&self, index: usize) -> Option<usize> {
        match self.nodes[index] {
            Node { before, change: Change::Nothing } => before,
            _ => Some(index),
        }
    }

    /// The changes on the way from a node back to the root.
    fn path(&self, from: Option<usize>) -> impl Iterator<Item = (usize, &Change)> {
        iter::successors(from, |&index| self.nodes[index].before)
            .map(|index| (index, &self.nodes[index].change))
    }

    fn rewind(&mut self, to: Option<usize>) {
        // Only an item can be rewound to, so what was dropped since that item is dropped again.
        let mut dropped = Vec::new();
        let item = self.path(to).find_map(|(_, change)| match change {
            Change::Adds(item) | Change::AddsToSystemPrompt(item) | Change::Summarises(item) => {
                Some(item.clone())
            }
            Change::Drops(item) => {
                dropped.push(item.clone());
                None
            }
            Change::Nothing => None,
        });
        self.recorder.push(Rewind::new(item));
        if !dropped.is_empty() {
            self.recorder.push(Dropped::new(dropped));
        }
    }

    fn apply(&mut self, entry: Entry<'_>, item: ItemId, before: Option<usize>) -> Change {
        match &*entry.kind {
            "message" => self.message(entry.message, item),
            "custom_message" => self.note(Role::System, entry.content.text, item),
            "branch_summary" => self.note(Role::System, entry.summary.unwrap_or_default(), item),
            "session_info" => {
                self.recorder.set_title(entry.name);
                Change::Nothing
            }
            "compaction" => {
                let first = entry.first_kept_entry_id.and_then(|id| self.by_id.get(&id).copied());
                let kept = self.kept(first.or(entry.first_kept_entry_index), before);
                self.recorder
                    .push(Compacted::new(entry.summary.unwrap_or_default(), kept).named(item.clone()));
                Change::Summarises(item)
            }
            "context_edit" => {
                let target = entry.target_id.and_then(|id| self.by_id.get(&id));
                let Some(Change::Adds(target)) = target.map(|&index| &self.nodes[index].change) else {
                    return Change::Nothing;
                };
                let target = target.clone();
                self.recorder.push(Dropped::new([target.clone()]));
                match entry.replacement {
                    Some(stub) => self.note(Role::System, stub.content.text, item),
                    None => Change::Drops(target),
                }
            }
            _ => Change::Nothing,
        }
    }

    fn kept(&self, first: Option<usize>, last: Option<usize>) -> Vec<ItemId> {
        let mut kept: Vec<_> = (self.path(last))
            .take_while(|&(index, _)| first.is_some_and(|first| index >= first))
            .filter_map(|(_, change)| if let Change::Adds(item) = change { Some(item) } else { None })
            .chain(self.system_prompt.iter().rev())
            .cloned()
            .collect();
        kept.reverse();
        kept
    }

    fn message(&mut self, body: Body<'_>, item: ItemId) -> Change {
        match &*body.role {
            "user" => self.note(Role::User, body.content, item),
            "custom" | "hookMessage" => self.note(Role::System, body.content.text, item),
            "bashExecution" if body.exclude_from_context != Some(true) => {
                self.note(Role::User, format!("Ran `{}`\n```\n{}\n```", body.command, body.output), item)
            }
            "system" => {
                let mut text = body.content.text;
                for section in body.sections.into_values() {
                    append(&mut text, section.text);
                }
                self.note(Role::System, text, item.clone());
                self.system_prompt.push(item.clone());
                Change::AddsToSystemPrompt(item)
            }
            "assistant" => {
                let mut reply = Message::new(Role::Assistant, body.content.text);
                reply.item = Some(item.clone());
                reply.calls = body.content.calls;
                if let Some(model) = &body.model {
                    self.model.clone_from(model);
                }
                reply.model = body.model;
                reply.response_id = body.response_id;
                reply.usage = body.usage.map(Usage::from);
                match body.stop_reason.as_deref() {
                    Some("error") => self.recorder.failed_reply(reply),
                    _ => self.recorder.reply(reply, None),
                }
                Change::Adds(item)
            }
            "toolResult" => {
                if let Some(details) = body.details
                    && !self.recorder.inheriting
                {
                    self.add_sub_agents(&body.tool_call_id, details);
                }
                let item = body.tool_call_id.as_str().into();
                let is_error = body.is_error.unwrap_or(false);
                let answer = UnpairedResult { call: body.tool_call_id, content: body.content, is_error };
                self.recorder.answer(answer, body.tool_name.as_deref());
                Change::Adds(item)
            }
            _ => Change::Nothing,
        }
    }

    /// Extensions run sub-agents without a session file, and keep their messages in the result's `details`.
    fn add_sub_agents(&mut self, call: &str, details: &RawValue) {
        let Delegation { results } = serde_json::from_str(details.get()).unwrap_or_default();
        let parent = &self.recorder.recording;
        for (number, agent) in (1..).zip(results) {
            let timestamp =
                Time(agent.messages.iter().find_map(|body| body.timestamp.0).or(Some(self.recorder.now)));
            let header = Entry { timestamp, cwd: parent.start.cwd.clone(), ..Entry::default() };
            let mut session = Self::new(parent.id.sub_agent(&format!("{call}-{number}")), &header);
            let has_usage =
                agent.messages.iter().any(|body| body.role == "assistant" && body.usage.is_some());
            for message in agent.messages {
                session.read(Entry {
                    kind: "message".into(),
                    timestamp: message.timestamp,
                    message,
                    ..Entry::default()
                });
            }
            // A sum cannot be matched with the requests in a file, so a sub-agent that has one is billed there.
            let sum = if has_usage || agent.session_file.is_some() { None } else { agent.usage };
            let sum = sum.map(Usage::from).filter(|usage| usage.prompt() > Tokens(0));
            if let Some(usage) = sum {
                session.recorder.push(SideRequest::new(agent.model.as_ref().unwrap_or(&self.model), usage));
            }
            if has_usage || sum.is_some() {
                let mut recording = session.recorder.recording;
                recording.start.parent = Some(parent.id.clone());
                recording.is_sub_agent = true;
                self.sub_agents.push(recording);
                self.sub_agents.append(&mut session.sub_agents);
            }
        }
    }

    fn note(&mut self, role: Role, content: impl Into<Content>, item: ItemId) -> Change {
        self.recorder.message(content.into().into_message(role).named(item.clone()));
        Change::Adds(item)
    }
}

/// pi names a parent by its file, `<time>_<id>.jsonl`, on any system.
fn id_in_file_name(path: &str) -> SessionId {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path).trim_end_matches(".jsonl");
    name.split_once('_').map_or(name, |(_, id)| id).into()
}
