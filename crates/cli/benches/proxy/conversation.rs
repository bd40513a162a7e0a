//! A made-up session.

use serde_json::json;

/// With this many lines in each of 150 results, a request has 300 messages and 1 MB.
pub(crate) const LINES: usize = 104;
pub(crate) const STEPS: usize = 150;

/// A session in which every request has one more call and one more result than the one before.
pub(crate) struct Conversation {
    name: String,
    messages: String,
    steps: usize,
}

impl Conversation {
    pub(crate) fn new(name: &str, steps: usize) -> Self {
        let mut conversation = Self {
            name: name.into(),
            messages: json!({"role": "user", "content": "Read."}).to_string(),
            steps: 0,
        };
        (0..steps).for_each(|_| conversation.add_step());
        conversation
    }

    pub(crate) fn add_step(&mut self) {
        self.steps += 1;
        let name = &self.name;
        let step = self.steps;
        let id = format!("call-{}", self.steps);
        let line = |n: usize| {
            format!(
                "let {name}_{step:04}_{n:03} = compute(\"made up\", {:016x});\n",
                (step * 1000 + n).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            )
        };
        let call =
            json!({"type": "tool_use", "id": id, "name": "read", "input": {"path": format!("{step}.rs")}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": (0..LINES).map(line).collect::<String>()});
        self.messages += &format!(
            ",{},{}",
            json!({"role": "assistant", "content": [call]}),
            json!({"role": "user", "content": [result]})
        );
    }

    pub(crate) fn next_body(&mut self) -> String {
        self.add_step();
        let tools = ["read", "recall"].map(|name| json!({"name": name, "input_schema": {"type": "object"}}));
        format!(
            r#"{{"model":"claude-sonnet-4-6","max_tokens":1024,"stream":true,"tools":{},"messages":[{}]}}"#,
            json!(tools),
            self.messages
        )
    }
}
