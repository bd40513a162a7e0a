//! A session's billed requests, kept beside its events so that a report on cost reads no event twice.

use std::collections::BTreeMap;

use governor_core::input::{Role, Seller, Tier, Usage};
use governor_core::policy::Prices;
use governor_core::text::TextRef;
use governor_core::{Decimal, Input, SessionId, Timestamp, Tokens, fact};
use governor_store::{FORGOTTEN, Head, Journal, Row, Writer};
use serde::{Deserialize, Serialize};

use crate::import::counted::{Counted, HostTotal};
use crate::old_formats::stated_prices;
use crate::session::read_turns;
use crate::{Error, Fact, Records};

/// Hosts put notes of their own ahead of the first prompt, so a title is chosen among this many.
const OPENING_PROMPTS: usize = 6;

/// How many requests may pass before the reply to an earlier one is recorded.
const LATE_REPLIES: usize = 4;

/// The kinds of event that [`Rollup::add`] reads. The others are not even parsed.
const KINDS: [&str; 7] = ["start", "request", "message", "side_request", "checkout", "switched", FORGOTTEN];

/// One request to a model, as one session records it. Other sessions may hold copies of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredRequest", into = "StoredRequest")]
pub struct BilledRequest {
    /// The event of its reply; `None` if only the transcript has it.
    pub seq: Option<u64>,
    /// When it was made.
    pub at: Timestamp,
    /// The model that answered; empty if unknown.
    pub model: String,
    /// What the provider reported. It is all zero if the request was aborted, or the host records no usage.
    pub usage: Usage,
    /// It got a reply, and so was billed, but the provider did not say how much.
    pub lacks_usage: bool,
    /// The provider's id for the reply.
    pub response_id: Option<String>,
    /// How it relates to the session's conversation.
    pub kind: RequestKind,
}

/// How a [`BilledRequest`] relates to its session's conversation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    /// It got one of the session's replies.
    #[default]
    Reply,
    /// It got a reply that the session copied from another.
    Inherited,
    /// It added nothing to the context, as a request for a title does.
    Side,
    /// It is a further model call within another request, such as an advisor's.
    Part,
    /// It is what the host's own total has beyond the requests that its transcript lists.
    Unlisted,
}

impl BilledRequest {
    /// A request of a session's own conversation.
    pub fn new(model: impl Into<String>, at: Timestamp, usage: Usage) -> Self {
        Self { model: model.into(), at, usage, ..Self::default() }
    }

    /// Whether it got one of the session's replies, or one that the session has copied.
    pub fn is_reply(&self) -> bool {
        matches!(self.kind, RequestKind::Reply | RequestKind::Inherited)
    }

    /// How many requests it stands for: one, or none if it is a part of another or a remainder.
    pub fn count(&self) -> u64 {
        u64::from(!matches!(self.kind, RequestKind::Part | RequestKind::Unlisted))
    }
}

/// A request as an array, which is a third of the size of an object and as much quicker to read.
#[derive(Serialize, Deserialize)]
struct StoredRequest(
    Option<u64>,
    Timestamp,
    String,
    [Tokens; 5],
    Decimal,
    bool,
    Option<String>,
    RequestKind,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<Rarities>,
);

/// What few requests have.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Rarities {
    tier: Tier,
    regional: bool,
    web_searches: u32,
    lacks_usage: bool,
    #[serde(default)]
    image_output: Tokens,
    #[serde(default)]
    seller: Option<Seller>,
}

impl From<BilledRequest> for StoredRequest {
    fn from(BilledRequest { seq, at, model, usage, lacks_usage, response_id, kind }: BilledRequest) -> Self {
        let tokens = [usage.input, usage.output, usage.cache_read, usage.cache_write, usage.cache_write_1h];
        let Usage { tier, regional, web_searches, image_output, seller, .. } = usage;
        let rarities = Rarities { tier, regional, web_searches, lacks_usage, image_output, seller };
        let rarities = Some(rarities).filter(|rarities| *rarities != Rarities::default());
        Self(seq, at, model, tokens, usage.cost, usage.tier == Tier::Fast, response_id, kind, rarities)
    }
}

impl From<StoredRequest> for BilledRequest {
    fn from(stored: StoredRequest) -> Self {
        let StoredRequest(seq, at, model, tokens, cost, fast, response_id, kind, rarities) = stored;
        let Rarities { tier, regional, web_searches, lacks_usage, image_output, seller } =
            rarities.unwrap_or_default();
        let [input, output, cache_read, cache_write, cache_write_1h] = tokens;
        let tier = if fast { Tier::Fast } else { tier };
        let usage = Usage {
            input,
            output,
            cache_read,
            cache_write,
            cache_write_1h,
            cost,
            web_searches,
            tier,
            regional,
            image_output,
            seller,
        };
        Self { seq, at, model, usage, lacks_usage, response_id, kind }
    }
}

