//! The contract of both documents, on made-up prompts.

use governor_shadow::{Compiled, Delta, Kind, Prompt, Reason, Segment, TextSegment, verify};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const NOW: i64 = 1_700_000_000_000;

/// A prompt whose segments have these flags and token counts.
fn sized(budget: u64, segments: &[(bool, usize)]) -> Prompt {
    let segment = |(index, &(required, tokens)): (usize, _)| {
        Segment::of_text(format!("s{index}"), Kind::Other, required, &"four".repeat(tokens))
    };
    Prompt::new("run", "pi", NOW, budget, segments.iter().enumerate().map(segment).collect())
}

fn reasons(prompt: &Prompt) -> Vec<Reason> {
    prompt.compile().unwrap().decisions.iter().map(|decision| decision.reason).collect()
}

#[test]
fn required_segments_go_first_and_a_later_smaller_one_still_fits() {
    use Reason::*;
    let prompt = sized(10, &[(false, 5), (true, 6), (false, 4), (false, 1)]);
    assert_eq!(
        reasons(&prompt),
        [ShadowBudgetExhausted, Required, WithinShadowBudget, ShadowBudgetExhausted]
    );
}

#[test]
fn required_segments_over_the_budget_use_none_of_it() {
    use Reason::*;
    let prompt = sized(10, &[(true, 6), (true, 5), (false, 10)]);
    assert_eq!(reasons(&prompt), [RequiredOverBudget, RequiredOverBudget, WithinShadowBudget]);
}

#[test]
fn the_receipt_has_the_fields_of_the_contract() {
    let compiled = Compiled::from(sized(3, &[(true, 2), (false, 2)]).compile().unwrap());
    let expected = json!({
        "schemaVersion": "context-c5/1", "resource": "context", "event": "shadow_compiled", "runId": "run",
        "manifestId": compiled.manifest.manifest_id, "manifestHash": compiled.manifest.manifest_hash,
        "adapter": "pi", "mode": "shadow", "actualEstimatedTokens": 4, "proposedEstimatedTokens": 2,
        "candidateCount": 2, "includedCount": 1, "excludedCount": 1, "requiredOverBudget": false,
        "modelWindowTokens": null, "modelWindowEvidence": "unknown", "createdAt": "2023-11-14T22:13:20.000Z",
    });
    assert_eq!(json!(compiled.receipt), expected);
}

#[test]
fn bad_prompts_name_the_field() {
    let field = |change: fn(&mut Prompt)| {
        let mut prompt = sized(1, &[(true, 1)]);
        change(&mut prompt);
        prompt.compile().unwrap_err().field
    };
    assert_eq!(field(|p| p.segments.push(p.segments[0].clone())), "segments[1].segmentId");
    assert_eq!(
        field(|p| p.segments[0] = Segment::of_text("", Kind::Task, true, "x")),
        "segments[0].segmentId"
    );
    assert_eq!(field(|p| p.shadow_budget_tokens = (1 << 53) + 1), "shadowBudgetTokens");
    assert_eq!(field(|p| p.model_window_tokens = Some(u64::MAX)), "modelWindowTokens");
    assert_eq!(field(|p| p.now_ms = 1 << 53), "nowMs");
}

#[test]
fn a_delta_does_not_grow_with_the_context() {
    let size = |segments: usize| {
        let before = sized(9, &vec![(false, 1); segments]);
        let mut after = sized(9, &vec![(false, 1); segments + 1]);
        after.segments.remove(5);
        json!(Delta::compile(&before.segments, &after).unwrap()).to_string().len()
    };
    assert!(size(5000) < size(10) + 16);
}

fn prompts() -> impl Strategy<Value = Prompt<TextSegment>> {
    let name = || "[a-c\"\\\\\u{0}\u{8}\n\u{1f}\u{7f}é\u{2028}😀]{0,4}";
    let kind =
        prop::sample::select(&["system", "mission", "task", "workspace", "diagnostic", "tool", "other"]);
    let segments = prop::collection::btree_map(name(), (kind, any::<bool>(), "[xé😀]{0,12}"), 0..8);
    let optional = (prop::option::of(name()), prop::option::of(name()), prop::option::of(0..=1u64 << 53));
    (name(), -NOW..NOW, 0..60u64, optional, segments).prop_map(|(run, now, budget, optional, segments)| {
        let segments = segments.into_iter().map(|(id, (kind, required, text))| {
            json!({"segmentId": format!("s{id}"), "kind": kind, "required": required, "text": format!("SECRET{text}")})
        });
        let segments = serde_json::from_value(segments.collect()).unwrap();
        let mut prompt = Prompt::new(run, "pi", now, budget, segments);
        (prompt.task_id, prompt.model, prompt.model_window_tokens) = optional;
        prompt
    })
}

fn document(prompt: &Prompt<TextSegment>) -> Value {
    json!(Compiled::from(prompt.hashed().compile().unwrap()))
}

fn canonical_hash(value: &Value) -> String {
    hex::encode(Sha256::digest(serde_json_canonicalizer::to_vec(value).unwrap()))
}

fn without(value: &Value, keys: &[&str]) -> Value {
    let mut value = value.clone();
    value.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
    value
}

