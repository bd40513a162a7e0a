//! Where two requests first differ, in words. Cache marks, key order and the spelling of JSON make no difference.

use std::borrow::Cow;
use std::fmt;

use governor_core::canonical_json;
use governor_core::input::Role;

use crate::api::Section;
use crate::block::{Block, Content};
use crate::request::Request;

/// How much of two texts is shown on either side of their first difference.
const CONTEXT_BYTES: usize = 60;

/// The first difference between an earlier request and a later one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    /// Where it is.
    pub section: Section,
    /// What happened, such as "the tool `Read` was added".
    pub summary: String,
    /// The text around it in each request, if one text became another.
    pub excerpts: Option<[String; 2]>,
    /// How much of the earlier request's text precedes it, and so could still be read from the cache.
    pub bytes_before: u64,
    /// How much of that text is at or after it.
    pub bytes_after: u64,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)?;
        self.excerpts.iter().try_for_each(|[earlier, later]| write!(f, "\n- {earlier}\n+ {later}"))
    }
}

/// A block with its place, for people.
#[derive(Clone, Copy)]
struct Located<'a> {
    section: Section,
    /// The number of its element in its section, from 1.
    number: usize,
    role: Role,
    block: &'a Block,
}

impl Located<'_> {
    fn tool(&self) -> Option<&str> {
        match &self.block.content {
            Content::Tool(tool) => Some(&tool.name),
            _ => None,
        }
    }
}

impl fmt::Display for Located<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self.number;
        let what = match (&self.block.content, self.role) {
            (Content::Tool(tool), _) => return write!(f, "the tool `{}`", tool.name),
            _ if self.section == Section::System && self.role == Role::System => {
                return write!(f, "system block {number}");
            }
            (Content::Call(call), _) => return write!(f, "message {number} (a call of `{}`)", call.tool),
            (Content::Result(_), _) => "a tool result",
            (Content::Reasoning(_), _) => "reasoning",
            (_, Role::User) => "user",
            (_, Role::Assistant) => "assistant",
            _ => "system",
        };
        write!(f, "message {number} ({what})")
    }
}

impl Request {
    fn located(&self) -> Vec<Located<'_>> {
        let lists = self.elements.chunk_by(|one, next| one.section == next.section);
        let (mut located, mut has_begun) = (Vec::new(), false);
        for (placed, number) in lists.flat_map(|list| list.iter().zip(1..)) {
            let role = placed.element.role;
            has_begun |= role != Role::System;
            for block in &placed.element.blocks {
                // Some APIs keep their tools and their system prompt among the messages.
                let section = match block.content {
                    Content::Tool { .. } => Section::Tools,
                    _ if has_begun => Section::Messages,
                    _ => Section::System,
                };
                located.push(Located { section, number, role, block });
            }
        }
        located
    }

    /// What keeps this request from beginning with all of the `earlier` one, as a prompt cache needs it to.
    pub fn break_in_prefix(&self, earlier: &Self) -> Option<Difference> {
        self.compare(earlier, true, &|text| text.into())
    }

    /// The first difference of any kind from the `earlier` request, once `mask` has been applied to every text.
    pub fn difference(&self, earlier: &Self, mask: &dyn Fn(&str) -> Cow<'_, str>) -> Option<Difference> {
        self.compare(earlier, false, mask).or_else(|| self.other_setting(earlier, mask))
    }

    fn compare(
        &self,
        earlier: &Self,
        may_grow: bool,
        mask: &dyn Fn(&str) -> Cow<'_, str>,
    ) -> Option<Difference> {
        let (old, new) = (earlier.located(), self.located());
        let is_same = |one: &Located<'_>, other: &Located<'_>| {
            let same_text = || mask(&one.block.content.text()) == mask(&other.block.content.text());
            one.role == other.role && (one.block.digest == other.block.digest || same_text())
        };
        let same_model = self.model == earlier.model;
        let same = old.iter().zip(&new).take_while(|(old, new)| same_model && is_same(old, new)).count();
        let has = |list: &[Located<'_>], tool: &str| list.iter().any(|located| located.tool() == Some(tool));
        let comes_next =
            |list: &[Located<'_>], block| list.get(same + 1).is_some_and(|next| is_same(next, block));
        let changed = |located: &Located<'_>, how: &str| (located.section, format!("{located} {how}"), None);
        let (section, summary, excerpts) = match (old.get(same), new.get(same)) {
            _ if !same_model => {
                (Section::Model, format!("the model changed from {} to {}", earlier.model, self.model), None)
            }
            (None, None) => return None,
            (None, Some(_)) if may_grow => return None,
            (None, Some(added)) => changed(added, "was added"),
            (Some(gone), None) => changed(gone, "was removed, with all that followed it"),
            (_, Some(added)) if added.tool().is_some_and(|tool| !has(&old, tool)) => {
                changed(added, "was added")
            }
            (Some(gone), _) if gone.tool().is_some_and(|tool| !has(&new, tool)) => {
                changed(gone, "was removed")
            }
            (Some(was), Some(is)) if was.tool() != is.tool() => {
                (Section::Tools, format!("the tools were reordered: {is} now stands where {was} stood"), None)
            }
            (Some(was), Some(added)) if comes_next(&new, was) => changed(added, "was added"),
            (Some(gone), Some(is)) if comes_next(&old, is) => changed(gone, "was removed"),
            (Some(was), Some(is)) => {
                let [was_text, is_text] = [was, is].map(|located| located.block.content.text());
                (was.section, format!("{was} changed"), Some(excerpts(&mask(&was_text), &mask(&is_text))))
            }
        };
        let bytes =
            |list: &[Located<'_>]| list.iter().map(|located| located.block.content.text().len() as u64).sum();
        Some(Difference {
            section,
            summary,
            excerpts,
            bytes_before: bytes(&old[..same]),
            bytes_after: bytes(&old[same..]),
        })
    }

    fn other_setting(&self, earlier: &Self, mask: &dyn Fn(&str) -> Cow<'_, str>) -> Option<Difference> {
        let value = |request: &Self, name: &str| {
            let (_, json) = request.settings.iter().find(|(other, _)| other == name)?;
            Some(mask(&canonical_json(json.parse().ok()?)).into_owned())
        };
        earlier.settings.iter().chain(&self.settings).find_map(|(name, _)| {
            let [was, is] =
                [earlier, self].map(|request| value(request, name).unwrap_or_else(|| "null".into()));
            (was != is).then(|| Difference {
                section: Section::Settings,
                summary: format!("the field `{name}` changed"),
                excerpts: Some(excerpts(&was, &is)),
                bytes_before: 0,
                bytes_after: 0,
            })
        })
    }
}

/// The parts of two texts around their first difference, each on one line.
fn excerpts(one: &str, other: &str) -> [String; 2] {
    let same = one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
    [one, other].map(|text| {
        let start = text.floor_char_boundary(same.saturating_sub(CONTEXT_BYTES));
        let end = text.ceil_char_boundary((same + CONTEXT_BYTES).min(text.len()));
        let cut = |is_cut| if is_cut { "…" } else { "" };
        format!("{}{}{}", cut(start > 0), text[start..end].replace('\n', "\\n"), cut(end < text.len()))
    })
}
