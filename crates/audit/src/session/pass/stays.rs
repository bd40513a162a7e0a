//! Follows which requests held each result and each tool's definition, and at what size.

use std::collections::BTreeMap;

use governor_core::state::{ItemKind, ItemNo};

use super::repeats::EarlierCalls;
use super::tracker::{Change, defined_tool, full_bytes, visible_bytes};
use crate::session::audit::Audit;
use crate::session::rows::{ResultRow, Stay};

#[derive(Default)]
pub(super) struct Stays(BTreeMap<ItemNo, Held>);

struct Held {
    /// The tool that it defines, if it is a definition and no result.
    defines: Option<String>,
    arrival: usize,
    largest_bytes: u64,
    stays: Vec<Stay>,
    /// Its size in the context now, and the first request that has it at that size.
    current: Option<(u64, usize)>,
}

impl Held {
    fn end_stay(&mut self, next_request: usize) {
        if let Some((bytes, since)) = self.current.take()
            && since < next_request
        {
            self.stays.push(Stay { bytes, requests: since..next_request });
        }
    }
}

impl Stays {
    pub(super) fn follow(&mut self, change: &Change, is_live: bool, next_request: usize) {
        let Some(item) = change.after.as_ref().or(change.before.as_ref()) else { return };
        let defines = defined_tool(item);
        if item.kind != ItemKind::Result && defines.is_none() {
            return;
        }
        let held = self.0.entry(item.no).or_insert_with(|| Held {
            defines: defines.map(str::to_owned),
            arrival: next_request,
            largest_bytes: 0,
            stays: Vec::new(),
            current: None,
        });
        held.end_stay(next_request);
        if change.after.is_some() && !(is_live && item.is_condensed()) {
            let bytes = if is_live { visible_bytes(item) } else { full_bytes(item) };
            held.largest_bytes = held.largest_bytes.max(bytes);
            held.current = Some((bytes, next_request));
        }
    }

    pub(super) fn finish(self, audit: &Audit<'_>, requests: usize) -> Vec<ResultRow> {
        let mut earlier = EarlierCalls::default();
        let mut rows = Vec::with_capacity(self.0.len());
        for (item, mut held) in self.0 {
            held.end_stay(requests);
            let Some(step) = audit.step_of(item) else { continue };
            let result = step.fact.result();
            let Some(tool) = held.defines.or(result.map(|result| result.tool.clone())) else { continue };
            rows.push(ResultRow {
                seq: step.seq,
                kind: result.map(|_| audit.setup().policy.kind_of(&tool)),
                tool,
                arrival: held.arrival,
                size: audit.rates.tokens(held.largest_bytes),
                stays: held.stays,
                repeat: result.and_then(|result| earlier.add(audit, step.seq, result)),
            });
        }
        rows
    }
}
