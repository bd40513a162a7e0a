//! Texts by hash, and what is derived from them.

use std::collections::HashSet;
use std::io;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use rusqlite::{OptionalExtension, params};
use sha2::{Digest, Sha256};
use zstd::bulk::{Compressor, Decompressor};

use crate::{Damage, Error, Hash, Journal, Writer};

/// The largest text that is stored or unpacked.
pub const MAX_TEXT_BYTES: usize = 64 << 20;

const LEVEL: i32 = 1;
/// A shorter text is packed at a negative level, which saves the time to build a Huffman table.
const SHORT_BYTES: usize = 512;

/// The hashes of the texts that a payload names, in order, with repeats.
pub fn texts_named_in(payload: &str) -> impl Iterator<Item = Hash> {
    // Inside a JSON string the quotes would be escaped, so no id or name can pose as a text.
    static FIELD: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""sha256":""#));
    FIELD.find_iter(payload.as_bytes()).filter_map(|at| {
        let mut hash = Hash::default();
        let digits = payload.as_bytes()[at + FIELD.needle().len()..].get(..2 * hash.len())?;
        hex::decode_to_slice(digits, &mut hash).ok().map(|()| hash)
    })
}

pub(crate) fn short(hash: &[u8]) -> String {
    hex::encode(hash).chars().take(12).collect()
}

/// A compressed text. Compressing is slow, so it is done apart from writing, without the lock.
#[derive(Debug)]
pub struct Packed {
    bytes: usize,
    zstd: Vec<u8>,
}

/// zstd's contexts are slow to set up, so each is made at its first use.
#[derive(Default)]
pub(crate) struct Codec {
    compressor: Option<Compressor<'static>>,
    decompressor: Option<Decompressor<'static>>,
}

impl Codec {
    fn pack(&mut self, text: &str) -> io::Result<Vec<u8>> {
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            none => none.insert(Compressor::new(LEVEL)?),
        };
        compressor.set_compression_level(if text.len() < SHORT_BYTES { -LEVEL } else { LEVEL })?;
        compressor.compress(text.as_bytes())
    }

    /// `None` if the data is damaged.
    fn unpack(&mut self, bytes: usize, zstd: &[u8]) -> Option<String> {
        let decompressor = self.decompressor.get_or_insert_default();
        let text = decompressor.decompress(zstd, bytes.min(MAX_TEXT_BYTES)).ok()?;
        String::from_utf8(text).ok().filter(|text| text.len() == bytes)
    }
}

impl Journal {
    /// Compresses a text for [`Writer::put_text`].
    pub fn pack(&self, text: &str) -> Result<Packed, Error> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Error::TooLarge(text.len()));
        }
        Ok(Packed { bytes: text.len(), zstd: self.codec.borrow_mut().pack(text)? })
    }

    /// The text with this hash, checked against it.
    pub fn text(&self, hash: &Hash) -> Result<Option<String>, Error> {
        let mut select = self.db.prepare_cached("SELECT bytes, zstd FROM texts WHERE hash = ?")?;
        let mut rows = select.query([hash])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        let unpack =
            || self.codec.borrow_mut().unpack(row.get(0).ok()?, row.get_ref(1).ok()?.as_bytes().ok()?);
        match unpack() {
            Some(text) if Sha256::digest(&text) == *hash => Ok(Some(text)),
            _ => Err(Damage::Text(short(hash)).into()),
        }
    }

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

    /// The sessions with an event that names one of these texts, in one of `parts` equal shares of all events.
    pub fn sessions_naming(
        &self,
        (part, parts): (u64, u64),
        texts: &HashSet<Hash>,
    ) -> Result<HashSet<String>, Error> {
        let sql = "SELECT payload, session FROM events
                   WHERE id > (SELECT max(id) FROM events) * ?1 / ?2
                     AND id <= (SELECT max(id) FROM events) * (?1 + 1) / ?2";
        let mut select = self.db.prepare(sql)?;
        let (mut rows, mut sessions) = (select.query([part, parts])?, HashSet::new());
        while let Some(row) = rows.next()? {
            if texts_named_in(row.get_ref(0)?.as_str().unwrap_or_default()).any(|hash| texts.contains(&hash))
            {
                sessions.insert(row.get(1)?);
            }
        }
        Ok(sessions)
    }

    /// The first two hashes of texts within these bounds: enough to tell whether a ref is unique.
    pub fn texts_between(&self, lowest: &Hash, highest: &Hash) -> Result<Vec<Hash>, Error> {
        let mut select =
            self.db.prepare_cached("SELECT hash FROM texts WHERE hash BETWEEN ? AND ? LIMIT 2")?;
        Ok(select.query_map([lowest, highest], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// What [`Writer::put_sketch`] stored for this text.
    pub fn sketch(&self, hash: &Hash) -> Result<Option<Vec<u8>>, Error> {
        let mut select = self.db.prepare_cached("SELECT sketch FROM sketches WHERE hash = ?")?;
        Ok(select.query_one([hash], |row| row.get(0)).optional()?)
    }
}

impl Writer<'_> {
    /// Stores a text under its hash, unless it is there already.
    pub fn put_text(&self, hash: &Hash, text: &Packed) -> Result<(), Error> {
        let sql = "INSERT OR IGNORE INTO texts (hash, bytes, zstd) VALUES (?, ?, ?)";
        self.transaction.prepare_cached(sql)?.execute(params![hash, text.bytes, text.zstd])?;
        Ok(())
    }

    /// Caches something that was derived from a stored text. It is erased with the text.
    pub fn put_sketch(&self, hash: &Hash, sketch: &[u8]) -> Result<(), Error> {
        let sql = "INSERT OR IGNORE INTO sketches (hash, sketch) SELECT hash, ?2 FROM texts WHERE hash = ?1";
        self.transaction.prepare_cached(sql)?.execute(params![hash, sketch])?;
        Ok(())
    }
}
