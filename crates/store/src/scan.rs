//! Passes over all texts or all events, in shares, so that several connections can make one together.

use zstd::bulk::Decompressor;

use crate::texts::{MAX_TEXT_BYTES, digits_of_texts_named_in, short};
use crate::{Damage, Error, Hash, Journal};

/// An input that a scan has found. It is not checked against its chain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FoundRow {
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
    /// The hashes of the texts that `matches`, in one of `parts` equal shares of all texts, so that several
    /// connections can search at once. Texts are not checked against their hashes.
    pub fn find_texts(
        &self,
        (part, parts): (u64, u64),
        mut matches: impl FnMut(&[u8]) -> bool,
    ) -> Result<Vec<Hash>, Error> {
        let sql = "SELECT hash, bytes, zstd FROM texts
                   WHERE rowid > (SELECT max(rowid) FROM texts) * ?1 / ?2
                     AND rowid <= (SELECT max(rowid) FROM texts) * (?1 + 1) / ?2";
        let (mut select, mut decompressor) = (self.db.prepare(sql)?, Decompressor::new()?);
        let (mut rows, mut text, mut found) = (select.query([part, parts])?, Vec::new(), Vec::new());
        while let Some(row) = rows.next()? {
            text.clear();
            text.reserve(row.get::<_, usize>(1)?.min(MAX_TEXT_BYTES));
            if decompressor
                .decompress_to_buffer(row.get_ref(2)?.as_bytes().unwrap_or_default(), &mut text)
                .is_err()
            {
                return Err(Damage::Text(short(&row.get::<_, Hash>(0)?)).into());
            }
            if matches(&text) {
                found.push(row.get(0)?);
            }
        }
        Ok(found)
    }

    /// The inputs that name one of `texts` or are of one of `kinds`, in one of `parts` equal shares of all events.
    pub fn find_inputs(
        &self,
        (part, parts): (u64, u64),
        texts: impl IntoIterator<Item = Hash>,
        kinds: &[&str],
    ) -> Result<Vec<FoundRow>, Error> {
        // Comparing the digits is several times quicker than decoding every hash of every event.
        let mut wanted: Vec<_> = texts.into_iter().map(hex::encode).collect();
        wanted.sort_unstable();
        let is_wanted = |digits: &[u8]| wanted.binary_search_by(|text| text.as_bytes().cmp(digits)).is_ok();
        let sql = "SELECT kind, payload, id FROM events WHERE cause IS NULL
                   AND id > (SELECT max(id) FROM events) * ?1 / ?2 AND id <= (SELECT max(id) FROM events) * (?1 + 1) / ?2";
        let mut select = self.db.prepare(sql)?;
        let mut whole = self.db.prepare("SELECT session, seq, at, kind, payload FROM events WHERE id = ?")?;
        let (mut rows, mut found) = (select.query([part, parts])?, Vec::new());
        while let Some(row) = rows.next()? {
            let column = |at| row.get_ref(at).map(|value| value.as_bytes().unwrap_or_default());
            let (kind, payload) = (column(0)?, column(1)?);
            if kinds.iter().any(|it| it.as_bytes() == kind)
                || digits_of_texts_named_in(payload).any(is_wanted)
            {
                let (session, seq, at, kind, payload) =
                    whole.query_one([row.get::<_, i64>(2)?], |row| row.try_into())?;
                found.push(FoundRow { session, seq, at, kind, payload });
            }
        }
        Ok(found)
    }
}
