//! Turns one event into inputs, and their effects into the hook's answer.

use std::fs::File;
use std::time::{Duration, Instant};
use std::{mem, thread};

use governor_core::input::{
    Compacted, Dropped, EffectsFailed, Message, Mode, Request, Rewind, Role, StopPointing, ToolResult,
};
use governor_core::state::{ItemKind, ViewItem};
use governor_core::text::TextRef;
use governor_core::{Effect, Input, ItemId, State, Timestamp};
use governor_engine::{Engine, Error};

use super::event::{Hook, HookEvent};
use super::output::{Output, shows};
use super::window::compaction_point;
use crate::claude_code::transcript::tail::Tail;
use crate::environment::Environment;
use crate::program::Program;

/// The host writes its transcript in batches, about ten times a second.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(250);
const TRANSCRIPT_POLL: Duration = Duration::from_millis(5);

/// What a relay needs beside its event.
pub(super) struct Surroundings<'a> {
    pub environment: &'a Environment,
    pub program: &'a Program,
    pub mode: Mode,
    pub now: fn() -> Timestamp,
}

pub(super) struct Relay<'a> {
    surroundings: Surroundings<'a>,
    engine: &'a mut Engine,
    hook: &'a mut Hook,
    /// The latest reply in the transcript.
    reply: Option<Message>,
}

impl<'a> Relay<'a> {
    /// Starts the session if need be: hooks can be installed, or change their mode, while it runs.
    pub(super) fn new(
        engine: &'a mut Engine,
        hook: &'a mut Hook,
        surroundings: Surroundings<'a>,
    ) -> Result<Self, Error> {
        let Surroundings { environment, program, mode, now } = surroundings;
        let setup = engine.current(&hook.session)?.governor().setup();
        // A proxy's edits were never in the host's own history, so the context is read anew from the transcript.
        let was_proxied = !setup.host.is_empty() && !setup.imported && setup.recall_command.is_none();
        if setup.host.is_empty()
            || was_proxied
            || setup.imported
            || setup.mode != mode
            || matches!(hook.event, HookEvent::Started)
        {
            let mut start = hook.start.clone();
            start.mode = Some(mode);
            start.cwd = environment.variable("CLAUDE_PROJECT_DIR").or(start.cwd);
            start.recall_command = Some(program.recall_command());
            engine.handle(&hook.session, now(), start)?;
        }
        if was_proxied {
            engine.handle(&hook.session, now(), Rewind::new(None))?;
        }
        Ok(Self { surroundings, engine, hook, reply: None })
    }

