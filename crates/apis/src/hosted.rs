//! What a reply holds beside its text, its calls and its reasoning: the calls that the provider has run itself, and
//! the sources that it cites.

use governor_core::input::HostedCall;
use serde_json::{Map, Value};

use crate::json::{Json, Object, Unreadable};

/// These say which call a part belongs to and how far it has got, but hold nothing that the model reads.
const BOOKKEEPING: [&str; 11] = [
    "type",
    "server_name",
    "id",
    "name",
    "status",
    "caller",
    "cache_control",
    "tool_use_id",
    "toolUseId",
    "thoughtSignature",
    "thought_signature",
];
/// A shorter member is a setting, such as an empty list.
const SHORTEST_EXTRA: usize = 30;
const ALWAYS_TELLING: [&str; 3] = ["name", "refusal", "audio"];

/// What stands among the references of a fetched document, and of a text that cites one by its position.
pub(crate) const IS_DOCUMENT: &str = "(a document)";
pub(crate) const CITES_DOCUMENT: &str = "(cites a document)";

/// A hosted call, its result, or both.
#[derive(Debug, Clone)]
pub(crate) struct Hosted {
    /// The whole part, by which two requests are compared.
    pub json: String,
    pub call: HostedCall,
    /// The id of the call, if its result is still to come in another part.
    pub awaits: Option<String>,
    /// The id of the call that it is the result of.
    pub answers: Option<String>,
    /// The image that it has made or the file that it has fetched, as a data URL.
    pub image: Option<String>,
}

impl Hosted {
    /// Reads a part of a known kind. Its members with these names are the arguments, and the others are the result.
    pub(crate) fn read(part: Json<'_>, tool: &str, arguments: &[&str]) -> Result<Self, Unreadable> {
        let Value::Object(mut members) = part.value()? else { return Err(Unreadable("a part is no object")) };
        members.retain(|name, value| {
            !value.is_null() && !BOOKKEEPING.contains(&name.as_str()) && !name.starts_with("internal_")
        });
        let mut given: Map<_, _> = arguments.iter().filter_map(|name| members.remove_entry(*name)).collect();
        let input = match given.values_mut().collect::<Vec<_>>()[..] {
            [] => Value::Null,
            [ref mut only] if only.is_object() => only.take(),
            _ => Value::Object(given),
        };
        let mut members = Value::Object(members);
        let image = take_file(&mut members);
        let output = Some(readable(&members)).filter(|text| !text.is_empty());
        let json = part.identity()?;
        Ok(Self {
            json,
            call: HostedCall { tool: tool.to_owned(), input, output },
            awaits: None,
            answers: None,
            image,
        })
    }
}

/// Takes the bytes of a fetched file out of a result. The provider does not count them as text.
fn take_file(result: &mut Value) -> Option<String> {
    let source = result.pointer_mut("/content/content/source").filter(|source| source["type"] == "base64")?;
    let data = source.get_mut("data")?.take();
    Some(format!("data:{};base64,{}", source["media_type"].as_str()?, data.as_str()?))
}

/// The members of a reply or of its text that are not among the `known` ones, such as its citations.
pub(crate) fn extras(object: &Object<'_>, known: &[&str]) -> Result<Vec<HostedCall>, Unreadable> {
    let mut extras = Vec::new();
    for (name, value) in object.0.iter().filter(|(_, value)| value.0 != "null" && value.0 != "\"\"") {
        let name: String = name.parse()?;
        let is_telling = value.0.len() >= SHORTEST_EXTRA || ALWAYS_TELLING.contains(&name.as_str());
        if is_telling && !known.contains(&name.as_str()) {
            extras.push(HostedCall {
                tool: name,
                input: Value::Null,
                output: Some(readable(&value.value()?)),
            });
        }
    }
    Ok(extras)
}

/// The ids and addresses by which a part can refer to another, or be referred to.
pub(crate) fn references(part: &Object<'_>) -> Vec<String> {
    let is_id = |name: &str| name == "id" || name.ends_with("_id") && name != "container_id";
    let own = part.0.iter().filter(|(name, _)| name.parse::<String>().is_ok_and(|name| is_id(&name)));
    let mut references: Vec<String> = own.filter_map(|(_, id)| id.parse().ok()).collect();
    // A citation is invalid without the search result that it points to.
    let sources =
        ["citations", "content"].into_iter().flat_map(|name| part.elements(name).unwrap_or_default());
    for source in sources.filter_map(|source| source.object().ok()) {
        if source.get("encrypted_index").or(source.get("encrypted_content")).is_some() {
            references.extend(source.string("url"));
        }
        if source.get("document_index").is_some() {
            references.push(CITES_DOCUMENT.to_owned());
        }
    }
    if part.string("type").is_some_and(|kind| kind == "web_fetch_tool_result") {
        references.push(IS_DOCUMENT.to_owned());
    }
    references
}

/// A value as lines of `name: text`. Encrypted members are left out, because only the provider can read them.
fn readable(value: &Value) -> String {
    fn write(name: &str, value: &Value, text: &mut String) {
        match value {
            _ if name == "encrypted_content" => text.push_str("content: only the provider can read it\n"),
            _ if name.starts_with("encrypted_") => {}
            Value::Null => {}
            Value::Array(values) => values.iter().for_each(|value| write(name, value, text)),
            Value::Object(members) => members.iter().for_each(|(name, value)| write(name, value, text)),
            Value::String(string) => text.extend([name, ": ", string, "\n"]),
            Value::Bool(_) | Value::Number(_) => text.extend([name, ": ", &value.to_string(), "\n"]),
        }
    }
    let mut text = String::new();
    write("text", value, &mut text);
    text
}
