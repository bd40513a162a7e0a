//! Where two requests first differ, in words. Cache marks, key order and the spelling of JSON make no difference.

use std::fmt;

use crate::api::Section;
use crate::parts::Part;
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

impl Request {
    /// What keeps this request from beginning with all of the `earlier` one, as a prompt cache needs it to.
    pub fn break_in_prefix(&self, earlier: &Self) -> Option<Difference> {
        let old = earlier.parts();
        let new = self.parts();
        let is_same =
            |one: &Part<'_>, other: &Part<'_>| one.role == other.role && one.digest() == other.digest();
        let same_model = self.model == earlier.model;
        let same = old.iter().zip(&new).take_while(|(old, new)| same_model && is_same(old, new)).count();
        let has = |list: &[Part<'_>], tool: &str| list.iter().any(|part| part.tool() == Some(tool));
        let comes_next =
            |list: &[Part<'_>], block| list.get(same + 1).is_some_and(|next| is_same(next, block));
        let changed = |part: &Part<'_>, how: &str| (part.section, format!("{part} {how}"), None);
        let (section, summary, excerpts) = match (old.get(same), new.get(same)) {
            _ if !same_model => {
                (Section::Model, format!("the model changed from {} to {}", earlier.model, self.model), None)
            }
            (None, _) => return None,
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
                (was.section, format!("{was} changed"), Some(excerpts(&was.text(), &is.text())))
            }
        };
        let bytes = |list: &[Part<'_>]| list.iter().map(|part| part.text().len() as u64).sum();
        Some(Difference {
            section,
            summary,
            excerpts,
            bytes_before: bytes(&old[..same]),
            bytes_after: bytes(&old[same..]),
        })
    }
}

/// The parts of two texts around their first difference, each on one line.
pub fn excerpts(one: &str, other: &str) -> [String; 2] {
    let same = one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
    [one, other].map(|text| {
        let start = text.floor_char_boundary(same.saturating_sub(CONTEXT_BYTES));
        let end = text.ceil_char_boundary((same + CONTEXT_BYTES).min(text.len()));
        let cut = |is_cut| if is_cut { "…" } else { "" };
        format!("{}{}{}", cut(start > 0), text[start..end].replace('\n', "\\n"), cut(end < text.len()))
    })
}
