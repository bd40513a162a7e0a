//! All the ways in which a request differs from a recorded one.

use std::collections::BTreeMap;

use governor_apis::{Part, PartKind, Request, Section, excerpts};
use governor_core::text::Digest;
use similar::{Algorithm, DiffTag};

use super::likeness::{Key, Likeness};
use super::masks;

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
    /// A call that worked has failed now, so the files may not be as they were.
    Outcome,
}

impl Subject {
    fn of(part: &Part<'_>) -> Self {
        match part.kind() {
            PartKind::Host | PartKind::Reminder => Self::Setup,
            PartKind::Prompt | PartKind::Reply => Self::Conversation,
            PartKind::Result => Self::Result,
        }
    }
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
        likeness.learn_secrets(recorded, present);
        let (old, old_keys) = likeness.of_recorded(recorded);
        let (new, new_keys) = likeness.of_present(present);
        let offers = |request: &Request, tool: &str| request.tools().any(|offered| offered.name == tool);
        let has_failed_now = |was: &Part<'_>, is: &Part<'_>| {
            let has_lost_tool =
                is.call().is_some_and(|(tool, _)| offers(recorded, tool) && !offers(present, tool));
            has_lost_tool || (is.is_error() && !was.is_error())
        };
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
                    let subject = if has_failed_now(&old[was], &new[is]) {
                        Subject::Outcome
                    } else {
                        Subject::of(&new[is])
                    };
                    let identity = format!("{} {}", old_keys[was].1, new_keys[is].1);
                    comparison.add(subject, &identity, describe_change(&old[was], &new[is], likeness));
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
        let [recorded, present] =
            [recorded, &likeness.in_recorded_names(present)].map(|body| likeness.plain(body, PartKind::Host));
        if recorded != present {
            let description = "its body is another, and one of the two is not understood".to_owned();
            comparison.add(Subject::Conversation, &present, description);
        }
        comparison
    }

    /// Whether the request goes to another model than the recorded one.
    pub(super) fn has_other_model(&self) -> bool {
        self.differences.iter().any(|difference| difference.subject == Subject::Model)
    }

    /// Whether the two have the same prompts, replies and calls.
    pub(super) fn is_same_conversation(&self) -> bool {
        self.differences.iter().all(|difference| difference.subject != Subject::Conversation)
    }

    /// The first difference that keeps a request from getting its recorded reply, unless the replay is loose.
    pub(super) fn first_obstacle(&self, is_second_try: bool) -> Option<&Difference> {
        self.differences.iter().find(|difference| match difference.subject {
            _ if !is_second_try => true,
            // The model will get the recorded result.
            Subject::Result | Subject::Model => false,
            // A host has other prompts and tools for another model.
            Subject::Setup => !self.has_other_model(),
            Subject::Conversation | Subject::Outcome => true,
        })
    }

    fn add(&mut self, subject: Subject, identity: &str, description: String) {
        self.differences.push(Difference { subject, identity: Digest::of(identity), description });
    }

    fn add_lone(&mut self, part: &Part<'_>, key: Key, how: &str) {
        let subject = if part.kind() == PartKind::Host { Subject::Setup } else { Subject::Conversation };
        self.add(subject, &format!("{} {how}", key.1), format!("{part} {how}"));
    }

    fn add_fields(&mut self, recorded: &Request, present: &Request, likeness: &Likeness) {
        let mut fields = BTreeMap::<_, [Option<String>; 2]>::new();
        for (name, value) in recorded.other_fields() {
            fields.entry(name).or_default()[0] = Some(likeness.plain(&value, PartKind::Host));
        }
        for (name, value) in present.other_fields() {
            fields.entry(name).or_default()[1] =
                Some(likeness.plain(&likeness.in_recorded_names(&value), PartKind::Host));
        }
        for (name, [was, is]) in fields.into_iter().filter(|(_, [was, is])| was != is) {
            let [was, is] = [was, is].map(|value| value.unwrap_or_else(|| "null".to_owned()));
            self.add(Subject::Setup, name, changed(&format_args!("the field `{name}`"), &was, &is));
        }
    }
}

fn describe_change(was: &Part<'_>, is: &Part<'_>, likeness: &Likeness) -> String {
    let was_text = likeness.plain(&was.text(), was.kind());
    // The present text may have the secret where the recorded one has a mask.
    if masks::is_in(&was_text) {
        return format!("{was} changed. It is not shown, because it has masked keys");
    }
    changed(was, &was_text, &likeness.plain(&likeness.part_in_recorded_names(is), is.kind()))
}

fn changed(what: &dyn std::fmt::Display, was: &str, is: &str) -> String {
    let [was, is] = excerpts(was, is);
    format!("{what} changed\n- {was}\n+ {is}")
}
