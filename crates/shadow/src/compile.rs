//! Selects the segments that fit the budget, and computes the hashes of the manifest.

use std::collections::BTreeSet;

use chrono::{DateTime, Datelike, SecondsFormat};
use governor_core::text::Digest;
use serde::Serialize;

use crate::manifest::{MANIFEST_VERSION, MODE};
use crate::{Decision, Error, Evidence, Manifest, Prompt, Proposal, Reason, Segment};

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

        let compiler_input_hash = self.compiler_input_hash();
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
        manifest.manifest_hash = manifest_hash(&manifest);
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
        hash_of(&frames.collect::<Vec<_>>())
    }

    fn compiler_input_hash(&self) -> Digest {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Input<'a> {
            adapter: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            model: Option<&'a str>,
            now_ms: i64,
            segments: &'a [Segment],
            shadow_budget_tokens: u64,
            #[serde(skip_serializing_if = "Option::is_none")]
            task_id: Option<&'a str>,
        }
        hash_of(&Input {
            adapter: &self.adapter,
            model: self.model.as_deref(),
            now_ms: self.now_ms,
            segments: &self.segments,
            shadow_budget_tokens: self.shadow_budget_tokens,
            task_id: self.task_id.as_deref(),
        })
    }
}

fn manifest_hash(manifest: &Manifest) -> Digest {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Sealed<'a> {
        actual_estimated_tokens: u64,
        actual_prompt_hash: Digest,
        adapter: &'a str,
        captured_at: &'a str,
        compiler_input_hash: Digest,
        decisions: &'a [Decision],
        mode: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        model: Option<&'a str>,
        model_window_evidence: Evidence,
        model_window_tokens: Option<u64>,
        proposed_estimated_tokens: u64,
        required_over_budget: bool,
        run_id: &'a str,
        schema_version: &'a str,
        shadow_budget_tokens: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        task_id: Option<&'a str>,
    }
    hash_of(&Sealed {
        actual_estimated_tokens: manifest.actual_estimated_tokens,
        actual_prompt_hash: manifest.actual_prompt_hash,
        adapter: &manifest.adapter,
        captured_at: &manifest.captured_at,
        compiler_input_hash: manifest.compiler_input_hash,
        decisions: &manifest.decisions,
        mode: manifest.mode,
        model: manifest.model.as_deref(),
        model_window_evidence: manifest.model_window_evidence,
        model_window_tokens: manifest.model_window_tokens,
        proposed_estimated_tokens: manifest.proposed_estimated_tokens,
        required_over_budget: manifest.required_over_budget,
        run_id: &manifest.run_id,
        schema_version: manifest.schema_version,
        shadow_budget_tokens: manifest.shadow_budget_tokens,
        task_id: manifest.task_id.as_deref(),
    })
}

/// The hash of `value` in canonical JSON (RFC 8785).
///
/// Every struct in `value` must declare its fields in sorted order. With that, and no numbers but safe
/// integers, serde_json's output is already canonical, which spares a sort for every segment of every request.
fn hash_of(value: &impl Serialize) -> Digest {
    Digest::of(serde_json::to_vec(value).expect("structs of strings and integers serialise"))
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
