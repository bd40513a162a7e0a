//! Finding the session of a request that names none, by its history.

use std::collections::{HashSet, VecDeque};

use governor_apis::{Item, ItemKind, Request};
use governor_core::input::Message;
use governor_core::state::ItemKind as HeldKind;
use governor_core::text::Digest;
use governor_core::{ItemId, SessionId, Timestamp};
use governor_engine::Engine;

const PREFIX: &str = "proxy-";
/// How many of the latest sessions can be continued.
const REMEMBERED: usize = 512;

/// A session's prompts, replies and results.
#[derive(Default)]
struct Known {
    id: SessionId,
    host: String,
    /// As its latest request had them.
    sent: Vec<ItemId>,
    /// Those hold a reply.
    has_reply: bool,
    reply: Option<ItemId>,
    /// The names under which the provider keeps its history: that of its latest request, and of the reply.
    stored: Vec<String>,
    /// The first item of the side request with which it began, if it has had no other request.
    opening: Option<ItemId>,
    /// Its latest reply has made calls, whose results have not come yet.
    waits_for_tools: bool,
    /// Its latest request has had no answer yet, so it cannot take another.
    is_busy: bool,
    /// Its first prompt was refused. A host may drop that prompt, and the user has been told to raise this session's budget.
    was_refused_at_start: bool,
}

/// The latest sessions that no header named, the latest first.
#[derive(Default)]
pub(super) struct UnnamedSessions {
    known: VecDeque<Known>,
    has_read_journal: bool,
    made: u64,
}

impl UnnamedSessions {
    /// Sessions of which none is taken for one that the journal has.
    pub(super) fn without_journal() -> Self {
        Self { has_read_journal: true, ..Self::default() }
    }

    /// The sessions that wait for a reply which `request` may already hold.
    pub(super) fn busy_before(&self, request: &Request) -> Vec<SessionId> {
        let holds = |last: &ItemId| request.items.iter().rev().any(|item| item.id == *last);
        let may_precede =
            |known: &&Known| request.stored_history.is_some() || known.sent.last().is_some_and(holds);
        self.known
            .iter()
            .filter(|known| known.is_busy)
            .filter(may_precede)
            .map(|known| known.id.clone())
            .collect()
    }

    /// The session whose history the provider keeps under this name.
    pub(super) fn find_by_stored_name(&self, name: &str) -> Option<SessionId> {
        self.known
            .iter()
            .find(|known| known.stored.iter().any(|stored| stored == name))
            .map(|known| known.id.clone())
    }

    /// The session that `request` goes on with, if any does.
    ///
    /// A session that has had only side requests or refusals is taken over if it began with the same text, or if the host
    /// `is_only_client`.
    pub(super) fn find(
        &mut self,
        request: &Request,
        engine: &mut Engine,
        is_only_client: bool,
    ) -> Option<SessionId> {
        let history: Vec<_> = request.items.iter().filter(|item| item.is_conversation()).collect();
        self.read_journal_once(&history, engine);
        let free = || self.known.iter().filter(|known| !known.is_busy);
        // `max_by_key` takes the last of equals, which is then the latest.
        let extended = free()
            .filter_map(|known| Some((known, known.extended_by(&history)?)))
            .rev()
            .max_by_key(|(_, length)| *length);
        let related = || {
            let shared = free().map(|known| (known, known.shared_with(&history)));
            shared.filter(|(_, shared)| *shared > 0).rev().max_by_key(|(_, shared)| *shared)
        };
        let continued = extended.filter(|(_, length)| *length > 0).or_else(related).map(|(known, _)| known);
        let begins_alike = |known: &Known| known.opening.as_ref() == history.first().map(|item| &item.id);
        let is_unused = |known: &Known| known.sent.is_empty() || known.was_refused_at_start;
        let unused = || free().find(|known| is_unused(known) && (is_only_client || begins_alike(known)));
        continued.or_else(unused).map(|known| known.id.clone())
    }

    /// The session whose conversation a side request holds, if it holds one.
    pub(super) fn find_for_side(
        &mut self,
        request: Option<&Request>,
        engine: &mut Engine,
    ) -> Option<SessionId> {
        let history: Vec<_> = request?.items.iter().filter(|item| item.is_conversation()).collect();
        self.read_journal_once(&history, engine);
        let holds = |known: &&Known| {
            let has =
                |item: &&Item| known.sent.contains(&item.id) || known.opening.as_ref() == Some(&item.id);
            known.shared_with(&history) > 0 || (!history.is_empty() && history.iter().all(has))
        };
        self.known.iter().find(holds).map(|known| known.id.clone())
    }

    /// The latest session of a host.
    pub(super) fn latest(&self, host: &str) -> Option<SessionId> {
        self.known.iter().find(|known| known.host == host).map(|known| known.id.clone())
    }

