//! Every text that a session's context has held, and what became of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use governor_core::Tokens;
use governor_core::decision::Rule;
use governor_core::state::{ItemKind, ViewItem};
use governor_core::text::TextRef;
use serde::Serialize;

use super::audit::Audit;
use super::pass::tracker::{ContextTracker, defined_tool, key_of};
use crate::labels::excerpt;
use crate::search::HitKind;

const LABEL_CHARS: usize = 80;

/// A message, the arguments of a call, a result or a summary.
#[derive(Debug, Clone)]
pub struct ContextText {
    /// The event that brought it.
    pub seq: u64,
    /// What it is.
    pub kind: HitKind,
    /// The tool of a call, a result or a tool's definition.
    pub tool: Option<String>,
    /// A few words that say what it is, if the text is at hand.
    pub label: Option<String>,
    /// The text.
    pub text: TextRef,
    /// Its size.
    pub size: Tokens,
    /// What became of it.
    pub fate: Fate,
}

/// What became of a text. In a session that was not governed, the governor's part of this is only proposed.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fate {
    /// The events at which the governor evicted or condensed it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<(u64, Rule)>,
    /// The rule that keeps it out of the context at the end of the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_by: Option<Rule>,
    /// It is condensed, but the outline has it word for word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_quoted: bool,
    /// The host itself has removed it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_gone: bool,
}

impl Audit<'_> {
    /// The texts of the host, in the order in which they came.
    pub fn context_texts(&self) -> Vec<ContextText> {
        let mut context = ContextTracker::new(self);
        let mut items = BTreeMap::<_, (ViewItem, Fate)>::new();
        for step in &self.steps {
            for change in context.advance(step) {
                let Some(item) = change.after.as_ref().or(change.before.as_ref()) else { continue };
                let (_, fate) = items.entry(key_of(item)).or_insert_with(|| (item.clone(), Fate::default()));
                let evicted = item.shortened_by().filter(|rule| *rule == Rule::Evict);
                let hidden_by = if item.is_condensed() { Some(Rule::Condense) } else { evicted };
                if hidden_by != fate.hidden_by {
                    fate.left.extend(hidden_by.map(|rule| (step.seq, rule)));
                }
                fate.hidden_by = hidden_by;
                fate.is_gone = change.after.is_none();
            }
        }
        let outline = self.end.outline().and_then(|outline| self.text(&outline.text?)).unwrap_or_default();
        for (item, fate) in items.values_mut() {
            if fate.hidden_by == Some(Rule::Condense)
                && matches!(item.kind, ItemKind::User | ItemKind::Assistant)
            {
                let text = item.text.and_then(|text| self.text(&text));
                fate.is_quoted = text.is_some_and(|text| outline.contains(text.trim()));
            }
        }
        items.into_values().flat_map(|(item, fate)| self.texts_of(&item, &fate).unwrap_or_default()).collect()
    }

    /// A text of this session, unless it was forgotten or the audit is without text.
    pub fn quote(&self, text: &TextRef) -> Option<Arc<str>> {
        self.shows_text.then(|| self.text(text))?
    }

    fn texts_of(&self, item: &ViewItem, fate: &Fate) -> Option<Vec<ContextText>> {
        let step = self.step_of(item.no).filter(|step| self.shows_event(step.seq))?;
        let kind = HitKind::of(item.kind)?;
        let describe = |kind, tool: Option<&str>, label, text: TextRef| {
            let tool = tool.map(str::to_owned);
            let size = self.rates.tokens(text.bytes);
            ContextText { seq: step.seq, kind, tool, label, text, size, fate: fate.clone() }
        };
        let own = item.text.map(|text| match (step.fact.result(), defined_tool(item)) {
            (Some(result), _) => describe(kind, Some(&result.tool), self.label(result), text),
            (None, Some(tool)) => describe(kind, None, Some(format!("the definition of {tool}")), text),
            (None, None) => {
                describe(kind, None, self.quote(&text).map(|text| excerpt(&text, LABEL_CHARS)), text)
            }
        });
        let calls = step.fact.calls().iter().map(|call| {
            describe(HitKind::Call, Some(&call.tool), self.label_of_call(&call.tool, &call.input), call.input)
        });
        let calls = calls.map(|call| ContextText { fate: Fate { is_quoted: false, ..call.fate }, ..call });
        Some(own.into_iter().chain(calls).collect())
    }
}
