//! The twin of a session: the same work, done without the governor.
//!
//! Each of its requests extends an earlier one, which is the previous one unless the user went back. Its prompt is that
//! one's, plus what has come since. Where the governor left the old text alone, the provider's own figures show both
//! that growth and how warm the cache was. Only across an edit do they have to be estimated.

use governor_core::decision::Reason;
use governor_core::input::{Ability, Mode, Usage};
use governor_core::state::ItemNo;
use governor_core::{Fact, Timestamp, Tokens};

use super::estimate::{CacheEstimate, Sizes};
use super::host_caching::HostCaching;
use super::host_compaction::CompactingHost;
use super::payments::PaidRequest;
use super::tracker::{Change, ContextTracker, Measurement};
use crate::session::audit::Audit;
use crate::session::step::Step;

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
    /// Before the first request, the context up to the last reply that was copied from another session.
    inherited: Option<Mark>,
    /// If the host has removed an item since the last request, the size of the content before that item.
    intact: Option<Tokens>,
    /// The rules have edited the context because they took the cache to have expired.
    is_taken_for_cold: bool,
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

struct Sent {
    /// Its reply, which stays in the history for as long as later requests extend this one.
    reply: ItemNo,
    at: Timestamp,
    model: String,
    sizes: Sizes,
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
            inherited: None,
            intact: None,
            is_taken_for_cold: false,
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
        self.base = Some(self.sent.len());
        let reply = context.next_item();
        self.sent.push(Sent {
            reply,
            at: paid.at,
            model: paid.model.clone(),
            sizes,
            cached,
            mark,
            host: self.host,
        });
        self.inherited = None;
        self.intact = None;
        self.is_taken_for_cold = false;
        untouched
    }

    /// The size of its latest prompt.
    pub(super) fn size(&self) -> Tokens {
        self.base().map_or(Tokens(0), |base| self.host.compacted(base.sizes.other))
    }

    /// Its request for a summary in place of the `known` one; `None` if that is no summary of this conversation.
    pub(super) fn summary(&self, known: &Usage) -> Option<Usage> {
        let Sizes { known: governed, other: whole } = self.base()?.sizes;
        if known.prompt().0 < governed.0 / 2 {
            return None;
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

    pub(super) fn follow(&mut self, step: &Step<'_>, changes: &[Change], context: &ContextTracker<'_>) {
        if context.is_live() {
            self.caching.follow(step);
            self.is_taken_for_cold |= step.edit_reason() == Some(Reason::CacheCold);
        }
        match &*step.fact {
            Fact::Compacted(_) => {
                self.sent.clear();
                self.base = None;
                self.inherited = None;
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
            Fact::Message(message) if message.inherited && step.reply().is_some() && self.sent.is_empty() => {
                self.inherited = Some(Mark::of(context));
            }
            Fact::Inherited(_) => {
                // The parent has sent its history with these edits.
                if let Some(mark) = &mut self.inherited {
                    mark.edits = context.edits();
                }
            }
            _ => {}
        }
    }

    fn base(&self) -> Option<&Sent> {
        self.base.map(|index| &self.sent[index])
    }

    fn size_of(&self, known: Tokens, now: Mark, measured: &Measurement) -> Tokens {
        let added = measured.governed.governor;
        if measured.removed + added == Tokens(0) {
            return known;
        }
        let Some(base) = self.base() else { return known + measured.removed - added };
        let size = if base.mark.edits == now.edits {
            let grown = base.sizes.other + known - base.sizes.known;
            Tokens(grown.0.saturating_add_signed(now.hidden - base.mark.hidden))
        } else {
            base.sizes.other + now.content - base.mark.content
        };
        size.max(known - added)
    }

    /// How much of the twin's prompt of this size is in the cache.
    fn cached(&self, paid: &PaidRequest, size: Tokens, now: Mark, lifetime: u64) -> Tokens {
        let known = &paid.actual;
        let same_model =
            self.sent[..self.base.map_or(0, |base| base + 1)].iter().rfind(|it| it.model == paid.model);
        let (earlier, then) = match (same_model, self.inherited) {
            (Some(sent), _) => (Sizes { known: sent.sizes.known, other: sent.cached }, sent.mark),
            (None, Some(then)) => {
                let new = now.content - then.content;
                (Sizes { known: known.prompt() - new, other: size - new }, then)
            }
            (None, None) => return known.cache_read,
        };
        if then.edits == now.edits {
            return self.estimate.cached_alike(known, earlier);
        }
        // After an edit the provider's figures say little, because the edit alone leaves only the prefix cached.
        let last_use = self.sent.iter().rfind(|sent| sent.model == paid.model).map(|sent| sent.at);
        let is_late = last_use.is_some_and(|at| paid.at.seconds_since(at) > lifetime);
        let prefix = self.estimate.prefix();
        let has_expired = (self.is_taken_for_cold && known.cache_read <= prefix)
            || (is_late && known.cache_read.0 <= prefix.0 / 2);
        if has_expired {
            return known.cache_read;
        }
        let lost = self.intact.map_or(Tokens(0), |intact| then.content - intact);
        (earlier.other - lost).max(known.cache_read)
    }
}
