//! pi, which the governor runs in as an extension.

mod advice;
mod profile;
mod transcript;

use std::path::PathBuf;

use governor_core::input::Mode;
use governor_core::text::without_bom;
use serde_json::json;

use crate::advice::Remedy;
use crate::environment::{Environment, Error};
use crate::host::{Host, Installed, Installer, Plan, Profile, Wanted};
use crate::launch::Launch;

macro_rules! modules {
    ($($name:literal),*) => {
        [$(include_str!(concat!("../../pi-extension/", $name, ".ts"))),*]
    };
}

/// Each comes after those that it uses.
const MODULES: &[&str] = &modules![
    "protocol", "child", "view", "history", "edits", "planner", "relay", "budget", "commands", "index"
];

/// Begins the file, and is followed by its mode.
const HEADER: &str = "// Written by `governor install pi`, which overwrites any edit. Mode: ";

/// Begins the second line, if the installation names a journal.
const JOURNAL_LINE: &str = "// Journal: ";

pub(crate) struct Pi;

impl Host for Pi {
    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn transcript_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![
            environment
                .path_from("PI_CODING_AGENT_SESSION_DIR")
                .unwrap_or(user_folder(environment).join("sessions")),
        ]
    }

    fn advise(&self, remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
        advice::advise(remedy, environment)
    }

    fn launch(&self, _launch: &mut Launch<'_>) -> Result<(), Error> {
        Err(Error(
            "pi needs no proxy, and is governed by the extension that `governor install pi` adds".into(),
        ))
    }

    fn installer(&self) -> Option<&dyn Installer> {
        Some(self)
    }
}

impl Installer for Pi {
    fn path(&self, environment: &Environment, for_project: bool) -> PathBuf {
        let folder = if for_project { environment.folder.join(".pi") } else { user_folder(environment) };
        folder.join("extensions/governor.ts")
    }

    fn installed(&self, file: &str) -> Result<Option<Installed>, String> {
        let Some(rest) = without_bom(file).strip_prefix(HEADER) else {
            return if file.is_empty() {
                Ok(None)
            } else {
                Err("`governor install` did not write it".into())
            };
        };
        let mode = if rest.starts_with(r#""shadow""#) { Mode::Shadow } else { Mode::Govern };
        let journal =
            rest.lines().nth(1).and_then(|line| serde_json::from_str(line.strip_prefix(JOURNAL_LINE)?).ok());
        Ok(Some(Installed { mode, journal }))
    }

    fn install(&self, file: &str, wanted: &Wanted<'_>) -> Result<Plan, String> {
        self.installed(file)?;
        let mode = json!(wanted.mode).to_string();
        let program = json!(wanted.program.path).to_string();
        let mut source =
            joined().replace(r#""__GOVERNOR_MODE__""#, &mode).replace(r#""__GOVERNOR_BINARY__""#, &program);
        if let Some(journal) = &wanted.program.journal {
            // These two characters would end a comment in JavaScript.
            let journal = json!(journal.to_string_lossy())
                .to_string()
                .replace('\u{2028}', r"\u2028")
                .replace('\u{2029}', r"\u2029");
            source =
                format!("{JOURNAL_LINE}{journal}\n{}", source.replace(r#""__GOVERNOR_JOURNAL__""#, &journal));
        }
        let trust = "pi loads a project's extensions only once you trust the project, or with --approve.";
        let notes = Vec::from_iter(wanted.for_project.then(|| trust.to_owned()));
        Ok(Plan { after: Some(format!("{HEADER}{mode}\n{source}")), notes, obstacles: Vec::new() })
    }

    fn uninstall(&self, file: &str) -> Result<Option<String>, String> {
        self.installed(file).map(|_| None)
    }

    fn shares_file(&self) -> bool {
        false
    }
}

fn user_folder(environment: &Environment) -> PathBuf {
    environment.folder_from("PI_CODING_AGENT_DIR", ".pi/agent")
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
