//! The start of an exchange: journaling its request, and taking the engine's edits for it.

use std::sync::Arc;

use governor_apis::Request;
use governor_core::input::Mode;
use governor_core::{SessionId, Tokens};
use governor_engine::budget::Admit;
use governor_engine::exchange::Purpose;
use governor_engine::sync::Overlay;
use governor_hosts::{Caller, Login, host_named};

use super::attempt::{Attempt, Borrowing};
use super::borrowing;
use super::turn::{Journaled, LastTurn, Progress, Turn};
use super::{AttemptId, Governor};
use crate::exchange::Sending;
use crate::http::capture::Capture;
use crate::identity;
use crate::intake::{Origin, ReadRequest};

/// What has become of a request that goes on with the conversation.
pub(super) enum TurnOutcome {
    Journaled(Journaled),
    /// Its history is journaled, but it must not be sent, for this reason.
    Refused(String),
    /// The journal cannot be used.
    NotJournaled,
}

impl Governor {
    pub(super) fn prepare(&mut self, id: AttemptId, read: ReadRequest, capture: Capture) -> Sending {
        if let Ok(request) = &read.request {
            self.finish_those_before(request);
        }
        self.shared.note_session(&self.id);
        if let Some(request) = read.with_alias()
            && self.will_learn_model(&read)
        {
            self.recall_alias(&request.model);
        }
        let purpose = self.purpose_of(&read);
        let previous = self.last_turn.as_ref().map(|turn| turn.request.clone());
        let request = read.request.as_ref().ok();
        let is_compaction = purpose == Purpose::Side && borrowing::is_compaction(&read, previous.as_deref());

        let admission = self.admission(&read, purpose == Purpose::Side);
        let outcome = match request {
            Some(request) if purpose == Purpose::Turn => {
                self.take_turn(request, &read.caller, read.incoming.origin.as_deref(), admission.as_ref())
            }
            _ => {
                self.start_if_new(request.map(Arc::as_ref), &read.caller);
                TurnOutcome::NotJournaled
            }
        };
        let journaled = match outcome {
            TurnOutcome::Journaled(journaled) => Some(journaled),
            TurnOutcome::Refused(reason) => return self.refuse(reason),
            TurnOutcome::NotJournaled => {
                match admission.and_then(|it| self.refusal_without_history(&read, &it)) {
                    Some(reason) => return self.refuse(reason),
                    None => None,
                }
            }
        };
        self.shared.count_request();
        let overlay = match purpose {
            Purpose::Turn => self.overlay.clone(),
            _ => request.and_then(|request| self.overlay_for_side(request, &read.caller)),
        };
        let attempt = Attempt {
            borrowing: is_compaction
                .then(|| Borrowing { upstream: read.incoming.upstream.clone(), failures: Vec::new() }),
            previous: if purpose == Purpose::Turn { previous } else { None },
            journaled,
            has_alias: read.with_alias().is_some(),
            ..Attempt::new(read, purpose, capture)
        };
        self.send(id, attempt.with_overlay(overlay.unwrap_or_default()))
    }

    fn refuse(&self, reason: String) -> Sending {
        self.shared.sessions.note_refusal(&self.id);
        self.shared.count_refusal(&reason);
        Sending::refused(reason)
    }

    pub(super) fn send(&mut self, id: AttemptId, attempt: Attempt) -> Sending {
        let sending = attempt.sending();
        self.under_way.insert(id, attempt);
        sending
    }

    fn purpose_of(&self, read: &ReadRequest) -> Purpose {
        match &read.request {
            _ if identity::is_side_request(read) => Purpose::Side,
            Ok(request)
                if self
                    .last_turn
                    .as_ref()
                    .is_some_and(|last| identity::is_unrelated(request, &last.request)) =>
            {
                Purpose::Side
            }
            Ok(_) => Purpose::Turn,
            Err(cause) => {
                let path = &read.incoming.path;
                self.shared
                    .warn_once(format!("a request to {path} was forwarded ungoverned, because {cause}"));
                Purpose::Ungoverned
            }
        }
    }

