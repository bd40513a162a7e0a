//! Reading and editing a host's JSON settings.

use std::path::Path;

use governor_core::text::without_bom;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Value, json};

use crate::environment::{Error, read_if_present};

const BOM: &str = "\u{feff}";

/// The object in a text that may have comments. A blank text holds an empty one.
pub(crate) fn parse_lenient(text: &str) -> Result<Value, String> {
    let root = CstRootNode::parse(without_bom(text), &ParseOptions::default());
    match root.map_err(|error| error.to_string())?.to_serde_value().unwrap_or_else(|| json!({})) {
        object @ Value::Object(_) => Ok(object),
        _ => Err("it is not a JSON object".into()),
    }
}

/// The object in a file, or an empty one if there is no file.
pub(crate) fn read(path: &Path) -> Result<Value, Error> {
    parse_lenient(&read_if_present(path)?.unwrap_or_default())
        .map_err(|problem| Error::in_file(path, problem))
}

/// Sets the value at `path`, and makes the objects on the way.
pub(crate) fn set(settings: &mut Value, path: &[&str], value: Value) {
    let place = path.iter().fold(settings, |parent, key| {
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[key]
    });
    *place = value;
}

/// Whether any value at `path` is `wanted`. A step of `*` stands for every field or item.
pub(crate) fn holds(value: &Value, path: &[&str], wanted: &dyn Fn(&Value) -> bool) -> bool {
    match (path.split_first(), value) {
        (None, _) => wanted(value),
        (Some((&"*", rest)), Value::Array(items)) => items.iter().any(|item| holds(item, rest, wanted)),
        (Some((&"*", rest)), Value::Object(fields)) => {
            fields.values().any(|field| holds(field, rest, wanted))
        }
        (Some((&key, rest)), _) => value.get(key).is_some_and(|field| holds(field, rest, wanted)),
    }
}

/// A settings file that is being edited. What is not changed keeps its order, spelling and layout.
pub(crate) struct Document {
    root: CstRootNode,
    has_bom: bool,
}

impl Document {
    /// A blank file holds an empty object. Anything that the host would not parse is refused.
    pub(crate) fn parse(file: &str) -> Result<Self, String> {
        let json = without_bom(file);
        if !json.trim().is_empty() {
            serde_json::from_str::<serde_json::Map<_, _>>(json)
                .map_err(|error| format!("it does not parse as a JSON object: {error}"))?;
        }
        Self::parse_lenient(file)
    }

    /// As [`Document::parse`], for a host that allows comments.
    pub(crate) fn parse_lenient(file: &str) -> Result<Self, String> {
        let json = Some(without_bom(file)).filter(|json| !json.trim().is_empty()).unwrap_or("{}\n");
        let root = CstRootNode::parse(json, &ParseOptions::default()).map_err(|error| error.to_string())?;
        Ok(Self { root, has_bom: file.starts_with(BOM) })
    }

    /// Makes the changes that turn the object `before` into `after`, and leaves all other fields as they are.
    pub(crate) fn apply_changes(&self, before: &Value, after: &Value) {
        apply_changes(&self.root.object_value_or_set(), before, after);
    }

    pub(crate) fn value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    pub(crate) fn text(&self) -> String {
        format!("{}{}", if self.has_bom { BOM } else { "" }, self.root)
    }

    /// Sets a field of the top level.
    pub(crate) fn set(&self, key: &str, value: &Value) {
        field(&self.root.object_value_or_set(), key, &Value::Null).set_value(input(value));
    }

    /// Appends to the list at `section.key`, and makes the two if need be.
    pub(crate) fn append(&self, section: &str, key: &str, value: &Value) -> Result<(), String> {
        let object = field(&self.root.object_value_or_set(), section, &json!({})).object_value();
        let list = field(&object.ok_or_else(|| format!("`{section}` is not an object"))?, key, &json!([]))
            .array_value();
        list.as_ref()
            .map(|list: &CstArray| drop(list.append(input(value))))
            .ok_or_else(|| format!("`{section}.{key}` is not a list"))
    }

    /// Removes the values at `path` that are `unwanted`, and what that leaves empty. A step of `*` stands for every
    /// field or item.
    pub(crate) fn remove(&self, path: &[&str], unwanted: &dyn Fn(&Value) -> bool) {
        self.root.value().inspect(|root| _ = remove_within(root, path, unwanted));
    }
}

fn apply_changes(object: &CstObject, before: &Value, after: &Value) {
    let was_removed = |field: &CstObjectProp| {
        field.decoded_name().is_some_and(|key| before.get(&key).is_some() && after.get(&key).is_none())
    };
    object.properties().into_iter().filter(was_removed).for_each(CstObjectProp::remove);
    for (key, value) in after.as_object().into_iter().flatten().filter(|(key, value)| before[key] != **value)
    {
        let field = field(object, key, &json!({}));
        match field.object_value() {
            Some(inner) if value.is_object() => apply_changes(&inner, &before[key], value),
            _ => field.set_value(input(value)),
        }
    }
}

/// Returns whether `node` is to go too.
fn remove_within(node: &CstNode, path: &[&str], unwanted: &dyn Fn(&Value) -> bool) -> bool {
    if !node.to_serde_value().is_some_and(|value| holds(&value, path, unwanted)) {
        return false;
    }
    let Some((&step, rest)) = path.split_first() else { return true };
    if let Some(list) = node.as_array() {
        list.elements()
            .into_iter()
            .filter(|item| remove_within(item, rest, unwanted))
            .for_each(CstNode::remove);
        return list.elements().is_empty();
    }
    node.as_object().is_some_and(|object| {
        let on_path = object.properties().into_iter().filter(|field| step == "*" || is_named(field, step));
        let emptied =
            on_path.filter(|field| field.value().is_some_and(|value| remove_within(&value, rest, unwanted)));
        emptied.for_each(CstObjectProp::remove);
        object.properties().is_empty()
    })
}

/// The field with this key, which is added as `absent` if need be. Of two, JavaScript takes the last.
fn field(object: &CstObject, key: &str, absent: &Value) -> CstObjectProp {
    object
        .properties()
        .into_iter()
        .rfind(|field| is_named(field, key))
        .unwrap_or_else(|| object.append(key, input(absent)))
}

fn is_named(field: &CstObjectProp, key: &str) -> bool {
    field.decoded_name().is_some_and(|name| name == key)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
