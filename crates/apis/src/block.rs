//! What a message, a system block or a tool definition holds, in terms that are the same for every API.

use std::borrow::Cow;

use governor_core::canonical_json;
use governor_core::input::{HostedCall, Role};
use governor_core::text::Digest;
use serde_json::Value;

use crate::cache_marks;
use crate::hosted::{self, Hosted};
use crate::images;
use crate::json::{Json, Span, Splice, Unreadable, parse_value, quoted, span_of};

/// One element of a request's messages, system prompt or tools. Its spans count from its own start.
#[derive(Debug, Clone, Default)]
pub struct Element {
    pub(crate) role: Role,
    pub(crate) blocks: Vec<Block>,
    /// The members that go when earlier reasoning goes, beside the blocks that are reasoning.
    pub(crate) reasoning_members: Vec<Span>,
    /// The size of the reasoning in those members.
    pub(crate) reasoning_bytes: u64,
    /// The provider ignores all that precedes it, so nothing here may be removed.
    pub(crate) is_checkpoint: bool,
    /// Its cache marks, each with the lifetime in seconds that it asks for.
    pub(crate) cache_marks: Vec<(Span, u32)>,
    /// It is an encrypted summary of a compacted history.
    pub(crate) is_summary: bool,
    /// For a reply, its members and those of its text that are read nowhere else.
    pub(crate) extras: Vec<HostedCall>,
    /// It is of a kind that is not known, or that has an effect only while it is there.
    pub(crate) must_stay: bool,
    /// It needs its id, and the provider takes an id only together with the reasoning of its reply.
    pub(crate) needs_reasoning: bool,
    /// It changes a setting. Two of these must not follow each other.
    pub(crate) is_setting: bool,
    /// The ids and addresses by which it can be paired with another element.
    pub(crate) references: Vec<String>,
}

/// One thing that the model reads.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    /// Its place in a list; `None` if it can only go with its whole element.
    pub span: Option<Span>,
    pub content: Content,
    /// The hash of [`Content::text`].
    pub digest: Digest,
    /// It is the summary that a host has left of a compacted history.
    pub is_summary: bool,
    /// It is a host's reminder that is only about the calls before it.
    pub is_transient: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Tool(ToolDefinition),
    Text {
        role: Role,
        text: String,
    },
    /// Its signature, or else its text.
    Reasoning(String),
    Call(Call),
    Result(ToolOutput),
    Hosted(Box<Hosted>),
    /// An image, or a block of a type that this version does not know. It is never rewritten.
    Opaque(String),
}

/// A tool that a request offers the model.
#[derive(Debug, Clone)]
pub struct ToolDefinition {
    /// Its name.
    pub name: String,
    /// The name of the group that it is in, such as that of its MCP server, if the API has groups.
    pub group: Option<String>,
    /// Its whole definition.
    pub json: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub id: Option<String>,
    pub tool: String,
    pub input: Value,
    /// The provider chose the id. Hosts tidy up a call's arguments, so then the id tells best which call it is.
    pub has_stable_id: bool,
    /// A program that the model wrote made it, and gets its result.
    pub by_program: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct ToolOutput {
    pub id: Option<String>,
    pub tool: Option<String>,
    pub text: String,
    pub is_error: bool,
    /// The parts that are not text.
    pub attachments: u32,
    /// Those of them that are images, as data URLs.
    pub images: Vec<String>,
    /// What the host has appended. It stays whatever becomes of the text.
    pub reminders: String,
    /// The value that holds the text, or the last part of it.
    pub slot: Span,
    /// The blocks with the earlier parts.
    pub earlier_parts: Vec<Span>,
    /// The slot holds an object, and a replacement goes under this name.
    pub wrapper: Option<&'static str>,
}

impl Element {
    pub(crate) fn new(role: Role) -> Self {
        Self { role, ..Self::default() }
    }

    pub(crate) fn push(&mut self, span: Option<Span>, content: Content) {
        self.blocks.push(Block {
            span,
            digest: Digest::of(&*content.text()),
            content,
            is_summary: false,
            is_transient: false,
        });
    }

    /// Adds text in the element's own role.
    pub(crate) fn push_text(&mut self, span: Option<Span>, text: String) {
        if !text.is_empty() {
            self.push(span, Content::Text { role: self.role, text });
        }
    }

