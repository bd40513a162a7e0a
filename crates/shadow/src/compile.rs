//! Selects the segments that fit the budget, and computes the hashes of the manifest.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Datelike, SecondsFormat};
use governor_core::text::Digest;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::manifest::{MANIFEST_VERSION, MODE};
use crate::{Decision, Error, Manifest, Prompt, Proposal, Reason, Segment};

/// Canonical JSON writes numbers as doubles, which hold no larger integer exactly.
const MAX_INTEGER: u64 = 1 << 53;

impl Prompt {
    /// Selects segments under the budget.
    ///
    /// Fails on an empty or repeated segment id, a time outside the years 0 to 9999, or an integer beyond 2^53.
    pub fn compile(&self) -> Result<Manifest, Error> {
        self.check_ids()?;
        let captured_at = self.captured_at()?;
        exact("shadowBudgetTokens", self.shadow_budget_tokens)?;
        exact("modelWindowTokens", self.model_window_tokens.unwrap_or(0))?;
        let actual = exact("segments", total(self.segments.iter()))?;

        let required = total(self.segments.iter().filter(|segment| segment.required));
        let required_over_budget = required > self.shadow_budget_tokens;
        let mut proposed = if required_over_budget { 0 } else { required };
        let decide = |segment: &Segment| match (segment.required, required_over_budget) {
            (true, false) => decision(segment, Proposal::Included, Reason::Required),
            (true, true) => decision(segment, Proposal::Excluded, Reason::RequiredOverBudget),
            _ if proposed + segment.estimated_tokens <= self.shadow_budget_tokens => {
                proposed += segment.estimated_tokens;
                decision(segment, Proposal::Included, Reason::WithinShadowBudget)
            }
            _ => decision(segment, Proposal::Excluded, Reason::ShadowBudgetExhausted),
        };
        let decisions = self.segments.iter().map(decide).collect();

        let compiler_input_hash = hash_without(self, &["runId", "modelWindowTokens", "modelWindowEvidence"]);
        let mut manifest = Manifest {
            schema_version: MANIFEST_VERSION,
            manifest_id: format!("{}:{compiler_input_hash}:{captured_at}", self.run_id),
            manifest_hash: Digest::default(),
            compiler_input_hash,
            run_id: self.run_id.clone(),
            task_id: self.task_id.clone(),
            adapter: self.adapter.clone(),
            model: self.model.clone(),
            captured_at,
            mode: MODE,
            model_window_tokens: self.model_window_tokens,
            model_window_evidence: self.model_window_evidence,
            shadow_budget_tokens: self.shadow_budget_tokens,
            actual_prompt_hash: self.actual_prompt_hash(),
            actual_estimated_tokens: actual,
            proposed_estimated_tokens: proposed,
            required_over_budget,
            decisions,
        };
        manifest.manifest_hash = hash_without(&manifest, &["manifestId", "manifestHash"]);
        Ok(manifest)
    }

    fn check_ids(&self) -> Result<(), Error> {
        let mut seen = BTreeSet::new();
        for (index, Segment { segment_id: id, .. }) in self.segments.iter().enumerate() {
            if id.is_empty() || !seen.insert(id) {
                let problem = if id.is_empty() { "is empty".into() } else { format!("{id:?} is repeated") };
                return Err(Error::new(format!("segments[{index}].segmentId"), problem));
            }
        }
        Ok(())
    }

    fn captured_at(&self) -> Result<String, Error> {
        DateTime::from_timestamp_millis(self.now_ms)
            .filter(|time| (0..=9999).contains(&time.year()))
            .map(|time| time.to_rfc3339_opts(SecondsFormat::Millis, true))
            .ok_or_else(|| Error::new("nowMs", format!("{} is outside the years 0 to 9999", self.now_ms)))
    }

    fn actual_prompt_hash(&self) -> Digest {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Frame<'a> {
            content_hash: Digest,
            segment_id: &'a str,
        }
        let frames =
            self.segments.iter().map(|s| Frame { content_hash: s.content_hash, segment_id: &s.segment_id });
        Digest::of(to_json(&frames.collect::<Vec<_>>()))
    }
}

/// The hash of a struct in canonical JSON (RFC 8785), without some of its fields.
///
/// Only its own fields are sorted here. The structs inside it must declare theirs in sorted order, which spares a sort
/// for every segment of every request. All numbers are safe integers, which serde_json writes in canonical form.
fn hash_without(value: &impl Serialize, left_out: &[&str]) -> Digest {
    let json = to_json(value);
    let mut fields: BTreeMap<&str, &RawValue> =
        serde_json::from_str(&json).expect("a struct is a JSON object");
    fields.retain(|name, _| !left_out.contains(name));
    Digest::of(to_json(&fields))
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("structs of strings and integers serialise")
}

fn decision(segment: &Segment, proposed_decision: Proposal, reason: Reason) -> Decision {
    Decision {
        actually_included: true,
        content_hash: segment.content_hash,
        estimated_tokens: segment.estimated_tokens,
        kind: segment.kind,
        proposed_decision,
        reason,
        segment_id: segment.segment_id.clone(),
    }
}

fn total<'a>(segments: impl Iterator<Item = &'a Segment>) -> u64 {
    segments.map(|segment| segment.estimated_tokens).fold(0, u64::saturating_add)
}

fn exact(field: &str, tokens: u64) -> Result<u64, Error> {
    if tokens > MAX_INTEGER {
        return Err(Error::new(field, format!("{tokens} tokens is beyond 2^53")));
    }
    Ok(tokens)
}
