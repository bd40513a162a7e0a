//! Made-up Claude Code and Codex transcripts, built a row at a time.

use std::fmt;

use serde_json::{Value, json};

/// The tokens of one request: plain input, cache read, cache write and output.
pub(crate) type Billed = [u64; 4];

/// 4 May 2026 at 10:00 UTC, a Monday, in seconds.
const START: i64 = 1_777_888_800;

fn time(seconds: i64) -> String {
    chrono::DateTime::from_timestamp(START + seconds, 0).unwrap().to_rfc3339()
}

pub(crate) fn anthropic_usage([input, read, write, output]: Billed) -> Value {
    json!({
        "input_tokens": input, "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write, "output_tokens": output,
    })
}

#[derive(Clone)]
pub(crate) struct ClaudeCode {
    pub rows: Vec<Value>,
    session: String,
    model: String,
    seconds: i64,
}

impl ClaudeCode {
    pub(crate) fn new(session: &str) -> Self {
        Self { rows: Vec::new(), session: session.into(), model: "claude-sonnet-4-5".into(), seconds: 0 }
    }

    pub(crate) fn model(self, model: &str) -> Self {
        Self { model: model.into(), ..self }
    }

    pub(crate) fn wait(self, minutes: i64) -> Self {
        Self { seconds: self.seconds + 60 * minutes, ..self }
    }

    /// The rows so far, copied under another session's id, as a resume writes them.
    pub(crate) fn resumed_as(&self, session: &str) -> Self {
        Self { session: session.into(), ..self.clone() }.with_all("sessionId", session)
    }

    pub(crate) fn with_all(mut self, field: &str, value: impl Into<Value> + Clone) -> Self {
        for row in self.rows.iter_mut() {
            row[field] = value.clone().into();
        }
        self
    }

    /// Changes the latest row.
    pub(crate) fn edit(mut self, change: impl FnOnce(&mut Value)) -> Self {
        change(self.rows.last_mut().unwrap());
        self
    }

    pub(crate) fn row(mut self, mut row: Value) -> Self {
        self.seconds += 2;
        row["parentUuid"] = self.rows.last().map(|last| last["uuid"].clone()).unwrap_or_default();
        row["uuid"] = format!("{}-{}", self.session, self.rows.len()).into();
        row["sessionId"] = self.session.clone().into();
        row["cwd"] = "/work/bakery".into();
        row["timestamp"] = time(self.seconds).into();
        self.rows.push(row);
        self
    }

    pub(crate) fn prompt(self, text: impl Into<Value>) -> Self {
        self.row(json!({"type": "user", "message": {"role": "user", "content": text.into()}}))
    }

    fn reply_with(self, block: Value, stop: &str, billed: Billed) -> Self {
        let id = format!("{}_{}", self.session, self.rows.len());
        let message = json!({
            "id": format!("msg_{id}"), "role": "assistant", "model": self.model, "content": [block],
            "stop_reason": stop, "usage": anthropic_usage(billed),
        });
        self.row(json!({"type": "assistant", "requestId": format!("req_{id}"), "message": message}))
    }

    pub(crate) fn reply(self, text: &str, billed: Billed) -> Self {
        self.reply_with(json!({"type": "text", "text": text}), "end_turn", billed)
    }

    /// A prompt and its reply.
    pub(crate) fn turn(self, prompt: &str, billed: Billed) -> Self {
        self.prompt(prompt).reply("Done.", billed)
    }

    /// A reply that calls a tool, and the result.
    pub(crate) fn call(self, tool: &str, input: Value, result: &str, billed: Billed) -> Self {
        let id = format!("call_{}", self.rows.len());
        self.reply_with(
            json!({"type": "tool_use", "id": id, "name": tool, "input": input}),
            "tool_use",
            billed,
        )
        .prompt(json!([{"type": "tool_result", "tool_use_id": id, "content": result}]))
    }

    /// A command that fails with this output.
    pub(crate) fn fail(self, command: &str, output: &str, billed: Billed) -> Self {
        let called =
            self.call("Bash", json!({"command": command}), &format!("Exit code 1\n{output}"), billed);
        called.edit(|row| row["message"]["content"][0]["is_error"] = true.into())
    }

    pub(crate) fn read(self, path: &str, text: &str, billed: Billed) -> Self {
        self.call("Read", json!({"file_path": path}), text, billed)
    }

    pub(crate) fn compact(self, summary: &str) -> Self {
        let boundary = self.row(json!({"type": "system", "subtype": "compact_boundary"}));
        boundary.prompt(summary).edit(|row| row["isCompactSummary"] = true.into())
    }
}

impl fmt::Display for ClaudeCode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows.iter().try_for_each(|row| writeln!(out, "{row}"))
    }
}

/// OpenAI counts the cached tokens as part of the input.
pub(crate) fn codex_usage([input, read, write, output]: Billed) -> Value {
    json!({
        "input_tokens": input + read + write, "cached_input_tokens": read,
        "cache_write_input_tokens": write, "output_tokens": output,
    })
}

#[derive(Clone)]
pub(crate) struct Codex {
    pub rows: Vec<Value>,
    total: Billed,
    seconds: i64,
}

impl Codex {
    /// A rollout that begins so many minutes after the others, with these further fields in its first record.
    pub(crate) fn new(id: &str, minutes: i64, mut meta: Value) -> Self {
        meta["id"] = id.into();
        meta["cwd"] = "/work/mill".into();
        Self { rows: Vec::new(), total: [0; 4], seconds: 60 * minutes }.row("session_meta", meta)
    }

    /// Copies a parent's records, with their own times or with that of this rollout's start.
    pub(crate) fn copying(mut self, parent: &Self, keeps_times: bool) -> Self {
        for mut row in parent.rows.clone() {
            if !keeps_times {
                row["timestamp"] = time(self.seconds).into();
            }
            self.rows.push(row);
        }
        Self { total: parent.total, ..self }
    }

    pub(crate) fn row(mut self, kind: &str, payload: Value) -> Self {
        self.seconds += 2;
        self.rows.push(json!({"timestamp": time(self.seconds), "type": kind, "payload": payload}));
        self
    }

    /// A prompt and its reply, which has no count yet.
    pub(crate) fn exchange(self, prompt: &str) -> Self {
        let message = |role, text| json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]});
        self.row("turn_context", json!({"model": "gpt-5"}))
            .row("response_item", message("user", prompt))
            .row("response_item", message("assistant", "Done."))
    }

    pub(crate) fn count(self, info: Value) -> Self {
        self.row("event_msg", json!({"type": "token_count", "info": info}))
    }

    pub(crate) fn turn(mut self, prompt: &str, billed: Billed) -> Self {
        self.total = std::array::from_fn(|kind| self.total[kind] + billed[kind]);
        let info =
            json!({"total_token_usage": codex_usage(self.total), "last_token_usage": codex_usage(billed)});
        self.exchange(prompt).count(info)
    }
}

impl fmt::Display for Codex {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows.iter().try_for_each(|row| writeln!(out, "{row}"))
    }
}
