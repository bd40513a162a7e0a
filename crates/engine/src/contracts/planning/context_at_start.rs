//! A session's context, as the planner's document.

use std::collections::BTreeSet;
use std::sync::Arc;

use governor_core::policy::ToolKind;
use governor_core::state::{Item, ItemKind, Origin, ViewItem};
use governor_core::text::{Digest, MissingText, Texts};
use governor_core::{State, Tokens};
use governor_planner::{Document, Entry, Lines, ToolUse};
use serde::{Deserialize, Serialize};

use super::{Compaction, Plan};
use crate::instructions::Tracking;

const MAX_DEFAULT_TAIL_TOKENS: u64 = 20_000;

/// The parts of a session's state that a plan is made from.
pub(crate) struct PlannerView<'a> {
    pub(super) governor: &'a State,
    pub(super) instructions: &'a Tracking,
    /// The protected lines of recent summaries, the latest first.
    pub(super) summaries: &'a [(Digest, Vec<Lines>)],
}

impl<'a> PlannerView<'a> {
    fn protected_in(&self, summary: &Item) -> Option<&'a [Lines]> {
        let hash = summary.text?.sha256;
        self.summaries.iter().find(|(known, _)| *known == hash).map(|(_, lines)| &lines[..])
    }
}

/// The context at the start of a run. Line numbers must mean the same however it changes meanwhile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ContextAtStart {
    /// Without those that stand outside the summary.
    items: Vec<Item>,
    keep_recent_tokens: u64,
    target_tokens: Option<u64>,
    limit_tokens: u64,
}

/// The texts of one item.
struct ItemTexts {
    text: Arc<str>,
    input: Arc<str>,
    file: Option<String>,
}

impl ContextAtStart {
    pub(super) fn new(state: &PlannerView<'_>, plan: &Plan) -> Self {
        let context = state.governor.items();
        let opening =
            context.iter().take_while(|item| matches!(item.kind, ItemKind::System | ItemKind::Summary));
        let opening = opening.count();
        let named = plan.standing.as_ref().map(BTreeSet::from_iter);
        let stands = |index: usize, item: &Item| match &named {
            _ if state.instructions.is_snapshot(item) => true,
            Some(named) => item.id.as_ref().is_some_and(|id| named.contains(id)),
            None => index < opening && item.kind == ItemKind::System,
        };
        let laid_out = context.iter().enumerate().filter(|&(index, item)| !stands(index, item));
        let items: Vec<_> = laid_out.map(|(_, item)| as_shown(item)).collect();

        let bytes: u64 = items.iter().map(|item| item.text_bytes() + item.all_call_bytes()).sum();
        let default_tail = (bytes / Tokens::USUAL_BYTES / 4).min(MAX_DEFAULT_TAIL_TOKENS);
        Self {
            items,
            keep_recent_tokens: plan.keep_recent_tokens.map_or(default_tail, |tokens| tokens.0),
            target_tokens: plan.target_tokens.map(|tokens| tokens.0),
            limit_tokens: plan.context_window.map_or(u64::MAX, |window| window.0 / 3),
        }
    }

    pub(super) fn document(
        &self,
        state: &PlannerView<'_>,
        texts: &mut Texts<'_>,
    ) -> Result<Document, MissingText> {
        let loaded = self.items.iter().map(|item| load(state, item, texts)).collect::<Result<Vec<_>, _>>()?;
        let entries: Vec<_> =
            self.items.iter().zip(&loaded).map(|(item, its)| entry(state, item, its)).collect();
        Ok(Document::new(&entries, self.keep_recent_tokens, self.target_tokens).limited_to(self.limit_tokens))
    }

    /// The compaction that leaves out the `deleted` lines of this context's `document`.
    pub(super) fn compaction(
        &self,
        state: &PlannerView<'_>,
        document: &Document,
        deleted: &[Lines],
        texts: &mut Texts<'_>,
    ) -> Result<Compaction, MissingText> {
        let mut gaps = Vec::new();
        let way_back = state.governor.setup().way_back(texts)?;
        let summary = document.summary(deleted, |gap| {
            let original = texts.put(gap);
            let lines = gap.lines().count();
            gaps.push(original);
            format!("[{lines} line{} left out; {}]", if lines == 1 { "" } else { "s" }, way_back(&original))
        });

        let (old, tail) = self.items.split_at(document.tail_start());
        let old: BTreeSet<_> = old.iter().map(|item| item.no).collect();
        let in_force = state.instructions.visible(state.governor).last().map(|item| item.no);
        let stays = |item: &&ViewItem| {
            !old.contains(&item.no) && (!state.instructions.is_snapshot(item) || Some(item.no) == in_force)
        };
        Ok(Compaction {
            bytes_before: document.text().len() as u64,
            fits: document.fits(&summary),
            summary: texts.put(&summary.text),
            protected: summary.protected,
            gaps,
            kept: state.governor.items().iter().filter(stays).filter_map(|item| item.id.clone()).collect(),
            first_kept: tail.iter().find_map(|item| item.id.clone()),
        })
    }
}

/// The item, with the text that the model sees of it.
fn as_shown(item: &ViewItem) -> Item {
    let mut shown = Item::clone(item);
    shown.text = item.shown();
    shown
}

fn load(state: &PlannerView<'_>, item: &Item, texts: &mut Texts<'_>) -> Result<ItemTexts, MissingText> {
    let text = item.text.map(|text| texts.get(&text)).transpose()?.unwrap_or_default();
    let Some(origin) = &item.origin else { return Ok(ItemTexts { text, input: Arc::default(), file: None }) };
    let mut file = None;
    if matches!(origin.kind, ToolKind::Read | ToolKind::Edit) {
        let input = texts.get_json(&origin.input)?;
        file = state.governor.setup().policy.subject_of(&origin.tool, &input).map(str::to_owned);
    }
    Ok(ItemTexts { text, input: texts.get(&origin.input)?, file })
}

fn entry<'a>(
    state: &PlannerView<'a>,
    item: &'a Item,
    ItemTexts { text, input, file }: &'a ItemTexts,
) -> Entry<'a> {
    match (item.kind, &item.origin) {
        (_, Some(Origin { tool, is_error, .. })) => {
            Entry::Tool(ToolUse { tool, input, output: text, file: file.as_deref(), failed: *is_error })
        }
        (ItemKind::User, _) => Entry::User(text),
        (ItemKind::Assistant, _) => Entry::Assistant(text),
        (ItemKind::Summary, _) => Entry::Summary { text, protected: state.protected_in(item) },
        _ => Entry::Note(text),
    }
}