    /// Journals a request that goes on with the conversation, and sets the overlay for it. With an `admission`, it
    /// asks first whether the budgets allow it.
    pub(super) fn take_turn(
        &mut self,
        request: &Arc<Request>,
        caller: &Caller,
        origin: Option<&Origin>,
        admission: Option<&Admit>,
    ) -> TurnOutcome {
        let shared = self.shared.clone();
        (shared.settings.on_turn)(&self.id);
        if let Some(folder) = &shared.settings.folder {
            shared.git.start(folder);
        }
        let is_uncached = request.api.facts().needs_cache_marks() && request.cache_seconds().is_none();
        if is_uncached && caller.login == Login::Subscription && shared.settings.mode == Mode::Govern {
            shared.explain_lack_of_marks(
                "the login is a subscription, where the governor leaves caching to the host",
            );
        }
        let goes_on = self.last_turn.as_ref().is_some_and(|last| last.known_items(request).is_some());
        let source = if goes_on || origin.is_some() { None } else { self.find_source(request) };
        let mut turn = Turn {
            request,
            caller,
            shared: &shared,
            admission,
            last: self.last_turn.as_ref(),
            parent: shared.sessions.parent_of(&self.id, caller, source.as_ref()),
            source,
            origin,
            window: self.window(request, caller),
            has_started: self.has_started,
            has_strayed: self.has_strayed,
            was_edited: self
                .overlay
                .as_ref()
                .is_some_and(|overlay| !overlay.shows_same_text_as(&Overlay::default())),
            items_taken: 0,
        };
        let done = loop {
            match self.journal.transact(&self.id, |transaction| turn.journal(transaction)) {
                Some(Progress::Taken(items)) => {
                    turn.items_taken = items;
                    turn.has_started = true;
                }
                Some(Progress::Done(done)) => break done,
                Some(Progress::Refused(reason)) => {
                    self.has_started = true;
                    self.has_strayed = false;
                    return TurnOutcome::Refused(reason);
                }
                None => {
                    if !goes_on && let Some(overlay) = self.look_up_overlay(request, caller) {
                        self.overlay = Some(overlay);
                    }
                    return TurnOutcome::NotJournaled;
                }
            }
        };
        for notice in done.notices {
            shared.warn_once(notice);
        }
        self.has_started = true;
        self.has_strayed = false;
        self.overlay = Some(done.overlay.into());
        self.last_turn =
            Some(LastTurn { request: request.clone(), reply: None, journaled_at: done.journaled.at });
        TurnOutcome::Journaled(done.journaled)
    }

    /// A session that begins with a side request needs a start to be billed to.
    fn start_if_new(&mut self, request: Option<&Request>, caller: &Caller) {
        if self.has_started {
            return;
        }
        let start = self.plain_start(request, caller);
        self.journal.transact(&self.id, |transaction| {
            if transaction.state().started().is_none() {
                transaction.handle(start.clone())?;
            }
            Ok(())
        });
    }

    fn find_source(&mut self, request: &Request) -> Option<SessionId> {
        identity::find_source(&mut self.journal.engine, &self.id, request)
    }

    /// A host's own request, such as one for a summary, may hold the session's history, or a part that a rewind has left.
    fn overlay_for_side(&mut self, request: &Request, caller: &Caller) -> Option<Arc<Overlay>> {
        let is_rewound = self.last_turn.as_ref().is_some_and(|last| last.is_rewound_in(request));
        if is_rewound || self.overlay.is_none() {
            return self.look_up_overlay(request, caller).or_else(|| self.overlay.clone());
        }
        self.overlay.clone()
    }

    /// The overlay that the journal has for this history, under whatever name. It needs no write lock.
    fn look_up_overlay(&mut self, request: &Request, caller: &Caller) -> Option<Arc<Overlay>> {
        if self.shared.settings.mode == Mode::Shadow {
            return None;
        }
        let names: Vec<_> = identity::conversation_names(request).collect();
        let id = &self.id;
        let overlay = self.journal.read(|engine| {
            let has_own = engine.shared_length(id, &names).ok()? > 0;
            let parent = if !has_own { caller.parent.clone() } else { None };
            let session = identity::find_source(engine, id, request).or(parent).unwrap_or(id.clone());
            engine.overlay_for(&session, &names).ok()
        });
        overlay.map(Arc::new)
    }

    /// The model's window, or the size at which the host compacts if that is smaller.
    fn window(&self, request: &Request, caller: &Caller) -> Option<Tokens> {
        let catalogue = self.journal.engine.catalogue();
        let of_model = catalogue.profile(&request.model).window;
        let model = catalogue.model_behind(&request.model).unwrap_or_else(|| request.model.clone());
        let Some(host) = host_named(caller.host).map(|host| host.profile()) else {
            return caller.window.or(of_model);
        };
        let window = caller.window.or((host.usual_window)(&model)).or(of_model);
        let point = match &self.shared.settings.compacts_at {
            Some(compacts_at) => compacts_at(&request.model, window),
            None => window.map(|window| host.compaction_point(&request.model, Some(window))),
        };
        point.into_iter().chain(window).min()
    }

    /// Records that an attempt was prepared too late, and has gone with this `earlier` overlay.
    pub(super) fn record_lateness(&mut self, id: AttemptId, earlier: Arc<Overlay>) {
        let Some(attempt) = self.under_way.remove(&id) else { return };
        if attempt.overlay != earlier && attempt.purpose == Purpose::Turn {
            let taken_back = attempt.journaled.and_then(|journaled| {
                self.journal.transact(&self.id, |transaction| {
                    if transaction.state().governor().is_unchanged_since(journaled.at) {
                        transaction.record_too_late(journaled.since)?;
                    }
                    transaction.overlay()
                })
            });
            // Taking back its new edits is not enough if the request had also lost an old one, or changed its branch.
            self.has_strayed |= taken_back.is_none_or(|overlay| !overlay.shows_same_text_as(&earlier));
            self.overlay = Some(earlier.clone());
        }
        self.under_way.insert(id, attempt.with_overlay(earlier));
    }
}
