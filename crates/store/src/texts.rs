//! Texts by hash, and what is derived from them.

use std::io;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use parking_lot::Mutex;
use rusqlite::params;
use sha2::{Digest, Sha256};
use zstd::bulk::{Compressor, Decompressor};

use crate::{Damage, Error, Hash, Journal, MAX_TEXT_BYTES, Writer};

const LEVEL: i32 = 1;
/// A shorter text is packed at a negative level, which saves the time to build a Huffman table.
const SHORT_BYTES: usize = 512;

/// The hashes of the texts that a payload names, in order, with repeats.
pub fn texts_named_in(payload: &str) -> impl Iterator<Item = Hash> {
    // Inside a JSON string the quotes would be escaped, so no id or name can pose as a text.
    static FIELD: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""sha256":""#));
    FIELD
        .find_iter(payload.as_bytes())
        .filter_map(|at| payload.as_bytes()[at + FIELD.needle().len()..].get(..2 * size_of::<Hash>()))
        .filter_map(|digits| hex::decode_to_array(digits).ok())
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

/// zstd's contexts are slow to set up and large, so all connections share a few.
struct Pool<T>(Mutex<Vec<T>>);

static COMPRESSORS: Pool<Compressor<'static>> = Pool(Mutex::new(Vec::new()));
static DECOMPRESSORS: Pool<Decompressor<'static>> = Pool(Mutex::new(Vec::new()));

impl<T: Default> Pool<T> {
    const KEPT: usize = 8;

    fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let spare = self.0.lock().pop();
        let mut context = spare.unwrap_or_default();
        let outcome = work(&mut context);
        let mut spares = self.0.lock();
        if spares.len() < Self::KEPT {
            spares.push(context);
        }
        outcome
    }
}

fn pack(text: &str) -> io::Result<Vec<u8>> {
    let mut packed = COMPRESSORS.with(|compressor| {
        compressor.set_compression_level(if text.len() < SHORT_BYTES { -LEVEL } else { LEVEL })?;
        compressor.compress(text.as_bytes())
    })?;
    packed.shrink_to_fit();
    Ok(packed)
}

/// `None` if the data is damaged.
fn unpack(bytes: usize, zstd: &[u8]) -> Option<String> {
    let text =
        DECOMPRESSORS.with(|decompressor| decompressor.decompress(zstd, bytes.min(MAX_TEXT_BYTES))).ok()?;
    String::from_utf8(text).ok().filter(|text| text.len() == bytes)
}

impl Journal {
    /// Compresses a text for [`Writer::put_text`].
    pub fn pack(&self, text: &str) -> Result<Packed, Error> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Error::TooLarge(text.len()));
        }
        Ok(Packed { bytes: text.len(), zstd: pack(text)? })
    }

    /// The text with this hash, checked against it.
    pub fn text(&self, hash: &Hash) -> Result<Option<String>, Error> {
        let mut select = self.db.prepare_cached("SELECT bytes, zstd FROM texts WHERE hash = ?")?;
        let mut rows = select.query([hash])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        let read = || unpack(row.get(0).ok()?, row.get_ref(1).ok()?.as_bytes().ok()?);
        match read() {
            Some(text) if Sha256::digest(&text) == *hash => Ok(Some(text)),
            _ => Err(Damage::Text(short(hash)).into()),
        }
    }

    /// Whether it has the text with this hash.
    pub fn has_text(&self, hash: &Hash) -> Result<bool, Error> {
        Ok(self.db.prepare_cached("SELECT 1 FROM texts WHERE hash = ?")?.exists([hash])?)
    }

    /// The first two hashes of texts within these bounds: enough to tell whether a ref is unique.
    pub fn texts_between(&self, lowest: &Hash, highest: &Hash) -> Result<Vec<Hash>, Error> {
        let mut select =
            self.db.prepare_cached("SELECT hash FROM texts WHERE hash BETWEEN ? AND ? LIMIT 2")?;
        Ok(select.query_map([lowest, highest], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// What [`Writer::put_sketch`] stored for this text.
    pub fn sketch(&self, hash: &Hash) -> Result<Option<Vec<u8>>, Error> {
        self.select_one("SELECT sketch FROM sketches WHERE hash = ?", [hash])
    }
}

impl Writer<'_> {
    /// Stores a text under its hash, unless it is there already.
    pub fn put_text(&self, hash: &Hash, text: &Packed) -> Result<(), Error> {
        let sql = "INSERT OR IGNORE INTO texts (hash, bytes, zstd) VALUES (?, ?, ?)";
        self.additions.borrow_mut().loose.push(hash.into());
        self.execute(sql, params![hash, text.bytes, text.zstd])
    }

    /// Caches something that was derived from a stored text. It is erased with the text.
    pub fn put_sketch(&self, hash: &Hash, sketch: &[u8]) -> Result<(), Error> {
        let sql = "INSERT OR IGNORE INTO sketches (hash, sketch) SELECT hash, ?2 FROM texts WHERE hash = ?1";
        self.execute(sql, params![hash, sketch])
    }
}