    /// The session of a host that is running its tools. A conversation that begins meanwhile is a sub-agent's.
    pub(super) fn waiting_for_tools(&self, host: &str) -> Option<SessionId> {
        self.known
            .iter()
            .rfind(|known| known.host == host && known.waits_for_tools)
            .map(|known| known.id.clone())
    }

    pub(super) fn add(&mut self, host: &str, request: Option<&Request>, now: Timestamp) -> SessionId {
        self.made += 1;
        let id = SessionId::from(format!(
            "{PREFIX}{}",
            Digest::of(format!("{now:?} {} {}", std::process::id(), self.made)).short()
        ));
        self.known.truncate(REMEMBERED - 1);
        let first = request.and_then(|request| request.items.iter().find(|item| item.is_conversation()));
        let opening = first.map(|item| item.id.clone());
        self.known.push_front(Known { id: id.clone(), host: host.to_owned(), opening, ..Known::default() });
        id
    }

    pub(super) fn note_request(&mut self, id: &SessionId, request: &Request) {
        let Some(mut known) =
            self.known.iter().position(|known| known.id == *id).and_then(|at| self.known.remove(at))
        else {
            return;
        };
        known.sent =
            request.items.iter().filter(|item| item.is_conversation()).map(|item| item.id.clone()).collect();
        self.known.push_front(Known {
            reply: None,
            stored: Vec::from_iter(request.stored_history.clone()),
            opening: None,
            waits_for_tools: false,
            is_busy: true,
            was_refused_at_start: false,
            has_reply: request.items.iter().any(|item| item.kind == ItemKind::Reply),
            ..known
        });
    }

    /// Notes that a session's latest request has ended, with this reply if one joined its history.
    pub(super) fn note_end(&mut self, id: &SessionId, reply: Option<&Message>) {
        let Some(known) = self.known.iter_mut().find(|known| known.id == *id) else { return };
        known.is_busy = false;
        known.reply = reply.and_then(|reply| reply.item.clone());
        known.waits_for_tools = reply.is_some_and(|reply| !reply.calls.is_empty());
        known.stored.extend(reply.and_then(|reply| reply.response_id.clone()));
    }

    pub(super) fn note_refusal(&mut self, id: &SessionId) {
        self.note_end(id, None);
        if let Some(known) = self.known.iter_mut().find(|known| known.id == *id) {
            known.was_refused_at_start = !known.has_reply;
        }
    }

    /// Learns the sessions of earlier processes, when the first `history` comes that could go on with one. A session that
    /// cannot be read is simply not continued.
    fn read_journal_once(&mut self, history: &[&Item], engine: &mut Engine) {
        if self.has_read_journal || history.iter().all(|item| item.kind != ItemKind::Reply) {
            return;
        }
        self.has_read_journal = true;
        let sessions = engine.sessions().unwrap_or_default().into_iter().rev();
        let unseen: Vec<_> = sessions
            .filter(|info| {
                info.id.as_str().starts_with(PREFIX) && self.known.iter().all(|known| known.id != info.id)
            })
            .collect();
        for info in unseen.into_iter().take(REMEMBERED - self.known.len()) {
            let Ok(state) = engine.current(&info.id) else { continue };
            let mut held: Vec<_> = state.held_items().filter(|(_, kind)| *kind != HeldKind::System).collect();
            let reply = held.pop_if(|(_, kind)| *kind == HeldKind::Assistant).map(|(id, _)| id.clone());
            let sent = held.into_iter().map(|(id, _)| id.clone()).collect();
            self.known.push_back(Known {
                id: info.id,
                host: info.summary.host,
                sent,
                reply,
                ..Known::default()
            });
        }
    }
}

impl Known {
    /// How many of its items `history` begins with, if it goes on from them or repeats a request that failed.
    fn extended_by(&self, history: &[&Item]) -> Option<usize> {
        let (start, rest) = history.split_at_checked(self.sent.len())?;
        match (&self.reply, rest.first()) {
            _ if !start.iter().map(|item| &item.id).eq(&self.sent) => None,
            (None, _) => Some(start.len()),
            (Some(reply), Some(next)) if next.id == *reply => Some(start.len() + 1),
            // The host has reworded the reply.
            (Some(_), Some(next)) if next.kind == ItemKind::Reply => Some(start.len()),
            // Another run of the agent has begun in the same way.
            (Some(_), _) => None,
        }
    }

    /// How many of its replies `history` has, as after a compaction or an edit. Only those count that are unlikely to
    /// be in another conversation too: the latest, and those with calls.
    fn shared_with(&self, history: &[&Item]) -> usize {
        let sent: HashSet<_> = self.sent.iter().collect();
        history
            .iter()
            .filter(|item| {
                self.reply.as_ref() == Some(&item.id) || (item.makes_calls() && sent.contains(&item.id))
            })
            .count()
    }
}
