//! The index of which texts each session holds. It is written with the events, and spares an erasure from reading them.
//!
//! A *stray* is a text that perhaps no session holds. Each erasure checks the strays, and deletes those that none does.

use std::collections::{BTreeMap, HashSet};

use rusqlite::params;

use crate::{ERASED, Error, FORGOTTEN, Hash, HeldTexts, Journal, Row, Writer, texts_named_in};

/// A row covers at most this many events, so that adding to it stays quick in a long session.
const EVENTS_PER_PART: u64 = 256;
/// The part that stands for all of a session's events up to the time when it was indexed anew.
const EARLIER_EVENTS_PART: i64 = -1;
/// The part that stands for a session's record in `counted`, by which a running erasure learns of a new record.
const COUNTED_PART: i64 = -2;

/// The start of a text's hash. Two texts with the same key would only keep each other from being deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TextKey(u64);

impl From<&Hash> for TextKey {
    fn from(hash: &Hash) -> Self {
        Self(u64::from_be_bytes(*hash.first_chunk().expect("a hash has 32 bytes")))
    }
}

/// The keys of the texts that a payload or a record names.
pub(crate) fn keys_named_in(json: &str) -> impl Iterator<Item = TextKey> {
    texts_named_in(json).map(|hash| TextKey::from(&hash))
}

fn to_bytes(keys: impl IntoIterator<Item = TextKey>) -> Vec<u8> {
    keys.into_iter().flat_map(|key| key.0.to_be_bytes()).collect()
}

fn from_bytes(bytes: &[u8]) -> impl Iterator<Item = TextKey> {
    bytes.as_chunks().0.iter().map(|key| TextKey(u64::from_be_bytes(*key)))
}

/// The strays at one moment.
#[derive(Debug, Default)]
pub struct Strays {
    /// `None` if any text may be one.
    pub keys: Option<HashSet<TextKey>>,
    rows: Vec<i64>,
}

/// What one transaction adds to the index when it is committed.
#[derive(Default)]
pub(crate) struct Additions {
    /// By session, and then by part.
    parts: BTreeMap<String, BTreeMap<u64, Part>>,
    /// The texts that it has stored or let go of.
    pub(crate) loose: Vec<TextKey>,
}

#[derive(Default)]
struct Part {
    events: u64,
    keys: Vec<TextKey>,
}

impl Writer<'_> {
    pub(crate) fn index_event(&self, session: &str, row: &Row<'_>) -> Result<(), Error> {
        if [FORGOTTEN, ERASED].contains(&row.event.kind) {
            return self.release_holdings(session);
        }
        let parts = &mut self.additions.borrow_mut().parts;
        if !parts.contains_key(session) {
            parts.insert(session.to_owned(), BTreeMap::new());
        }
        let part = parts
            .get_mut(session)
            .expect("it was just added")
            .entry(row.head.seq / EVENTS_PER_PART)
            .or_default();
        part.events += 1;
        part.keys.extend(keys_named_in(row.event.payload));
        Ok(())
    }

    /// Makes strays of a session's texts. The session is then not indexed, until [`Writer::put_holdings`].
    pub(crate) fn release_holdings(&self, session: &str) -> Result<(), Error> {
        let additions = &mut *self.additions.borrow_mut();
        let unwritten = additions.parts.remove(session).unwrap_or_default();
        let unwritten_events: u64 = unwritten.values().map(|part| part.events).sum();
        additions.loose.extend(unwritten.into_values().flat_map(|part| part.keys));
        // If the index lacks some of the session's events, any text may have been one of its own.
        let sql = "INSERT INTO holdings (events, keys) SELECT 0, NULL
                   WHERE (SELECT coalesce(sum(events), 0) + ?2 FROM holdings WHERE session = ?1)
                      != (SELECT coalesce(max(seq), 0) FROM events WHERE session = ?1)";
        self.execute(sql, params![session, unwritten_events])?;
        self.execute("UPDATE holdings SET session = NULL WHERE session = ?", [session])
    }

    pub(crate) fn write_additions(&self) -> Result<(), Error> {
        let Additions { parts, mut loose } = self.additions.take();
        let mut named = Vec::new();
        for (session, parts) in parts {
            for (number, Part { events, mut keys }) in parts {
                keys.sort_unstable();
                keys.dedup();
                named.extend_from_slice(&keys);
                let sql = "INSERT INTO holdings (session, part, events, keys) VALUES (?, ?, ?, ?)
                           ON CONFLICT (session, part) DO UPDATE
                           SET events = events + excluded.events, keys = unhex(hex(keys) || hex(excluded.keys))";
                self.execute(sql, params![session, number, events, to_bytes(keys)])?;
            }
        }
        named.sort_unstable();
        loose.retain(|key| named.binary_search(key).is_err());
        if loose.is_empty() {
            return Ok(());
        }
        self.execute("INSERT INTO holdings (events, keys) VALUES (0, ?)", [to_bytes(loose)])
    }

    /// Indexes a session anew, with the texts that it held when it had this many `events`. If it has more by now, this
    /// does nothing.
    pub fn put_holdings(&self, session: &str, events: u64, keys: &[TextKey]) -> Result<(), Error> {
        let mut latest = self.transaction.prepare_cached("SELECT max(seq) FROM events WHERE session = ?")?;
        if latest.query_one([session], |row| row.get::<_, Option<u64>>(0))? != Some(events) {
            return Ok(());
        }
        self.execute("DELETE FROM holdings WHERE session = ?", [session])?;
        self.add_part(session, EARLIER_EVENTS_PART, events, keys)
    }

    /// Notes which texts a session's record in `counted` names from now on.
    pub(crate) fn index_counted(&self, session: &str, keys: &[TextKey]) -> Result<(), Error> {
        self.execute("DELETE FROM holdings WHERE session = ? AND part = ?", params![session, COUNTED_PART])?;
        if keys.is_empty() {
            return Ok(());
        }
        self.add_part(session, COUNTED_PART, 0, keys)
    }

    fn add_part(&self, session: &str, part: i64, events: u64, keys: &[TextKey]) -> Result<(), Error> {
        let sql = "INSERT INTO holdings (session, part, events, keys) VALUES (?, ?, ?, ?)";
        self.execute(sql, params![session, part, events, to_bytes(keys.iter().copied())])
    }

    /// Notes that these strays have been checked.
    pub fn remove_strays(&self, strays: &Strays) -> Result<(), Error> {
        let sql = "DELETE FROM holdings WHERE id = ?";
        strays.rows.iter().try_for_each(|row| self.execute(sql, [row]))
    }
}

