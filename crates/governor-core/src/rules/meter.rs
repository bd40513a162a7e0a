//! The budget meter, and the two triggers that it drives.

use super::next_request::NextRequest;
use crate::decision::{Fill, Rule};
use crate::input::Ability;
use crate::policy::Threshold;
use crate::text::{MissingText, Texts};
use crate::{Decimal, Decision, Tokens};

pub(super) fn show(next: &NextRequest<'_>, _: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    Ok(vec![Decision::Metered { fill: next.fill() }])
}

pub(super) fn steer(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let policy = &next.state.setup().policy;
    let can_fire = next.takes_text() && next.state.setup().can(Ability::Steer);
    let fire =
        |fill| Decision::Steered { fill, note: texts.put(&note(fill, policy.summary_file.as_deref())) };
    Ok(trigger(next, Rule::Steer, policy.steer_threshold, can_fire, fire))
}

pub(super) fn compact(next: &NextRequest<'_>, _: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let setup = next.state.setup();
    let threshold = setup.policy.compact_threshold.unwrap_or(setup.policy.steer_threshold);
    let fire = |fill| Decision::CompactionRequested { fill };
    Ok(trigger(next, Rule::Compact, threshold, setup.can(Ability::Compact), fire))
}

/// A trigger fires once at its threshold. If the policy says so, it is armed again below half of that.
fn trigger(
    next: &NextRequest<'_>,
    rule: Rule,
    threshold: Threshold,
    can_fire: bool,
    fire: impl FnOnce(Fill) -> Decision,
) -> Vec<Decision> {
    let state = next.state;
    let Some(fill) = next.fill() else { return Vec::new() };
    if state.has_fired(rule) {
        let is_below_half = !reaches(fill.tokens + fill.tokens, fill.window, threshold);
        return Vec::from_iter(
            (state.setup().policy.rearm && is_below_half).then_some(Decision::Rearmed { rule }),
        );
    }
    let is_due = can_fire && state.may_edit() && reaches(fill.tokens, fill.window, threshold);
    Vec::from_iter(is_due.then(|| fire(fill)))
}

pub(super) fn reaches(tokens: Tokens, window: Tokens, threshold: Threshold) -> bool {
    let millionths = Decimal::from(threshold).millionths();
    u128::from(tokens.0) * 1_000_000 >= u128::from(window.0) * u128::from(millionths)
}

fn note(fill: Fill, summary_file: Option<&str>) -> String {
    let place = summary_file.map(|file| format!(" in {file}")).unwrap_or_default();
    format!(
        "[governor] The context is at {fill} and may soon be compacted. Write a checkpoint{place} now: what is \
         done, what is left, and the files and findings that you will need. Then go on with the task."
    )
}
