//! Finds a text in all sessions, and says whether the model could still see it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{panic, thread};

use governor_core::input::{Mode, Role};
use governor_core::state::{Item, ItemKind, ItemNo};
use governor_core::text::{Digest, TextRef};
use governor_core::{Decision, Fact, SessionId, State, Timestamp};
use governor_engine::{Access, Engine, Error, GovernedTurn, Share};
use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

use crate::filter::Filter;
use crate::labels::excerpt;
use crate::ledger::SessionBill;

const MAX_THREADS: usize = 8;
/// How much of its line a snippet shows before a match, and in all.
const BYTES_BEFORE: usize = 30;
const SNIPPET_CHARS: usize = 100;

/// A literal text to look for.
#[derive(Debug, Clone)]
pub struct Pattern {
    plain: Regex,
    /// Arguments of calls, and the proxy's bodies, are stored as JSON. This also matches the text escaped so.
    in_json: Regex,
}

impl Pattern {
    /// `None` if the text is empty, or too long to search for.
    pub fn new(text: &str, ignore_case: bool) -> Option<Self> {
        let quoted = serde_json::Value::from(text).to_string();
        let [plain, escaped] = [text, &quoted[1..quoted.len() - 1]].map(regex::escape);
        let build = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(ignore_case).build().ok();
        let (plain, in_json) = (
            build(&plain)?,
            if plain == escaped { build(&plain)? } else { build(&format!("{plain}|{escaped}"))? },
        );
        (!text.is_empty()).then_some(Self { plain, in_json })
    }

    /// Every stored text that holds it.
    pub fn find_in(&self, engine: &Engine) -> Result<BTreeSet<Digest>, Error> {
        Ok(engine.find_texts(Share::ALL, |text| self.in_json.is_match(text))?.into_iter().collect())
    }

    /// The number of the first line that matches, and the part of it around the match.
    fn snippet(&self, text: &str, kind: HitKind) -> Option<(u64, String)> {
        let at =
            if kind == HitKind::Call { &self.in_json } else { &self.plain }.find(text.as_bytes())?.start();
        let line_start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let start = text.ceil_char_boundary(at.saturating_sub(BYTES_BEFORE)).max(line_start);
        let snippet = excerpt(text[start..].lines().next().unwrap_or_default(), SNIPPET_CHARS);
        let line = text[..at].bytes().filter(|&byte| byte == b'\n').count() as u64 + 1;
        Some((line, if start > line_start { format!("…{snippet}") } else { snippet }))
    }
}

/// A message, call or result that holds the text. This is a line of `search --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hit {
    /// Its session.
    pub session: SessionId,
    /// Its event.
    pub seq: u64,
    /// Its time.
    pub at: Timestamp,
    /// What it is.
    pub kind: HitKind,
    /// The tool of a call or a result.
    pub tool: Option<String>,
    /// The ref by which `governor recall` prints the whole text.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The first line that matches, from 1.
    pub line: u64,
    /// That line, around the match.
    pub snippet: String,
    /// The model could still see the match at the end of the session.
    pub visible: bool,
    /// If not, what took it away.
    pub removed_by: Option<Removal>,
}

/// What a [`Hit`] is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum HitKind {
    /// A message from the user.
    Prompt,
    /// The text of a reply.
    Reply,
    /// The arguments of a call.
    Call,
    /// A tool's result.
    Result,
    /// A message from the host.
    System,
    /// The summary of a compaction.
    Summary,
}

/// The event after which the model no longer saw a match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Removal {
    /// Its number.
    pub seq: u64,
    /// Its kind, such as `compacted` or `evicted`.
    pub kind: &'static str,
}

/// Searches the journal at this path on all cores. The hits come by session, the oldest session first.
pub fn search(journal: &Path, pattern: &Pattern, filter: &Filter) -> Result<Vec<Hit>, Error> {
    let texts = on_all_cores(journal, |engine, share| {
        engine.find_texts(share, |text| pattern.in_json.is_match(text))
    })?;
    let texts = BTreeSet::from_iter(texts);
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    let sessions =
        BTreeSet::from_iter(on_all_cores(journal, |engine, share| engine.sessions_naming(share, &texts))?);
    let mut found = on_all_cores(journal, |engine, share| {
        let mut found = Vec::new();
        for id in sessions.iter().skip(share.index as usize).step_by(share.of as usize) {
            let Some(info) = engine.session(id)? else { continue };
            let bill = SessionBill::load(engine, &info)?;
            if bill.replaced_by.is_none()
                && filter.admits_session(&bill.host, bill.project.as_deref())
                && filter.admits_model(bill.model().unwrap_or_default())
            {
                let hits = hits_in(engine, id, pattern, &texts)?
                    .into_iter()
                    .filter(|hit| filter.admits_time(hit.at));
                found.push(((bill.started, bill.id), hits.collect::<Vec<_>>()));
            }
        }
        Ok(found)
    })?;
    found.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(found.into_iter().flat_map(|(_, hits)| hits).collect())
}

