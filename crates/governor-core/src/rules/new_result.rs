//! A new result, as the rules that may shorten it see it.

use std::sync::Arc;

use super::call_reader::CallReader;
use super::must_stay;
use super::recall_hint::RecallHint;
use crate::calls::{Action, ToolCall};
use crate::decision::Reason;
use crate::fact::ToolResult;
use crate::input::{Ability, Layout};
use crate::policy::{Policy, ToolKind};
use crate::state::{ItemNo, State, ViewItem};
use crate::text::{LineRange, Texts};

/// A new result, with all that a rule needs to judge it.
pub(super) struct NewResult<'a> {
    pub state: &'a State,
    pub policy: &'a Policy,
    pub result: &'a ToolResult,
    pub call: ToolCall<'a>,
    pub action: Action,
    pub text: &'a str,
    pub recall: RecallHint,
    pub reader: CallReader<'a>,
}

/// The shorter text that a rule proposes.
pub(super) struct Shortened {
    pub reason: Reason,
    pub text: String,
    pub gaps: Vec<LineRange>,
    pub sources: Vec<ItemNo>,
    pub calls: Vec<ItemNo>,
}

impl Shortened {
    pub(super) fn new(reason: Reason, text: String) -> Self {
        Self { reason, text, gaps: Vec::new(), sources: Vec::new(), calls: Vec::new() }
    }
}

impl NewResult<'_> {
    /// Why no rule may touch this result, if none may.
    pub(super) fn reason_to_keep_whole(&self) -> Option<Reason> {
        let result = self.result;
        let replaceable = self.state.setup().can(Ability::Replace) && result.layout != Layout::Fixed;
        let reasons = [
            (!self.state.may_edit(), Reason::Off),
            (result.inherited, Reason::Inherited),
            (result.is_error, Reason::Error),
            (result.images > 0, Reason::Image),
            (result.for_program, Reason::ForProgram),
            (must_stay::has_users_words(self.policy, &self.call, self.text), Reason::MustStay),
            (must_stay::is_kept_by_rule(self.policy, &self.call, &self.action), Reason::KeptByUser),
            (self.is_recall(), Reason::Recalled),
            (self.call.is_mutation(), Reason::Mutation),
            (!replaceable, Reason::CannotReplace),
            (self.asks_again(), Reason::AskedAgain),
        ];
        reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }

    fn is_recall(&self) -> bool {
        let runs_recall = |command: &str| {
            let is_ref = |word: &str| word.len() >= 12 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
            command.split_once("recall").is_some_and(|(before, after)| {
                before.trim_end_matches([' ', '"', '\'']).ends_with("governor")
                    || after.split(|c: char| !c.is_ascii_alphanumeric()).any(is_ref)
            })
        };
        self.call.kind == ToolKind::Recall
            || (self.call.kind == ToolKind::Shell && self.call.subject.is_some_and(runs_recall))
            || self.state.recalls.contains(&self.result.text.sha256)
    }

    /// Whether the reply that saw a pointer or an overlap marker answered it by making the same call again.
    fn asks_again(&self) -> bool {
        let now = self.state.totals().requests;
        let same_call = |item: &&ViewItem| {
            item.origin.as_ref().is_some_and(|origin| {
                origin.tool == self.result.tool
                    && (origin.input == self.result.input || item.text == Some(self.result.text))
            })
        };
        let mut just_seen = self.state.view().recent().iter().rev().take_while(|item| item.turn + 1 >= now);
        just_seen.find(same_call).is_some_and(|item| item.refers_back())
    }

    /// How markers name the call behind an earlier result.
    pub(super) fn label_of(&self, item: &ViewItem, texts: &mut Texts<'_>) -> Arc<str> {
        let Some(origin) = &item.origin else { return "message".into() };
        self.reader.label(origin, texts)
    }

    /// Whether this is the output of a command that does more than show files.
    pub(super) fn is_command_output(&self) -> bool {
        self.call.kind == ToolKind::Shell && self.action.paths().next().is_none()
    }
}
