//! Finding places in JSON text and changing them, so that all else keeps its order and its spelling.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use governor_core::canonical_json;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// A parsed value takes some thirty times the two bytes of a short one, so no more than these are parsed at once.
const MAX_VALUES: usize = 200_000;
/// How far down a text with more values is searched for the part that has them.
const MAX_SPLIT_DEPTH: u8 = 8;

/// A range of bytes in a JSON text.
pub(crate) type Span = Range<usize>;

/// Why a body is not a request of its API. It quotes none of the body.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub(crate) &'static str);

impl From<serde_json::Error> for Unreadable {
    fn from(error: serde_json::Error) -> Self {
        Self(if error.is_data() {
            "its JSON does not have the shape of this API"
        } else {
            "it is not valid JSON"
        })
    }
}

/// Where `part`, which was borrowed from `whole`, lies in it.
pub(crate) fn span_of(part: &str, whole: &str) -> Span {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// A JSON value that has not been parsed yet, and so still knows its place in the text.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Json<'a>(pub &'a str);

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(raw.get()))
    }
}

impl<'a> Json<'a> {
    pub(crate) fn parse<T: Deserialize<'a>>(self) -> Result<T, Unreadable> {
        Ok(serde_json::from_str(self.0)?)
    }

    pub(crate) fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub(crate) fn is_list(self) -> bool {
        self.0.starts_with('[')
    }

    /// The elements of a list. Any other value is its own only element.
    pub(crate) fn elements(self) -> Result<Vec<Self>, Unreadable> {
        let elements = if self.is_list() { self.parse()? } else { vec![self] };
        (elements.len() <= MAX_VALUES).then_some(elements).ok_or(Unreadable("a list in it is too long"))
    }

    /// The value, parsed. A part with too many values in it becomes a string that holds its JSON.
    pub(crate) fn value(self) -> Result<Value, Unreadable> {
        self.value_within(&mut { MAX_VALUES }, MAX_SPLIT_DEPTH)
    }

    fn value_within(self, room: &mut usize, depth: u8) -> Result<Value, Unreadable> {
        // Each value but the first follows one of these. Those in strings only make the count too high.
        let most = memchr::memchr3_iter(b',', b'[', b'{', self.0.as_bytes()).take(*room + 1).count();
        if most <= *room || self.is_string() {
            *room -= if self.is_string() { 0 } else { most };
            return self.parse();
        }
        let members = if self.is_list() { None } else { Some(self.object()?.0) };
        let values = members
            .as_ref()
            .map_or_else(|| self.parse(), |all| Ok(all.iter().map(|member| member.1).collect()));
        let values: Vec<Self> = values?;
        let Some((left, depth)) = room.checked_sub(values.len()).zip(depth.checked_sub(1)) else {
            return Ok(self.0.into());
        };
        *room = left;
        let values = values.into_iter().map(|value| value.value_within(room, depth));
        match members {
            None => values.collect(),
            Some(members) => members
                .iter()
                .zip(values)
                .map(|((name, _), value)| Ok((name.parse::<String>()?, value?)))
                .collect(),
        }
    }

    pub(crate) fn object(self) -> Result<Object<'a>, Unreadable> {
        self.parse()
    }

    /// The value in one spelling, without the fields that differ from run to run.
    pub(crate) fn identity(self) -> Result<String, Unreadable> {
        self.canonical_without(|name| matches!(name, "id" | "cache_control") || name.starts_with("internal_"))
    }

    /// The value in one spelling, without these fields.
    pub(crate) fn canonical_without(self, is_left_out: impl Fn(&str) -> bool) -> Result<String, Unreadable> {
        let mut value = self.value()?;
        if let Value::Object(fields) = &mut value {
            fields.retain(|name, _| !is_left_out(name));
        }
        Ok(canonical_json(value))
    }
}

/// The members of an object, each as its quoted name and its value.
#[derive(Debug, Default)]
pub struct Object<'a>(pub(crate) Vec<(Json<'a>, Json<'a>)>);

impl<'a> Object<'a> {
    fn member(&self, name: &str) -> Option<&(Json<'a>, Json<'a>)> {
        self.0.iter().rfind(|(key, value)| key.0[1..key.0.len() - 1] == *name && value.0 != "null")
    }

    /// The value of a member. One that is null counts as absent.
    pub(crate) fn get(&self, name: &str) -> Option<Json<'a>> {
        self.member(name).map(|(_, value)| *value)
    }

    /// A member that must be there.
    pub(crate) fn require(&self, name: &str) -> Result<Json<'a>, Unreadable> {
        self.get(name).ok_or(Unreadable("a field that this API requires is missing"))
    }

    /// The text of a member that is a string.
    pub(crate) fn string(&self, name: &str) -> Option<String> {
        self.get(name)?.parse().ok()
    }

    /// The elements of a member, or none if it is absent.
    pub(crate) fn elements(&self, name: &str) -> Result<Vec<Json<'a>>, Unreadable> {
        self.get(name).map_or(Ok(Vec::new()), Json::elements)
    }

    /// Removes a member and returns its elements, or none if it is absent.
    pub(crate) fn take_elements(&mut self, name: &str) -> Result<Vec<Json<'a>>, Unreadable> {
        let elements = self.elements(name);
        self.0.retain(|(key, _)| key.0[1..key.0.len() - 1] != *name);
        elements
    }

    /// The value of the first of these members that is a whole number.
    pub(crate) fn number(&self, names: &[&str]) -> Option<u64> {
        names.iter().find_map(|name| self.get(name)?.parse().ok())
    }

    /// The place of a member with its name, in the `whole` text that this object is a part of.
    pub(crate) fn member_span(&self, name: &str, whole: &str) -> Option<Span> {
        self.member(name).map(|(key, value)| span_of(key.0, whole).start..span_of(value.0, whole).end)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Object)
            }
        }
        deserializer.deserialize_map(Members)
    }
}

