//! Builds the snapshot that the model should have from the files on disk.

use std::collections::{BTreeMap, BTreeSet};

use crate::text::without_bom;
use serde::{Deserialize, Serialize};

use super::provenance::MAX_FILES;
use super::{InstructionPath, Provenance, Snapshot};

/// A snapshot holds at most this many characters of one file.
pub const MAX_FILE_CHARS: usize = 32_000;
const MAX_TOTAL_CHARS: usize = 256_000;

const HEADING: &str = "Project instructions. Each file applies to its folder and everything below it, and a deeper \
                       file wins. This message supersedes any earlier project instructions message, and any \
                       earlier copy of these files.\n";

/// The instruction files in scope at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Files {
    /// What each file holds now.
    pub on_disk: BTreeMap<InstructionPath, String>,
    /// What the host has given the model by itself, as in its system prompt.
    pub given: BTreeMap<InstructionPath, String>,
}

impl Files {
    /// What the model has to be told beyond what it was given, outermost file first; `None` if nothing.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let paths: BTreeSet<_> =
            self.on_disk.keys().chain(self.given.keys()).map(|path| (path.depth(), path)).collect();
        let news = paths.into_iter().filter_map(|(_, path)| {
            let [now, given] =
                [&self.on_disk, &self.given].map(|files| files.get(path).and_then(|text| tidy(text)));
            (now != given).then_some((path, now))
        });
        let mut news: Vec<_> = news.collect();
        let left_out = news.drain(news.len().min(MAX_FILES)..).count();

        let mut text = String::from(HEADING);
        let mut room = MAX_TOTAL_CHARS;
        for (path, now) in &news {
            let body =
                now.as_deref().unwrap_or("[This file has been deleted or emptied. It no longer applies.]");
            let shown = start(body, room.min(MAX_FILE_CHARS));
            room -= shown.chars().count();
            text += &format!("\n## {path}\n\n{shown}\n");
            if shown.len() < body.len() {
                text +=
                    &format!("[Cut after {} characters. Read {path} for the rest.]\n", shown.chars().count());
            }
        }
        if left_out > 0 {
            text += &format!("\n[{left_out} more AGENTS.md files are left out.]\n");
        }
        let files: Vec<_> = news.into_iter().map(|(path, _)| path.clone()).collect();
        (!files.is_empty()).then_some(Snapshot { provenance: Provenance(files), text })
    }
}

/// A file's text without the marks of its editor, so that saving it again is no change. One character past the
/// limit is enough to tell that it is cut.
fn tidy(text: &str) -> Option<String> {
    let text = without_bom(text).replace("\r\n", "\n");
    Some(start(text.trim(), MAX_FILE_CHARS + 1).to_owned()).filter(|text| !text.is_empty())
}

fn start(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}
