//! Reads the task records of Forge, to learn whether a summary has been written. `docs/policy.md` says what Forge is.

use std::path::Path;
use std::{fs, io};

use governor_core::fact::ProbeAnswer;
use governor_core::text::without_bom;
use serde_json::Value;

/// A real record has a few kilobytes, so a file beyond this limit is not read.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Whether the task or bug `entity` has a summary under `key`.
pub(crate) fn probe(project: &Path, entity: &str, key: &str) -> ProbeAnswer {
    if entity.contains(['/', '\\', ':', '\0']) {
        return ProbeAnswer::Absent;
    }
    match has_summary(project, entity, key) {
        Ok(true) => ProbeAnswer::Present,
        Ok(false) => ProbeAnswer::Absent,
        Err(_) => ProbeAnswer::Failed,
    }
}

fn has_summary(project: &Path, entity: &str, key: &str) -> io::Result<bool> {
    let config = read_json(&project.join(".forge/config.json"))?;
    let store = project.join(config["paths"]["store"].as_str().unwrap_or(".forge/store"));
    for folder in ["tasks", "bugs"] {
        if !read_json(&store.join(folder).join(format!("{entity}.json")))?["summaries"][key].is_null() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Null if there is no such file.
fn read_json(path: &Path) -> io::Result<Value> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::Null),
        // Reading a pipe would hold up the agent.
        Ok(file) if !file.is_file() || file.len() > MAX_FILE_BYTES => Err(io::ErrorKind::InvalidData.into()),
        _ => Ok(serde_json::from_str(without_bom(&fs::read_to_string(path)?))?),
    }
}
