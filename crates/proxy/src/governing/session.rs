//! One session: turning its requests into `sync`, and the engine's edits into bodies.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use governor_apis::{Item, ItemKind, Request};
use governor_core::input::{self, Ability, Layout, Message, Start, StopPointing};
use governor_core::{Input, ItemId, SessionId, Timestamp, Tokens};
use governor_engine::sync::{Edits, HistoryItem, HostHistory, ItemContent};
use governor_engine::{Command, Effect, Engine, Error, State};
use governor_hosts::{Caller, host_named};

use super::settings::Settings;

/// A first history with more items than this is journaled in parts, so that other sessions can write in between.
const ITEMS_AT_ONCE: usize = 2_000;

/// What the proxy remembers of a session. It only saves work, or stands in while the journal cannot be used.
#[derive(Default)]
pub(super) struct ProxiedSession {
    pub id: SessionId,
    pub parent: Option<SessionId>,
    /// Its parent has spawned it.
    pub is_sub_agent: bool,
    /// The abilities of the latest start that this process has sent.
    can: Option<BTreeSet<Ability>>,
    /// The latest request that was journaled.
    pub request: Option<Arc<Request>>,
    /// Its reply, once that is journaled too.
    pub reply: Option<Message>,
    /// The number of the exchange whose reply the context waits for.
    pub awaited: Option<u64>,
    pub edits: Arc<Edits>,
    /// The size that the latest request must stay below, if that is known.
    pub window: Option<Tokens>,
    /// What the engine has said for the user, and they have not been told yet.
    pub notices: Vec<String>,
}

impl ProxiedSession {
    pub(super) fn new(id: SessionId, edits: Edits) -> Self {
        Self { id, edits: edits.into(), ..Self::default() }
    }

    /// Whether a request has neither the tools nor the conversation of this session, as one for a title has.
    pub(super) fn is_unrelated_to(&self, request: &Request) -> bool {
        let first = |request: &Request| {
            request.items.iter().find(|item| item.is_conversation()).map(|item| item.id.clone())
        };
        let has_tools = |request: &Request| request.tools().next().is_some();
        let is_other =
            |before: &Request| has_tools(before) && !has_tools(request) && first(before) != first(request);
        request.stored_history.is_none() && self.request.as_deref().is_some_and(is_other)
    }

    pub(super) fn has_started_with(&self, can: &BTreeSet<Ability>) -> bool {
        self.can.as_ref() == Some(can)
    }

    pub(super) fn start(
        &mut self,
        engine: &mut Engine,
        caller: &Caller,
        request: Option<&Request>,
        can: BTreeSet<Ability>,
        settings: &Settings,
        at: Timestamp,
    ) -> Result<(), Error> {
        let mut start = Start { attended: caller.attended, ..Start::new(caller.host, can.clone()) };
        start.cwd = request.and_then(Request::folder).map(str::to_owned).or_else(|| settings.folder.clone());
        (start.mode, start.parent) = (Some(settings.mode), self.parent.clone());
        start.fork = start.parent.is_some() && !self.is_sub_agent;
        engine.handle(&self.id, at, start)?;
        self.can = Some(can);
        Ok(())
    }

    /// Journals what `request` changes, and takes the engine's edits for it.
    pub(super) fn sync(
        &mut self,
        engine: &mut Engine,
        request: &Arc<Request>,
        at: Timestamp,
    ) -> Result<(), Error> {
        let state = engine.current(&self.id)?;
        let last_held = last_held_item(state);
        let (mut may_point, is_empty) = (true, last_held.is_none());
        let (after, new): (_, Vec<_>) = if let Some(stored) = &request.stored_history {
            let held: HashSet<_> = state.held_items().map(|(id, _)| id).collect();
            // Unless it follows the latest reply, the provider may have taken another branch.
            may_point = self.reply.as_ref().is_some_and(|reply| {
                reply.response_id.as_ref() == Some(stored) || !stored.starts_with("resp")
            });
            (last_held, request.items.iter().filter(|item| !held.contains(&item.id)).collect())
        } else {
            let known = self
                .known_items(request)
                .filter(|&count| request.items[..count].last().map(|item| &item.id) == last_held.as_ref());
            (known.and(last_held), request.items[known.unwrap_or(0)..].iter().collect())
        };

        // The model has seen every result before the last reply, and its reasoning may be signed over them.
        let last_reply = new.iter().rposition(|item| item.kind == ItemKind::Reply).unwrap_or(0);
        let items = new
            .iter()
            .enumerate()
            .filter_map(|(index, item)| self.history_item(request, item, index < last_reply));
        let mut history = HostHistory::new(items);

        history.after = after;
        if !may_point && !new.is_empty() {
            engine.handle(&self.id, at, StopPointing::default())?;
        }
        if history.after.is_none() {
            // The history has begun or changed, so its size is known only once the engine has taken it in.
            // A history that is compared with an earlier one, its own or its parent's, has to come whole.
            let at_once = if is_empty && self.parent.is_none() { ITEMS_AT_ONCE } else { usize::MAX };
            history = self.take_in(engine, history.history, at_once, at)?;
            self.reply = None;
        }
        history.request = Some(self.next_call(engine, request, &history)?);
        self.take(engine.handle(&self.id, at, Command::Sync(history))?);
        (self.request, self.reply) = (Some(request.clone()), None);
        // A conversation without tools does not work on the project.
        if request.tools().next().is_some() && engine.current(&self.id)?.governor().setup().cwd.is_some() {
            let shown: Vec<_> = request.texts().collect();
            let is_coding_agent = host_named(&engine.current(&self.id)?.governor().setup().host).is_some();
            self.take(engine.note_instructions(&self.id, at, &shown, is_coding_agent)?);
        }
        Ok(())
    }

