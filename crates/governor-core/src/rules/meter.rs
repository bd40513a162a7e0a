//! The budget meter, and the two triggers that it drives.

use crate::decision::{Fill, Rule};
use crate::input::Ability;
use crate::policy::Threshold;
use crate::text::Texts;
use crate::{Decimal, Decision, State, Tokens};

pub(super) fn decide(
    state: &State,
    size: Option<Tokens>,
    reported_window: Option<Tokens>,
    texts: &mut Texts<'_>,
) -> Vec<Decision> {
    let (setup, policy) = (state.setup(), &state.setup().policy);
    let fill = size.zip(setup.window(reported_window)).map(|(tokens, window)| Fill { tokens, window });
    let mut decisions = vec![Decision::Metered { fill }];
    let Some(fill) = fill else { return decisions };

    let triggers = [
        (Rule::Steer, Ability::Steer, state.steer_fired, policy.steer_threshold),
        (
            Rule::Compact,
            Ability::Compact,
            state.compact_fired,
            policy.compact_threshold.unwrap_or(policy.steer_threshold),
        ),
    ];
    for (rule, ability, fired, threshold) in triggers {
        if fired && policy.rearm && !reaches(fill.tokens + fill.tokens, fill.window, threshold) {
            decisions.push(Decision::Rearmed { rule });
        } else if !fired
            && state.may_edit()
            && setup.can(ability)
            && reaches(fill.tokens, fill.window, threshold)
        {
            decisions.push(match rule {
                Rule::Steer => {
                    Decision::Steered { fill, note: texts.put(&note(fill, policy.summary_file.as_deref())) }
                }
                _ => Decision::CompactionRequested { fill },
            });
        }
    }
    decisions
}

pub(super) fn reaches(tokens: Tokens, window: Tokens, threshold: Threshold) -> bool {
    let millionths = Decimal::from(threshold).times(1_000_000);
    u128::from(tokens.0) * 1_000_000 >= u128::from(window.0) * u128::from(millionths)
}

fn note(fill: Fill, summary_file: Option<&str>) -> String {
    let place = summary_file.map(|file| format!(" in {file}")).unwrap_or_default();
    format!(
        "[governor] The context is at {fill} and may soon be compacted. Write a checkpoint{place} now: what is \
         done, what is left, and the files and findings that you will need. Then go on with the task."
    )
}