impl Journal {
    /// The sessions whose events the index does not cover. [`Journal::read_holdings`] tells what they hold.
    pub fn sessions_without_holdings(&self) -> Result<HashSet<String>, Error> {
        let sql = "SELECT id FROM sessions
                   WHERE events IS NOT (SELECT sum(holdings.events) FROM holdings WHERE session = sessions.id)";
        let mut sessions: Vec<String> = self.select_all(sql, [])?;
        // In a journal from before the index, a damaged session may have nothing but its events.
        if self.db.prepare("SELECT 1 FROM holdings WHERE session IS NULL AND keys IS NULL")?.exists([])? {
            let sql = "SELECT DISTINCT session FROM events WHERE session NOT IN (SELECT id FROM sessions)";
            sessions.extend(self.select_all(sql, [])?);
        }
        Ok(sessions.into_iter().collect())
    }

    /// Visits the keys that the index has for each session, in one call or in several. A key can come more than once.
    pub fn visit_indexed_holdings(&self, mut visit: impl FnMut(&str, &[TextKey])) -> Result<(), Error> {
        let mut select =
            self.db.prepare_cached("SELECT session, keys FROM holdings WHERE +session IS NOT NULL")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let keys = row.get_ref(1)?.as_bytes().unwrap_or_default();
            visit(row.get_ref(0)?.as_str().unwrap_or_default(), &Vec::from_iter(from_bytes(keys)));
        }
        Ok(())
    }

    /// The number of a session's last event, and the texts that its events name and have not given up. They are read
    /// unchecked, so that a damaged session can neither block an erasure nor lose its texts.
    pub fn read_holdings(&self, session: &str) -> Result<(u64, Vec<TextKey>), Error> {
        let mut select =
            self.db.prepare_cached("SELECT seq, kind, payload FROM events WHERE session = ? ORDER BY seq")?;
        let mut rows = select.query([session])?;
        let mut held = HeldTexts::default();
        let mut last = 0;
        while let Some(row) = rows.next()? {
            let text = |column| {
                row.get_ref(column).map(|value| String::from_utf8_lossy(value.as_bytes().unwrap_or_default()))
            };
            last = row.get(0).unwrap_or(last);
            held.follow(last, &text(1)?, &text(2)?);
        }
        Ok((last, held.0.keys().map(TextKey::from).collect()))
    }

    /// The id of the index's latest row. Ids only grow.
    pub(crate) fn latest_holding(&self) -> Result<i64, Error> {
        Ok(self.select_one("SELECT id FROM holdings ORDER BY id DESC LIMIT 1", [])?.unwrap_or(0))
    }

    /// The texts named by the records in `counted` that were written after this row of the index.
    pub(crate) fn keys_counted_after(&self, holding: i64) -> Result<Vec<TextKey>, Error> {
        let sql = "SELECT keys FROM holdings WHERE id > ? AND part = ?";
        let rows: Vec<Vec<u8>> = self.select_all(sql, [holding, COUNTED_PART])?;
        Ok(rows.iter().flat_map(|keys| from_bytes(keys)).collect())
    }

    /// The texts that perhaps no session holds.
    pub fn strays(&self) -> Result<Strays, Error> {
        let mut select = self.db.prepare_cached("SELECT id, keys FROM holdings WHERE session IS NULL")?;
        let mut strays = Strays { keys: Some(HashSet::new()), rows: Vec::new() };
        for row in select.query_map([], |row| row.try_into())? {
            let (row, bytes): (i64, Option<Vec<u8>>) = row?;
            strays.rows.push(row);
            match (&mut strays.keys, bytes) {
                (Some(keys), Some(bytes)) => keys.extend(from_bytes(&bytes)),
                _ => strays.keys = None,
            }
        }
        Ok(strays)
    }

    /// The keys of all texts.
    pub fn text_keys(&self) -> Result<HashSet<TextKey>, Error> {
        Ok(self.select_all::<Hash>("SELECT hash FROM texts", [])?.iter().map(TextKey::from).collect())
    }

    /// The hash and the unpacked size of each text that has one of these keys, in the order in which they are stored.
    pub fn texts_with_keys(
        &self,
        keys: impl IntoIterator<Item = TextKey>,
    ) -> Result<Vec<(Hash, u64)>, Error> {
        let mut select =
            self.db.prepare_cached("SELECT rowid, hash, bytes FROM texts WHERE hash BETWEEN ? AND ?")?;
        let mut keys = Vec::from_iter(keys);
        keys.sort_unstable();
        let mut found: Vec<(i64, Hash, u64)> = Vec::new();
        for key in keys {
            let start = key.0.to_be_bytes();
            let highest = [&start[..], &[u8::MAX; 24]].concat();
            for row in select.query_map(params![start, highest], |row| row.try_into())? {
                found.push(row?);
            }
        }
        found.sort_unstable();
        Ok(found.into_iter().map(|(_, hash, bytes)| (hash, bytes)).collect())
    }
}
