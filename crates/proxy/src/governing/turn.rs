//! Journaling a request that goes on with a conversation.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use governor_apis::{Item, ItemKind, Request};
use governor_core::input::{self, Ability, Layout, Message, Start, StopPointing};
use governor_core::state::ItemNo;
use governor_core::{Input, ItemId, SessionId, Tokens};
use governor_engine::budget::Admit;
use governor_engine::sync::{HistoryItem, HostHistory, ItemContent, Overlay};
use governor_engine::{Effect, Error, State, Transaction};
use governor_hosts::{Caller, host_named};

use super::{abilities, admission};
use crate::identity::Parent;
use crate::identity::conversation_names;
use crate::intake::Origin;
use crate::settings::Settings;
use crate::shared::Shared;

/// A first history with more items than this is journaled in parts, so that other sessions can write in between.
const ITEMS_AT_ONCE: usize = 2_000;

/// The latest request that was journaled.
pub(super) struct LastTurn {
    pub request: Arc<Request>,
    /// Its reply, once that is journaled too.
    pub reply: Option<Message>,
    /// The last fact of the two.
    pub journaled_at: ItemNo,
}

/// Where a request stands among its session's facts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Journaled {
    /// The last fact before it.
    pub since: ItemNo,
    /// Its own last fact.
    pub at: ItemNo,
}

/// A request, with all that is needed to journal it.
pub(super) struct Turn<'a> {
    pub request: &'a Request,
    pub caller: &'a Caller,
    pub shared: &'a Shared,
    /// What to ask about its budget, unless it is a further form of a request that was allowed.
    pub admission: Option<&'a Admit>,
    pub last: Option<&'a LastTurn>,
    /// It counts only if the session has no history yet.
    pub parent: Option<Parent>,
    /// The session from which a part of its history is copied.
    pub source: Option<SessionId>,
    /// If it is the first request after a replay, where it goes on from.
    pub origin: Option<&'a Origin>,
    /// The size that it must stay below, if that is known.
    pub window: Option<Tokens>,
    /// This process has journaled a start of the session.
    pub has_started: bool,
    /// One of its replies was written under other edits than the journal has.
    pub has_strayed: bool,
    /// The session's last request went with edits.
    pub was_edited: bool,
    /// How many of its items earlier transactions have journaled.
    pub items_taken: usize,
}

/// How far one transaction has got.
pub(super) enum Progress {
    /// So many items of a long history are journaled now.
    Taken(usize),
    Done(Box<Done>),
    /// The request must not be sent, for this reason.
    Refused(String),
}

pub(super) struct Done {
    pub overlay: Overlay,
    pub journaled: Journaled,
    /// What the user is to be told.
    pub notices: Vec<String>,
}

impl LastTurn {
    /// Whether `request` has the start of this conversation, but not its end.
    pub(super) fn is_rewound_in(&self, request: &Request) -> bool {
        let before = || conversation_names(&self.request);
        let has_start = before().next() == conversation_names(request).next();
        has_start && before().last().is_some_and(|end| conversation_names(request).all(|name| name != end))
    }

    /// How many items the journal has already, if `request` begins with all of them.
    pub(super) fn known_items(&self, request: &Request) -> Option<usize> {
        let before = &self.request.items;
        let (start, rest) = request.items.split_at_checked(before.len())?;
        if !start.iter().zip(before).all(|(now, then)| now.id == then.id && now.digest == then.digest) {
            return None;
        }
        let Some(reply) = &self.reply else { return Some(before.len()) };
        // The host may send back more of a reply than was read from its stream.
        let is_same_reply = matches!(request.input(rest.first()?), Input::Message(sent)
            if sent.item == reply.item
                && sent.hosted_calls.len() <= reply.hosted_calls.len()
                && sent.images <= reply.images
                && sent.must_stay == reply.must_stay);
        is_same_reply.then_some(before.len() + 1)
    }
}