/// Runs `work` on each share of the journal, each on a thread and a connection of its own.
fn on_all_cores<T: Send>(
    journal: &Path,
    work: impl Fn(&Engine, Share) -> Result<Vec<T>, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let of = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS) as u64;
    let run = |index| work(&Engine::open(journal, Access::ReadOnly)?, Share { index, of });
    thread::scope(|scope| {
        let threads: Vec<_> = (0..of).map(|index| scope.spawn(move || run(index))).collect();
        let mut all = Vec::new();
        for thread in threads {
            all.extend(thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        Ok(all)
    })
}

/// The hits in one session, given all `texts` that match.
fn hits_in(
    engine: &Engine,
    id: &SessionId,
    pattern: &Pattern,
    texts: &BTreeSet<Digest>,
) -> Result<Vec<Hit>, Error> {
    let history = engine.history(id)?;
    let is_erasure = |fact: &governor_engine::Fact| matches!(fact, governor_engine::Fact::Forgotten {});
    // Another session may still hold a text that this one has forgotten.
    let forgotten_until =
        history.turns().iter().rfind(|turn| is_erasure(&turn.fact)).map_or(0, |turn| turn.seq);
    let (mut state, mut hits) = (State::default(), Vec::<(ItemNo, Hit)>::new());
    for (number, turn) in (1..).zip(history.governed()) {
        state.evolve(turn.at, turn.fact, &turn.decisions);
        let settled = hits.len();
        for (kind, tool, text) in searchable(turn.fact) {
            let is_match = turn.seq > forgotten_until && texts.contains(&text.sha256);
            let Some(whole) = is_match.then(|| engine.text(&text)).transpose()?.flatten() else { continue };
            let Some((line, snippet)) = pattern.snippet(&whole, kind) else { continue };
            let (session, tool, reference) = (id.clone(), tool.cloned(), text.sha256.short());
            let GovernedTurn { seq, at, .. } = turn;
            hits.push((
                ItemNo(number),
                Hit {
                    session,
                    seq,
                    at,
                    kind,
                    tool,
                    reference,
                    line,
                    snippet,
                    visible: true,
                    removed_by: None,
                },
            ));
        }
        let Some(removal) = removal_at(&turn).filter(|_| !hits.is_empty()) else { continue };
        // Shortening a new result changes nothing before it.
        let affected =
            if matches!(turn.fact, Fact::ToolResult(_)) { &mut hits[settled..] } else { &mut hits[..] };
        if !affected.is_empty() {
            let held: BTreeMap<_, _> = state.history().map(|item| (item.no, item)).collect();
            for (item, hit) in affected {
                hit.visible = held.get(item).is_some_and(|item| shows_match(&state, item, hit.kind, texts));
                hit.removed_by = hit.removed_by.or(Some(removal)).filter(|_| !hit.visible);
            }
        }
    }
    Ok(hits.into_iter().map(|(_, hit)| hit).collect())
}

/// The texts that a fact brings into the context.
fn searchable(fact: &Fact) -> Vec<(HitKind, Option<&String>, TextRef)> {
    match fact {
        Fact::Message(message) => {
            let kind = match message.role {
                Role::User => HitKind::Prompt,
                Role::Assistant => HitKind::Reply,
                _ => HitKind::System,
            };
            let calls = message.calls.iter().map(|call| (HitKind::Call, Some(&call.tool), call.input));
            message.text.map(|text| (kind, None, text)).into_iter().chain(calls).collect()
        }
        Fact::ToolResult(result) => vec![(HitKind::Result, Some(&result.tool), result.text)],
        Fact::Compacted(compacted) => vec![(HitKind::Summary, None, compacted.summary)],
        _ => Vec::new(),
    }
}

/// The event of this turn that can change what the model sees of an item, if it has one.
fn removal_at(turn: &GovernedTurn<'_>) -> Option<Removal> {
    let kind = match turn.fact {
        Fact::Compacted(_) => Some("compacted"),
        Fact::Dropped(_) => Some("dropped"),
        Fact::Rewind(_) => Some("rewind"),
        Fact::EffectsFailed(_) => Some("effects_failed"),
        _ => None,
    };
    let decided = (turn.seq + 1..).zip(&turn.decisions).find_map(|(seq, decision)| match decision {
        Decision::Replaced(_) => Some(Removal { seq, kind: "replaced" }),
        Decision::Evicted(_) => Some(Removal { seq, kind: "evicted" }),
        Decision::Condensed(_) => Some(Removal { seq, kind: "condensed" }),
        _ => None,
    });
    kind.map(|kind| Removal { seq: turn.seq, kind }).or(decided)
}

/// Whether the model sees the match in an item that the host holds. What shadow mode decides is only proposed.
fn shows_match(state: &State, item: &Item, kind: HitKind, texts: &BTreeSet<Digest>) -> bool {
    let matches = |item: &Item| item.shown().is_some_and(|text| texts.contains(&text.sha256));
    match item.kind {
        _ if state.setup().mode == Mode::Shadow => true,
        ItemKind::Result if item.is_condensed() => false,
        _ if item.is_condensed() => state.outline().is_some_and(matches),
        _ => kind == HitKind::Call || matches(item),
    }
}
