//! Passes over the texts or events that the index cannot rule out, in shares, so that several connections can make one together.

use zstd::bulk::Decompressor;

use crate::index::{Share, Source};
use crate::texts::{digits_of_texts_named_in, short};
use crate::{Damage, Error, Hash, Journal, MAX_TEXT_BYTES, Probe};

/// An input that a scan has found. It is not checked against its chain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FoundInput {
    /// Its session.
    pub session: String,
    /// Its place there.
    pub seq: u64,
    /// Its time.
    pub at: i64,
    /// Its kind.
    pub kind: String,
    /// Its JSON.
    pub payload: String,
}

impl Journal {
    /// The hashes of the texts in this share that `matches`. Without a `probe`, all are read. They are not checked
    /// against their hashes.
    pub fn find_texts(
        &self,
        share: Share,
        probe: Option<&Probe>,
        mut matches: impl FnMut(&[u8]) -> bool,
    ) -> Result<Vec<Hash>, Error> {
        let (mut decompressor, mut text, mut found) = (Decompressor::new()?, Vec::new(), Vec::new());
        let sql = "SELECT hash, bytes, zstd FROM texts WHERE rowid BETWEEN ? AND ?";
        let any = Probe::for_texts(&[""], false);
        self.visit_candidates(Source::Texts, probe.unwrap_or(&any), share, sql, |row| {
            text.clear();
            text.reserve(row.get::<_, usize>(1)?.min(MAX_TEXT_BYTES));
            let packed = row.get_ref(2)?.as_bytes().unwrap_or_default();
            if decompressor.decompress_to_buffer(packed, &mut text).is_err() {
                return Err(Damage::Text(short(&row.get::<_, Hash>(0)?)).into());
            }
            if matches(&text) {
                found.push(row.get(0)?);
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The inputs that name one of `texts`, in one share of all events.
    pub fn find_inputs(
        &self,
        share: Share,
        texts: impl IntoIterator<Item = Hash>,
    ) -> Result<Vec<FoundInput>, Error> {
        // Comparing the digits is several times quicker than decoding every hash of every event.
        let mut wanted: Vec<_> = texts.into_iter().map(hex::encode).collect();
        wanted.sort_unstable();
        let is_wanted = |digits: &[u8]| wanted.binary_search_by(|text| text.as_bytes().cmp(digits)).is_ok();
        let (probe, mut found) = (Probe::for_hashes(wanted.iter().map(String::as_bytes)), Vec::new());
        let sql =
            "SELECT session, seq, at, kind, payload FROM events WHERE id BETWEEN ? AND ? AND cause IS NULL";
        self.visit_candidates(Source::Events, &probe, share, sql, |row| {
            if digits_of_texts_named_in(row.get_ref(4)?.as_bytes().unwrap_or_default()).any(is_wanted) {
                let (session, seq, at, kind, payload) = row.try_into()?;
                found.push(FoundInput { session, seq, at, kind, payload });
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Runs `sql`, which takes two rowids, on each range of rows that may hold what is looked for.
    fn visit_candidates(
        &self,
        source: Source,
        probe: &Probe,
        share: Share,
        sql: &str,
        mut visit: impl FnMut(&rusqlite::Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (_moment, mut select) = (self.freeze()?, self.db.prepare(sql)?);
        for range in self.candidates(source, Some(probe), share)? {
            let mut rows = select.query([range.start(), range.end()])?;
            while let Some(row) = rows.next()? {
                visit(row)?;
            }
        }
        Ok(())
    }
}
