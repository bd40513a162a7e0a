//! Unpacking compressed bodies.

use std::io::Read;

use bytes::Bytes;
use hyper::HeaderMap;
use hyper::header::CONTENT_ENCODING;

use super::server::MAX_BODY_BYTES;

/// A body without its `content-encoding`, and whether that is all of it. A stream that was cut gives its start.
pub(crate) fn unpack(headers: &HeaderMap, body: Bytes) -> (Bytes, bool) {
    let coding =
        headers.get(CONTENT_ENCODING).map(|coding| coding.as_bytes().trim_ascii().to_ascii_lowercase());
    let decoder: Box<dyn Read> = match coding.as_deref() {
        None | Some(b"" | b"identity") => return (body, true),
        Some(b"gzip" | b"x-gzip") => Box::new(flate2::read::MultiGzDecoder::new(&body[..])),
        Some(b"deflate") => Box::new(flate2::read::ZlibDecoder::new(&body[..])),
        Some(b"br") => Box::new(brotli_decompressor::Decompressor::new(&body[..], 8 << 10)),
        Some(b"zstd") => match zstd::Decoder::new(&body[..]) {
            Ok(decoder) => Box::new(decoder),
            Err(_) => return (Bytes::new(), false),
        },
        Some(_) => return (Bytes::new(), false),
    };
    let mut unpacked = Vec::new();
    let size = decoder.take(MAX_BODY_BYTES as u64).read_to_end(&mut unpacked);
    (unpacked.into(), size.is_ok_and(|size| size < MAX_BODY_BYTES))
}
