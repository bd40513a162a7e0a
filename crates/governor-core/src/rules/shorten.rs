//! What happens to a new result before the model sees it.

use super::call_reader::CallReader;
use super::new_result::{NewResult, Shortened};
use super::recall_hint::RecallHint;
use super::table::{Acts, RULES, Row};
use super::{clamp, shed};
use crate::calls::ToolCall;
use crate::decision::{Decision, Reason, Replacement};
use crate::fact::ToolResult;
use crate::state::State;
use crate::text::{MissingText, Texts};

pub(super) fn decide(
    state: &State,
    result: &ToolResult,
    texts: &mut Texts<'_>,
) -> Result<Decision, MissingText> {
    let kept = |reason| Ok(Decision::Kept { reason, bytes: result.text.bytes });
    let policy = &state.setup().policy;
    let input = texts.get_json(&result.input)?;
    let text = texts.get(&result.text)?;
    let call = ToolCall::new(policy, &result.tool, &input);
    let recall = RecallHint::new(state.setup(), &result.text, texts)?;
    let action = call.action();
    let new = NewResult {
        state,
        policy,
        result,
        call,
        action,
        text: &text,
        recall,
        reader: CallReader::new(state),
    };
    if let Some(reason) = new.reason_to_keep_whole() {
        return kept(reason);
    }
    for Row { rule, acts, .. } in RULES {
        if let Acts::OnResult(shorten) = acts
            && let Some(Shortened { reason, text: shown, gaps, sources, calls }) = shorten(&new, texts)?
            && shown.len() < text.len()
        {
            let call = result.call.clone();
            let before = result.text;
            let after = texts.put(&shown);
            return Ok(Decision::Replaced(Replacement {
                call,
                rule,
                reason,
                before,
                after,
                gaps,
                sources,
                calls,
            }));
        }
    }
    let fallback = match clamp::budget(&new) {
        Some(_) => Reason::UnderBudget,
        None if policy.tool(&result.tool).is_none() => Reason::UnknownTool,
        None => Reason::NothingToGain,
    };
    kept(shed::reason_not_to_shed(&new).unwrap_or(fallback))
}
