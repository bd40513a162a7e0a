//! The shapes of results that a hook can replace. The host ignores any other shape in silence.

use std::fmt::Write as _;

use governor_core::input::Layout;
use serde_json::{Value, json};

use crate::transcript::content::append;

/// A tool's structured result, into which other text can be put.
#[derive(Debug, Clone)]
pub(crate) struct Output {
    shape: Shape,
    response: Value,
}

#[derive(Debug, Clone, Copy)]
enum Shape {
    /// A file's lines, which the host numbers.
    File,
    /// Standard output and error.
    Streams,
    /// A list of file names.
    Names,
    /// A string, at this JSON pointer.
    Text(&'static str),
    /// A list of text blocks.
    Blocks,
}

impl Output {
    /// The text that the model would see of a response, if other text can take its place.
    pub(super) fn read(tool: &str, response: Value) -> Option<(String, Self)> {
        let shape = match tool {
            "Read" if response["type"] == "text" => Shape::File,
            // Of output that it saved to a file, the host shows a short preview, and the hook gets only a part.
            "Bash" if response["persistedOutputPath"].is_null() && response["isImage"] != true => {
                Shape::Streams
            }
            "Grep" if response["content"].is_string() => Shape::Text("/content"),
            "Grep" | "Glob" => Shape::Names,
            "Agent" | "Task" if response["content"][1].is_null() => Shape::Text("/content/0/text"),
            _ if tool.starts_with("mcp__") && response.is_string() => Shape::Text(""),
            _ if tool.starts_with("mcp__") => Shape::Blocks,
            _ => return None,
        };
        let output = Self { shape, response };
        // For an empty result the host has words of its own.
        Some((output.text().filter(|text| !text.is_empty())?, output))
    }

    fn text(&self) -> Option<String> {
        let response = &self.response;
        let joined = |text: fn(&Value) -> Option<&str>, list: &Value| {
            Some(list.as_array()?.iter().map(text).collect::<Option<Vec<_>>>()?.join("\n"))
        };
        match self.shape {
            Shape::File => {
                let content = response["file"]["content"].as_str().filter(|content| !content.is_empty())?;
                number(content, response["file"]["startLine"].as_u64()?)
            }
            Shape::Streams => {
                let mut text = response["stdout"].as_str()?.to_owned();
                append(&mut text, response["stderr"].as_str().unwrap_or_default().trim().to_owned());
                Some(text)
            }
            Shape::Names => joined(Value::as_str, &response["filenames"]),
            Shape::Text(pointer) => response.pointer(pointer)?.as_str().map(str::to_owned),
            Shape::Blocks => joined(|block| block["text"].as_str(), response),
        }
    }

    pub(super) fn layout(&self) -> Layout {
        if matches!(self.shape, Shape::File) { Layout::Numbered } else { Layout::Free }
    }

    /// The response that makes the host show `text`; `None` if it would number the lines otherwise.
    pub(crate) fn replace(self, text: &str) -> Option<Value> {
        let mut response = self.response;
        match self.shape {
            Shape::File => {
                let first = text.split_once('\t')?.0.parse().ok()?;
                let lines = text.split('\n').map(|line| Some(line.split_once('\t')?.1));
                let lines: Vec<_> = lines.collect::<Option<_>>()?;
                let content = lines.join("\n");
                number(&content, first).filter(|shown| shown == text)?;
                let file = &mut response["file"];
                file["content"] = json!(content);
                file["startLine"] = json!(first);
                file["numLines"] = json!(lines.len());
            }
            Shape::Streams => {
                response["stdout"] = json!(text);
                response["stderr"] = json!("");
            }
            Shape::Names => response["filenames"] = text.split('\n').collect(),
            Shape::Text(pointer) => *response.pointer_mut(pointer)? = json!(text),
            Shape::Blocks => response = json!([{ "type": "text", "text": text }]),
        }
        Some(response)
    }
}

fn number(content: &str, first: u64) -> Option<String> {
    let mut numbered = String::with_capacity(content.len() + content.len() / 4);
    for (index, line) in (0..).zip(content.split('\n')) {
        writeln!(numbered, "{}\t{line}", first.checked_add(index)?).ok()?;
    }
    numbered.pop();
    Some(numbered)
}

/// Whether a result as the host rendered it shows all of `text`. The host may frame, indent and trim it.
pub(crate) fn shows(rendered: &str, text: &str) -> bool {
    let after = |rest: &'_ str, line: &str| rest.find(line).map(|at| at + line.len());
    text.lines().try_fold(rendered, |rest, line| Some(&rest[after(rest, line.trim())?..])).is_some()
}
