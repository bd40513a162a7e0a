//! Edits a JSON file of someone else's. What is not opened keeps its order, spelling and layout.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;

const BOM: &str = "\u{feff}";

/// A JSON value, as it was written or opened for editing.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Node {
    Written(Box<RawValue>),
    New(Value),
    Object(Fields),
    List(Vec<Node>),
}

/// An object's fields, in order.
#[derive(Default)]
pub(super) struct Fields(Vec<(String, Node)>);

impl Node {
    /// A copy to look at.
    pub(super) fn value(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    pub(super) fn fields(&mut self) -> Option<&mut Fields> {
        if let Self::Written(raw) = self {
            *self = Self::Object(serde_json::from_str(raw.get()).ok()?);
        }
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    pub(super) fn list(&mut self) -> Option<&mut Vec<Self>> {
        if let Self::Written(raw) = self {
            let items: Vec<_> = serde_json::from_str(raw.get()).ok()?;
            *self = Self::List(items.into_iter().map(Self::Written).collect());
        }
        if let Self::List(items) = self { Some(items) } else { None }
    }

    /// Removes the values at `path` that are `unwanted`, and what that leaves empty. A step of `*` stands for
    /// every field or item. Returns whether this node is to go too.
    pub(super) fn remove(&mut self, path: &[&str], unwanted: &dyn Fn(&Value) -> bool) -> bool {
        if !holds(&self.value(), path, unwanted) {
            return false;
        }
        let Some((&step, rest)) = path.split_first() else { return true };
        if let Some(items) = self.list() {
            items.retain_mut(|item| !item.remove(rest, unwanted));
            return items.is_empty();
        }
        self.fields().is_some_and(|Fields(fields)| {
            fields.retain_mut(|(key, value)| !([key, "*"].contains(&step) && value.remove(rest, unwanted)));
            fields.is_empty()
        })
    }
}

/// Whether any value at `path` is `wanted`.
pub(super) fn holds(value: &Value, path: &[&str], wanted: &dyn Fn(&Value) -> bool) -> bool {
    match (path.split_first(), value) {
        (None, _) => wanted(value),
        (Some((&"*", rest)), Value::Array(items)) => items.iter().any(|item| holds(item, rest, wanted)),
        (Some((&"*", rest)), Value::Object(fields)) => {
            fields.values().any(|field| holds(field, rest, wanted))
        }
        (Some((&key, rest)), _) => value.get(key).is_some_and(|field| holds(field, rest, wanted)),
    }
}

impl Fields {
    /// The field with this key, which is added as `absent` if need be. Of two, JavaScript takes the last.
    pub(super) fn entry(&mut self, key: &str, absent: Node) -> &mut Node {
        match self.0.iter().rposition(|(name, _)| name == key) {
            Some(at) => &mut self.0[at].1,
            None => &mut self.0.push_mut((key.to_owned(), absent)).1,
        }
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, raw)) = map.next_entry()? {
            self.0.push((key, Node::Written(raw)));
        }
        Ok(self)
    }
}

/// The object in a file. A blank file holds an empty one.
pub(super) fn parse(file: &str) -> serde_json::Result<Node> {
    let json = file.trim_start_matches(BOM);
    if json.trim().is_empty() {
        return Ok(Node::Object(Fields::default()));
    }
    // Raw values are checked less strictly than those that are looked at later.
    serde_json::from_str::<Value>(json)?;
    serde_json::from_str(json).map(Node::Object)
}

/// `root` with the indentation, line endings and byte order mark of `file`.
pub(super) fn write_like(root: &Node, file: &str) -> serde_json::Result<String> {
    let indent = file.lines().find_map(|line| line.split_once('"')).map(|(indent, _)| indent);
    let indent = indent.filter(|indent| !indent.is_empty() && indent.trim().is_empty()).unwrap_or("  ");
    let mut json = Vec::from(if file.starts_with(BOM) { BOM } else { "" });
    let format = PrettyFormatter::with_indent(indent.as_bytes());
    root.serialize(&mut serde_json::Serializer::with_formatter(&mut json, format))?;
    if file.is_empty() || file.ends_with('\n') {
        json.push(b'\n');
    }
    let json = String::from_utf8_lossy(&json).replace("\r\n", "\n");
    Ok(if file.contains("\r\n") { json.replace('\n', "\r\n") } else { json })
}
