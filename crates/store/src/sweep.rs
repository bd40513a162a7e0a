//! Deleting texts for good, while other processes go on writing.
//!
//! Every connection overwrites what it deletes with zeros, so no rewrite of the file is needed. The work is done in
//! short transactions, with pauses in which live sessions get the lock.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::{OptionalExtension, params};

use crate::holdings::keys_named_in;
use crate::open::{PATIENCE, wait_for_lock};
use crate::{Error, Hash, Journal, TextKey, Writer};

/// How many free pages are given back in one step.
const PAGES_AT_ONCE: u64 = 32;
/// How often to look whether the readers that keep the log from being emptied have ended.
const READER_POLL: Duration = Duration::from_millis(30);

/// How far the journal was written at some moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Watermark {
    /// The rowid and hash of the latest event.
    event: Option<(i64, Hash)>,
    /// The latest row of the index of holdings.
    holding: i64,
}

impl Journal {
    /// How far the journal is written now.
    pub fn watermark(&self) -> Result<Watermark, Error> {
        let mut select = self.db.prepare_cached("SELECT id, hash FROM events ORDER BY id DESC LIMIT 1")?;
        let event = select.query_one([], |row| row.try_into()).optional()?;
        Ok(Watermark { event, holding: self.latest_holding()? })
    }

    /// Deletes texts that no session held at `since`, apart from those that one has named since. It returns false if
    /// it had to stop because it cannot tell which events are later, as after another process dropped a session.
    pub fn sweep(&self, texts: &[Hash], mut since: Watermark) -> Result<bool, Error> {
        // The warnings in these rows can hold names. A file that waits to be imported has none of the erased text.
        self.db.execute(r#"DELETE FROM sources WHERE NOT pending AND instr(source, '"warnings":["')"#, [])?;
        let mut waiting = texts.iter().peekable();
        let mut needed_again = HashSet::new();
        let mut pace = self.pace()?;
        while waiting.peek().is_some() {
            let writer = self.write()?;
            if !self.add_texts_named_since(since, &mut needed_again)? {
                return Ok(false);
            }
            since = self.watermark()?;
            for hash in waiting.by_ref().filter(|hash| !needed_again.contains(&TextKey::from(*hash))) {
                writer.delete_text(hash)?;
                if pace.is_turn_over() {
                    break;
                }
            }
            writer.commit()?;
            pace.give_way()?;
        }
        Ok(true)
    }

    fn add_texts_named_since(
        &self,
        Watermark { event: latest, holding }: Watermark,
        named: &mut HashSet<TextKey>,
    ) -> Result<bool, Error> {
        named.extend(self.keys_counted_after(holding)?);
        let mut select =
            self.db.prepare_cached("SELECT id, hash, payload FROM events WHERE id >= ? ORDER BY id")?;
        let mut rows = select.query([latest.map_or(0, |(id, _)| id)])?;
        if latest.is_some()
            && rows.next()?.map(|row| Ok::<_, Error>((row.get(0)?, row.get(1)?))).transpose()? != latest
        {
            return Ok(false);
        }
        while let Some(row) = rows.next()? {
            named.extend(keys_named_in(&String::from_utf8_lossy(
                row.get_ref(2)?.as_bytes().unwrap_or_default(),
            )));
        }
        Ok(true)
    }

    /// Gives the free pages back to the disk and empties the log, so that no byte of what was deleted is left.
    pub fn scrub(&mut self) -> Result<(), Error> {
        if self.number("auto_vacuum")? == 0 {
            // An earlier release made this file, and did not overwrite what it moved or freed. This happens only once.
            self.db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
        }
        let mut pace = self.pace()?;
        let mut batches = 0..self.number("freelist_count")?.div_ceil(PAGES_AT_ONCE);
        while !batches.is_empty() {
            let writer = self.write()?;
            for _ in batches.by_ref() {
                self.db.pragma(None, "incremental_vacuum", PAGES_AT_ONCE, |_| Ok(()))?;
                if pace.is_turn_over() {
                    break;
                }
            }
            writer.commit()?;
            pace.give_way()?;
        }
        // Waiting for a reader would hold the lock for as long as that reads.
        self.db.busy_handler(Some(|waits| waits < 3 && wait_for_lock(waits, PATIENCE)))?;
        let is_blocked = |mode: &str| {
            self.db.query_one(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| row.get::<_, bool>(0))
        };
        let began = Instant::now();
        let emptied = loop {
            match is_blocked("PASSIVE").and_then(|_| is_blocked("TRUNCATE")).map_err(Error::from) {
                Ok(true) | Err(Error::Locked) if began.elapsed() < PATIENCE => sleep(READER_POLL),
                Ok(true) => break Err(Error::Locked),
                outcome => break outcome.map(drop),
            }
        };
        self.db.busy_handler(Some(|waits| wait_for_lock(waits, PATIENCE)))?;
        emptied
    }

    /// The bytes of the file that are in use.
    pub fn size(&self) -> Result<u64, Error> {
        Ok((self.number("page_count")? - self.number("freelist_count")?) * self.number("page_size")?)
    }

    fn number(&self, pragma: &str) -> Result<u64, Error> {
        Ok(self.db.pragma_query_value(None, pragma, |row| row.get(0))?)
    }
}

impl Writer<'_> {
    fn delete_text(&self, hash: &Hash) -> Result<(), Error> {
        let mut delete =
            self.transaction.prepare_cached("DELETE FROM texts WHERE hash = ? RETURNING rowid")?;
        if let Some(rowid) = delete.query_one(params![hash], |row| row.get(0)).optional()? {
            self.unindex(rowid)?;
        }
        self.execute("DELETE FROM sketches WHERE hash = ?", [hash])
    }
}
