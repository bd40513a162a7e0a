//! The JSON files that users hand to `shadow` and `plan`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use governor_hosts::json::repair;
use serde::de::DeserializeOwned;

use crate::failure::{Failure, Outcome};

/// Room for every manifest of a very long session.
const MAX_BYTES: u64 = 512 << 20;

/// The text of a file, or of standard input for `-`.
pub(crate) fn text(path: &Path) -> Outcome<String> {
    let too_large = || Failure::in_file(path, format!("it may have at most {} MiB", MAX_BYTES >> 20));
    if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let mut read = |file: &mut dyn Read| file.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    let size = if path == "-" {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    if size.map_err(|error| Failure::in_file(path, error))? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    // Invalid UTF-8 is an error, because replacing it would change a hash without a warning.
    let text = str::from_utf8(&bytes)
        .map_err(|error| Failure::in_file(path, format!("it is not UTF-8: {error}")))?;
    Ok(repair(text.trim_start_matches('\u{feff}').as_bytes()).into_owned())
}

/// The one document in a file. An error names the field and the line.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Outcome<T> {
    let text = text(path)?;
    let mut json = serde_json::Deserializer::from_str(&text);
    let document =
        serde_path_to_error::deserialize(&mut json).map_err(|error| Failure::in_file(path, error))?;
    json.end().map_err(|error| Failure::in_file(path, error))?;
    Ok(document)
}
