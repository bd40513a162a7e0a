//! The twin of a session: the same work, done without the governor.
//!
//! Each of its requests extends an earlier one, which is the previous one unless the user went back. Its prompt is that
//! one's, plus what has come since. Where the governor left the old text alone, the provider's own figures show both
//! that growth and how warm the cache was. Only across an edit do they have to be estimated.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use governor_core::decision::Reason;
use governor_core::input::{Ability, Mode, Usage};
use governor_core::state::ItemNo;
use governor_core::{Fact, Timestamp, Tokens, cache};
use governor_engine::exchange::BodySizes;

use super::estimate::{CacheEstimate, Sizes};
use super::host_caching::HostCaching;
use super::host_compaction::CompactingHost;
use super::payments::PaidRequest;
use super::tracker::{Change, ContextTracker, Measurement};
use crate::session::audit::Audit;
use crate::session::cost::scale;
use crate::session::step::{SideExchange, Step};

/// A request as it would have been without the governor.
pub(in crate::session) struct UntouchedRequest {
    /// In a host that never compacts, and with the caching that the governor chose.
    pub uncompacted: Usage,
    /// The host's request for a summary, if it would have compacted first.
    pub summary: Option<Usage>,
    pub usage: Usage,
}

pub(super) struct Twin {
    pub caching: HostCaching,
    estimate: CacheEstimate,
    host: CompactingHost,
    /// The requests since the host last compacted.
    sent: Vec<Sent>,
    /// The index in `sent` of the request that the next one extends.
    base: Option<usize>,
    /// The models of its requests, each with the time of the latest.
    last_uses: BTreeMap<String, Timestamp>,
    /// If the host has removed an item since the last request, the size of the content before that item.
    intact: Option<Tokens>,
    /// The rules have edited the context because they took the cache to have expired.
    is_taken_for_cold: bool,
    /// The session has evicted or condensed by itself, and not only taken over the edits of another.
    has_own_edits: bool,
}

/// The context at one moment, by the size of its texts.
#[derive(Clone, Copy)]
struct Mark {
    /// All text and reasoning, without the governor.
    content: Tokens,
    /// By how many tokens the governor has made it smaller.
    hidden: i64,
    /// How often the governor has changed old text so far.
    edits: u64,
}

/// A request that has been answered.
struct Sent {
    /// Its reply, which stays in the history for as long as later requests extend this one.
    reply: ItemNo,
    /// The index of the request that it extends.
    base: Option<usize>,
    /// The models that have got its prompt, by itself or as the start of a later one.
    seen_by: BTreeSet<String>,
    /// `None` if another session made it, and this one has only a copy of the reply.
    sizes: Option<Sizes>,
    /// What the twin has sent up to here. It is less than its size if the twin would not have made this request.
    cached: Tokens,
    mark: Mark,
    host: CompactingHost,
}

impl Mark {
    fn of(context: &ContextTracker<'_>) -> Self {
        let content = context.untouched_content();
        Self { content, hidden: context.hidden_text(), edits: context.edits() }
    }
}

impl Twin {
    pub(super) fn new(audit: &Audit<'_>) -> Self {
        let setup = audit.setup();
        // Such a host compacts by the size of its own history, so its twin compacts exactly when it does.
        let is_told_its_size =
            setup.can.contains(&Ability::ReportSize) || setup.can.contains(&Ability::HandBack);
        let compacts_alike = is_told_its_size && setup.mode == Mode::Govern && setup.policy.hand_back;
        Self {
            caching: HostCaching::default(),
            estimate: CacheEstimate::default(),
            host: CompactingHost::new(if compacts_alike { Tokens(u64::MAX) } else { audit.compaction_limit }),
            sent: Vec::new(),
            base: None,
            last_uses: BTreeMap::new(),
            intact: None,
            is_taken_for_cold: false,
            has_own_edits: false,
        }
    }

