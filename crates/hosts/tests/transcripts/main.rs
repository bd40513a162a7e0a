//! The transcript readers, over made-up files, mutations of them and, if there is one, a corpus of real ones.

mod corpus;
mod damage;
mod formats;
mod fuzz;

use std::fs;
use std::path::Path;

use governor_hosts::{Transcript, read_transcript};

const LINE_FORMATS: [&str; 10] = [
    "copilot-cli.jsonl",
    "pi-v1.jsonl",
    "pi-v3.jsonl",
    "pi-fork.jsonl",
    "claude-code.jsonl",
    "claude-code-agents.jsonl",
    "codex.jsonl",
    "gemini-cli.jsonl",
    "qwen-code.jsonl",
    "openai.jsonl",
];
const DOCUMENTS: [&str; 6] = [
    "cline.messages.json",
    "amp.json",
    "atif.json",
    "swe-agent.traj",
    "mini-swe-agent.traj.json",
    "anthropic.json",
];

fn fixture(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

fn read(bytes: impl AsRef<[u8]>) -> Transcript {
    read_transcript(bytes.as_ref()).unwrap()
}

/// Checks that reading more of a file changes nothing that was read before.
fn assert_prefix(part: &Transcript, whole: &Transcript) {
    assert!(part.sessions.len() <= whole.sessions.len());
    for (part, whole) in part.sessions.iter().zip(&whole.sessions) {
        assert_eq!((&part.id, &part.start, part.started), (&whole.id, &whole.start, whole.started));
        assert!(
            whole.steps.starts_with(&part.steps),
            "{} differs within {} steps",
            part.id,
            part.steps.len()
        );
    }
}