    /// Adds content that is a string or a list of parts with `text`. Any other part goes to `read_other`.
    pub(crate) fn push_parts(
        &mut self,
        content: Option<Json<'_>>,
        whole: &str,
        mut read_other: impl FnMut(Json<'_>) -> Result<Content, Unreadable>,
    ) -> Result<(), Unreadable> {
        let Some(content) = content else { return Ok(()) };
        for part in content.elements()?.into_iter().filter(|part| !cache_marks::is_point(*part)) {
            let span = content.is_list().then(|| span_of(part.0, whole));
            let Some(text) = text_of(part)? else {
                let content = read_other(part)?;
                if matches!(content, Content::Hosted(_) | Content::Opaque(_)) {
                    self.references.extend(hosted::references(&part.object()?));
                }
                self.push(span, content);
                continue;
            };
            self.push_text(span, text.parse()?);
            if self.role == Role::Assistant && !part.is_string() {
                let known = ["text", "cache_control", "prompt_cache_breakpoint", "logprobs", "id"];
                let members = part.object()?;
                self.extras.extend(hosted::extras(&members, &known)?);
                self.references.extend(hosted::references(&members));
            }
        }
        Ok(())
    }

    /// Adds a tool definition, or each one in a group of them.
    pub(crate) fn push_tools(&mut self, tool: Json<'_>, group: Option<&str>) -> Result<(), Unreadable> {
        let fields = tool.object()?;
        if let Some(members) = ["tools", "functionDeclarations", "function_declarations"]
            .iter()
            .find_map(|name| fields.get(name))
        {
            let name = fields.string("name");
            return members
                .elements()?
                .into_iter()
                .try_for_each(|tool| self.push_tools(tool, name.as_deref()));
        }
        // The model does not get such a definition until it has searched for it.
        if fields.get("defer_loading").is_some_and(|flag| flag.0 == "true") || cache_marks::is_point(tool) {
            return Ok(());
        }
        let nested = || {
            ["function", "custom", "toolSpec", "systemTool"]
                .iter()
                .find_map(|kind| fields.get(kind)?.object().ok()?.string("name"))
        };
        let only_key = || fields.0.first()?.0.parse().ok();
        let name = fields.string("name").or_else(nested).or_else(|| fields.string("type")).or_else(only_key);
        let json = tool.canonical_without(|name| name == "cache_control")?;
        let group = group.map(str::to_owned);
        self.push(None, Content::Tool(ToolDefinition { name: name.unwrap_or_default(), group, json }));
        Ok(())
    }
}

/// The JSON string with a part's text, if the part is a string or a block of text.
fn text_of(part: Json<'_>) -> Result<Option<Json<'_>>, Unreadable> {
    if part.is_string() {
        return Ok(Some(part));
    }
    let fields = part.object()?;
    let is_text =
        fields.string("type").is_none_or(|kind| matches!(&*kind, "text" | "input_text" | "output_text"));
    Ok(fields.get("text").filter(|text| is_text && text.is_string()))
}

impl Content {
    /// A part that is passed on as it is.
    pub(crate) fn opaque(part: Json<'_>) -> Result<Self, Unreadable> {
        Ok(Self::Opaque(part.identity()?))
    }

    /// A call whose arguments are JSON in a string, or free text.
    pub(crate) fn call_from_text(
        id: Option<String>,
        tool: Option<String>,
        arguments: String,
        by_program: bool,
    ) -> Self {
        let input = parse_value(&arguments).filter(Value::is_object);
        let input = input.unwrap_or_else(|| serde_json::json!({"input": arguments}));
        Self::Call(Call {
            has_stable_id: id.is_some(),
            id,
            tool: tool.unwrap_or_default(),
            input,
            by_program,
        })
    }

    pub(crate) fn is_call_by_program(&self) -> bool {
        matches!(self, Self::Call(call) if call.by_program)
    }

    /// What the model reads, for comparing two requests and for showing how they differ.
    pub(crate) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Tool(ToolDefinition { json: text, .. })
            | Self::Text { text, .. }
            | Self::Reasoning(text)
            | Self::Opaque(text) => text.into(),
            Self::Result(output) => (&output.text).into(),
            Self::Hosted(hosted) => (&hosted.json).into(),
            Self::Call(Call { tool, input, .. }) => {
                format!("{tool} {}", canonical_json(input.clone())).into()
            }
        }
    }
}

impl ToolOutput {
    /// Reads a result's content: a string, or a list of parts.
    pub(crate) fn read(
        id: Option<String>,
        content: Option<Json<'_>>,
        whole: &str,
    ) -> Result<Self, Unreadable> {
        let mut output = Self { id, ..Self::default() };
        let mut last_part = None;
        for part in content.map_or(Ok(Vec::new()), Json::elements)? {
            let Ok(Some(text)) = text_of(part) else {
                output.attach(part);
                continue;
            };
            if !output.text.is_empty() && !output.text.ends_with('\n') {
                output.text.push('\n');
            }
            output.text += &text.parse::<String>()?;
            // The last part stays, because a cache mark would be on it.
            output.earlier_parts.extend(last_part.replace(span_of(part.0, whole)));
            output.slot = span_of(text.0, whole);
        }
        Ok(output)
    }

    pub(crate) fn attach(&mut self, part: Json<'_>) {
        self.attachments += 1;
        self.images.extend(images::data_url(part));
    }

    /// The changes that show `text` in its place.
    pub(crate) fn replaced_by(&self, text: &str) -> impl Iterator<Item = Splice> {
        let text = quoted(&[text, &self.reminders].concat());
        let value = self.wrapper.map_or(text.clone(), |name| format!("{{{}:{text}}}", quoted(name)));
        self.earlier_parts.iter().map(|part| (part.clone(), None)).chain([(self.slot.clone(), Some(value))])
    }
}
