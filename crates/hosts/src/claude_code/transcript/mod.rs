//! Sorts the rows of a transcript into threads: the main conversation and each sub-agent's.

mod bookkeeping;
mod fork;
mod row;
pub(super) mod tail;
mod thread;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use governor_core::{SessionId, Timestamp};

use self::bookkeeping::Bookkeeping;
use self::fork::inherited_steps;
use self::row::Row;
use self::thread::Thread;
use super::ClaudeCode;
use super::session::identify;
use crate::transcript::Transcript;
use crate::transcript::format::{Fields, Format, LineReader, ReadLines, read_lines};
use crate::transcript::recorder::{Recorder, name_after};

impl Format for ClaudeCode {
    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn line_reader(&self, record: &Fields<'_>, _is_first: bool) -> Option<ReadLines> {
        let is_ours = match &*record.kind {
            "user" | "assistant" => record.message.is_some(),
            "summary" => record.leaf_uuid.is_some(),
            "file-history-snapshot" => true,
            "" => false,
            // The host keeps adding kinds of row, and a file may hold nothing but a title.
            _ => record.session_id.is_some() && record.role.is_none(),
        };
        is_ours.then_some(read_lines::<Reader>)
    }

    /// A workflow keeps a journal of its steps beside its agents, and the prompts of all sessions are in one history.
    fn is_companion(&self, path: &Path) -> bool {
        let is_in_workflow = path.ancestors().any(|folder| folder.ends_with("workflows"));
        (is_in_workflow && path.ends_with("journal.jsonl")) || path.ends_with("history.jsonl")
    }

    fn locate(&self, path: &Path, transcript: &mut Transcript) {
        if let Some((last_row, fork)) =
            transcript.inherits_up_to.as_ref().zip(transcript.sessions.first_mut())
        {
            let inherited = inherited_steps(path, fork, last_row, read_lines::<Reader>);
            fork.steps.splice(..0, inherited.into_iter().flatten());
        }
    }
}

#[derive(Default)]
struct Reader {
    threads: Vec<Thread>,
    by_id: HashMap<SessionId, usize>,
    /// The sub-agent of each row of a sidechain. Version 1 gives it no id, so its first row names it.
    agents: HashMap<String, String>,
    last_agent: Option<String>,
    last_session: Option<String>,
    /// Sub-agents that have written since the main conversation did.
    busy: Vec<usize>,
    /// The session and time of the first prompt, if it was queued ahead of the whole conversation.
    opened: Option<(String, Timestamp)>,
    /// The ids of the sub-agents' requests that progress rows have shown.
    shown_in_progress: HashSet<Option<String>>,
    /// By the id of the session.
    bookkeeping: HashMap<String, Bookkeeping>,
    /// If this is the file of a forked sub-agent, the last row that it inherits.
    inherits_up_to: Option<String>,
}

impl LineReader for Reader {
    type Record<'a> = Row;

    const TYPES: &[&str] = &["user", "assistant", "system", "attachment"];

    fn read(&mut self, mut row: Row, line: &str) {
        if row.is_sidechain != Some(true) {
            let session = Some(&row.session_id).filter(|id| !id.is_empty()).or(self.last_session.as_ref());
            self.bookkeeping.entry(session.cloned().unwrap_or_default()).or_default().read(&mut row);
        }
        self.inherits_up_to = row.parent_last_uuid.take().or(self.inherits_up_to.take());
        if row.kind == "queue-operation" && self.threads.is_empty() && self.opened.is_none() {
            self.opened = row.timestamp.0.map(|at| (row.session_id.clone(), at));
        }
        let agent = self.agent(&row);
        if let Some(request) = row.sub_agent_request()
            && self.shown_in_progress.insert(request.response_id.clone())
        {
            let index = self.thread(&row, agent.as_deref(), line);
            return self.threads[index].add_side_request(row.timestamp, request);
        }
        // Older versions give no stop reason, but a Stop hook shows that the reply is whole.
        let is_stop = row.data.as_ref().is_some_and(|data| data.hook_event.as_deref() == Some("Stop"));
        if !is_stop && !Self::TYPES.contains(&&*row.kind) {
            return;
        }
        let index = self.thread(&row, agent.as_deref(), line);
        if agent.is_some() {
            self.busy.push(index);
        } else {
            // Nothing follows a sub-agent's last reply in its own thread.
            for index in self.busy.drain(..) {
                self.threads[index].close();
            }
        }
        let opened = self.opened.as_ref().filter(|(session, _)| *session == row.session_id);
        let inherited = row.is_inherited(opened.map(|(_, at)| *at));
        self.threads[index].read(row, inherited);
    }

    fn finish(mut self) -> Transcript {
        let mut sessions: Vec<_> = self.threads.into_iter().map(Thread::finish).collect();
        for session in &mut sessions {
            self.bookkeeping.remove(session.id.as_str()).unwrap_or_default().add_to(session);
        }
        Transcript { inherits_up_to: self.inherits_up_to, ..sessions.into() }
    }
}

impl Reader {
    fn agent(&mut self, row: &Row) -> Option<String> {
        if row.is_sidechain != Some(true) {
            return None;
        }
        if row.agent_id.is_some() {
            return row.agent_id.clone();
        }
        let uuid = row.uuid.clone().unwrap_or_default();
        let known = row
            .parent_uuid
            .as_ref()
            .and_then(Option::as_ref)
            .and_then(|parent| self.agents.get(parent).or(self.last_agent.as_ref()));
        let agent = known.unwrap_or(&uuid).clone();
        self.agents.insert(uuid, agent.clone());
        Some(self.last_agent.insert(agent).clone())
    }

    fn thread(&mut self, row: &Row, agent: Option<&str>, line: &str) -> usize {
        let previous = self.last_session.take();
        let session = match &*row.session_id {
            "" => previous.clone().unwrap_or_else(|| name_after(line).to_string()),
            id => id.to_owned(),
        };
        let (id, mut start) = identify(&session, agent, row.cwd.as_deref());
        self.last_session = Some(session);
        *self.by_id.entry(id).or_insert_with_key(|id| {
            // A resumed session can begin with rows that still bear the id of the one before.
            let origin = row.forked_from.as_ref().map(|origin| origin.session_id.clone()).or(previous);
            start.parent = start.parent.take().or(origin.map(SessionId::from));
            let mut recorder = Recorder::new(id.clone(), start, row.timestamp);
            recorder.recording.is_sub_agent = agent.is_some();
            self.threads.push(Thread::new(recorder));
            self.threads.len() - 1
        })
    }
}