/// What reports on cost need to know of one session. It holds no text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollup {
    /// Its requests, in order.
    pub requests: Vec<BilledRequest>,
    /// The project's folder, unless that was forgotten.
    pub cwd: Option<TextRef>,
    /// The title that its host gave it, if any, and then its first few prompts. Both may be forgotten too.
    pub opening_prompts: Vec<TextRef>,
    /// The name of each git branch that it has worked on, with the time from which it did.
    pub branches: Vec<(Timestamp, TextRef)>,
    /// If it was governed live, the prices in its policy.
    pub prices: BTreeMap<String, Prices>,
    /// If it began under a policy with a holdout, whether it fell into that.
    pub held_out: Option<bool>,
    /// Its policy lets everything pass.
    pub is_off: bool,
    /// The user has switched the governor off for it.
    pub is_switched_off: bool,
    /// Its transcript says that its parent spawned it.
    #[serde(skip)]
    pub is_sub_agent: bool,
    /// The session that holds a corrected import of the same transcript.
    #[serde(skip)]
    pub replaced_by: Option<SessionId>,
    /// The running totals that its host wrote.
    #[serde(skip)]
    pub host_totals: Vec<HostTotal>,
    /// The positions in `requests` of the latest few that have no usage. A hook can learn of a reply late.
    unanswered: Vec<usize>,
}

impl Rollup {
    /// The requests of a recorded session that is not in the journal.
    pub(crate) fn of_inputs<'a>(inputs: impl IntoIterator<Item = &'a (Timestamp, Input)>) -> Self {
        let mut rollup = Self::default();
        for (at, input) in inputs {
            rollup.add_input(*at, input);
        }
        rollup
    }

    fn add_input(&mut self, at: Timestamp, input: &Input) {
        use governor_core::Fact::{Message, Request, SideRequest};
        let fact = match input {
            Input::Request(request) => Request(request.clone()),
            Input::SideRequest(request) => SideRequest(request.clone()),
            // Only these fields count, so no text has to be hashed.
            Input::Message(reply) if reply.role == Role::Assistant => Message(fact::Message {
                role: reply.role,
                model: reply.model.clone(),
                response_id: reply.response_id.clone(),
                usage: reply.usage,
                fast: reply.fast,
                inherited: reply.inherited,
                ..fact::Message::default()
            }),
            _ => return,
        };
        self.add_governed(None, at, &fact);
    }

    pub(crate) fn add(&mut self, seq: u64, at: Timestamp, fact: &Fact) {
        match fact {
            Fact::Governor(fact) => self.add_governed(Some(seq), at, fact),
            Fact::Forgotten { .. } => {
                self.cwd = None;
                self.opening_prompts.clear();
                self.branches.clear();
            }
            Fact::Checkout(checkout) => self.branches.push((at, checkout.branch)),
            _ => {}
        }
    }

    /// Counts the request that a fact stands for, if it stands for one.
    pub fn add_governed(&mut self, seq: Option<u64>, at: Timestamp, fact: &governor_core::Fact) {
        use governor_core::Fact::{Message, Request, SideRequest, Start, Switched};
        match fact {
            Start(setup) => {
                self.cwd = setup.cwd.or(self.cwd);
                if !setup.imported {
                    self.prices = stated_prices(setup);
                    self.held_out = setup.held_out;
                    self.is_off = !setup.policy.enabled;
                }
            }
            Switched { on } => self.is_switched_off = !on,
            Request(request) => {
                self.unanswered.drain(..self.unanswered.len().saturating_sub(LATE_REPLIES));
                self.unanswered.push(self.requests.len());
                self.requests
                    .push(BilledRequest { seq, ..BilledRequest::new(&request.model, at, Usage::default()) });
            }
            SideRequest(side) => {
                let response_id = side.response_id.clone();
                let is_part = response_id.as_ref().is_some_and(|id| id.contains('#'));
                if side.late
                    && let Some(announced) = self.unanswered.pop()
                {
                    self.requests[announced].kind = RequestKind::Part;
                }
                let kind = if is_part { RequestKind::Part } else { RequestKind::Side };
                let request = BilledRequest::new(&side.model, at, side.usage);
                let lacks_usage = is_part && side.usage == Usage::default();
                self.requests.push(BilledRequest { seq, response_id, kind, lacks_usage, ..request });
            }
            Message(message) if message.role == Role::Assistant => self.add_reply(seq, at, message),
            Message(message)
                if message.role == Role::User
                    && !message.inherited
                    && self.opening_prompts.len() < OPENING_PROMPTS =>
            {
                self.opening_prompts.extend(message.text);
            }
            _ => {}
        }
    }

    fn add_reply(&mut self, seq: Option<u64>, at: Timestamp, reply: &fact::Message) {
        let Some(mut usage) = reply
            .usage
            .filter(|usage| usage.prompt() + usage.output > Tokens(0) || usage.cost > Decimal::default())
        else {
            if let Some(&at) = self.unanswered.last()
                && at + 1 == self.requests.len()
                && !reply.inherited
            {
                self.requests[at].lacks_usage = true;
            }
            return;
        };
        if reply.fast {
            usage.tier = Tier::Fast;
        }
        let kind = if reply.inherited { RequestKind::Inherited } else { RequestKind::Reply };
        // Results can split a reply into several messages. The later ones report only output, which counts for the first.
        if usage.prompt() == Tokens(0)
            && let Some(first_part) = self.requests.iter_mut().rfind(|request| request.kind == kind)
        {
            return first_part.usage = first_part.usage + usage;
        }
        // The first part can be missing from these inputs, and then this one is no request of its own.
        let kind = if usage.prompt() == Tokens(0) && seq.is_none() { RequestKind::Part } else { kind };
        let unanswered =
            self.unanswered.pop_if(|_| !reply.inherited).and_then(|at| self.requests.get_mut(at));
        let model = reply.model.as_ref().or(unanswered.as_ref().map(|request| &request.model));
        let model = model.cloned().unwrap_or_default();
        let response_id = reply.response_id.clone();
        let request = BilledRequest { seq, at, model, usage, lacks_usage: false, response_id, kind };
        match unanswered {
            Some(place) => *place = request,
            None => self.requests.push(request),
        }
    }

    /// The roll-up of all of a session's events, with the chain that it covers.
    pub(crate) fn load(journal: &Journal, id: &SessionId) -> Result<(Self, Head), Error> {
        let _moment = journal.freeze()?;
        let parse = |(head, json): (Head, String)| Some((head, serde_json::from_str::<Self>(&json).ok()?));
        let stored = journal.rollup(id.as_str())?.and_then(parse);
        let (covered, mut rollup) = stored.unwrap_or_else(|| (Head::genesis(id.as_str()), Self::default()));
        let is_wanted = |row: &Row<'_>| row.event.cause.is_none() && KINDS.contains(&row.event.kind);
        let head =
            read_turns(journal, id, covered, is_wanted, |turn| rollup.add(turn.seq, turn.at, &turn.fact))?;
        Ok((rollup, head))
    }

    pub(crate) fn save(&self, writer: &Writer<'_>, id: &SessionId, head: Head) -> Result<(), Error> {
        let json = serde_json::to_string(self).expect("a roll-up has only string keys");
        Ok(writer.put_rollup(id.as_str(), head, &json)?)
    }
}

