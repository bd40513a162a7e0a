//! Putting recorded exchanges together again.

use std::sync::Arc;

use governor_core::Decision;
use governor_core::input::Mode;
use governor_core::text::{Archive, TextRef};
use governor_core::{SessionId, Timestamp};

use super::{Exchange, Piece};
use crate::git::GitStatus;
use crate::{AnyDecision, Bundle, Damage, Error, Fact, Records, Retried, Turn};

/// An exchange in its session.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordedExchange {
    /// The number of its event.
    pub seq: u64,
    /// When its reply ended.
    pub at: Timestamp,
    /// What was recorded.
    pub exchange: Exchange,
}

/// Which of a request's two bodies is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// The one that the host sent.
    Original,
    /// The one that the provider got.
    Sent,
}

/// The pieces of both bodies of one exchange.
#[derive(Debug, Clone, Default)]
struct Resolved {
    seq: u64,
    original: Vec<TextRef>,
    sent: Vec<TextRef>,
}

/// How a recorded session began.
#[derive(Debug, Clone, Default)]
pub struct Circumstances {
    /// The agent program.
    pub host: String,
    /// Whether it was governed or only observed.
    pub mode: Mode,
    /// The session that spawned or forked it.
    pub parent: Option<SessionId>,
    /// The folder in which the agent was started.
    pub folder: Option<String>,
    /// The user's home folder.
    pub home: Option<String>,
    /// The top folder of the repository.
    pub root: Option<String>,
    /// For each command that has resumed it, the event of that command's first exchange.
    pub resumed_at: Vec<u64>,
    /// The events at which the governor refused a request.
    pub refusals: Vec<u64>,
    /// The state of the repository.
    pub git: Option<GitStatus>,
    /// The place in another session from which it goes on.
    pub retried: Option<Retried>,
}

/// A session's exchanges, in the order in which they ended.
#[derive(Debug)]
pub struct Exchanges {
    bundle: Bundle,
    all: Vec<RecordedExchange>,
    circumstances: Circumstances,
    /// The base that was used last. It makes reading the bodies in order take linear time.
    base: Resolved,
}

impl Records {
    /// The bundle of a session. If the proxy recorded it, all that a replay needs follows: its sub-agents, and the session
    /// from whose middle it goes on.
    pub fn export_with_linked(&self, id: &SessionId) -> Result<Vec<Bundle>, Error> {
        let is_proxied = |bundle: &Bundle| bundle.events().iter().any(|event| event.kind == "exchange");
        let mut bundles: Vec<Bundle> = Vec::new();
        let mut next = Some(self.require(id)?);
        while let Some(session) =
            next.take_if(|next| bundles.iter().all(|bundle| *bundle.session() != next.id))
        {
            bundles.push(self.export(&session.id)?);
            if !bundles.last().is_some_and(&is_proxied) {
                break;
            }
            for linked in self.live_descendants(&session.id, |_| true)? {
                bundles.extend(Some(self.export(&linked)?).filter(is_proxied));
            }
            if let Some(retried) = session.summary.retried {
                next = self.session(&retried.of)?;
            }
        }
        Ok(bundles)
    }
}

impl Bundle {
    /// The exchanges that a proxy recorded in this session.
    pub fn into_exchanges(self) -> Result<Exchanges, Error> {
        let mut all: Vec<RecordedExchange> = Vec::new();
        let mut circumstances = Circumstances::default();
        let text = |text: TextRef| self.text(&text.sha256).map(|text| text.to_string());
        for Turn { seq, at, fact, decisions, .. } in self.turns()? {
            if matches!(decisions[..], [AnyDecision::Governor(Decision::Refused(_))]) {
                circumstances.refusals.push(seq);
            }
            match fact {
                Fact::Exchange(exchange) => all.push(RecordedExchange { seq, at, exchange: *exchange }),
                Fact::Governor(governor_core::Fact::Start(setup)) if seq == 1 => {
                    circumstances.host = setup.host;
                    circumstances.mode = setup.mode;
                    circumstances.parent = setup.parent;
                    circumstances.folder = setup.cwd.and_then(text);
                }
                // A session that was resumed has several, and a replay begins where the first one did.
                Fact::Workspace(workspace) if circumstances.home.is_none() => {
                    circumstances.folder = text(workspace.folder);
                    circumstances.home = text(workspace.home);
                    circumstances.root = workspace.root.and_then(text);
                    circumstances.git = workspace.git;
                }
                // It is recorded just after a command's first exchange.
                Fact::Workspace(_) => circumstances.resumed_at.extend(all.last().map(|first| first.seq)),
                Fact::Retried(retried) => circumstances.retried = Some(retried),
                _ => {}
            }
        }
        Ok(Exchanges { all, circumstances, bundle: self, base: Resolved::default() })
    }
}

