//! Lines of JSON, as JavaScript programs really write them.

use std::io::{self, BufRead, Read};

pub use governor_apis::repair;

/// The longest line that [`Lines`] returns: 64 MiB.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// Enough bytes to tell that a line with its ending is too long.
pub(crate) const LINE_ROOM: usize = MAX_LINE_BYTES + "\r\n".len() + 1;

/// A line was longer than [`MAX_LINE_BYTES`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)]
pub struct TooLong;

/// A line that is not blank.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line<'a> {
    /// Its place in the input, from 1.
    pub number: u64,
    /// Its bytes, without the line ending or a byte order mark.
    pub bytes: Result<&'a [u8], TooLong>,
}

/// Reads lines in bounded memory.
#[derive(Debug)]
pub struct Lines<R> {
    reader: R,
    buffer: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    /// The lines of `reader`.
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: Vec::new(), number: 0 }
    }

    /// The next line that is not blank, or `None` at the end. It never waits for more than that line.
    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        loop {
            self.buffer.clear();
            if self.reader.by_ref().take(LINE_ROOM as u64).read_until(b'\n', &mut self.buffer)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            let is_cut = self.buffer.len() == LINE_ROOM && !self.buffer.ends_with(b"\n");
            if is_cut {
                self.reader.skip_until(b'\n')?;
            }
            if is_cut || trim(&self.buffer).len() > MAX_LINE_BYTES {
                self.buffer = Vec::new();
                return Ok(Some(Line { number: self.number, bytes: Err(TooLong) }));
            }
            if !trim(&self.buffer).is_empty() {
                return Ok(Some(Line { number: self.number, bytes: Ok(trim(&self.buffer)) }));
            }
        }
    }
}

pub(crate) fn trim(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end()
}
