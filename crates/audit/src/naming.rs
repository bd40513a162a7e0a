//! Looks up the words for the events that a report names. Stored rows hold no text, and few events are ever shown.

use std::collections::HashMap;
use std::sync::Arc;

use governor_core::calls::{CallLog, Outcome, Reading};
use governor_core::fact::ToolResult;
use governor_core::input::Role;
use governor_core::text::TextRef;
use governor_core::{Fact, Policy, SessionId};
use governor_engine::{Body, Records};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::labels::{call_label, excerpt};
use crate::prompt_words::PromptWords;
use crate::session::Profile;
use crate::session::avoidable::Cause;

const PROMPT_CHARS: usize = 240;
const LISTED_CHARS: usize = 80;
const REASON_CHARS: usize = 200;

/// Each method gives nothing if the text is forgotten, damaged or not to be shown.
pub struct Namer<'a> {
    engine: &'a Records,
    hides_text: bool,
    /// Each session's policy, which has the table of its tools.
    policies: HashMap<SessionId, Arc<Policy>>,
    /// The whole texts that have been quoted from.
    sources: Vec<String>,
    keeps_sources: bool,
}

impl<'a> Namer<'a> {
    /// It quotes nothing if it `hides_text`.
    pub fn new(engine: &'a Records, hides_text: bool) -> Self {
        Self { engine, hides_text, policies: HashMap::new(), sources: Vec::new(), keeps_sources: false }
    }

    /// Makes it keep the texts that it quotes from. A secret can be recognised only in the whole text.
    #[must_use]
    pub fn keeping_sources(self) -> Self {
        Self { keeps_sources: true, ..self }
    }

    /// The texts that it has quoted from since the last call.
    pub fn take_sources(&mut self) -> Vec<String> {
        std::mem::take(&mut self.sources)
    }

    /// Gives the calls and the files of a profile their names.
    pub(crate) fn name_profile(&mut self, profile: &mut Profile) {
        for result in profile.largest.iter_mut().chain(&mut profile.costliest) {
            result.label = self.call(&result.session, result.seq);
        }
        for repeat in &mut profile.repeats.largest {
            repeat.label = self.call(&repeat.session, repeat.seq);
        }
    }

    /// The same for the examples of what could have been avoided in a host.
    pub(crate) fn name_cases(&mut self, host: &str, profile: &mut Profile) {
        for (cause, cases) in &mut profile.avoidable.0 {
            let Some(case) = &mut cases.dearest else { continue };
            match cause {
                Cause::HugeOutput | Cause::HugeRead | Cause::RepeatedResult => {
                    case.name = self.call(&case.session, case.seq);
                }
                Cause::InstructionFile { hash_of_path } => {
                    let message = self.message(&case.session, case.seq).unwrap_or_default();
                    let files = (governor_hosts::profile_of(host).quoted_instructions)(&message);
                    let mut paths = files.into_iter().map(|(path, _)| path);
                    case.name = paths.find(|path| xxh3_64(path.as_bytes()) == *hash_of_path);
                }
                _ => {}
            }
        }
    }

    /// The words that tell one event from the others in a list: a prompt's opening, or the command or path of a call.
    pub fn words_of(&mut self, session: &SessionId, body: &Body) -> Option<String> {
        let fact = match body {
            Body::Fact(governor_engine::Fact::Governor(fact)) => fact,
            Body::Fact(governor_engine::Fact::Checkout(checkout)) => return self.text(&checkout.branch),
            _ => return None,
        };
        match fact {
            // The event's description names the tool already.
            Fact::ToolResult(result) => {
                let label = self.label(session, &result.tool, &result.input)?;
                Some(label.strip_prefix(&result.tool).map_or(&*label, str::trim_start).to_owned())
                    .filter(|rest| !rest.is_empty())
            }
            Fact::Message(message) if message.role == Role::User => {
                Some(PromptWords::of(&self.text(&message.text?)?)?.opening(LISTED_CHARS))
            }
            Fact::Message(reply) if !reply.calls.is_empty() => {
                let labels = reply.calls.iter().map(|call| self.label(session, &call.tool, &call.input));
                Some(labels.collect::<Option<Vec<_>>>()?.join(", "))
            }
            _ => None,
        }
    }