impl Turn<'_> {
    /// Journals the request, or the next part of its history if that is very long.
    pub(super) fn journal(&self, transaction: &mut Transaction<'_>) -> Result<Progress, Error> {
        let is_empty = transaction.state().governor().history_len() == 0;
        let mut notices = Vec::new();
        if is_empty && self.last.is_some() {
            notices.push(
                "the journal no longer has a running session, so that is recorded anew from here".to_owned(),
            );
        }
        self.start_if_changed(transaction)?;
        let mut effects = Vec::from_iter(transaction.follow_policy()?);
        let since = transaction.state().governor().latest_fact();

        let parent = if is_empty { self.caller.parent.as_ref() } else { None };
        let source = self.source.as_ref().or(parent);
        let origin = if is_empty { self.origin } else { None };
        let mut history = self.new_history(transaction)?;
        // A history that is compared with an earlier one has to come whole.
        let is_first = (is_empty || self.items_taken > 0) && source.is_none() && origin.is_none();
        if is_first && history.history.len() > ITEMS_AT_ONCE {
            history.history.truncate(ITEMS_AT_ONCE);
            transaction.take_history(history, None)?;
            return Ok(Progress::Taken(self.items_taken + ITEMS_AT_ONCE));
        }
        match origin {
            Some(origin) => transaction.take_retried_history(history, &origin.retried)?,
            None => transaction.take_history(history, source)?,
        }
        let has_lost_edits = is_first && self.was_edited;
        if self.has_strayed || has_lost_edits || origin.is_some_and(|origin| !origin.is_faithful) {
            transaction.record_other_view()?;
        }
        if let Some(note) = origin.and_then(|origin| origin.note_on_resume.as_ref()) {
            transaction.record_move(note)?;
        } else if !self.shared.settings.follows_replay {
            transaction.tell_of_move()?;
        }
        if let Some(note) = self.origin.and_then(|origin| origin.note.as_ref()) {
            transaction.add_hint(note)?;
            if !self.request.can_take_notes() {
                notices.push(
                    "the note was not added, because the agent's requests do not hold its history".to_owned(),
                );
            }
        }

        if let Some(admission) = self.admission
            && let Some(reason) = admission::admit(transaction, admission, self.shared)?
        {
            return Ok(Progress::Refused(reason));
        }
        effects.extend(transaction.announce(self.announcement(transaction))?);
        // A conversation without tools does not work on the project.
        let setup = transaction.state().governor().setup();
        if setup.cwd.is_some() && self.request.tools().next().is_some() {
            let is_coding_agent = host_named(&setup.host).is_some();
            effects.extend(
                transaction.note_instructions(&Vec::from_iter(self.request.texts()), is_coding_agent)?,
            );
        }
        for effect in effects {
            if let Effect::Notice { text } = effect {
                notices.push(text);
            }
        }
        let overlay = transaction.overlay()?;
        let journaled = Journaled { since, at: transaction.state().governor().latest_fact() };
        Ok(Progress::Done(Done { overlay, journaled, notices }.into()))
    }

    fn start_if_changed(&self, transaction: &mut Transaction<'_>) -> Result<(), Error> {
        let state = transaction.state().governor();
        let parent = if state.history_len() == 0 { self.parent.as_ref() } else { None };
        let mut has_started = self.has_started && state.setup().mode == self.shared.settings.mode;
        // The policy can name the recall tool, and a new session has its policy only after its start.
        loop {
            let setup = transaction.state().governor().setup();
            let can = abilities::of(self.request, self.caller, &self.shared.settings, &setup.policy);
            if has_started && setup.can == can {
                return Ok(());
            }
            transaction.handle(start(Some(self.request), self.caller, &self.shared.settings, parent, can))?;
            has_started = true;
        }
    }

    /// The part of the request's history that the session may not have yet.
    fn new_history(&self, transaction: &mut Transaction<'_>) -> Result<HostHistory, Error> {
        let state = transaction.state();
        let items = &self.request.items;
        if let Some(stored) = &self.request.stored_history {
            let held: HashSet<_> = state.held_items().map(|(id, _)| id).collect();
            let history = self
                .history_after(last_held_item(state), items.iter().filter(|item| !held.contains(&item.id)));
            // Unless it follows the latest reply, the provider may have taken another branch.
            let last_reply = self.last.and_then(|last| last.reply.as_ref());
            let goes_on = last_reply.is_some_and(|reply| {
                reply.response_id.as_ref() == Some(stored) || !stored.starts_with("resp")
            });
            if !goes_on && !history.history.is_empty() {
                transaction.handle(StopPointing::default())?;
            }
            return Ok(history);
        }
        let is_in_step = |last: &&LastTurn| {
            state.governor().is_unchanged_since(last.journaled_at) && !state.awaits_its_texts()
        };
        let last = self.last.filter(is_in_step);
        let known = last.and_then(|last| last.known_items(self.request)).unwrap_or(self.items_taken);
        let after =
            last_held_item(state).filter(|held| items[..known].last().is_some_and(|item| item.id == *held));
        let first_new = if after.is_some() || self.items_taken > 0 { known } else { 0 };
        Ok(self.history_after(
            if self.items_taken > 0 { last_held_item(state) } else { after },
            items[first_new..].iter(),
        ))
    }

    fn history_after<'a>(&self, after: Option<ItemId>, items: impl Iterator<Item = &'a Item>) -> HostHistory {
        let items: Vec<_> = items.collect();
        // The model has seen every result before the last reply, and its reasoning may be signed over them.
        let last_reply = items.iter().rposition(|item| item.kind == ItemKind::Reply).unwrap_or(0);
        let items =
            items.iter().enumerate().filter_map(|(index, item)| self.history_item(item, index < last_reply));
        HostHistory { after, ..HostHistory::new(items) }
    }

    fn history_item(&self, item: &Item, was_seen: bool) -> Option<HistoryItem> {
        match self.request.input(item) {
            Input::Message(Message { text, .. }) if item.kind == ItemKind::Summary => {
                Some(ItemContent::Summary { item: item.id.clone(), text }.into())
            }
            Input::Message(message) => Some(message.into()),
            Input::ToolResult(mut result) => {
                // Where the provider keeps the history, only the reply has said what the call was.
                let mut calls =
                    self.last.iter().filter_map(|last| last.reply.as_ref()).flat_map(|reply| &reply.calls);
                if result.tool.is_empty()
                    && let Some(call) = calls.find(|call| call.call == result.call)
                {
                    result.tool.clone_from(&call.tool);
                    result.input = call.input.clone();
                }
                result.layout = if was_seen { Layout::Fixed } else { Layout::Free };
                Some(result.into())
            }
            _ => None,
        }
    }

    /// What the engine is told of the request, once it has its history.
    fn announcement(&self, transaction: &Transaction<'_>) -> input::Request {
        let model = &self.request.model;
        let state = transaction.state();
        let mut profile = transaction.records().catalogue().profile(model);
        // What the provider has shown counts for more than what the catalogue says.
        profile.binds_reasoning |= state.reasoning_was_dropped();
        input::Request {
            context_tokens: Some(state.governor().estimated_size(0, &state.governor().rates(model))),
            context_window: self.window,
            cache_seconds: self.request.cache_seconds(),
            continues_reply: self.request.continues_reply(),
            profile: Some(profile),
            ..input::Request::new(model)
        }
    }
}

/// The start of a session with this request.
pub(super) fn start(
    request: Option<&Request>,
    caller: &Caller,
    settings: &Settings,
    parent: Option<&Parent>,
    can: BTreeSet<Ability>,
) -> Start {
    let named_folder = if !settings.follows_replay { request.and_then(Request::folder) } else { None };
    Start {
        attended: caller.attended,
        cwd: named_folder.map(str::to_owned).or_else(|| settings.folder.clone()),
        mode: Some(settings.mode),
        parent: parent.map(|(Parent::Spawner(id) | Parent::Relative(id))| id.clone()),
        fork: matches!(parent, Some(Parent::Relative(_))),
        ..Start::new(caller.host, can)
    }
}

fn last_held_item(state: &State) -> Option<ItemId> {
    state.held_items().last().map(|(id, _)| id.clone())
}
