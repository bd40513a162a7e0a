//! Made-up pi transcripts of any size.

use std::fmt::Write;

use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub results: usize,
    pub result_bytes: usize,
    pub compact_every: usize,
}

impl Shape {
    /// About the size of a real session.
    pub(crate) const USUAL: Self = Self { results: 200, result_bytes: 3_000, compact_every: 150 };
}

/// Text that looks like code. Every fourth has half of its lines in common with the third before it.
pub(crate) fn output(seed: u64, bytes: usize) -> String {
    const WORDS: [&str; 8] = ["parse", "buffer", "offset", "token", "limit", "header", "state", "entry"];
    let mut text = String::new();
    let mut line = 0_u64;
    while text.len() < bytes {
        let source = if seed % 4 == 3 && text.len() < bytes / 2 { seed - 3 } else { seed };
        let bits = (source << 20 | line).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24;
        let [a, b, c] = [0, 3, 6].map(|shift| WORDS[(bits >> shift) as usize % WORDS.len()]);
        writeln!(text, "    let {a}_{b} = self.{c}({}, {line})?;", bits >> 20).unwrap();
        line += 1;
    }
    text
}

pub(crate) fn transcript(session: u64, Shape { results, result_bytes, compact_every }: Shape) -> String {
    let time = "2026-03-01T10:00:00.000Z";
    let header =
        json!({"type": "session", "version": 3, "id": format!("session-{session}"), "timestamp": time});
    let mut text = format!("{header}\n");
    let mut entries = 0_u64;
    let mut push = |mut entry: Value| {
        entry["parentId"] = entries.checked_sub(1).map(|parent| parent.to_string()).into();
        entry["id"] = entries.to_string().into();
        entry["timestamp"] = time.into();
        entry["firstKeptEntryId"] = entry["id"].clone();
        entries += 1;
        writeln!(text, "{entry}").unwrap();
    };
    for n in 0..results {
        if n > 0 && n % compact_every == 0 {
            push(json!({"type": "compaction", "summary": format!("{n} steps are done.")}));
        }
        let call = format!("call-{n}");
        let growth = result_bytes / 4 + 30;
        let content = json!([{"type": "toolCall", "id": call, "name": "read", "arguments": {"path": format!("src/f{n}.rs")}}]);
        let usage = json!({"input": growth, "output": 30, "cacheRead": 5_000 + n % compact_every * growth, "cacheWrite": 0});
        push(
            json!({"type": "message", "message": {"role": "assistant", "model": "made-up", "content": content, "usage": usage}}),
        );
        let content = json!([{"type": "text", "text": output(session << 16 | n as u64, result_bytes)}]);
        push(
            json!({"type": "message", "message": {"role": "toolResult", "toolCallId": call, "toolName": "read", "content": content}}),
        );
    }
    text
}
