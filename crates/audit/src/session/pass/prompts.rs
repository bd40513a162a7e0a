//! Divides a session by its prompts, and finds what was done for each.

use std::sync::Arc;

use foldhash::HashSet;
use governor_core::Decision;
use governor_core::Fact;
use governor_core::calls::{Reading, Status};
use governor_core::fact::{Message, ToolResult};
use governor_core::input::Role;
use governor_core::policy::ToolKind;
use governor_core::text::Digest;
use governor_core::troubles::{Task, TaskCall, TroubleKind};

use crate::prompt_words::PromptWords;
use crate::session::audit::Audit;
use crate::session::kinds::Ending;
use crate::session::rows::{FailureRow, PromptRow};
use crate::session::step::Step;

#[derive(Default)]
pub(super) struct Prompts {
    done: Vec<PromptRow>,
    current: Option<OpenPrompt>,
    /// The texts of the user's messages so far.
    said: HashSet<Digest>,
    /// No request has followed the latest compaction yet. Until then, a host may add old messages anew.
    is_rebuilding: bool,
}

#[derive(Default)]
struct OpenPrompt {
    row: PromptRow,
    task: Task,
    /// Some of its texts are forgotten, so calls that differ may look alike.
    lacks_text: bool,
    /// Its message only repeats an earlier one, after a compaction.
    is_repeat: bool,
    /// Its latest reply is a copy without usage, so it is billed in another session if at all.
    follows_unbilled_copy: bool,
    /// Its words say what the user wants, so a later message that comes with it does not replace them.
    states_a_task: bool,
}

impl Prompts {
    pub(super) fn follow(&mut self, audit: &Audit<'_>, step: &Step<'_>) {
        match &*step.fact {
            Fact::Message(message) if message.role == Role::User => {
                self.add_user_message(audit, step, message)
            }
            Fact::Message(reply) if reply.role == Role::Assistant => {
                self.is_rebuilding &= reply.usage.is_none() && reply.calls.is_empty();
                if !self.is_rebuilding {
                    self.open(step).add_reply(audit, step, reply);
                }
            }
            Fact::ToolResult(result) if !step.is_resent => self.open(step).add_result(audit, step, result),
            Fact::Request(_) => self.is_rebuilding = false,
            Fact::Spending(spending)
                if !spending.is_side_request && matches!(step.decisions[..], [Decision::Refused(_)]) =>
            {
                self.open(step).row.ending = Ending::Refused;
            }
            Fact::Compacted(_) => {
                self.is_rebuilding = true;
                self.open(step).task.add_compaction(step.seq);
            }
            _ => {}
        }
    }

    pub(super) fn finish(mut self) -> Vec<PromptRow> {
        let last = self.current.filter(|last| !(last.is_repeat && last.row.ending == Ending::Unanswered));
        self.done.extend(last.map(OpenPrompt::finish));
        self.done
    }

    /// An agent can be at work without a prompt, as in a transcript that begins in the middle.
    fn open(&mut self, step: &Step<'_>) -> &mut OpenPrompt {
        self.current.get_or_insert_with(|| OpenPrompt::new(step))
    }

    fn add_user_message(&mut self, audit: &Audit<'_>, step: &Step<'_>, message: &Message) {
        let ending = self.current.as_ref().map(|current| current.row.ending);
        let was_said = message.text.is_some_and(|text| !self.said.insert(text.sha256));
        let is_repeat = was_said && self.is_rebuilding;
        let is_at_rest =
            self.current.as_ref().is_none_or(|it| it.is_repeat || it.row.ending == Ending::Answered);
        if is_repeat && !is_at_rest {
            return;
        }
        let states_a_task = match message.text.map(|text| audit.text(&text)) {
            Some(Some(text)) => match PromptWords::of(&text) {
                Some(words) => words.states_a_task(),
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
        if !(current.states_a_task && comes_with_earlier) {
            current.row.message = Some(step.seq);
            current.row.at = step.at;
            current.row.ended = step.at;
            current.row.is_inherited = message.inherited;
            current.states_a_task = states_a_task && !is_repeat;
            current.is_repeat = is_repeat;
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
        self.follows_unbilled_copy = reply.inherited && reply.usage.is_none();
        self.row.is_inherited &= self.follows_unbilled_copy;
        self.is_repeat = false;
        if reply.text.is_some() {
            self.row.last_reply = Some(step.seq);
        }
    }

    fn add_result(&mut self, audit: &Audit<'_>, step: &Step<'_>, result: &ToolResult) {
        self.row.ended = step.at;
        // The session that it was copied from tells of it.
        if result.inherited && self.follows_unbilled_copy {
            return;
        }
        let policy = &audit.setup().policy;
        // The text of a file says nothing about how the work went.
        let is_file = policy.kind_of(&result.tool) == ToolKind::Read && !result.is_error;
        let text = if is_file { None } else { audit.text(&result.text) };
        let arguments = audit.arguments(&result.input);
        self.lacks_text |= arguments.is_none() || (text.is_none() && !is_file);
        let arguments = arguments.unwrap_or_default();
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
        let Self { mut row, task, lacks_text, .. } = self;
        for (call, logged) in task.calls() {
            if logged.edits().next().is_some() {
                row.edits.push(call.event);
            }
            if logged.has_status(Status::Failed) {
                let end = task.end_of(call, logged);
                row.failures.push(FailureRow {
                    call: call.event,
                    end,
                    succeeded_later: task.succeeded_later(call),
                });
            }
        }
        row.troubles = task.troubles();
        if lacks_text {
            row.troubles.retain(|trouble| trouble.kind == TroubleKind::CompactionMidTask);
        }
        row
    }
}
