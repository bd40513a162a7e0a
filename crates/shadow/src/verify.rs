//! Checks a document by compiling it again from the segments that it lists.

use chrono::DateTime;
use governor_core::text::Digest;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Compiled, Error, Evidence, Kind, Manifest, Prompt, Reason, Segment};

/// The fields of a manifest from which all the others follow.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManifestInputs {
    run_id: String,
    task_id: Option<String>,
    adapter: String,
    model: Option<String>,
    captured_at: String,
    shadow_budget_tokens: u64,
    model_window_tokens: Option<u64>,
    model_window_evidence: Evidence,
    decisions: Vec<ClaimedDecision>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimedDecision {
    segment_id: String,
    kind: Kind,
    content_hash: Digest,
    estimated_tokens: u64,
    reason: Reason,
}

/// Checks a manifest, or `{"manifest":…,"receipt":…}`: its hashes, its selection, its totals and its receipt.
///
/// The error names a field that is missing, is extra, or does not follow from the rest.
pub fn verify(document: &Value) -> Result<Manifest, Error> {
    let claimed = document.get("manifest").unwrap_or(document);
    let manifest = prompt_of(claimed)?.compile()?;
    compare("manifest", claimed, &json!(manifest))?;
    let compiled = Compiled::from(manifest);
    if let Some(receipt) = document.get("receipt") {
        compare("receipt", receipt, &json!(compiled.receipt))?;
    }
    Ok(compiled.manifest)
}

fn prompt_of(manifest: &Value) -> Result<Prompt, Error> {
    let claim: ManifestInputs = serde_path_to_error::deserialize(manifest).map_err(|error| {
        let field = format!("manifest.{}", error.path());
        Error::new(field.trim_end_matches('.'), error.inner().to_string())
    })?;
    let time = DateTime::parse_from_rfc3339(&claim.captured_at)
        .map_err(|error| Error::new("manifest.capturedAt", error.to_string()))?;
    let segments = claim.decisions.into_iter().map(|decision| Segment {
        content_hash: decision.content_hash,
        estimated_tokens: decision.estimated_tokens,
        kind: decision.kind,
        required: matches!(decision.reason, Reason::Required | Reason::RequiredOverBudget),
        segment_id: decision.segment_id,
    });
    Ok(Prompt {
        run_id: claim.run_id,
        task_id: claim.task_id,
        adapter: claim.adapter,
        model: claim.model,
        now_ms: time.timestamp_millis(),
        shadow_budget_tokens: claim.shadow_budget_tokens,
        model_window_tokens: claim.model_window_tokens,
        model_window_evidence: claim.model_window_evidence,
        segments: segments.collect(),
    })
}

fn compare(field: &str, found: &Value, expected: &Value) -> Result<(), Error> {
    match (found, expected) {
        _ if found == expected => Ok(()),
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            let mut pairs = found.iter().zip(expected).enumerate();
            pairs.try_for_each(|(index, (found, expected))| {
                compare(&format!("{field}[{index}]"), found, expected)
            })
        }
        (Value::Object(found), Value::Object(expected)) => {
            // A hash only says that something changed, so any other field makes the better report.
            let mut keys: Vec<_> = expected.keys().chain(found.keys()).collect();
            keys.sort_by_key(|key| (key.starts_with("manifest"), key.ends_with("Hash"), *key));
            keys.into_iter().try_for_each(|key| {
                let field = format!("{field}.{}", key.escape_debug());
                match (found.get(key), expected.get(key)) {
                    (Some(found), Some(expected)) => compare(&field, found, expected),
                    (None, _) => Err(Error::new(field, "is missing")),
                    (_, None) => Err(Error::new(field, "does not belong here")),
                }
            })
        }
        _ => Err(Error::new(field, format!("is {found}, but the rest of the document gives {expected}"))),
    }
}