    /// The twin's request in place of `paid`, if it `is_needed` without the governor.
    pub(super) fn request(
        &mut self,
        paid: &PaidRequest,
        context: &ContextTracker<'_>,
        measured: &Measurement,
        is_needed: bool,
    ) -> Option<UntouchedRequest> {
        let known = &paid.actual;
        let lifetime = self.estimate.lifetime(paid.prices.ratios());
        if self.base.is_some() {
            self.estimate.begin_with_prefix(measured.governed.standing());
        }
        self.estimate.observe(known);
        let mark = Mark::of(context);
        let mut uncompacted = *known;
        if context.is_live() {
            let size = self.size_of(known.prompt(), mark, measured);
            uncompacted = self.estimate.usage(size, self.cached(paid, size, mark, lifetime), known);
        }
        let sizes = Sizes { known: known.prompt(), other: uncompacted.prompt() };
        let mut untouched = None;
        let mut cached = self.base().map_or(Tokens(0), |base| base.cached);
        if is_needed {
            let (summary, usage) = self.host.request(uncompacted, known.prompt());
            let summary = summary.map(|summary| self.caching.without_rule(summary));
            untouched =
                Some(UntouchedRequest { uncompacted, summary, usage: self.caching.without_rule(usage) });
            cached = sizes.other;
        }
        self.extend(context.next_item(), Some(sizes), cached, mark);
        self.show_to(&paid.model);
        self.last_uses.insert(paid.model.clone(), paid.at);
        self.intact = None;
        self.is_taken_for_cold = false;
        untouched
    }

    fn extend(&mut self, reply: ItemNo, sizes: Option<Sizes>, cached: Tokens, mark: Mark) {
        let base = self.base.replace(self.sent.len());
        self.sent.push(Sent { reply, base, seen_by: BTreeSet::new(), sizes, cached, mark, host: self.host });
    }

    /// Notes that a model has got the latest prompt, and so all that it extends.
    fn show_to(&mut self, model: &str) {
        let mut next = self.base;
        while let Some(sent) = next.map(|index| &mut self.sent[index]) {
            next = if sent.seen_by.insert(model.to_owned()) { sent.base } else { None };
        }
    }

    /// The size of its latest prompt.
    pub(super) fn size(&self) -> Tokens {
        self.base_sizes().map_or(Tokens(0), |sizes| self.host.compacted(sizes.other))
    }

    /// Its request for a summary in place of the `known` one; `None` if that is no summary of this conversation.
    pub(super) fn summary(&self, known: &Usage, exchange: Option<SideExchange>) -> Option<Usage> {
        let Some(Sizes { known: governed, other: whole }) = self.base_sizes() else {
            // The session has made no request of its own yet.
            return Some(self.summary_by_bodies(known, exchange?.sizes?));
        };
        // Behind the proxy such a request repeats the conversation. Other hosts send a shorter digest of it.
        let least = if exchange.is_some() { governed.0 / 10 * 9 } else { governed.0 / 2 };
        if known.prompt().0 < least {
            // It may still hold the part of the conversation that a rewind has left.
            let sizes = exchange?.sizes.filter(|sizes| sizes.sent < sizes.original)?;
            return Some(self.summary_by_bodies(known, sizes));
        }
        let is_governed = known.prompt().0.abs_diff(governed.0) <= known.prompt().0.abs_diff(whole.0);
        let (new, cached) = if is_governed {
            (
                known.prompt() - governed,
                self.estimate.cached_alike(known, Sizes { known: governed, other: self.size() }),
            )
        } else {
            // The host's whole history was sent for the first time, whereas the twin has had it in the cache.
            (known.prompt() - whole, self.size())
        };
        Some(self.caching.without_rule(self.estimate.usage(self.size() + new, cached, known)))
    }

    /// The request for a summary where only the sizes of its bodies show what was hidden.
    fn summary_by_bodies(&self, known: &Usage, bodies: BodySizes) -> Usage {
        let size = scale(known.prompt(), Tokens(bodies.original), Tokens(bodies.sent));
        let hidden = if cache::hit(known, known.prompt()) { size - known.prompt() } else { Tokens(0) };
        self.estimate.usage(size, known.cache_read + hidden, known)
    }

