//! All the ways in which a request differs from a recorded one.

use std::collections::BTreeMap;

use governor_apis::{Part, PartKind, Request, Section, excerpts};
use governor_core::text::Digest;
use similar::{Algorithm, DiffTag};

use super::likeness::{Key, Likeness};

/// One difference.
pub(super) struct Difference {
    pub subject: Subject,
    /// It is the same in each later request that repeats this difference.
    pub identity: Digest,
    pub description: String,
}

/// What differs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Model,
    /// The tools, the system prompt, a setting, or other text of the host's.
    Setup,
    /// A prompt, a reply, or which results there are.
    Conversation,
    /// The text of a result.
    Result,
}

/// A request beside a recorded one.
#[derive(Default)]
pub(super) struct Comparison {
    pub differences: Vec<Difference>,
    /// How many parts of the conversation are alike.
    pub parts_in_common: usize,
    /// The recorded and the present text of the latest parts that stand in the same place, if they are not equal.
    pub counterparts: Vec<(String, String)>,
}

impl Comparison {
    pub(super) fn of(recorded: &Request, present: &Request, likeness: &mut Likeness) -> Self {
        let mut comparison = Self::default();
        if recorded.model != present.model {
            let description = format!("the model changed from {} to {}", recorded.model, present.model);
            comparison.add(Subject::Model, &description.clone(), description);
        }
        let (old, old_keys) = likeness.keyed(recorded);
        let (new, new_keys) = likeness.keyed(present);
        let last_reply = new.iter().rposition(|part| part.kind() == PartKind::Reply).unwrap_or(0);
        for operation in similar::capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys) {
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            let mut added: Vec<_> = new_range.collect();
            for was in old_range {
                let is_counterpart =
                    |&is: &usize| (old[was].kind(), old[was].tool()) == (new[is].kind(), new[is].tool());
                let Some(is) = added.iter().position(is_counterpart).map(|index| added.remove(index)) else {
                    comparison.add_lone(&old[was], old_keys[was], "was removed");
                    continue;
                };
                if is >= last_reply && old[was].digest() != new[is].digest() {
                    comparison.counterparts.push((old[was].text().into(), new[is].text().into()));
                }
                if tag == DiffTag::Equal {
                    comparison.parts_in_common += usize::from(new[is].section == Section::Messages);
                } else {
                    comparison.add_change(&old[was], &new[is], [old_keys[was], new_keys[is]], likeness);
                }
            }
            for is in added {
                comparison.add_lone(&new[is], new_keys[is], "was added");
            }
        }
        comparison.add_fields(recorded, present, likeness);
        comparison
    }

    /// The comparison of two bodies that were not both understood.
    pub(super) fn of_bodies(recorded: &str, present: &str, likeness: &Likeness) -> Self {
        let mut comparison = Self::default();
        let [recorded, present] = [recorded, present].map(|body| likeness.plain(body, PartKind::Host));
        if recorded != present {
            let description = "its body is another, and one of the two is not understood".to_owned();
            comparison.add(Subject::Conversation, &present, description);
        }
        comparison
    }

    fn add(&mut self, subject: Subject, identity: &str, description: String) {
        self.differences.push(Difference { subject, identity: Digest::of(identity), description });
    }

    fn add_lone(&mut self, part: &Part<'_>, key: Key, how: &str) {
        let subject = if part.kind() == PartKind::Host { Subject::Setup } else { Subject::Conversation };
        self.add(subject, &format!("{} {how}", key.1), format!("{part} {how}"));
    }

    fn add_change(&mut self, was: &Part<'_>, is: &Part<'_>, keys: [Key; 2], likeness: &Likeness) {
        let subject = match is.kind() {
            PartKind::Host | PartKind::Reminder => Subject::Setup,
            PartKind::Prompt | PartKind::Reply => Subject::Conversation,
            PartKind::Result => Subject::Result,
        };
        let [was_text, is_text] = [was, is].map(|part| likeness.plain(&part.text(), part.kind()));
        self.add(subject, &format!("{} {}", keys[0].1, keys[1].1), changed(was, &was_text, &is_text));
    }

    fn add_fields(&mut self, recorded: &Request, present: &Request, likeness: &Likeness) {
        let mut fields = BTreeMap::<_, [Option<String>; 2]>::new();
        for (side, request) in [recorded, present].into_iter().enumerate() {
            for (name, value) in request.other_fields() {
                fields.entry(name).or_default()[side] = Some(likeness.plain(&value, PartKind::Host));
            }
        }
        for (name, [was, is]) in fields.into_iter().filter(|(_, [was, is])| was != is) {
            let [was, is] = [was, is].map(|value| value.unwrap_or_else(|| "null".to_owned()));
            self.add(Subject::Setup, name, changed(&format_args!("the field `{name}`"), &was, &is));
        }
    }
}

fn changed(what: &dyn std::fmt::Display, was: &str, is: &str) -> String {
    let [was, is] = excerpts(was, is);
    format!("{what} changed\n- {was}\n+ {is}")
}
