//! The one pass over a session, which gives its [`Rows`].
//!
//! Each part of the pass has one job and a file. Before a step is applied, the parts describe the request that it
//! accounts for, if any. Then they follow the step.

mod alternatives;
mod asking_again;
mod cache_watch;
pub(super) mod estimate;
mod host_caching;
pub(super) mod host_compaction;
mod instruction_files;
mod payments;
mod prompts;
mod proposal;
mod repeats;
mod savings;
mod stays;
pub(super) mod tracker;
mod twin;
mod visible_facts;
pub(super) mod walk;

use governor_core::decision::Reason;
use governor_core::{Decision, Fact, Tokens};

pub(crate) use self::alternatives::ADVISED_COMPACTION;
use self::alternatives::OtherSettings;
use self::asking_again::AskingAgain;
use self::cache_watch::CacheWatch;
use self::payments::PaidRequest;
use self::prompts::Prompts;
use self::proposal::Proposal;
use self::savings::Savings;
use self::stays::Stays;
use self::walk::{MadeRequest, Walk};
use super::audit::Audit;
use super::composition::Composition;
use super::cost::{Cost, Side};
use super::rows::{Activity, Carrying, Need, RequestRow, Rows, SummaryRow, TokenPrice};
use super::step::Step;

struct Pass<'a> {
    audit: &'a Audit<'a>,
    walk: Walk<'a>,
    proposal: Proposal<'a>,
    cache: CacheWatch,
    other_settings: OtherSettings,
    savings: Savings,
    stays: Stays,
    asking_again: AskingAgain,
    prompts: Prompts,
    rows: Rows,
}

pub(super) fn run<'a>(audit: &'a Audit<'a>) -> Rows {
    let mut pass = Pass {
        audit,
        walk: Walk::new(audit),
        proposal: Proposal::new(audit),
        cache: CacheWatch::new(audit),
        other_settings: OtherSettings::new(audit),
        savings: Savings::default(),
        stays: Stays::default(),
        asking_again: AskingAgain::default(),
        prompts: Prompts::default(),
        rows: Rows { about: audit.about(), ..Rows::default() },
    };
    for (index, step) in audit.steps.iter().enumerate() {
        if let Some(request) = pass.walk.request_at(index) {
            let row = pass.describe(index, &request);
            pass.rows.requests.push(row);
        }
        if let Some(untouched) = pass.walk.untouched_summary_at(index) {
            pass.rows.summaries.push(SummaryRow { seq: step.seq, untouched });
        }
        pass.follow(step);
    }
    pass.finish()
}

impl Pass<'_> {
    fn describe(&mut self, index: usize, request: &MadeRequest) -> RequestRow {
        let MadeRequest { paid, measured, untouched } = request;
        let step = &self.audit.steps[index];
        let size = paid.actual.prompt();
        let is_live = self.walk.context.is_live();
        let bill = paid.prices.bill(&paid.actual);
        let as_it_ran = Side { cost: bill.total, sent: size, peak: size, compactions: 0 };
        // A request that only asked for hidden text would not have been made without the governor.
        let untouched_size =
            untouched.as_ref().map_or_else(|| self.walk.untouched_size(), |it| it.usage.prompt());
        let untouched_parts = measured.untouched.fitted(untouched_size);

        let mut row = RequestRow {
            seq: step.seq,
            billed_seq: paid.billed_seq,
            at: step.at,
            model: paid.model.clone(),
            is_live,
            size,
            bill,
            untouched: untouched
                .as_ref()
                .map_or_else(Side::default, |it| paid.side(self.audit, it.summary, it.usage)),
            cache_break: self.cache.judge(step, paid),
            alternatives: self.other_settings.of(self.audit, paid),
            before: std::mem::take(&mut self.rows.latest),
            need: Need::Unchecked,
            ..RequestRow::default()
        };
        let (parts, other_parts) = if is_live {
            row.governed = as_it_ran;
            row.without_cache_rule = paid.prices.cost(&self.walk.without_cache_rule(paid.actual));
            (measured.governed.fitted(size), untouched_parts)
        } else {
            let proposed = self.proposal.request(index, paid, measured);
            row.governed = proposed.side;
            row.without_cache_rule = proposed.side.cost;
            row.need = proposed.need;
            (measured.untouched.fitted(size), proposed.parts)
        };
        row.parts = parts.into();
        row.other_parts = (other_parts != parts).then(|| other_parts.into());
        row.carrying = carrying(paid, &parts, measured.counted);
        // The host's own compactions would have removed part of what the rules did.
        let summarised =
            untouched.as_ref().map_or(Tokens(0), |it| it.uncompacted.prompt() - it.usage.prompt());
        row.unsent = self.savings.unsent(measured, summarised, &self.audit.rates);
        row
    }

    fn follow(&mut self, step: &Step<'_>) {
        self.asking_again.count(self.audit, step, &self.walk.context, &mut self.rows.latest);
        let changes = self.walk.advance(step);
        let context = &self.walk.context;
        let next_request = self.rows.requests.len();
        for change in &changes {
            self.savings.follow(change);
            self.stays.follow(change, context.is_live(), next_request);
            self.asking_again.follow(change, context);
        }
        self.proposal.follow(step, &changes);
        self.cache.follow(step, context.is_live());
        self.prompts.follow(self.audit, step);
        self.rows.about.was_ever_live |= context.is_live();
        count(self.audit, step, &mut self.rows.latest);
    }

    fn finish(self) -> Rows {
        let Self { audit, mut rows, .. } = self;
        for (item, cut) in self.savings.cuts(&audit.rates) {
            let seq = audit.step_of(item).map_or(0, |step| step.seq);
            let next_request = rows.requests.partition_point(|request| request.seq < seq);
            let activity =
                rows.requests.get_mut(next_request).map_or(&mut rows.latest, |row| &mut row.before);
            activity.cuts.push(cut);
        }
        rows.results = self.stays.finish(audit, rows.requests.len());
        rows.instruction_files = instruction_files::find(audit);
        rows.prompts = self.prompts.finish();
        rows
    }
}

fn carrying(paid: &PaidRequest, parts: &Composition, counted: f64) -> Carrying {
    let per_token = |cost: Cost, size: Tokens| {
        let size = size.0.max(1) as f64;
        TokenPrice {
            tokens: (cost.tokens.0 as f64 / size) as f32,
            usd: (f64::from(cost.known_usd) / size) as f32,
        }
    };
    let bill = paid.prices.bill(&paid.actual);
    let start = paid.prices.cost_of_start(&paid.actual, parts.standing());
    let conversation = paid.prices.priced(bill.cached + bill.uncached - start.tokens);
    Carrying {
        counted,
        start: per_token(start, parts.standing()),
        conversation: per_token(conversation, paid.actual.prompt() - parts.standing()),
    }
}

fn count(audit: &Audit<'_>, step: &Step<'_>, activity: &mut Activity) {
    if let Some(result) = step.fact.result() {
        activity.tool_results += 1;
        activity.recalls += u64::from(audit.recalls.contains(&result.call));
    }
    activity.compactions += u64::from(matches!(*step.fact, Fact::Compacted(_)));
    for decision in &step.decisions {
        activity.evictions += u64::from(matches!(decision, Decision::Evicted(_)));
        activity.condensings += u64::from(matches!(decision, Decision::Condensed(_)));
        activity.steers += u64::from(matches!(decision, Decision::Steered { .. }));
        if let Decision::LoopNoted { calls, .. } = decision {
            activity.calls_in_loop = *calls;
        }
        activity.unprobed += u64::from(matches!(decision, Decision::Kept { reason: Reason::NotProbed, .. }));
    }
}
