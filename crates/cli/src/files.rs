//! The files that users name: policies, models, and the JSON for `shadow` and `plan`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use governor_hosts::json::repair;
use serde::de::DeserializeOwned;

use crate::failure::{Failure, Outcome};

/// Room for every manifest of a very long session.
const MAX_JSON_MIB: u64 = 512;

/// The text of a file of at most this size.
pub(crate) fn text(path: &Path, max_mib: u64) -> Outcome<String> {
    let file = File::open(path).map_err(|error| Failure::in_file(path, error))?;
    let size = file.metadata().map_or(0, |file| file.len());
    read(path, file, size, max_mib)
}

/// A pipe has no `known_size`, so it is read up to the limit.
fn read(path: &Path, file: impl Read, known_size: u64, max_mib: u64) -> Outcome<String> {
    let mut bytes = Vec::new();
    let limit = max_mib << 20;
    if known_size <= limit {
        file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| Failure::in_file(path, error))?;
    }
    if known_size.max(bytes.len() as u64) > limit {
        return Err(Failure::in_file(path, format!("it may have at most {max_mib} MiB")));
    }
    // Invalid UTF-8 is an error, because replacing it would change a hash without a warning.
    String::from_utf8(bytes).map_err(|error| Failure::in_file(path, format!("it is not UTF-8: {error}")))
}

/// The text of a JSON file, or of standard input for `-`.
pub(crate) fn json_text(path: &Path) -> Outcome<String> {
    let text = if path == "-" { read(path, io::stdin(), 0, MAX_JSON_MIB) } else { text(path, MAX_JSON_MIB) }?;
    Ok(repair(text.as_bytes()).into_owned())
}

/// The one document in a file. An error names the field and the line.
pub(crate) fn json<T: DeserializeOwned>(path: &Path) -> Outcome<T> {
    let text = json_text(path)?;
    let mut json = serde_json::Deserializer::from_str(&text);
    let document =
        serde_path_to_error::deserialize(&mut json).map_err(|error| Failure::in_file(path, error))?;
    json.end().map_err(|error| Failure::in_file(path, error))?;
    Ok(document)
}