    /// A session's title.
    pub fn title(&mut self, session: &SessionId) -> Option<String> {
        if self.hides_text {
            return None;
        }
        let bill = crate::bill::SessionBill::load(self.engine, &self.engine.session(session).ok()??).ok()?;
        if self.keeps_sources {
            bill.opening_prompts.iter().for_each(|prompt| _ = self.text(prompt));
        }
        crate::title::title(self.engine, &bill.opening_prompts).ok()?
    }

    /// The start of the user's words in a message.
    pub(crate) fn prompt(&mut self, session: &SessionId, seq: u64) -> Option<String> {
        Some(PromptWords::of(&self.message(session, seq)?)?.opening(PROMPT_CHARS))
    }

    pub(crate) fn reply(&mut self, session: &SessionId, seq: u64) -> Option<String> {
        Some(excerpt(&self.message(session, seq)?, PROMPT_CHARS))
    }

    /// The call of a result, in a few words.
    pub(crate) fn call(&mut self, session: &SessionId, seq: u64) -> Option<String> {
        let result = self.result(session, seq)?;
        self.label(session, &result.tool, &result.input)
    }

    fn label(&mut self, session: &SessionId, tool: &str, input: &TextRef) -> Option<String> {
        let arguments = self.arguments(input)?;
        Some(call_label(&*self.policy(session)?, tool, &arguments))
    }

    pub(crate) fn tool(&mut self, session: &SessionId, seq: u64) -> Option<String> {
        Some(self.result(session, seq)?.tool)
    }

    /// Why a result says that its call has failed, in one line.
    pub(crate) fn reason(&mut self, session: &SessionId, seq: u64) -> Option<String> {
        let Outcome { reason, exit_code, was_stopped, .. } = self.reading(session, seq)?.outcome?;
        let headline = Vec::from_iter(reason.headline().lines()).join(" ");
        match exit_code {
            _ if !headline.is_empty() => Some(excerpt(&headline, REASON_CHARS)),
            _ if was_stopped => Some("it did not run to its end".to_owned()),
            Some(code) => Some(format!("exit {code}")),
            None => None,
        }
    }

    /// The files that the call of a result has changed.
    pub(crate) fn changed_files(&mut self, session: &SessionId, seq: u64) -> Vec<String> {
        let Some(reading) = self.reading(session, seq) else { return Vec::new() };
        let mut log = CallLog::default();
        let index = log.push(Arc::new(reading));
        let call = &log.calls()[index];
        // An edit is in doubt here if only a later wait showed how its command ended.
        call.edits().chain(call.doubtful_edits()).map(|edit| edit.path.to_string()).collect()
    }

    fn reading(&mut self, session: &SessionId, seq: u64) -> Option<Reading> {
        let result = self.result(session, seq)?;
        let arguments = self.arguments(&result.input)?;
        let text = self.text(&result.text)?;
        Some(Reading::of(&*self.policy(session)?, &result.tool, &arguments, Some((&text, result.is_error))))
    }

    fn arguments(&mut self, input: &TextRef) -> Option<Value> {
        Some(self.text(input)?.parse().unwrap_or_default())
    }

    fn message(&mut self, session: &SessionId, seq: u64) -> Option<String> {
        let (_, text) = self.fact(session, seq)?.text()?;
        self.text(&text)
    }

    fn result(&self, session: &SessionId, seq: u64) -> Option<ToolResult> {
        if let Fact::ToolResult(result) = self.fact(session, seq)? { Some(result) } else { None }
    }

    fn policy(&mut self, session: &SessionId) -> Option<Arc<Policy>> {
        if !self.policies.contains_key(session)
            && let Fact::Start(setup) = self.fact(session, 1)?
        {
            self.policies.insert(session.clone(), Arc::new(setup.policy));
        }
        self.policies.get(session).cloned()
    }

    fn fact(&self, session: &SessionId, seq: u64) -> Option<Fact> {
        match self.engine.event(session, seq).ok()?.body(session).ok()? {
            Body::Fact(governor_engine::Fact::Governor(fact)) => Some(fact),
            _ => None,
        }
    }

    fn text(&mut self, text: &TextRef) -> Option<String> {
        if self.hides_text {
            return None;
        }
        let text = self.engine.text(text).ok()??;
        if self.keeps_sources {
            self.sources.push(text.clone());
        }
        Some(text)
    }
}
