//! Claude Code ignores a whole settings file if any part of it is wrong, and then sends its requests elsewhere.

use std::path::Path;

use governor_core::text::without_bom;
use serde_json::Value;

use crate::environment::{Error, read_if_present};

/// Settings that people write by hand, with the test of their type.
type Types = [(fn(&Value) -> bool, &'static [&'static str]); 5];

const TYPES: Types = [
    (Value::is_u64, &["autoCompactWindow", "cleanupPeriodDays"]),
    (
        Value::is_array,
        &["availableModels", "companyAnnouncements", "disabledMcpjsonServers", "enabledMcpjsonServers"],
    ),
    (Value::is_string, &["apiKeyHelper", "defaultShell", "effortLevel", "language", "model", "outputStyle"]),
    (
        Value::is_boolean,
        &[
            "alwaysThinkingEnabled",
            "disableAllHooks",
            "enableAllProjectMcpServers",
            "includeCoAuthoredBy",
            "respectGitignore",
            "spinnerTipsEnabled",
        ],
    ),
    (Value::is_object, &["enabledPlugins", "env", "hooks", "permissions", "sandbox", "statusLine"]),
];

/// Fails if Claude Code would ignore this file, as far as its syntax and the types of the usual settings show.
pub(super) fn check(file: &Path) -> Result<(), Error> {
    let text = read_if_present(file)?.unwrap_or_default();
    let json = without_bom(&text).trim();
    if json.is_empty() {
        return Ok(());
    }
    let settings: Value = serde_json::from_str(json).map_err(|problem| Error::in_file(file, problem))?;
    for (has_type, names) in TYPES {
        if let Some(name) = names.iter().find(|name| settings.get(name).is_some_and(|value| !has_type(value)))
        {
            return Err(Error::in_file(file, format_args!("`{name}` has the wrong type")));
        }
    }
    Ok(())
}
