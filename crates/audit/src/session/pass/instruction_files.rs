//! Finds the large instruction files that a session opens with.

use governor_hosts::profile_of;
use xxhash_rust::xxh3::xxh3_64;

use crate::session::audit::Audit;
use crate::session::rows::InstructionFile;

/// A smaller file has little to lose.
const LARGE_FILE_BYTES: usize = 8_000;

pub(super) fn find(audit: &Audit<'_>) -> Vec<InstructionFile> {
    let quoted_files = profile_of(&audit.setup().host).quoted_instructions;
    let mut files = Vec::new();
    for step in audit.steps.iter().take_while(|step| step.reply().is_none()) {
        let large =
            step.message().and_then(|it| it.text).filter(|text| text.bytes >= LARGE_FILE_BYTES as u64);
        let Some(text) = large.and_then(|text| audit.text(&text)) else { continue };
        for (path, bytes) in quoted_files(&text) {
            if bytes >= LARGE_FILE_BYTES {
                let hash_of_path = xxh3_64(path.as_bytes());
                files.push(InstructionFile { seq: step.seq, hash_of_path, bytes: bytes as u64 });
            }
        }
    }
    files
}