    /// Journals a whole history, and returns an empty one that follows it.
    fn take_in(
        &mut self,
        engine: &mut Engine,
        items: Vec<HistoryItem>,
        at_once: usize,
        at: Timestamp,
    ) -> Result<HostHistory, Error> {
        let (mut items, mut next) = (items.into_iter().peekable(), HostHistory::new([]));
        loop {
            next.history.extend(items.by_ref().take(at_once));
            self.take(engine.handle(&self.id, at, Command::Sync(next))?);
            next = HostHistory::new([]);
            next.after = last_held_item(engine.current(&self.id)?);
            if items.peek().is_none() {
                return Ok(next);
            }
        }
    }

    fn take(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Show(edits) => self.edits = edits.into(),
                Effect::Notice { text } => self.notices.push(text),
                _ => {}
            }
        }
    }

    /// What the engine is told of `request`, which adds the `new` items to the context.
    fn next_call(
        &self,
        engine: &mut Engine,
        request: &Request,
        new: &HostHistory,
    ) -> Result<input::Request, Error> {
        let mut profile = engine.catalogue().profile(&request.model);
        let state = engine.current(&self.id)?;
        // What the provider has shown counts for more than what the catalogue says.
        profile.binds_reasoning |= state.reasoning_was_dropped();
        let rates = state.governor().rates(&request.model);
        let mut call = input::Request::new(&request.model);
        call.context_tokens =
            Some(state.governor().estimated_size(new.history.iter().map(text_bytes).sum(), &rates));
        (call.context_window, call.cache_seconds, call.profile) =
            (self.window, request.cache_seconds(), Some(profile));
        Ok(call)
    }

    /// How many items the journal has already, if `request` begins with all of them.
    fn known_items(&self, request: &Request) -> Option<usize> {
        let before = &self.request.as_ref()?.items;
        let (start, rest) = request.items.split_at_checked(before.len())?;
        let is_same =
            start.iter().zip(before).all(|(now, then)| (&now.id, now.digest) == (&then.id, then.digest));
        let has_reply =
            self.reply.as_ref().is_none_or(|reply| reply.item.as_ref() == rest.first().map(|item| &item.id));
        (is_same && has_reply).then_some(before.len() + usize::from(self.reply.is_some()))
    }

    fn history_item(&self, request: &Request, item: &Item, was_seen: bool) -> Option<HistoryItem> {
        match request.input(item) {
            Input::Message(Message { text, .. }) if item.kind == ItemKind::Summary => {
                Some(ItemContent::Summary { item: item.id.clone(), text }.into())
            }
            Input::Message(message) => Some(message.into()),
            Input::ToolResult(mut result) => {
                // Where the provider keeps the history, only the reply has said what the call was.
                let mut calls =
                    self.reply.iter().flat_map(|reply| &reply.calls).filter(|_| result.tool.is_empty());
                if let Some(call) = calls.find(|call| call.call == result.call).cloned() {
                    (result.tool, result.input) = (call.tool, call.input);
                }
                result.layout = if was_seen { Layout::Fixed } else { Layout::Free };
                Some(result.into())
            }
            _ => None,
        }
    }
}

fn last_held_item(state: &State) -> Option<ItemId> {
    state.held_items().last().map(|(id, _)| id.clone())
}

fn text_bytes(HistoryItem { content, .. }: &HistoryItem) -> u64 {
    let calls = if let ItemContent::Message(message) = content { &message.calls[..] } else { &[] };
    (content.text().len() + calls.iter().map(|call| call.input.to_string().len()).sum::<usize>()) as u64
}
