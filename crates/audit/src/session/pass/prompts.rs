//! Divides a session by its prompts, and finds what was done for each.

use std::sync::Arc;

use governor_core::Fact;
use governor_core::calls::{Reading, Status};
use governor_core::fact::{Message, ToolResult};
use governor_core::input::Role;
use governor_core::policy::ToolKind;
use governor_core::troubles::{Task, TaskCall};

use crate::prompt_words::PromptWords;
use crate::session::audit::Audit;
use crate::session::kinds::Ending;
use crate::session::rows::{FailureRow, PromptRow};
use crate::session::step::Step;

#[derive(Default)]
pub(super) struct Prompts {
    done: Vec<PromptRow>,
    current: Option<OpenPrompt>,
}

#[derive(Default)]
struct OpenPrompt {
    row: PromptRow,
    task: Task,
    /// Its words say what the user wants, so a later message that comes with it does not replace them.
    is_telling: bool,
}

impl Prompts {
    pub(super) fn follow(&mut self, audit: &Audit<'_>, step: &Step<'_>) {
        match &*step.fact {
            Fact::Message(message) if message.role == Role::User => {
                self.add_user_message(audit, step, message)
            }
            Fact::Message(reply) if reply.role == Role::Assistant => {
                self.open(step).add_reply(audit, step, reply)
            }
            Fact::ToolResult(result) => self.open(step).add_result(audit, step, result),
            Fact::Compacted(_) => self.open(step).task.add_compaction(step.seq),
            _ => {}
        }
    }

    pub(super) fn finish(mut self) -> Vec<PromptRow> {
        self.done.extend(self.current.map(OpenPrompt::finish));
        self.done
    }

    /// An agent can be at work without a prompt, as in a transcript that begins in the middle.
    fn open(&mut self, step: &Step<'_>) -> &mut OpenPrompt {
        self.current.get_or_insert_with(|| OpenPrompt::new(step))
    }

    fn add_user_message(&mut self, audit: &Audit<'_>, step: &Step<'_>, message: &Message) {
        let ending = self.current.as_ref().map(|current| current.row.ending);
        let is_telling = match message.text.map(|text| audit.text(&text)) {
            Some(Some(text)) => match PromptWords::of(&text) {
                Some(words) => words.is_telling(),
                None => return,
            },
            // Without its text, only its place shows that a message is no note from the host.
            _ if ending == Some(Ending::Unfinished) => return,
            _ => false,
        };
        if ending.is_some_and(|ending| ending != Ending::Unanswered) {
            self.done.extend(self.current.take().map(OpenPrompt::interrupted));
        }
        // Messages with no reply between them are one prompt.
        let current = self.open(step);
        let comes_with_earlier = step.at.seconds_since(current.row.at) == 0;
        if !(current.is_telling && comes_with_earlier) {
            current.row.message = Some(step.seq);
            current.row.at = step.at;
            current.row.ended = step.at;
            current.row.is_inherited = message.inherited;
            current.is_telling = is_telling;
        }
    }
}

impl OpenPrompt {
    fn new(step: &Step<'_>) -> Self {
        let row = PromptRow { start: step.seq, at: step.at, ended: step.at, ..PromptRow::default() };
        Self { row, ..Self::default() }
    }

    fn add_reply(&mut self, audit: &Audit<'_>, step: &Step<'_>, reply: &Message) {
        let makes_calls = !reply.calls.is_empty();
        let text = if makes_calls { None } else { reply.text.and_then(|text| audit.text(&text)) };
        self.task.add_reply(step.seq, text.unwrap_or_default(), makes_calls);
        self.row.ending = if makes_calls { Ending::Unfinished } else { Ending::Answered };
        self.row.ended = step.at;
        self.row.is_inherited &= reply.inherited;
        if reply.text.is_some() {
            self.row.last_reply = Some(step.seq);
        }
    }

    fn add_result(&mut self, audit: &Audit<'_>, step: &Step<'_>, result: &ToolResult) {
        self.row.ended = step.at;
        // The session that it was copied from tells of it.
        if result.inherited {
            return;
        }
        let policy = &audit.setup().policy;
        // The text of a file says nothing about how the work went.
        let is_file = policy.kind_of(&result.tool) == ToolKind::Read && !result.is_error;
        let text = if is_file { None } else { audit.text(&result.text) };
        let arguments = audit.arguments(&result.input).unwrap_or_default();
        let outcome = (text.as_deref().unwrap_or_default(), result.is_error);
        let reading = Reading::of(policy, &result.tool, &arguments, Some(outcome));
        let tool = result.tool.clone();
        let call = TaskCall { event: step.seq, tool, input: result.input.sha256, result: result.text.sha256 };
        self.task.add_call(call, Arc::new(reading));
        self.row.calls += 1;
    }

    fn interrupted(mut self) -> PromptRow {
        if self.row.ending == Ending::Unfinished {
            self.row.ending = Ending::Interrupted;
        }
        self.finish()
    }

    fn finish(self) -> PromptRow {
        let Self { mut row, task, .. } = self;
        for (call, logged) in task.calls() {
            if logged.edits().next().is_some() {
                row.edits.push(call.event);
            }
            if logged.has_status(Status::Failed) {
                let end = task.end_of(call, logged);
                row.failures.push(FailureRow { call: call.event, end, is_mended: task.is_mended(call) });
            }
        }
        row.troubles = task.troubles();
        row
    }
}
