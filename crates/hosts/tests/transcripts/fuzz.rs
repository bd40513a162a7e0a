//! Mutated fixtures.

use governor_hosts::read_transcript;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::{DOCUMENTS, LINE_FORMATS, assert_prefix, fixture};

#[derive(Debug, Clone)]
enum Mutation {
    DropRecord(Index),
    CopyRecord { from: Index, to: Index },
    SetValue(Index, Value),
    CopyValue { from: Index, to: Index },
}

fn mutation() -> impl Strategy<Value = Mutation> {
    let odd =
        json!([null, true, -1, 0, 1e300, u64::MAX, "", "é😀", [], {}, [[null]], {"type": "tool_result"}]);
    let pair = || any::<(Index, Index)>();
    prop_oneof![
        any::<Index>().prop_map(Mutation::DropRecord),
        pair().prop_map(|(from, to)| Mutation::CopyRecord { from, to }),
        (any::<Index>(), select(odd.as_array().unwrap().clone()))
            .prop_map(|(at, odd)| Mutation::SetValue(at, odd)),
        pair().prop_map(|(from, to)| Mutation::CopyValue { from, to }),
    ]
}

fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

fn mutate(name: &str, mutations: Vec<Mutation>) -> Vec<String> {
    let file = fixture(name);
    let mut records: Vec<Value> = serde_json::Deserializer::from_str(&file).into_iter().flatten().collect();
    for mutation in mutations {
        let count = records.len();
        let mut values: Vec<_> = records.iter_mut().flat_map(leaves).collect();
        match mutation {
            Mutation::DropRecord(at) if count > 1 => _ = records.remove(at.index(count)),
            Mutation::DropRecord(_) => {}
            Mutation::CopyRecord { from, to } => records.insert(to.index(count), from.get(&records).clone()),
            Mutation::SetValue(at, value) => **at.get_mut(&mut values) = value,
            Mutation::CopyValue { from, to } => {
                **to.get_mut(&mut values) = values[from.index(values.len())].clone()
            }
        }
    }
    records.iter().map(|record| format!("{record}\n")).collect()
}

proptest! {
    #![proptest_config(governor_core::testing::seeded(300))]

    #[test]
    fn a_mutated_file_still_grows_only_at_the_end(
        name in select(&LINE_FORMATS[..]),
        mutations in prop::collection::vec(mutation(), 1..8),
        cut in any::<Index>(),
    ) {
        let lines = mutate(name, mutations);
        let part = lines[..=cut.index(lines.len())].concat();
        if let Ok(part) = read_transcript(part.as_bytes()) {
            assert_prefix(&part, &read_transcript(lines.concat().as_bytes()).unwrap());
        }
    }

    #[test]
    fn any_bytes_give_sessions_or_a_short_error(
        name in select([&LINE_FORMATS[..], &DOCUMENTS[..]].concat()),
        mutations in prop::collection::vec(mutation(), 0..4),
        noise in prop::collection::vec((any::<Index>(), select(&b"\\\"{}[],:ud8\n\r\0\xff\xe2"[..])), 0..4),
    ) {
        let mut file = mutate(name, mutations).concat().into_bytes();
        noise.into_iter().for_each(|(at, byte)| file.insert(at.index(file.len()), byte));
        let complaints = match read_transcript(&*file) {
            Ok(transcript) => transcript.warnings.iter().map(ToString::to_string).collect(),
            Err(error) => vec![error.to_string()],
        };
        prop_assert!(complaints.iter().all(|text| text.len() < 200 && !text.contains(char::is_control)));
    }
}
