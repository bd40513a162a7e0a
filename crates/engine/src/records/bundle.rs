//! Bundles: a session with its texts, as JSON lines that need no journal.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufRead, Read};
use std::sync::Arc;

use governor_core::SessionId;
use governor_core::text::without_bom;
use governor_core::text::{Archive, Digest};
use governor_store::{Head, HeldTexts, MAX_TEXT_BYTES, texts_named_in};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::protocol::fields;
use crate::session::OpenSession;
use crate::session::event::Turns;
use crate::{Damage, Engine, Error, Event, ImportOutcome, Imported, Maintenance, Records, Turn};

const FORMAT: u32 = 1;

/// Room for the largest text with its escapes.
const MAX_LINE_BYTES: u64 = 2 * MAX_TEXT_BYTES as u64;
const MAX_BUNDLE_BYTES: u64 = 512 << 20;

/// One session with its texts. Its chain has been verified.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bundle {
    pub(crate) session: SessionId,
    pub(crate) events: Vec<Event>,
    pub(crate) texts: BTreeMap<Digest, Arc<str>>,
}

/// What is wrong with a bundle, and on which line.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct BundleError {
    line: u64,
    problem: Error,
}

impl BundleError {
    /// Whether a hash failed, as opposed to the file being no bundle.
    pub fn is_damage(&self) -> bool {
        self.problem.is_damage()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    governor_bundle: u32,
    session: SessionId,
    events: u64,
    head: Digest,
}

#[derive(Serialize, Deserialize)]
struct Text {
    sha256: Digest,
    text: Arc<str>,
}

/// The fields that tell a header, a text and an event apart.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shape {
    governor_bundle: Option<u32>,
    text: Option<IgnoredAny>,
}

impl Bundle {
    /// Whether a file that begins with these bytes is meant as a bundle.
    pub fn begins(bytes: &[u8]) -> bool {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]);
        start
            .trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '{'))
            .starts_with("\"governorBundle\"")
    }

    /// Reads and verifies the bundles in a file, which may hold several, one after another.
    pub fn read(mut file: impl BufRead) -> Result<Vec<Self>, BundleError> {
        let mut reader = Reader::default();
        let mut line = 0;
        let mut total = 0;
        let mut text = String::new();
        let outcome = (|| loop {
            text.clear();
            line += 1;
            let read = (&mut file).take(MAX_LINE_BYTES).read_line(&mut text);
            let bytes = read.map_err(|error| Error::BadInput(error.to_string()))? as u64;
            total += bytes;
            if bytes == MAX_LINE_BYTES || total > MAX_BUNDLE_BYTES {
                let line = MAX_LINE_BYTES >> 20;
                let file = MAX_BUNDLE_BYTES >> 20;
                return Err(Error::BadInput(format!(
                    "a bundle may have {line} MiB a line and {file} MiB in all"
                )));
            }
            match without_bom(&text).trim() {
                "" if bytes == 0 => return reader.close(),
                "" => {}
                json => reader.take(json)?,
            }
        })();
        outcome.map(|()| reader.done).map_err(|problem| BundleError { line, problem })
    }

    /// The session's id.
    pub fn session(&self) -> &SessionId {
        &self.session
    }

    /// The session's events.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// How many of them came from outside, and are no decisions.
    pub fn inputs(&self) -> usize {
        self.events.iter().filter(|event| event.cause.is_none()).count()
    }

    /// The texts that the events name.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.values().map(|text| &**text)
    }

    /// An engine whose journal is in memory, and holds only this session.
    pub fn open(&self) -> Result<Engine, Error> {
        let mut engine = Engine::in_memory()?;
        engine.maintenance().import_bundle(self).map(|_| engine)
    }

    fn head(&self) -> Head {
        self.events.last().map_or_else(|| Head::genesis(self.session.as_str()), |last| last.row().head)
    }

    /// The session's facts, each with its decisions.
    pub fn turns(&self) -> Result<Vec<Turn>, Error> {
        let mut turns = Turns::of(&self.session);
        let mut all = Vec::new();
        for event in &self.events {
            all.extend(turns.push(event.row())?);
        }
        all.extend(turns.current);
        Ok(all)
    }

    /// Gives a chain of events the texts that it names.
    pub(crate) fn gather(
        session: SessionId,
        events: Vec<Event>,
        mut fetch: impl FnMut(&Digest) -> Result<Option<Arc<str>>, Error>,
    ) -> Result<Self, Error> {
        let mut bundle = Self { session, events, texts: BTreeMap::new() };
        let mut held = Vec::from_iter(held_texts(&bundle.events));
        held.sort_by_key(|&(_, seq)| seq);
        for (hash, seq) in held {
            let missing = || Damage::at(bundle.session.as_str(), seq, format!("text {hash:?} is missing"));
            bundle.texts.insert(hash, fetch(&hash)?.ok_or_else(missing)?);
        }
        Ok(bundle)
    }
}

/// The texts that a session has not given up, each with the first event that names it.
fn held_texts(events: &[Event]) -> BTreeMap<Digest, u64> {
    let mut held = HeldTexts::default();
    for event in events.iter() {
        held.follow(event.seq, &event.kind, &event.payload);
    }
    held.0.into_iter().map(|(hash, seq)| (Digest(hash), seq)).collect()
}

