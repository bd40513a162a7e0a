//! Sessions and their events.

use rusqlite::{OptionalExtension, params};

use crate::{Damage, Error, Event, Head, Journal, Row, Writer};

/// A session, as far as it is known without reading its events.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SessionRow {
    /// Its id.
    pub id: String,
    /// The end of its chain.
    pub head: Head,
    /// What the latest [`Writer::advance`] said about it.
    pub summary: String,
}

impl Journal {
    /// Every session, the one that was appended to last at the end.
    pub fn sessions(&self) -> Result<Vec<SessionRow>, Error> {
        self.select_sessions("ORDER BY touched", [])
    }

    /// The session with this id.
    pub fn session(&self, id: &str) -> Result<Option<SessionRow>, Error> {
        Ok(self.select_sessions("WHERE id = ?", [id])?.pop())
    }

    /// Where the chain of `session` ends now.
    pub fn head(&self, session: &str) -> Result<Head, Error> {
        Ok(self.session(session)?.map_or_else(|| Head::genesis(session), |row| row.head))
    }

    /// The sessions whose ids begin with `prefix`, in the order of their ids.
    pub fn sessions_beginning(&self, prefix: &str) -> Result<Vec<SessionRow>, Error> {
        self.select_sessions("WHERE id >= ?1 AND id < ?1 || char(0x10ffff) ORDER BY id", [prefix])
    }

    /// The sessions whose summary holds this text.
    pub fn sessions_mentioning(&self, text: &str) -> Result<Vec<SessionRow>, Error> {
        self.select_sessions("WHERE instr(summary, ?) ORDER BY touched", [text])
    }

    /// A number that changes whenever another connection has written.
    pub fn revision(&self) -> Result<i64, Error> {
        Ok(self.db.pragma_query_value(None, "data_version", |row| row.get(0))?)
    }

    /// Visits the latest `limit` events of these kinds, the latest first. They are not checked against the chain.
    pub fn latest_events(
        &self,
        session: &str,
        kinds: &[&str],
        limit: u32,
        mut visit: impl FnMut(Row<'_>),
    ) -> Result<(), Error> {
        let sql = "SELECT seq, hash, at, kind, cause, key, payload FROM events
                   WHERE session = ? AND instr(?, ' ' || kind || ' ') ORDER BY seq DESC LIMIT ?";
        let mut select = self.db.prepare_cached(sql)?;
        let mut rows = select.query(params![session, format!(" {} ", kinds.join(" ")), limit])?;
        while let Some(row) = rows.next()? {
            visit(decode(row)?);
        }
        Ok(())
    }

    /// What `read` makes of one event, if the session has it. It is not checked against the chain.
    pub fn event<T>(
        &self,
        session: &str,
        seq: u64,
        read: impl FnOnce(Row<'_>) -> T,
    ) -> Result<Option<T>, Error> {
        let sql = "SELECT seq, hash, at, kind, cause, key, payload FROM events WHERE session = ? AND seq = ?";
        let mut select = self.db.prepare_cached(sql)?;
        let mut rows = select.query(params![session, seq])?;
        Ok(rows.next()?.map(decode).transpose()?.map(read))
    }

    fn select_sessions(
        &self,
        clauses: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<SessionRow>, Error> {
        let mut select =
            self.db.prepare_cached(&format!("SELECT id, events, head, summary FROM sessions {clauses}"))?;
        let rows = select.query_map(values, |row| {
            let head = Head { seq: row.get(1)?, hash: row.get(2)? };
            Ok(SessionRow { id: row.get(0)?, head, summary: row.get(3)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The chain of `session` as it was at event `seq`, if it has got that far.
    pub fn head_at(&self, session: &str, seq: u64) -> Result<Option<Head>, Error> {
        if seq == 0 {
            return Ok(Some(Head::genesis(session)));
        }
        let mut select = self.db.prepare_cached("SELECT hash FROM events WHERE session = ? AND seq = ?")?;
        Ok(select.query_one(params![session, seq], |row| Ok(Head { seq, hash: row.get(0)? })).optional()?)
    }

    /// The number of the event that has this key.
    pub fn find_key(&self, session: &str, key: &str) -> Result<Option<u64>, Error> {
        self.select_one("SELECT seq FROM events WHERE session = ? AND key = ?", [session, key])
    }

    /// Visits the events of `session` that follow `after`, and returns the end of the chain. No event is
    /// visited unless its hash holds.
    pub fn scan<E: From<Error>>(
        &self,
        session: &str,
        after: Head,
        mut visit: impl FnMut(Row<'_>) -> Result<(), E>,
    ) -> Result<Head, E> {
        let _moment = self.freeze()?;
        let damage = |seq, problem| Error::from(Damage::at(session, seq, problem));
        let sql = "SELECT seq, hash, at, kind, cause, key, payload FROM events
                   WHERE session = ? AND seq > ? ORDER BY seq";
        let mut select = self.db.prepare_cached(sql).map_err(Error::from)?;
        let mut rows = select.query(params![session, after.seq]).map_err(Error::from)?;
        let mut head = after;
        while let Some(row) = rows.next().map_err(Error::from)? {
            let seq = head.seq + 1;
            match decode(row) {
                Ok(row) if row.head.seq != seq => return Err(damage(seq, "it is missing").into()),
                Ok(row) if row.head == head.then(&row.event) => {
                    head = row.head;
                    visit(row)?;
                }
                _ => return Err(damage(seq, "it does not match its hash").into()),
            }
        }
        match self.head(session)? {
            recorded if recorded == head => Ok(head),
            recorded if recorded.seq > head.seq => Err(damage(head.seq + 1, "it is missing").into()),
            _ => Err(damage(head.seq, "the chain does not end at the session's recorded head").into()),
        }
    }
}

fn decode<'a>(row: &'a rusqlite::Row<'_>) -> rusqlite::Result<Row<'a>> {
    let event = Event {
        at: row.get(2)?,
        kind: row.get_ref(3)?.as_str()?,
        cause: row.get(4)?,
        key: row.get_ref(5)?.as_str_or_null()?,
        payload: row.get_ref(6)?.as_str()?,
    };
    Ok(Row { head: Head { seq: row.get(0)?, hash: row.get(1)? }, event })
}

impl Writer<'_> {
    /// Adds an event, chained with [`Head::then`]. Call [`Writer::advance`] before committing.
    pub fn append(&self, session: &str, row: Row<'_>) -> Result<(), Error> {
        self.index_event(session, &row)?;
        let Row { head: Head { seq, hash }, event: Event { at, kind, cause, key, payload } } = row;
        let sql = "INSERT INTO events (session, seq, at, kind, cause, key, payload, hash)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let values = params![session, seq, at, kind, cause, key, payload, hash];
        self.execute(sql, values)
    }

    /// Records where the chain of `session` now ends, and makes it the last session.
    pub fn advance(&self, session: &str, head: Head, summary: &str) -> Result<(), Error> {
        let sql = "REPLACE INTO sessions (id, events, head, summary, touched)
                   VALUES (?, ?, ?, ?, (SELECT coalesce(max(touched), 0) + 1 FROM sessions))";
        self.execute(sql, params![session, head.seq, head.hash, summary])
    }
}
