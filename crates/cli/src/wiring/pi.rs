//! The extension file that pi loads.

use governor_core::input::Mode;
use serde_json::json;

use super::{Plan, Wanted};

macro_rules! modules {
    ($($name:literal),*) => {
        [$(include_str!(concat!("../../../../integrations/pi/extension/", $name, ".ts"))),*]
    };
}

/// Each comes after those that it uses.
const MODULES: &[&str] =
    &modules!["protocol", "child", "view", "mirror", "planner", "relay", "commands", "index"];

/// Begins the file, and is followed by its mode.
const HEADER: &str = "// Written by `governor install pi`, which overwrites any edit. Mode: ";

pub(super) fn installed_mode(file: &str) -> Result<Option<Mode>, String> {
    match file.trim_start_matches('\u{feff}').strip_prefix(HEADER) {
        Some(rest) => Ok(Some(super::mode(rest.starts_with(r#""shadow""#)))),
        None if file.is_empty() => Ok(None),
        None => Err("`governor install` did not write it".into()),
    }
}

pub(super) fn install(file: &str, wanted: &Wanted) -> Result<Plan, String> {
    installed_mode(file)?;
    let (mode, program) = (json!(wanted.mode).to_string(), json!(wanted.program).to_string());
    let source =
        joined().replace(r#""__GOVERNOR_MODE__""#, &mode).replace(r#""__GOVERNOR_BINARY__""#, &program);
    let mut plan = Plan::of(Some(format!("{HEADER}{mode}\n{source}")));
    if !wanted.journal_option.is_empty() {
        plan.notes.push("--journal does not reach pi: set GOVERNOR_JOURNAL where pi runs.".into());
    }
    Ok(plan)
}

/// The modules as one file, which can be replaced atomically. pi checks no types, so their imports can go.
fn joined() -> String {
    let is_needed = |statement: &&str| {
        let is_import = |start| statement.lines().any(|line| line.starts_with(start));
        !(is_import("import type ") || (is_import("import ") && statement.contains(r#" from "./"#)))
    };
    let module = |source: &&str| source.split_inclusive(";\n").filter(is_needed).collect::<String>();
    MODULES.iter().map(module).collect()
}

pub(super) fn uninstall(file: &str) -> Result<Plan, String> {
    installed_mode(file).map(|_| Plan::of(None))
}