/// A change to a JSON text: new JSON for a span, or `None` to remove that element or member with its comma.
pub(crate) type Splice = (Span, Option<String>);

/// `text` with the changes made. A change inside an earlier one is passed over.
pub(crate) fn splice(text: &str, mut changes: Vec<Splice>) -> Cow<'_, str> {
    if changes.is_empty() {
        return text.into();
    }
    changes.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
    let mut changed = String::with_capacity(text.len());
    let mut done = 0;
    for (span, replacement) in changes {
        let Some(before) = text.get(done..span.start) else { continue };
        changed += before;
        done = span.end;
        if let Some(replacement) = replacement {
            changed += &replacement;
        } else if let Some(earlier) = changed.trim_end().strip_suffix(',') {
            changed.truncate(earlier.len());
        } else if let Some(rest) = text[done..].trim_start().strip_prefix(',') {
            done = text.len() - rest.trim_start().len();
        }
    }
    changed += &text[done..];
    changed.shrink_to_fit();
    changed.into()
}

/// The `object` with this JSON at the `path` of members, which are added at the end where they are lacking.
pub(crate) fn with_member(object: &str, path: &[&str], value: &str) -> Option<String> {
    let Some((name, rest)) = path.split_first() else { return Some(value.to_owned()) };
    let members = Json(object).object().ok()?;
    let found = members.0.iter().rfind(|(key, _)| key.0[1..key.0.len() - 1] == **name).map(|(_, old)| old.0);
    let inner = with_member(found.filter(|old| old.starts_with('{')).unwrap_or("{}"), rest, value)?;
    let end = object.rfind('}')?;
    let comma = if members.0.is_empty() { "" } else { "," };
    let change = match found {
        Some(old) => (span_of(old, object), Some(inner)),
        None => (end..end, Some(format!("{comma}{}:{inner}", quoted(name)))),
    };
    Some(splice(object, vec![change]).into_owned())
}

/// Gives another text in place of one, or `None` to leave it as it is.
pub type Rewrite<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A JSON text with each of its strings rewritten; `None` if none of them changes.
pub(crate) fn with_strings(json: &str, rewrite: Rewrite<'_>) -> Option<String> {
    let mut changes = Vec::new();
    let mut done = 0;
    while let Some(start) = json[done..].find('"').map(|offset| done + offset) {
        let literal = Json::deserialize(&mut serde_json::Deserializer::from_str(&json[start..])).ok()?;
        done = start + literal.0.len();
        if let Some(text) = literal.parse::<String>().ok().and_then(|text| rewrite(&text)) {
            changes.push((start..done, Some(quoted(&text))));
        }
    }
    (!changes.is_empty()).then(|| splice(json, changes).into_owned())
}

/// The value in `text`, if that is JSON. See [`Json::value`].
pub(crate) fn parse_value(text: &str) -> Option<Value> {
    Json(text.trim()).value().ok()
}

/// `text` as a JSON string.
pub(crate) fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("a string is always valid JSON")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_elements_can_be_removed_and_the_others_keep_their_spelling() {
        let text = "[ 1.50, 2e0 ,\n\"\\u0041\" ]";
        let elements = Json(text).elements().unwrap();
        for chosen in 0..8 {
            let is_removed = |index: &usize| chosen >> index & 1 == 1;
            let removals = (0..3).filter(is_removed).map(|index| (span_of(elements[index].0, text), None));
            let changed = splice(text, removals.collect());
            let left: Vec<_> = Json(&changed).elements().unwrap().iter().map(|element| element.0).collect();
            let expected: Vec<_> =
                (0..3).filter(|index| !is_removed(index)).map(|index| elements[index].0).collect();
            assert_eq!(left, expected, "{changed}");
        }
    }

    #[test]
    fn only_the_part_with_too_many_values_stays_text() {
        let ones = format!("[{}1]", "1,".repeat(MAX_VALUES));
        let commas = ",".repeat(2 * MAX_VALUES);
        let text =
            format!(r#"{{"usage": {{"input": 3}}, "said": "{commas}", "calls": [{{"input": {ones}}}]}}"#);
        let expected = serde_json::json!({"usage": {"input": 3}, "said": commas, "calls": [{"input": ones}]});
        assert!(Json(&text).value() == Ok(expected));
    }

    #[test]
    fn a_member_is_removed_with_its_name() {
        let text = r#"{"id": "a", "type": "b"}"#;
        let member = Json(text).object().unwrap().member_span("id", text).unwrap();
        assert_eq!(splice(text, vec![(member, None)]), r#"{"type": "b"}"#);
    }
}