/// Every copy of `value` that has one leaf changed, one field removed or one field added.
fn edits(value: &Value) -> Vec<Value> {
    let with = |edit: &dyn Fn(&mut Value)| {
        let mut copy = value.clone();
        edit(&mut copy);
        copy
    };
    match value {
        Value::Null => vec![json!(1)],
        Value::Bool(flag) => vec![json!(!flag)],
        Value::Number(number) => vec![json!(number.as_u64().unwrap() ^ 1)],
        Value::String(text) => {
            let others =
                ["included", "excluded", "required", "tool", "observed", &"0".repeat(64)].map(String::from);
            let changed = others.into_iter().chain([text.to_uppercase(), format!("{text}0")]);
            changed.filter(|other| other != text).map(Value::from).collect()
        }
        Value::Array(items) => (items.iter().enumerate())
            .flat_map(|(index, item)| {
                edits(item).into_iter().map(move |new| with(&|v| v[index] = new.clone()))
            })
            .collect(),
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, field)| edits(field).into_iter().map(move |new| with(&|v| v[key] = new.clone())))
            .chain(fields.keys().map(|key| without(value, &[key])))
            .chain([with(&|v| v["extra"] = Value::Null)])
            .collect(),
    }
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(128))]

    #[test]
    fn hashes_agree_with_an_independent_canonicaliser(prompt in prompts()) {
        let manifest = &document(&prompt)["manifest"];
        let segments: Vec<_> = prompt.segments.iter().map(|s| json!({
            "segmentId": s.segment_id, "kind": s.kind, "required": s.required,
            "contentHash": hex::encode(Sha256::digest(&s.text)), "estimatedTokens": s.text.len().div_ceil(4),
        })).collect();
        let frames = segments.iter().map(|s| without(s, &["kind", "required", "estimatedTokens"])).collect();
        let mut input = without(&json!(prompt), &["runId", "modelWindowTokens", "modelWindowEvidence"]);
        input["segments"] = segments.into();
        let id = format!("{}:{}:{}", prompt.run_id, canonical_hash(&input), manifest["capturedAt"].as_str().unwrap());

        prop_assert_eq!(&manifest["actualPromptHash"], &canonical_hash(&frames));
        prop_assert_eq!(&manifest["compilerInputHash"], &canonical_hash(&input));
        prop_assert_eq!(&manifest["manifestId"], &id);
        prop_assert_eq!(&manifest["manifestHash"], &canonical_hash(&without(manifest, &["manifestId", "manifestHash"])));
    }

    #[test]
    fn neither_document_holds_source_text(prompt in prompts()) {
        prop_assert!(!document(&prompt).to_string().contains("SECRET"));
    }

    #[test]
    fn the_proposed_total_fits_the_budget(prompt in prompts()) {
        let manifest = prompt.hashed().compile().unwrap();
        let included = manifest.decisions.iter().filter(|d| json!(d.proposed_decision) == "included");
        prop_assert_eq!(included.map(|d| d.estimated_tokens).sum::<u64>(), manifest.proposed_estimated_tokens);
        prop_assert!(manifest.proposed_estimated_tokens <= prompt.shadow_budget_tokens);
    }

    #[test]
    fn a_delta_rebuilds_its_manifest_from_the_right_segments_only(
        before in prompts(), added in prompts(), keep in prop::collection::vec(any::<bool>(), 8),
    ) {
        let mut after = added.clone();
        let kept = before.segments.iter().zip(keep).filter(|(_, keep)| *keep).map(|(segment, _)| segment.clone());
        after.segments = kept.filter(|old| added.segments.iter().all(|new| new.segment_id != old.segment_id)).collect();
        let builds_on_before = !after.segments.is_empty();
        after.segments.extend(added.segments);
        let (before, after) = (before.hashed().segments, after.hashed());

        let delta: Delta = serde_json::from_value(json!(Delta::compile(&before, &after).unwrap())).unwrap();
        prop_assert_eq!(delta.rebuild(&before), after.compile());
        prop_assert!(!builds_on_before || delta.rebuild(&[]).is_err());
    }
}

proptest! {
    #![proptest_config(config(6))]

    #[test]
    fn changing_any_field_fails_verification(prompt in prompts()) {
        let sound = document(&prompt);
        prop_assert!(verify(&sound).is_ok() && verify(&sound["manifest"]).is_ok());
        for manifest in edits(&sound["manifest"]) {
            prop_assert!(verify(&manifest).is_err(), "{manifest}");
        }
        for receipt in edits(&sound["receipt"]) {
            let error = verify(&json!({"manifest": sound["manifest"], "receipt": receipt})).unwrap_err();
            prop_assert!(error.field.starts_with("receipt."));
        }
    }
}

#[test]
fn a_receipt_can_be_read_back_but_not_under_another_version() {
    use governor_shadow::{Compiled, MANIFEST_VERSION, RECEIPT_VERSION, Receipt};
    let segments =
        vec![governor_shadow::Segment::of_text("task", governor_shadow::Kind::Task, true, "Fix the build.")];
    let compiled =
        Compiled::from(governor_shadow::Prompt::new("run", "pi", 0, 50, segments).compile().unwrap());
    let mut document = serde_json::json!(compiled);
    assert_eq!(
        [&document["manifest"]["schemaVersion"], &document["receipt"]["schemaVersion"]],
        [MANIFEST_VERSION, RECEIPT_VERSION]
    );
    let receipt: Receipt = serde_json::from_value(document["receipt"].clone()).unwrap();
    assert_eq!(
        (&receipt, receipt.included_count, receipt.actual_estimated_tokens),
        (&compiled.receipt, 1, 4)
    );
    document["receipt"]["schemaVersion"] = "context-c5/2".into();
    assert!(serde_json::from_value::<Receipt>(document["receipt"].take()).is_err());
}
