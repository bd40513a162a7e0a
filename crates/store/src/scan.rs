//! Quick passes over texts and events, which check neither against its hash.

use zstd::bulk::Decompressor;

use crate::index::Share;
use crate::texts::short;
use crate::{Damage, Error, Hash, Journal, MAX_TEXT_BYTES, Probe};

/// An event that is no decision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct InputRow<'a> {
    /// Its place in its session.
    pub seq: u64,
    /// Its time.
    pub at: i64,
    /// Its kind.
    pub kind: &'a str,
    /// Its JSON.
    pub payload: &'a str,
}

impl Journal {
    /// The hashes of the texts in this share that `matches`. Without a `probe`, all are read.
    pub fn find_texts(
        &self,
        share: Share,
        probe: Option<&Probe>,
        mut matches: impl FnMut(&[u8]) -> bool,
    ) -> Result<Vec<Hash>, Error> {
        let _moment = self.freeze()?;
        let mut select =
            self.db.prepare("SELECT hash, bytes, zstd FROM texts WHERE rowid BETWEEN ? AND ?")?;
        let mut decompressor = Decompressor::new()?;
        let mut text = Vec::new();
        let mut found = Vec::new();
        let any = Probe::for_texts(&[""], false);
        for range in self.candidates(probe.or(Some(&any)), share)? {
            let mut rows = select.query([range.start(), range.end()])?;
            while let Some(row) = rows.next()? {
                text.clear();
                text.reserve(row.get::<_, usize>(1)?.min(MAX_TEXT_BYTES));
                let packed = row.get_ref(2)?.as_bytes().unwrap_or_default();
                if decompressor.decompress_to_buffer(packed, &mut text).is_err() {
                    return Err(Damage::Text(short(&row.get::<_, Hash>(0)?)).into());
                }
                if matches(&text) {
                    found.push(row.get(0)?);
                }
            }
        }
        Ok(found)
    }

    /// Visits the inputs of a session in order.
    pub fn visit_inputs<E: From<Error>>(
        &self,
        session: &str,
        mut visit: impl FnMut(InputRow<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let sql =
            "SELECT seq, at, kind, payload FROM events WHERE session = ? AND cause IS NULL ORDER BY seq";
        let mut select = self.db.prepare_cached(sql).map_err(Error::from)?;
        let mut rows = select.query([session]).map_err(Error::from)?;
        while let Some(row) = rows.next().map_err(Error::from)? {
            visit(decode(row).map_err(Error::from)?)?;
        }
        Ok(())
    }
}

fn decode<'a>(row: &'a rusqlite::Row<'_>) -> rusqlite::Result<InputRow<'a>> {
    Ok(InputRow {
        seq: row.get(0)?,
        at: row.get(1)?,
        kind: row.get_ref(2)?.as_str()?,
        payload: row.get_ref(3)?.as_str()?,
    })
}