/// A header, then each event, after the texts that it is the first to name.
impl fmt::Display for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn line(f: &mut fmt::Formatter<'_>, value: &impl Serialize) -> fmt::Result {
            writeln!(f, "{}", serde_json::to_string(value).map_err(|_| fmt::Error)?)
        }
        let session = self.session.clone();
        let Head { seq, hash } = self.head();
        line(f, &Header { governor_bundle: FORMAT, session, events: seq, head: Digest(hash) })?;
        let mut unwritten = self.texts.clone();
        for event in &self.events {
            let texts =
                texts_named_in(&event.payload).filter_map(|hash| unwritten.remove_entry(&Digest(hash)));
            for (sha256, text) in texts {
                line(f, &Text { sha256, text })?;
            }
            line(f, event)?;
        }
        Ok(())
    }
}

impl Archive for Bundle {
    fn text(&self, hash: &Digest) -> Option<Arc<str>> {
        self.texts.get(hash).cloned()
    }
}

#[derive(Default)]
struct Reader {
    open: Option<(Header, Bundle)>,
    done: Vec<Bundle>,
}

impl Reader {
    fn take(&mut self, line: &str) -> Result<(), Error> {
        match (fields(line)?, &mut self.open) {
            (Shape { governor_bundle: Some(FORMAT), .. }, _) => {
                self.close()?;
                let header: Header = fields(line)?;
                let bundle =
                    Bundle { session: header.session.clone(), events: Vec::new(), texts: BTreeMap::new() };
                self.open = Some((header, bundle));
            }
            (Shape { governor_bundle: Some(format), .. }, _) => {
                let message =
                    format!("the bundle has format {format}, and this governor reads {FORMAT}: upgrade it");
                return Err(Error::BadInput(message));
            }
            (_, None) => return Err(Error::BadInput("a bundle begins with a `governorBundle` line".into())),
            (Shape { text: Some(_), .. }, Some((_, bundle))) => {
                let Text { sha256, text } = fields(line)?;
                if Digest::of(&*text) != sha256 {
                    return Err(Damage::Text(sha256.short()).into());
                }
                bundle.texts.insert(sha256, text);
            }
            (_, Some((_, bundle))) => {
                let event: Event = fields(line)?;
                let head = bundle.head();
                if head.then(&event.row().event) != event.row().head {
                    let problem =
                        if event.seq > head.seq + 1 { "it is missing" } else { "it does not match its hash" };
                    return Err(Damage::at(bundle.session.as_str(), head.seq + 1, problem).into());
                }
                bundle.events.push(event);
            }
        }
        Ok(())
    }

    fn close(&mut self) -> Result<(), Error> {
        let Some((header, bundle)) = self.open.take() else { return Ok(()) };
        let head = bundle.head();
        if head.seq == 0 || head != (Head { seq: header.events, hash: header.head.0 }) {
            let problem =
                format!("the bundle ends here, and not at its header's event {} and head", header.events);
            return Err(Damage::at(bundle.session.as_str(), head.seq, problem).into());
        }
        let Bundle { session, events, texts } = bundle;
        self.done.push(Bundle::gather(session, events, |hash| Ok(texts.get(hash).cloned()))?);
        Ok(())
    }
}

impl Records {
    /// A session with its texts. Text that it has forgotten stays out, even if another session holds it.
    pub fn export(&self, id: &SessionId) -> Result<Bundle, Error> {
        let _moment = self.journal.freeze()?;
        self.require(id)?;
        let events = self.events(id, 0).collect::<Result<_, _>>()?;
        Bundle::gather(id.clone(), events, |hash| Ok(self.journal.text(&hash.0)?.map(Arc::from)))
    }
}

impl Maintenance<'_> {
    /// Copies a bundle's session into the journal, with the same hashes, or the part that is new. If that part
    /// forgets text that this journal holds, it is left out, because an import never erases.
    pub fn import_bundle(&mut self, bundle: &Bundle) -> Result<Imported, Error> {
        let id = &bundle.session;
        let mut session = OpenSession::empty(&bundle.session);
        for turn in bundle.turns()?.iter() {
            session.state.evolve(turn);
        }
        let pack = |(hash, text): (&Digest, &Arc<str>)| Ok((hash.0, self.journal.pack(text)?));
        let texts = bundle.texts.iter().map(pack).collect::<Result<Vec<_>, Error>>()?;

        let writer = self.journal.write()?;
        // A session that was only counted gives way to the whole one.
        let is_only_counted = self.session(id)?.is_some_and(|session| session.is_only_counted());
        if is_only_counted && bundle.events.len() > 1 {
            writer.remove_events(id.as_str())?;
        }
        let had = self.journal.head(id.as_str())?.seq;
        let (shared, new) = bundle.events.split_at(bundle.events.len().min(had as usize));
        if let Some(last) = shared.last()
            && self.journal.head_at(id.as_str(), last.seq)? != Some(last.row().head)
        {
            return Err(Error::BadInput(format!(
                "the journal has a session {id} with other events: use another journal"
            )));
        }
        if held_texts(shared).keys().any(|hash| !bundle.texts.contains_key(hash)) {
            return Ok(Imported { would_erase: true, ..Imported::new(id, ImportOutcome::Unchanged, 0) });
        }
        if !new.is_empty() {
            session.head = bundle.head();
            session.unsaved = new.to_vec();
            session.save(&writer, &texts)?;
            writer.commit()?;
        }
        Ok(Imported::new(id, ImportOutcome::of(had, new.len() as u64), new.len() as u64))
    }
}
