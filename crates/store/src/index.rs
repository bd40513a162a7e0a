//! The index that lets a search skip most texts and events. It is a cache: rows that it does not cover are read.

use std::ops::RangeInclusive;

use rusqlite::params;
use zstd::bulk::Decompressor;

use crate::filter::{self, Probe};
use crate::texts::digits_of_texts_named_in;
use crate::{Error, Hash, Journal, MAX_TEXT_BYTES, Writer};

/// Fewer rows than this are read so quickly that a search does not write to the journal for their sake.
const MIN_NEW_ROWS: i64 = 2_000;
/// How many filters are stored in one transaction.
const FILTERS_AT_ONCE: usize = 32;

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

/// A table that is indexed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Texts,
    Events,
}

impl Source {
    fn table(self) -> &'static str {
        if self == Self::Texts { "texts" } else { "events" }
    }

    /// The bytes of content that one filter covers, and the bytes of content for each byte of the filter.
    fn sizes(self) -> (usize, usize) {
        if self == Self::Texts { (48 << 10, 12) } else { (128 << 10, 128) }
    }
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
        source: Source,
        probe: Option<&Probe>,
        Share { index: part, of: parts }: Share,
    ) -> Result<Vec<Rows>, Error> {
        let end: i64 = self
            .select_one(&format!("SELECT coalesce(max(rowid), 0) FROM {}", source.table()), [])?
            .unwrap_or(0);
        // The table may grow between the times at which two shares look, so their bounds move only in large steps.
        let bound = |part: u64| if part == parts { end } else { (end & !0x3ff) * part as i64 / parts as i64 };
        let (mut next, last, mut ranges) = (bound(part) + 1, bound(part + 1), Vec::new());
        if self.is_index_sound(source)? {
            let sql =
                "SELECT first, last, filter FROM search_index WHERE source = ? AND last >= ? ORDER BY last";
            let mut select = self.db.prepare(sql)?;
            let mut blocks = select.query(params![source.table(), next])?;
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
    fn is_index_sound(&self, source: Source) -> Result<bool, Error> {
        let table = source.table();
        let sql = format!(
            "SELECT hash IS (SELECT hash FROM {table} WHERE rowid = last) FROM search_index WHERE source = '{table}' ORDER BY last DESC LIMIT 1"
        );
        Ok(self.select_one(&sql, [])?.unwrap_or(true))
    }

    /// Whether so many rows are not indexed that indexing them is worth it.
    pub fn is_index_due(&self) -> Result<bool, Error> {
        let gaps = self.candidates(Source::Texts, None, Share::ALL)?;
        let sql = "SELECT count(*) FROM (SELECT 1 FROM texts WHERE rowid BETWEEN ? AND ? LIMIT ?)";
        let rows_in = |gap: &Rows| {
            self.select_one(sql, [*gap.start(), *gap.end(), MIN_NEW_ROWS]).map(|rows| rows.unwrap_or(0))
        };
        Ok(gaps.iter().map(rows_in).sum::<Result<i64, _>>()? >= MIN_NEW_ROWS)
    }

    /// Indexes what is not indexed yet, in short transactions. If it is killed, the next call goes on from there.
    pub fn update_index(&self) -> Result<(), Error> {
        for source in [Source::Texts, Source::Events] {
            if !self.is_index_sound(source)? {
                self.db.execute("DELETE FROM search_index WHERE source = ?", [source.table()])?;
            }
            for gap in self.candidates(source, None, Share::ALL)? {
                let mut next = *gap.start();
                loop {
                    let blocks = self.read_blocks(source, next..=*gap.end())?;
                    let Some(last) = blocks.last() else { break };
                    next = last.rows.end() + 1;
                    let writer = self.write()?;
                    blocks.iter().try_for_each(|block| writer.put_block(source, block))?;
                    writer.commit()?;
                }
            }
        }
        Ok(())
    }

    fn read_blocks(&self, source: Source, rows: Rows) -> Result<Vec<Block>, Error> {
        let content = if source == Source::Texts { "zstd, bytes" } else { "payload, length(payload)" };
        let sql = format!(
            "SELECT rowid, hash, {content} FROM {} WHERE rowid BETWEEN ? AND ? ORDER BY rowid",
            source.table()
        );
        let (mut select, mut decompressor) = (self.db.prepare_cached(&sql)?, Decompressor::new()?);
        let (mut found, (block_bytes, ratio)) = (select.query([rows.start(), rows.end()])?, source.sizes());
        let (mut blocks, mut contents, mut bytes, mut first) = (Vec::new(), Vec::new(), 0, *rows.start());
        let mut row = found.next()?.map(read_row).transpose()?;
        while let Some((rowid, last_hash, content, size)) = row
            && blocks.len() < FILTERS_AT_ONCE
        {
            contents.push((content, size));
            bytes += size;
            row = found.next()?.map(read_row).transpose()?;
            if bytes < block_bytes && row.is_some() {
                continue;
            }
            let (mut filter, count) =
                (vec![0; 8 + std::mem::take(&mut bytes) / ratio], contents.len() as i64);
            for (content, size) in contents.drain(..) {
                match source {
                    Source::Events => digits_of_texts_named_in(&content)
                        .for_each(|digits| filter::add_hash(&mut filter, digits)),
                    Source::Texts => match decompressor.decompress(&content, size) {
                        Ok(text) => filter::add_text(&mut filter, &text),
                        // Every search then reads the damaged text, and names it.
                        Err(_) => filter.fill(u8::MAX),
                    },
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
    fn put_block(
        &self,
        source: Source,
        Block { rows, count, last_hash, filter }: &Block,
    ) -> Result<(), Error> {
        let table = source.table();
        let sql = format!(
            "INSERT INTO search_index SELECT '{table}', ?1, ?2, ?3, ?4
             WHERE (SELECT count(*) FROM {table} WHERE rowid BETWEEN ?1 AND ?2) = ?5
               AND (SELECT hash FROM {table} WHERE rowid = ?2) = ?3
               AND coalesce((SELECT first FROM search_index WHERE source = '{table}' AND last >= ?1 ORDER BY last LIMIT 1) > ?2, 1)"
        );
        self.execute(&sql, params![rows.start(), rows.end(), last_hash, filter, count])
    }

    /// Deletes the filter that covers a row which is being deleted, since it tells something of that row's content.
    pub(crate) fn unindex(&self, source: Source, rowid: i64) -> Result<(), Error> {
        let sql = "DELETE FROM search_index WHERE source = ?1 AND first <= ?2
                   AND last = (SELECT min(last) FROM search_index WHERE source = ?1 AND last >= ?2)";
        self.execute(sql, params![source.table(), rowid])
    }
}
