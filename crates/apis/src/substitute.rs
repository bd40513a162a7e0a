//! Giving a request the start of another, so that the provider finds that start in its cache and accepts its reasoning.

use governor_core::input::Role;

use crate::api::{Api, CacheMarks, Section};
use crate::arguments::in_whole_arguments;
use crate::cache_marks;
use crate::items::Placed;
use crate::json::{Json, Rewrite, Splice, splice, with_member, with_strings};
use crate::request::Request;

const SECTIONS: [Section; 3] = [Section::Tools, Section::System, Section::Messages];
/// OpenAI looks for a cached prompt on the machines that this field leads to.
const CACHE_KEY: &str = "prompt_cache_key";

/// How much of an earlier request a later one repeats, in each section.
#[derive(Debug, Clone, Copy)]
pub struct SharedStart([Shared; SECTIONS.len()]);

#[derive(Debug, Clone, Copy)]
struct Shared {
    /// How many elements the earlier request has.
    earlier: usize,
    /// How many of them begin the later one.
    repeated: usize,
}

impl Request {
    fn section(&self, section: Section) -> impl Iterator<Item = &Placed> {
        self.elements.iter().filter(move |placed| placed.section == section)
    }

    /// This request's `body` with its texts rewritten. Of the model's own, only the arguments of calls are, because its
    /// reasoning is signed.
    pub fn with_texts_rewritten(&self, body: &str, rewrite: Rewrite<'_>) -> String {
        let mut changes = Vec::new();
        for placed in &self.elements {
            let json = &body[placed.span.clone()];
            if placed.element.role == Role::Assistant {
                changes.extend(in_whole_arguments(body, json, rewrite));
            } else if let Some(rewritten) = with_strings(json, rewrite) {
                changes.push((placed.span.clone(), Some(rewritten)));
            }
        }
        splice(body, changes).into_owned()
    }

    /// How much of the `earlier` request this one begins with.
    pub fn shared_start(&self, earlier: &Self) -> SharedStart {
        let digests =
            |placed: &Placed| Vec::from_iter(placed.element.blocks.iter().map(|block| block.digest));
        SharedStart(SECTIONS.map(|section| {
            let pairs = self.section(section).zip(earlier.section(section));
            let repeated = pairs.take_while(|(own, other)| digests(own) == digests(other)).count();
            Shared { earlier: earlier.section(section).count(), repeated }
        }))
    }

    /// This request's `body`, with the elements of `other` in place of those that it shares with an earlier request.
    /// That earlier request must say the same as `other`. An element keeps the cache mark that it has in this
    /// request, if the two have equally many.
    pub fn with_start_of(&self, body: &str, shared: SharedStart, other: &Self, other_body: &str) -> String {
        let mut changes: Vec<Splice> = Vec::new();
        for (section, shared) in SECTIONS.into_iter().zip(shared.0) {
            let own: Vec<_> = self.section(section).take(shared.repeated).collect();
            let others: Vec<_> =
                other.section(section).map(|placed| &other_body[placed.span.clone()]).collect();
            if others.len() == shared.earlier {
                // An element without blocks is for the provider, and not for the model.
                let pairs = own.iter().zip(others).filter(|(own, _)| !own.element.blocks.is_empty());
                changes.extend(
                    pairs.map(|(own, other)| (own.span.clone(), Some(with_marks_of(self.api, own, other)))),
                );
            } else if let [first, .., last] | [first @ last] = own[..]
                && section == Section::Messages
                && shared.repeated == shared.earlier
                && !self.is_fixed
            {
                let unmarked: Vec<_> = others.into_iter().map(cache_marks::removed).collect();
                changes.push((first.span.start..last.span.end, Some(unmarked.join(","))));
            }
        }
        let body = splice(body, changes).into_owned();
        let cache_key = Json(other_body).object().ok().and_then(|fields| fields.get(CACHE_KEY));
        cache_key.and_then(|key| with_member(&body, &[CACHE_KEY], key.0)).unwrap_or(body)
    }
}

/// The element `other`, with a cache mark if `own` has one. A request may have only a few.
fn with_marks_of(api: &dyn Api, own: &Placed, other: &str) -> String {
    let unmarked = cache_marks::removed(other);
    let Some(&(_, seconds)) = own.element.cache_marks.first() else { return unmarked };
    // Gateways take Anthropic's marks in other APIs too.
    let form = api.facts().cache_marks.unwrap_or(CacheMarks::Members);
    let marked = match own.section {
        Section::Messages => cache_marks::marked_message(form, &unmarked, seconds),
        _ => cache_marks::marked(form, Json(&unmarked), seconds),
    };
    marked.unwrap_or(unmarked)
}