impl Records {
    /// The requests of a session. Only the events since its stored roll-up are read.
    pub fn rollup(&self, id: &SessionId) -> Result<Rollup, Error> {
        let _moment = self.journal.freeze()?;
        let mut rollup = Rollup::load(&self.journal, id)?.0;
        let mut counted = Counted::load(&self.journal, id)?;
        counted.remove_copies_of(&rollup.requests);
        rollup.requests.extend(counted.requests);
        rollup.opening_prompts.splice(..0, counted.title);
        rollup.branches.splice(..0, counted.branches);
        let Counted { host_totals, is_sub_agent, replaced_by, .. } = counted;
        Ok(Rollup { host_totals, is_sub_agent, replaced_by, ..rollup })
    }

    /// The session that holds a corrected import of the same transcript, if one does.
    pub fn replacement_of(&self, id: &SessionId) -> Result<Option<SessionId>, Error> {
        Ok(Counted::load(&self.journal, id)?.replaced_by)
    }

    /// Stores the roll-up of a session, so that the next report need not read its events.
    pub fn save_rollup(&self, id: &SessionId) -> Result<(), Error> {
        let (rollup, head) = Rollup::load(&self.journal, id)?;
        let writer = self.journal.write()?;
        rollup.save(&writer, id, head)?;
        Ok(writer.commit()?)
    }

    /// Stores the roll-ups of the sessions that have gained events, so that later reports need not read those.
    /// A session that cannot be read is left for the report to name.
    pub fn save_rollups(&self) -> Result<(), Error> {
        for id in self.journal.sessions_without_current_rollup()?.into_iter().map(SessionId::from) {
            if let Ok((rollup, head)) = Rollup::load(&self.journal, &id) {
                let writer = self.journal.write()?;
                rollup.save(&writer, &id, head)?;
                writer.commit()?;
            }
        }
        Ok(())
    }
}