impl Exchanges {
    /// Their session.
    pub fn session(&self) -> &SessionId {
        self.bundle.session()
    }

    /// How it began.
    pub fn circumstances(&self) -> &Circumstances {
        &self.circumstances
    }

    /// Whether a longer text of the session has this one in it.
    pub fn mentions(&self, name: &str) -> bool {
        self.bundle.texts().any(|text| text.len() > name.len() && text.contains(name))
    }

    /// Every exchange.
    pub fn all(&self) -> &[RecordedExchange] {
        &self.all
    }

    /// The exchanges that go on with the conversation. Request N is the Nth of these.
    pub fn turns(&self) -> impl Iterator<Item = &RecordedExchange> {
        self.all.iter().filter(|recorded| recorded.exchange.details.purpose.is_numbered())
    }

    /// The path that a request went to.
    pub fn path(&self, recorded: &RecordedExchange) -> Result<Arc<str>, Error> {
        self.text(&recorded.exchange.path)
    }

    /// The body of the reply to a request.
    pub fn reply(&self, recorded: &RecordedExchange) -> Result<Arc<str>, Error> {
        if recorded.exchange.withheld {
            return Err(self.forgotten());
        }
        recorded.exchange.reply.as_ref().map_or(Ok("".into()), |reply| self.text(reply))
    }

    /// A text that an exchange names. It fails if the text was forgotten.
    fn text(&self, text: &TextRef) -> Result<Arc<str>, Error> {
        self.bundle.text(&text.sha256).ok_or_else(|| self.forgotten())
    }

    fn forgotten(&self) -> Error {
        Error::BadInput(format!("the recorded requests of session {} were forgotten", self.session()))
    }

    /// The request's body in the exchange at event `seq`, byte for byte.
    pub fn body(&mut self, seq: u64, version: Version) -> Result<String, Error> {
        if self.at(seq)?.withheld {
            return Err(self.forgotten());
        }
        let mut chain = vec![seq];
        while let Some(base) = self.at(chain[chain.len() - 1])?.base.filter(|&base| base != self.base.seq) {
            if base >= chain[chain.len() - 1] {
                return Err(self.damaged(seq));
            }
            chain.push(base);
        }
        for &base in chain[1..].iter().rev() {
            self.base = self.resolve(base)?;
        }
        let resolved = self.resolve(seq)?;
        let pieces = if version == Version::Sent { resolved.sent } else { resolved.original };
        pieces.iter().try_fold(String::new(), |body, piece| match body + &self.text(piece)? {
            body if body.len() > governor_store::MAX_TEXT_BYTES * 2 => Err(self.damaged(seq)),
            body => Ok(body),
        })
    }

    fn at(&self, seq: u64) -> Result<&Exchange, Error> {
        let index = self.all.binary_search_by_key(&seq, |recorded| recorded.seq);
        Ok(&self.all[index.map_err(|_| Error::UnknownEvent(self.session().clone(), seq))?].exchange)
    }

    /// The pieces of an exchange whose base is the current one.
    fn resolve(&self, seq: u64) -> Result<Resolved, Error> {
        /// No request has this many messages. The limit keeps a crafted bundle from filling the memory.
        const MAX_PIECES: usize = 1 << 22;
        let expand = |pieces: &[Piece], base: &[TextRef]| {
            let mut texts = Vec::new();
            for piece in pieces {
                match *piece {
                    Piece::Text(text) => texts.push(text),
                    Piece::Copied(first, count) => {
                        let run = base.get(first..).and_then(|rest| rest.get(..count));
                        match run {
                            Some(run) if texts.len() < MAX_PIECES => texts.extend(run),
                            _ => return Err(self.damaged(seq)),
                        }
                    }
                }
            }
            Ok::<_, Error>(texts)
        };
        let exchange = self.at(seq)?;
        let original = expand(&exchange.original, &self.base.original)?;
        let sent = exchange.sent.as_ref().map(|sent| expand(sent, &self.base.sent)).transpose()?;
        Ok(Resolved { seq, sent: sent.unwrap_or_else(|| original.clone()), original })
    }

    fn damaged(&self, seq: u64) -> Error {
        Damage::at(self.session().as_str(), seq, "its pieces do not add up to a body").into()
    }
}
