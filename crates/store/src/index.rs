//! The index that lets a search skip most texts. It is a cache: rows that it does not cover are read.

use std::ops::RangeInclusive;

use rusqlite::params;
use zstd::bulk::Decompressor;

use crate::filter::{self, Probe};
use crate::{Error, Hash, Journal, MAX_TEXT_BYTES, Writer};

/// Fewer rows than this are read so quickly that a search does not write to the journal for their sake.
const MIN_NEW_ROWS: i64 = 2_000;
/// How many filters are stored in one transaction.
const FILTERS_AT_ONCE: usize = 32;

/// The bytes of text that one filter covers, and the bytes of text for each byte of the filter.
const BLOCK_BYTES: usize = 48 << 10;
pub(crate) const BYTES_PER_FILTER_BYTE: usize = 12;

/// A range of rowids.
type Rows = RangeInclusive<i64>;

/// One of several equal shares of a journal, so that several connections can scan it together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    /// Which share, from 0.
    pub index: u64,
    /// How many there are.
    pub of: u64,
}

impl Share {
    /// The whole journal.
    pub const ALL: Self = Self { index: 0, of: 1 };
}

struct Block {
    rows: Rows,
    count: i64,
    last_hash: Hash,
    filter: Vec<u8>,
}

impl Journal {
    /// The ranges of rows in one share that are not indexed, or may hold what `probe` looks for.
    pub(crate) fn candidates(
        &self,
        probe: Option<&Probe>,
        Share { index: part, of: parts }: Share,
    ) -> Result<Vec<Rows>, Error> {
        let end: i64 = self.select_one("SELECT coalesce(max(rowid), 0) FROM texts", [])?.unwrap_or(0);
        // The table may grow between the times at which two shares look, so their bounds move only in large steps.
        let bound = |part: u64| if part == parts { end } else { (end & !0x3ff) * part as i64 / parts as i64 };
        let mut next = bound(part) + 1;
        let last = bound(part + 1);
        let mut ranges = Vec::new();
        if self.is_index_sound()? {
            let sql = "SELECT first, last, filter FROM search_index WHERE source = 'texts' AND last >= ? ORDER BY last";
            let mut select = self.db.prepare(sql)?;
            let mut blocks = select.query([next])?;
            while let Some(block) = blocks.next()?
                && block.get::<_, i64>(0)? <= last
            {
                let filter = || block.get_ref(2).ok()?.as_bytes().ok();
                if probe.is_none_or(|probe| filter().is_some_and(|filter| !probe.may_be_in(filter))) {
                    ranges.push(next..=block.get::<_, i64>(0)? - 1);
                    next = block.get::<_, i64>(1)? + 1;
                }
            }
        }
        ranges.push(next..=last);
        ranges.retain(|rows| !rows.is_empty());
        Ok(ranges)
    }

    /// Another program's `VACUUM` may give the rows new numbers.
    fn is_index_sound(&self) -> Result<bool, Error> {
        let sql = "SELECT hash IS (SELECT hash FROM texts WHERE rowid = last) FROM search_index WHERE source = 'texts' ORDER BY last DESC LIMIT 1";
        Ok(self.select_one(sql, [])?.unwrap_or(true))
    }

    /// Whether so many rows are not indexed that indexing them is worth it.
    pub fn is_index_due(&self) -> Result<bool, Error> {
        let gaps = self.candidates(None, Share::ALL)?;
        let sql = "SELECT count(*) FROM (SELECT 1 FROM texts WHERE rowid BETWEEN ? AND ? LIMIT ?)";
        let rows_in = |gap: &Rows| {
            self.select_one(sql, [*gap.start(), *gap.end(), MIN_NEW_ROWS]).map(|rows| rows.unwrap_or(0))
        };
        Ok(gaps.iter().map(rows_in).sum::<Result<i64, _>>()? >= MIN_NEW_ROWS)
    }

    /// Indexes what is not indexed yet, in short transactions. If it is killed, the next call goes on from there.
    pub fn update_index(&self) -> Result<(), Error> {
        // Earlier releases have indexed the events too.
        let sql = "DELETE FROM search_index WHERE source != 'texts' OR NOT ?";
        self.db.execute(sql, [self.is_index_sound()?])?;
        for gap in self.candidates(None, Share::ALL)? {
            let mut next = *gap.start();
            loop {
                let blocks = self.read_blocks(next..=*gap.end())?;
                let Some(last) = blocks.last() else { break };
                next = last.rows.end() + 1;
                let writer = self.write()?;
                blocks.iter().try_for_each(|block| writer.put_block(block))?;
                writer.commit()?;
            }
        }
        Ok(())
    }

    fn read_blocks(&self, rows: Rows) -> Result<Vec<Block>, Error> {
        let sql = "SELECT rowid, hash, zstd, bytes FROM texts WHERE rowid BETWEEN ? AND ? ORDER BY rowid";
        let mut select = self.db.prepare_cached(sql)?;
        let mut found = select.query([rows.start(), rows.end()])?;
        let mut decompressor = Decompressor::new()?;
        let mut blocks = Vec::new();
        let mut contents = Vec::new();
        let mut bytes = 0;
        let mut first = *rows.start();
        let mut row = found.next()?.map(read_row).transpose()?;
        while let Some((rowid, last_hash, content, size)) = row
            && blocks.len() < FILTERS_AT_ONCE
        {
            contents.push((content, size));
            bytes += size;
            row = found.next()?.map(read_row).transpose()?;
            if bytes < BLOCK_BYTES && row.is_some() {
                continue;
            }
            let mut filter = vec![0; 8 + std::mem::take(&mut bytes) / BYTES_PER_FILTER_BYTE];
            let count = contents.len() as i64;
            for (content, size) in contents.drain(..) {
                match decompressor.decompress(&content, size) {
                    Ok(text) => filter::add_text(&mut filter, &text),
                    // Every search then reads the damaged text, and names it.
                    Err(_) => filter.fill(u8::MAX),
                }
            }
            blocks.push(Block { rows: first..=rowid, count, last_hash, filter });
            first = rowid + 1;
        }
        Ok(blocks)
    }
}

fn read_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<(i64, Hash, Vec<u8>, usize)> {
    let content = row.get_ref(2)?.as_bytes().unwrap_or_default().to_vec();
    Ok((row.get(0)?, row.get(1)?, content, row.get::<_, usize>(3)?.min(MAX_TEXT_BYTES)))
}

impl Writer<'_> {
    /// Stores a block, unless one of its rows has been erased since they were read, or another process was first.
    fn put_block(&self, Block { rows, count, last_hash, filter }: &Block) -> Result<(), Error> {
        let sql = "INSERT INTO search_index SELECT 'texts', ?1, ?2, ?3, ?4
             WHERE (SELECT count(*) FROM texts WHERE rowid BETWEEN ?1 AND ?2) = ?5
               AND (SELECT hash FROM texts WHERE rowid = ?2) = ?3
               AND coalesce((SELECT first FROM search_index WHERE source = 'texts' AND last >= ?1 ORDER BY last LIMIT 1) > ?2, 1)";
        self.execute(sql, params![rows.start(), rows.end(), last_hash, filter, count])
    }

    /// Deletes the filter that covers a row which is being deleted, since it tells something of that row's content.
    pub(crate) fn unindex(&self, rowid: i64) -> Result<(), Error> {
        let sql = "DELETE FROM search_index WHERE source = 'texts' AND first <= ?1
                   AND last = (SELECT min(last) FROM search_index WHERE source = 'texts' AND last >= ?1)";
        self.execute(sql, [rowid])
    }
}
