//! The recall tool, served over the Model Context Protocol. One tool needs only four of its methods.

use governor_core::{SessionId, Timestamp};
use governor_engine::{Command, Engine, Query, Recall};
use serde_json::{Value, json};

use crate::recall::{Recalled, page, recall};

/// The versions of the protocol in which these methods are as written here, the latest first.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

const INSTRUCTIONS: &str =
    "Its tool `recall` gets back text that a marker says was left out, evicted or condensed.";
/// The recall tool's description, by which the proxy knows it under any name.
pub const RECALL_DESCRIPTION: &str = "Get back text that was left out of this conversation. Give the `ref` from its marker or from \
                           the outline, or give a `query` to find lines in all the text that has left.";

/// A server for one host.
pub struct McpServer<'a> {
    /// Opens the journal, or says why it cannot. It is opened for each call, because it may not exist before.
    pub open: &'a dyn Fn() -> Result<Engine, String>,
    /// The session to search in, if it is always the same one.
    pub session: Option<SessionId>,
    /// Longer texts come in pages, because the host would cut them.
    pub page_bytes: usize,
}

impl McpServer<'_> {
    /// The answer to one line of JSON-RPC. A notification has none.
    pub fn answer(&self, line: &str, now: Timestamp) -> Option<Value> {
        let failure = |code: i32, message: &str| json!({"code": code, "message": message});
        let message = match serde_json::from_str::<Value>(line) {
            Ok(message) if message.is_object() => message,
            other => {
                let code = if other.is_ok() { INVALID_REQUEST } else { PARSE_ERROR };
                return Some(
                    json!({"jsonrpc": "2.0", "id": null, "error": failure(code, "a line must be one JSON object")}),
                );
            }
        };
        let id = message.get("id")?;
        let params = &message["params"];
        let (field, value) = match message["method"].as_str()? {
            "initialize" => ("result", handshake(params)),
            "ping" => ("result", json!({})),
            "tools/list" => ("result", json!({"tools": [definition()]})),
            "tools/call" if params["name"] == "recall" => {
                let outcome = self.call(params, now);
                let is_error = outcome.is_err();
                let content = outcome.unwrap_or_else(|problem| vec![text_block(&problem)]);
                ("result", json!({"content": content, "isError": is_error}))
            }
            "tools/call" => ("error", failure(INVALID_PARAMS, "the only tool is `recall`")),
            _ => ("error", failure(METHOD_NOT_FOUND, "this server does not have that method")),
        };
        Some(json!({"jsonrpc": "2.0", "id": id, field: value}))
    }

    fn call(&self, params: &Value, now: Timestamp) -> Result<Vec<Value>, String> {
        // Models often fill the arguments that they do not need with empty strings.
        let mut arguments = params["arguments"].as_object().cloned().unwrap_or_default();
        arguments.retain(|_, value| !value.is_null() && value != "");
        let number = arguments.get("page").and_then(Value::as_u64).unwrap_or(1).max(1) as usize;
        let command = match arguments.get("query").and_then(Value::as_str) {
            _ if arguments.contains_key("ref") => Command::Recall(
                serde_json::from_value::<Recall>(arguments.into()).map_err(|error| error.to_string())?,
            ),
            Some(query) => Command::Search(Query { query: query.into() }),
            None => return Err("Give a `ref` or a `query`.".into()),
        };
        let mut engine = (self.open)()?;
        // Codex names its thread.
        let named = params["_meta"]["threadId"].as_str().map(SessionId::from);
        let session = self.session.clone().or(named.filter(|id| matches!(engine.session(id), Ok(Some(_)))));
        let Recalled { text, note } =
            recall(&mut engine, session, command, now).map_err(|error| error.to_string())?;
        if let Some(images) =
            text.lines().map(image_block).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
        {
            return Ok(images);
        }
        let page = page(&text, self.page_bytes, number, |next| format!("the same arguments and page {next}"));
        let mut blocks = vec![text_block(&page.map_err(|last| format!("The last page is {last}."))?)];
        // Some hosts join the blocks with nothing between them.
        blocks.extend(note.map(|note| text_block(&format!("\n{note}"))));
        Ok(blocks)
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Images are stored as data URLs, one to a line.
fn image_block(line: &str) -> Option<Value> {
    let (kind, data) = line.strip_prefix("data:image/")?.split_once(";base64,")?;
    Some(json!({"type": "image", "mimeType": format!("image/{kind}"), "data": data}))
}

fn handshake(params: &Value) -> Value {
    let version =
        VERSIONS.into_iter().find(|version| params["protocolVersion"] == *version).unwrap_or(VERSIONS[0]);
    json!({
        "protocolVersion": version,
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "governor", "version": env!("CARGO_PKG_VERSION")},
        "instructions": INSTRUCTIONS,
    })
}

fn definition() -> Value {
    let mut definition = json!({
        "name": "recall",
        "description": RECALL_DESCRIPTION,
        "inputSchema": {
            "type": "object",
            "properties": {
                "ref": {"type": "string", "description": "The twelve hex digits after `recall`, `result`, `arguments` or `image`"},
                "lines": {"type": "string", "description": "With a ref: only these lines, such as 20-80"},
                "page": {"type": "integer", "description": "With a ref: this page of a long text"},
                "query": {"type": "string", "description": "Words that a line must hold, in any order"},
            },
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
        // Without this, Claude Code would hide the tool behind its tool search.
        "_meta": {"anthropic/alwaysLoad": true},
    });
    // The definition is part of every prompt, so it must be the same in every build.
    definition.sort_all_objects();
    definition
}
