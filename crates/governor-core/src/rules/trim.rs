//! A store record keeps only the fields that its phase needs.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::new_result::{NewResult, Shortened};
use crate::decision::Reason;
use crate::input::Layout;
use crate::text::{MissingText, Texts};

const ALWAYS_RESIDENT: [&str; 5] = ["taskId", "sprintId", "bugId", "featureId", "summaries"];

/// The marker names this many of the fields that went.
const NAMED_FIELDS: usize = 16;

/// The fields of the result, if it is a record that this policy trims.
pub(super) fn record<'a>(new: &NewResult<'a>) -> Option<BTreeMap<String, &'a RawValue>> {
    let trims = new.call.reads_record()
        && !new.policy.resident_fields.is_empty()
        && new.result.layout == Layout::Free;
    trims.then(|| serde_json::from_str(new.text).ok())?
}

pub(super) fn shorten(new: &NewResult<'_>, _: &mut Texts<'_>) -> Result<Option<Shortened>, MissingText> {
    let Some(fields) = record(new) else { return Ok(None) };
    let is_resident =
        |name: &String| ALWAYS_RESIDENT.contains(&name.as_str()) || new.policy.resident_fields.contains(name);
    let (kept, gone): (Vec<_>, Vec<_>) = fields.into_iter().partition(|(name, _)| is_resident(name));
    if gone.is_empty() {
        return Ok(None);
    }
    let mut named: Vec<_> = gone.iter().take(NAMED_FIELDS).map(|(name, _)| name.clone()).collect();
    if gone.len() > NAMED_FIELDS {
        named.push(format!("{} more", gone.len() - NAMED_FIELDS));
    }
    // The marker is a field, so that the record is still JSON.
    let marker = Value::from(format!("{}; {}", named.join(", "), new.recall.to(None)));
    let kept: String =
        kept.into_iter().map(|(name, value)| format!("{}:{value},", Value::from(name))).collect();
    Ok(Some(Shortened::new(Reason::NotResident, format!("{{{kept}\"_leftOut\":{marker}}}"))))
}