    pub(super) fn run(mut self) -> Result<(), Error> {
        let event = mem::replace(&mut self.hook.event, HookEvent::Ended);
        let tail = match &event {
            HookEvent::Answered(results) => self.await_reply(|reply| {
                reply.calls.iter().any(|call| results.iter().any(|result| result.call == call.call))
            })?,
            HookEvent::Stopped => self.await_reply(|reply| reply.calls.is_empty())?,
            HookEvent::Succeeded(..) => self.await_prompt()?,
            _ => self.tail()?,
        };
        let has_new_usage = self.follow(tail)?;

        match event {
            HookEvent::Restarted => self.drop_results(),
            HookEvent::Spawned => self.request(0),
            HookEvent::Prompted(prompt) => {
                let bytes = prompt.len();
                self.send(None, Message::new(Role::User, prompt))?;
                self.request(bytes)
            }
            HookEvent::Succeeded(result, output) => self.offer_result(result, Some(output), has_new_usage),
            HookEvent::Failed(result) => self.offer_result(result, None, has_new_usage),
            HookEvent::Answered(results) => {
                let bytes = results.iter().map(|result| result.text.len()).sum();
                results.into_iter().try_for_each(|result| self.confirm(result))?;
                self.request(bytes)
            }
            HookEvent::Compacted(summary) => {
                let mut compacted = Compacted::new(summary, []);
                // The summary gets the id of the last row, so that the next hook reads the transcript from there.
                let mut rows = self.state()?.items().iter().filter(|item| item.kind != ItemKind::Result);
                compacted.item = rows.rfind(|item| item.id.is_some()).and_then(|item| item.id.clone());
                self.send(None, compacted).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// If the transcript cannot be read, only the usage figures are lost.
    fn tail(&mut self) -> Result<Option<Tail>, Error> {
        let Some(file) = self.hook.transcript.as_ref().and_then(|path| File::open(path).ok()) else {
            return Ok(None);
        };
        let state = self.engine.current(&self.hook.session)?;
        let items = state.governor().items();
        Ok(Tail::read(file, state.started(), |row| {
            items.iter().rev().any(|item| item.id.as_ref() == Some(row))
        })
        .ok())
    }

    /// Gives the host a moment to write the reply that led to this event, so that it precedes the next request.
    fn await_reply(&mut self, is_awaited: impl Fn(&Message) -> bool) -> Result<Option<Tail>, Error> {
        // If there is no transcript after the first request, the user has turned it off, so waiting is useless.
        let may_appear = self.hook.transcript.is_some() && self.state()?.totals().requests == 1;
        self.await_tail(|tail, _| {
            tail.map_or(!may_appear, |tail| tail.reply.as_ref().is_some_and(&is_awaited))
        })
    }

    /// Only the transcript shows whether the user rewound the session before a prompt. If it does not have the
    /// prompt yet, no marker may point to a result from before it.
    fn await_prompt(&mut self) -> Result<Option<Tail>, Error> {
        let is_ready = |tail: Option<&Tail>, state: &State| {
            tail.is_none_or(|tail| tail.inputs.iter().any(is_prompt) || !prompt_follows_results(state))
        };
        let tail = self.await_tail(is_ready)?;
        if !is_ready(tail.as_ref(), self.state()?) {
            self.stop_pointing()?;
        }
        Ok(tail)
    }

    /// Reads the transcript again until it `is_ready`, or the time is up.
    fn await_tail(
        &mut self,
        is_ready: impl Fn(Option<&Tail>, &State) -> bool,
    ) -> Result<Option<Tail>, Error> {
        let began = Instant::now();
        loop {
            let tail = self.tail()?;
            if is_ready(tail.as_ref(), self.state()?) || began.elapsed() > TRANSCRIPT_LAG {
                return Ok(tail);
            }
            thread::sleep(TRANSCRIPT_POLL);
        }
    }

    /// Journals what the transcript has gained. Returns whether that includes the usage of a reply.
    fn follow(&mut self, tail: Option<Tail>) -> Result<bool, Error> {
        let Some(tail) = tail else { return Ok(false) };
        if tail.has_gap {
            self.stop_pointing()?;
        }
        let mut has_usage = false;
        for input in tail.inputs {
            if is_recorded(&input, self.state()?.items()) {
                continue;
            }
            // The hooks of parallel calls all find the same rows.
            let key = match &input {
                Input::Message(message) => {
                    has_usage |= message.usage.is_some();
                    message.item.as_ref().map(ItemId::to_string)
                }
                Input::SideRequest(request) => request.response_id.clone(),
                _ => None,
            };
            self.send(key, input)?;
        }
        let items = self.state()?.items();
        let has_reply = items.iter().any(|item| item.kind == ItemKind::Assistant);
        // Otherwise its usage is that of the context before a compaction.
        self.reply = if has_reply { tail.reply } else { None };
        Ok(has_usage)
    }

    fn offer_result(
        &mut self,
        result: ToolResult,
        output: Option<Output>,
        has_new_usage: bool,
    ) -> Result<(), Error> {
        let call = result.call.clone();
        // A hook that is registered twice must not find a result to be a repeat of itself.
        let key = format!("{call} after request {}", self.state()?.totals().requests);
        if let Some(text) = self.send(Some(key), result)? {
            self.hook.answer.output = output.and_then(|output| output.replace(&text));
            if self.hook.answer.output.is_none() {
                self.not_applied(call)?;
            }
        }
        if has_new_usage {
            let request = self.measure(0)?;
            self.send(None, Input::Meter(request))?;
        }
        Ok(())
    }

    /// Makes the journal agree with a result as the model is about to see it.
    fn confirm(&mut self, result: ToolResult) -> Result<(), Error> {
        let state = self.state()?;

        let Some(item) = state.items().iter().rfind(|item| item.id.as_ref() == Some(&result.call)) else {
            return self.send(None, result).map(drop);
        };
        let original = item.text;
        let shown = state.seen_text(item);
        if self.is_shown(shown, &result.text)? {
            Ok(())
        } else if shown != original && self.is_shown(original, &result.text)? {
            self.not_applied(result.call)
        } else {
            // Another hook, or the host, put something else in its place.
            self.send(None, Dropped::new([result.call.clone()]))?;
            self.send(None, result).map(drop)
        }
    }

    fn is_shown(&self, text: Option<TextRef>, rendered: &str) -> Result<bool, Error> {
        let Some(text) = text else { return Ok(false) };
        Ok(text == TextRef::of(rendered)
            || self.engine.text(&text)?.is_some_and(|text| shows(rendered, &text)))
    }

    fn not_applied(&mut self, call: ItemId) -> Result<(), Error> {
        self.send(None, EffectsFailed { calls: vec![call], ..EffectsFailed::default() }).map(drop)
    }

    /// Keeps later pointers away from results that may no longer be visible.
    fn stop_pointing(&mut self) -> Result<(), Error> {
        self.send(None, StopPointing::default()).map(drop)
    }

    /// After a compaction or a clear, the model sees none of the earlier results.
    fn drop_results(&mut self) -> Result<(), Error> {
        let results = self.state()?.items().iter().filter(|item| item.kind == ItemKind::Result);
        let calls: Vec<_> = results.filter_map(|item| item.id.clone()).collect();
        if calls.is_empty() { Ok(()) } else { self.send(None, Dropped::new(calls)).map(drop) }
    }

    fn request(&mut self, added_bytes: usize) -> Result<(), Error> {
        let request = self.measure(added_bytes)?;
        self.send(None, request).map(drop)
    }

    /// The next request: the last one, its reply, and an estimate for the text added since.
    fn measure(&mut self, added_bytes: usize) -> Result<Request, Error> {
        let (model, usage) = self.reply.take().map_or((None, None), |reply| (reply.model, reply.usage));
        // Only some events name the model, and they spell it as the user did.
        let mut request = Request::new(model.or(self.hook.model.take()).unwrap_or_default());
        let added = self.state()?.rates(&request.model).tokens(added_bytes as u64);
        request.context_tokens = usage.map(|usage| usage.prompt() + usage.output + added);
        request.context_window = compaction_point(
            self.surroundings.environment,
            &request.model,
            self.hook.window,
            request.context_tokens.unwrap_or_default(),
        );
        Ok(request)
    }

    /// Journals an input. A note goes into the answer, and a replacement is returned.
    fn send(&mut self, key: Option<String>, input: impl Into<Input>) -> Result<Option<String>, Error> {
        let mut replacement = None;
        for effect in self.engine.handle_once(
            &self.hook.session,
            (self.surroundings.now)(),
            key.as_deref(),
            input.into(),
        )? {
            match effect {
                governor_engine::Effect::Governor(Effect::Replace { text, .. }) => replacement = Some(text),
                governor_engine::Effect::Governor(Effect::Steer { text, .. }) => {
                    self.hook.answer.notes.push(text);
                }
                _ => {}
            }
        }
        Ok(replacement)
    }

    fn state(&mut self) -> Result<&State, Error> {
        Ok(self.engine.current(&self.hook.session)?.governor())
    }
}

fn is_prompt(input: &Input) -> bool {
    matches!(input, Input::Message(message) if message.role == Role::User)
}

/// Whether the latest message is a prompt that a hook has reported and the transcript has not, with results before it.
fn prompt_follows_results(state: &State) -> bool {
    let mut items = state.items().iter().rev();
    let latest = items.find(|item| matches!(item.kind, ItemKind::User | ItemKind::Assistant));
    latest.is_some_and(|item| item.kind == ItemKind::User && item.id.is_none())
        && items.any(|item| item.kind == ItemKind::Result)
}

/// Whether a hook has already reported what this row of the transcript says.
fn is_recorded(input: &Input, items: &[ViewItem]) -> bool {
    match input {
        // Prompts and the governor's own notes are journaled without the id of their row.
        Input::Message(message) if message.role != Role::Assistant => {
            let text = Some(TextRef::of(&message.text));
            items.iter().any(|item| item.id.is_none() && item.text == text)
        }
        // Any reply in the context is older than this row, or the row would not be new.
        Input::Compacted(_) => items.iter().all(|item| item.kind != ItemKind::Assistant),
        Input::Dropped(dropped) => {
            !items.iter().filter_map(|item| item.id.as_ref()).any(|id| dropped.items.contains(id))
        }
        _ => false,
    }
}