    pub(super) fn follow(&mut self, step: &Step<'_>, changes: &[Change], context: &ContextTracker<'_>) {
        if context.is_live() {
            self.caching.follow(step);
            self.has_own_edits |= step.edit_reason().is_some();
            self.is_taken_for_cold |= step.edit_reason() == Some(Reason::CacheCold);
        }
        match &*step.fact {
            Fact::Compacted(_) => {
                self.sent.clear();
                self.base = None;
                self.host.start_again();
            }
            Fact::Rewind(_) => {
                self.base = self.sent.iter().rposition(|sent| context.holds_reply(sent.reply));
                match self.base() {
                    Some(base) => self.host = base.host,
                    None => self.host.start_again(),
                }
            }
            Fact::Dropped(_) => {
                let removed = changes.iter().filter(|change| change.after.is_none());
                let first = removed.filter_map(|it| it.before.as_ref()).find(|item| !item.is_from_governor());
                let intact = first.map(|item| context.content_before(item.no));
                self.intact = self.intact.into_iter().chain(intact).min();
            }
            Fact::Message(_) if step.reply().is_some() && self.last_uses.is_empty() => {
                self.extend(context.latest_item(), None, Tokens(0), Mark::of(context));
            }
            _ => {}
        }
    }

    fn base(&self) -> Option<&Sent> {
        self.base.map(|index| &self.sent[index])
    }

    fn base_sizes(&self) -> Option<Sizes> {
        self.base()?.sizes
    }

    fn size_of(&self, known: Tokens, now: Mark, measured: &Measurement) -> Tokens {
        let added = measured.governed.governor;
        if measured.removed + added == Tokens(0) {
            return known;
        }
        // After a rewind into the history of another session, its own first request is the nearest of a known size.
        let mut measured_requests = self.base().into_iter().chain(&self.sent);
        let Some((base, sizes)) = measured_requests.find_map(|sent| Some((sent, sent.sizes?))) else {
            return known + measured.removed - added;
        };
        let size = if base.mark.edits == now.edits && self.base_sizes().is_some() {
            let grown = sizes.other + known - sizes.known;
            Tokens(grown.0.saturating_add_signed(now.hidden - base.mark.hidden))
        } else {
            sizes.other + now.content - base.mark.content
        };
        size.max(known - added)
    }

    /// How much of the twin's prompt of this size is in the cache.
    fn cached(&self, paid: &PaidRequest, size: Tokens, now: Mark, lifetime: u64) -> Tokens {
        let known = &paid.actual;
        // It is not known which model got the prompts of another session.
        let mut lineage = iter::successors(self.base(), |sent| sent.base.map(|index| &self.sent[index]));
        let is_shared = |sent: &&Sent| sent.seen_by.contains(&paid.model) || self.last_uses.is_empty();
        let Some(shared) = lineage.find(is_shared) else { return known.cache_read };
        let then = shared.mark;
        let earlier = match shared.sizes {
            Some(sizes) => Sizes { known: sizes.known, other: shared.cached },
            None => {
                let new = now.content - then.content;
                Sizes { known: known.prompt() - new, other: size - new }
            }
        };
        let is_unedited = match shared.sizes {
            Some(_) => then.edits == now.edits,
            None => !self.has_own_edits || cache::hit(known, earlier.known),
        };
        if is_unedited {
            return self.estimate.cached_alike(known, earlier);
        }
        // After an edit the provider's figures say little, because the edit alone leaves only the prefix cached.
        let last_use = self.last_uses.get(&paid.model);
        let is_late = last_use.is_none_or(|at| paid.at.seconds_since(*at) > lifetime);
        let prefix = self.estimate.prefix();
        // The rules take the cache for cold after any change of model, also of one back to a model whose cache lives on.
        let has_same_model = last_use == self.last_uses.values().max();
        let has_expired = (self.is_taken_for_cold && has_same_model && known.cache_read <= prefix)
            || (is_late && known.cache_read.0 <= prefix.0 / 2);
        if has_expired {
            return known.cache_read;
        }
        let lost = self.intact.map_or(Tokens(0), |intact| then.content - intact);
        (earlier.other - lost).max(known.cache_read)
    }
}
