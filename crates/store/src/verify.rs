//! Checking chains and texts against their hashes.

use std::cell::RefCell;
use std::collections::HashSet;

use crate::texts::short;
use crate::{Damage, Error, Hash, Head, HeldTexts, Journal, Row, texts_named_in};

/// Checks sessions one after another, and each text once.
pub struct Verifier<'a> {
    journal: &'a Journal,
    sound: RefCell<HashSet<Hash>>,
}

impl<'a> Verifier<'a> {
    /// A verifier that has checked nothing yet.
    pub fn new(journal: &'a Journal) -> Self {
        Self { journal, sound: RefCell::default() }
    }

    /// As [`Journal::text`], and spares the check of a session from reading this text again.
    pub fn text(&self, hash: &Hash) -> Result<Option<String>, Error> {
        Ok(self.journal.text(hash)?.inspect(|_| _ = self.sound.borrow_mut().insert(*hash)))
    }

    /// Checks the chain of `session`, and the texts that it names and has not forgotten. `visit` sees each
    /// event before its texts are checked.
    pub fn session<E: From<Error>>(
        &self,
        session: &str,
        mut visit: impl FnMut(Row<'_>) -> Result<(), E>,
    ) -> Result<Head, E> {
        let mut held = HeldTexts::default();
        let head = self.journal.scan(session, Head::genesis(session), |row| {
            visit(row)?;
            held.follow(row.head.seq, row.event.kind, row.event.payload);
            let damage = |problem: String| Damage::at(session, row.head.seq, problem);
            for hash in texts_named_in(row.event.payload).filter(|hash| !self.sound.borrow().contains(hash)) {
                match self.text(&hash) {
                    // A later event may say that a missing text was erased.
                    Ok(_) => {}
                    Err(Error::Damaged(text)) => return Err(Error::from(damage(text.to_string())).into()),
                    Err(other) => return Err(other.into()),
                }
            }
            Ok::<_, E>(())
        })?;
        let missing = held.0.into_iter().filter(|(hash, _)| !self.sound.borrow().contains(hash));
        let Some((seq, hash)) = missing.map(|(hash, seq)| (seq, hash)).min() else { return Ok(head) };
        Err(Error::from(Damage::at(session, seq, format!("text {} is missing", short(&hash)))).into())
    }

    /// Checks that every event belongs to a session, and that the texts which no session uses are undamaged.
    pub fn leftovers(&self) -> Result<(), Error> {
        let db = &self.journal.db;
        let sql = "SELECT session, (SELECT min(seq) FROM events WHERE session = named.session)
                   FROM (SELECT DISTINCT session FROM events) AS named
                   WHERE session NOT IN (SELECT id FROM sessions)";
        if let Some(stray) = db.prepare(sql)?.query([])?.next()? {
            let session = String::from_utf8_lossy(stray.get_ref(0)?.as_bytes().unwrap_or_default());
            return Err(Damage::at(&session, stray.get(1)?, "the journal has no such session").into());
        }
        for hash in db.prepare("SELECT hash FROM texts")?.query_map([], |row| row.get(0))? {
            let hash = hash?;
            if !self.sound.borrow().contains(&hash) {
                self.text(&hash)?;
            }
        }
        Ok(())
    }
}
