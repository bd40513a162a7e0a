//! Real transcripts, from the folder that `GOVERNOR_CORPUS` names. Its `SOURCES.tsv` lists each with its results.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

use governor_core::Input;
use governor_core::input::Usage;
use serde_json::Value;

use crate::{assert_prefix, read};

/// Each file's name, count of tool results, and bytes.
fn corpus() -> Vec<(String, usize, Vec<u8>)> {
    let folder = PathBuf::from(env::var_os("GOVERNOR_CORPUS").expect("GOVERNOR_CORPUS must name a folder"));
    let file = |row: &str| {
        let columns: Vec<_> = row.split('\t').collect();
        (columns[0].to_owned(), columns[1].parse().unwrap(), fs::read(folder.join(columns[0])).unwrap())
    };
    fs::read_to_string(folder.join("SOURCES.tsv")).unwrap().lines().skip(1).map(file).collect()
}

fn inputs(file: &[u8]) -> impl Iterator<Item = Input> + use<> {
    read(file).sessions.into_iter().flat_map(|session| session.steps).map(|step| step.1)
}

#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn every_result_is_found_and_joined_to_its_call() {
    for (name, count, file) in corpus() {
        let tool = |input| if let Input::ToolResult(result) = input { Some(result.tool) } else { None };
        let tools: Vec<_> = inputs(&file).filter_map(tool).collect();
        assert_eq!(tools.len(), count, "{name}");
        assert!(!tools.contains(&"unknown".to_owned()), "{name}");
    }
}

#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn claude_code_usage_is_that_of_each_replys_last_row() {
    for (name, _, mut file) in corpus().into_iter().filter(|(name, ..)| name.starts_with("claude-code")) {
        let rows = serde_json::Deserializer::from_slice(&file).into_iter::<Value>().flatten();
        let replies = rows.filter(|row| row["type"] == "assistant");
        let mut last_rows: HashMap<_, _> =
            replies.map(|row| (row["message"]["id"].to_string(), row)).collect();
        let sum =
            |field| last_rows.values().filter_map(|row| row["message"]["usage"][field].as_u64()).sum::<u64>();
        let [input, output] = ["input_tokens", "output_tokens"].map(sum);
        let expected = [input, output, sum("cache_read_input_tokens"), sum("cache_creation_input_tokens")];

        // One more row releases the reply that is held back.
        let session = last_rows.drain().next().unwrap().1["sessionId"].take();
        file.extend(format!("\n{{\"type\":\"system\",\"sessionId\":{session}}}").bytes());
        let usage = |input| if let Input::Message(message) = input { message.usage } else { None };
        let total = inputs(&file).filter_map(usage).fold(Usage::default(), |total, usage| total + usage);
        assert_eq!(
            [total.input.0, total.output.0, total.cache_read.0, total.cache_write.0],
            expected,
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn the_first_half_of_a_file_reads_as_a_prefix() {
    for (_, _, file) in corpus().into_iter().filter(|(name, ..)| name.ends_with(".jsonl")) {
        assert_prefix(&read(&file[..file.len() / 2]), &read(&file));
    }
}
