//! The messages of an edited request: the host's own, new ones, and joined ones.

use std::borrow::Cow;
use std::collections::BTreeMap;

use governor_core::input::Role;

use crate::api::ApiFacts;
use crate::block::{Content, Element};
use crate::json::{Json, quoted};

/// Whom a provider takes a message to be from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Speaker {
    System,
    User,
    /// The message ends with a tool's result.
    Tool,
    Assistant,
}

impl Speaker {
    pub(super) fn of(element: &Element) -> Self {
        match (element.role, element.blocks.last().map(|block| &block.content)) {
            (_, Some(Content::Result(_))) => Self::Tool,
            (Role::User, _) => Self::User,
            (Role::Assistant, _) => Self::Assistant,
            _ => Self::System,
        }
    }
}

/// One message of the edited request.
#[derive(Debug)]
pub(super) struct Message<'a> {
    pub speaker: Speaker,
    pub json: Cow<'a, str>,
    /// The element in whose place it is written.
    pub place: usize,
    /// It is that element, and not a new message.
    pub is_hosts: bool,
    pub begins_turn: bool,
    /// It only changes a setting.
    pub is_setting: bool,
}

impl<'a> Message<'a> {
    pub(super) fn of_host(element: &Element, place: usize, json: Cow<'a, str>) -> Self {
        Self {
            speaker: Speaker::of(element),
            json,
            place,
            is_hosts: true,
            begins_turn: false,
            is_setting: element.is_setting,
        }
    }

    pub(super) fn user(form: ApiFacts, place: usize, text: &str) -> Self {
        Self::new(Speaker::User, form, place, text)
    }

    pub(super) fn new(speaker: Speaker, form: ApiFacts, place: usize, text: &str) -> Self {
        let role = if speaker == Speaker::Assistant { form.assistant } else { "user" };
        let text = quoted(text);
        let content = if form.text_type.is_some() { text } else { format!("[{}]", text_part(form, &text)) };
        let json = format!(r#"{{"role":"{role}","{}":{content}}}"#, form.content).into();
        Self { speaker, json, place, is_hosts: false, begins_turn: false, is_setting: false }
    }

    /// Whether the host had `next` right after it too.
    pub(super) fn was_before(&self, next: &Self) -> bool {
        self.is_hosts && next.is_hosts && self.place + 1 == next.place
    }

    /// Whether it has this member.
    pub(super) fn has(&self, name: &str) -> bool {
        Json(&self.json).object().is_ok_and(|members| members.get(name).is_some())
    }

    /// Whether the provider shows it only until the next user message.
    pub(super) fn expires(&self) -> bool {
        let clear_at = Json(&self.json).object().ok().and_then(|members| members.string("clear_at"));
        clear_at.is_some_and(|when| when != "never")
    }

    /// One message with the parts of both, and the other members of either. `None` if one is no plain message.
    pub(super) fn joined(&self, next: &Self, form: ApiFacts) -> Option<Self> {
        let mut contents = Vec::new();
        let mut others = BTreeMap::new();
        for message in [self, next] {
            let mut members = Json(&message.json).object().ok()?;
            members.get("role")?;
            contents.push(members.get(form.content)?);
            members.take_elements(form.content).ok()?;
            others.extend(members.0.into_iter().map(|(name, value)| (name.0, value.0)));
        }
        let content = match contents[..] {
            [one, other] if form.prefers_strings && one.is_string() && other.is_string() => {
                format!("{}\\n\\n{}", &one.0[..one.0.len() - 1], &other.0[1..])
            }
            _ => {
                let parts = contents.into_iter().flat_map(|content| content.elements().unwrap_or_default());
                let parts = parts
                    .map(|part| if part.is_string() { text_part(form, part.0) } else { part.0.to_owned() });
                format!("[{}]", parts.collect::<Vec<_>>().join(","))
            }
        };
        let others: String = others.iter().map(|(name, value)| format!("{name}:{value},")).collect();
        let json = format!(r#"{{{others}"{}":{content}}}"#, form.content).into();
        Some(Self { json, ..*next })
    }
}

fn text_part(form: ApiFacts, quoted_text: &str) -> String {
    let kind = form.text_type.map(|kind| format!(r#""type":"{kind}","#)).unwrap_or_default();
    format!(r#"{{{kind}"text":{quoted_text}}}"#)
}
