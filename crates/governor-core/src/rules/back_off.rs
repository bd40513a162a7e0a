//! A session becomes careful when getting text back costs the agent more than the edits save.

use super::next_request::NextRequest;
use crate::Decision;
use crate::text::{MissingText, Texts};

/// One or two can be bad luck, as just after an edit that has had no time to pay back.
const LEAST_REFETCHES: u32 = 3;

pub(super) fn decide(next: &NextRequest<'_>, _: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let savings = &next.state.savings;
    let has_lost = savings.refetches >= LEAST_REFETCHES && savings.refetched > savings.saved;
    if !has_lost || next.state.has_backed_off() {
        return Ok(Vec::new());
    }
    Ok(vec![Decision::BackedOff { cost: savings.refetched, saved: savings.saved }])
}
