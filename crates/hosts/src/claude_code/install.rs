//! The hooks, the permission and the status line in Claude Code's settings.

use std::path::PathBuf;

use governor_core::input::Mode;
use serde_json::{Value, json};

use super::ClaudeCode;
use super::hooks::EVENTS;
use super::hooks::warning::{SESSION_VARIABLE, WARNED_PREFIX, warning};
use super::settings::files;
use crate::environment::Environment;
use crate::host::{Installed, Installer, Plan, Wanted};
use crate::program::{Program, is_one_word, quote, unquote};
use crate::settings::{self, Document, holds};

const SUBCOMMAND: &str = " hook claude-code";
const TIMEOUT_SECONDS: u32 = 2;
const HOOKS: [&str; 5] = ["hooks", "*", "*", "hooks", "*"];
const RULES: [&str; 3] = ["permissions", "allow", "*"];

fn command(program: &Program, flag: &str) -> String {
    format!("{}{SUBCOMMAND}{flag}{}", quote(&program.path), program.journal_option())
}

impl Wanted<'_> {
    /// If the program is missing or crashes, the shell says so once, and hides a status that could block the host.
    fn hook(&self) -> Value {
        let run = command(self.program, if self.mode == Mode::Shadow { " --shadow" } else { "" });
        let first_time =
            format!(r#"mkdir "${{TMPDIR:-/tmp}}/{WARNED_PREFIX}${SESSION_VARIABLE}" 2>/dev/null"#);
        let message =
            json!({ "systemMessage": warning("the program is missing or has crashed") }).to_string();
        let command = format!("{run} || ! {first_time} || echo {}", quote(&message));
        json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS })
    }

    /// Markers name the program by its path when the host's PATH does not have it.
    fn rules(&self) -> [Value; 2] {
        ["governor", &quote(&self.program.path)].map(|program| json!(format!("Bash({program} recall *)")))
    }

    fn status_line(&self) -> Value {
        json!({ "type": "command", "command": command(self.program, " --status-line") })
    }
}

/// The status line for one run: the user's `own`, if they have one, and the governor's below it.
pub(super) fn status_line_beside(own: Option<&Value>, program: &Program) -> Value {
    let ours = command(program, " --status-line");
    let mut line = own.cloned().unwrap_or_else(|| json!({ "type": "command" }));
    line["command"] = match line["command"].as_str() {
        Some(theirs) if !is_our_hook(&line) => {
            let run = |command: &str| format!(r#""$(printf %s "$input" | eval {})""#, quote(command));
            format!("input=$(cat); printf '%s\\n' {} {}", run(theirs), run(&ours)).into()
        }
        _ => ours.into(),
    };
    line
}

/// What follows the subcommand, if this hook or status line begins by running it.
fn arguments(entry: &Value) -> Option<&str> {
    let (program, arguments) = entry["command"].as_str()?.split_once(SUBCOMMAND)?;
    is_one_word(program).then_some(arguments)
}

fn is_our_hook(hook: &Value) -> bool {
    arguments(hook)
        .is_some_and(|arguments| arguments.contains(WARNED_PREFIX) || !arguments.contains(['|', ';', '&']))
}

fn is_our_rule(rule: &Value) -> bool {
    let program = rule.as_str().and_then(|rule| rule.strip_prefix("Bash(")?.strip_suffix(" recall *)"));
    program.is_some_and(|program| program.contains("governor") && is_one_word(program))
}

impl Installer for ClaudeCode {
    /// The file names a path on this machine, so a project gets it in the settings that a team does not share.
    fn path(&self, environment: &Environment, for_project: bool) -> PathBuf {
        let [local, _, user] = files(environment, &environment.folder);
        if for_project { local } else { user }
    }

    fn installed(&self, file: &str) -> Result<Option<Installed>, String> {
        let settings = Document::parse(file)?.value();
        let is_shadow =
            |hook: &Value| arguments(hook).is_some_and(|arguments| arguments.contains(" --shadow"));
        let mode = if holds(&settings, &HOOKS, &is_shadow) { Mode::Shadow } else { Mode::Govern };
        Ok(holds(&settings, &HOOKS, &is_our_hook)
            .then(|| Installed { mode, journal: named_journal(&settings) }))
    }

    fn install(&self, file: &str, wanted: &Wanted<'_>) -> Result<Plan, String> {
        let document = Document::parse(file)?;
        let before = document.value();
        let hook = wanted.hook();
        let rules = wanted.rules();
        let [_, overridden @ ..] = files(wanted.environment, &wanted.environment.folder);
        let mut all = Vec::new();
        if wanted.for_project {
            all.extend(overridden.iter().filter_map(|file| settings::read(file).ok()));
        }
        all.push(before.clone());
        // A user's own status line stays, also where this file would only override it.
        let has_own_status_line =
            all.iter().any(|settings| holds(settings, &["statusLine"], &|line| !is_our_hook(line)));

        for event in EVENTS {
            if !holds(&before, &["hooks", event, "*", "hooks", "*"], &|other| *other == hook) {
                document.append("hooks", event, &json!({ "hooks": [hook] }))?;
            }
        }
        for rule in &rules {
            if !holds(&document.value(), &RULES, &|other| other == rule) {
                document.append("permissions", "allow", rule)?;
            }
        }
        // The old entries go only after the new ones have come, so that no section is emptied and loses its place.
        remove_hooks(&document, &|other| is_our_hook(other) && *other != hook);
        document.remove(&RULES, &|rule| is_our_rule(rule) && !rules.contains(rule));
        let status_line = wanted.status_line();
        let is_current = before["statusLine"]["command"] == status_line["command"];
        if !is_current && (!has_own_status_line || is_our_hook(&before["statusLine"])) {
            document.set("statusLine", &status_line);
        }

        let mut plan = Plan { after: Some(document.text()), ..Plan::default() };
        if has_own_status_line {
            let command = command(wanted.program, " --status-line");
            plan.notes.push(format!(
                "Your status line stays. To add the meter, have it pass its input to: {command}"
            ));
        }
        if all.iter().any(|settings| settings["disableAllHooks"] == true) {
            plan.obstacles.push("`disableAllHooks` is set in Claude Code's settings: remove it".into());
        }
        Ok(plan)
    }

    fn uninstall(&self, file: &str) -> Result<Option<String>, String> {
        let document = Document::parse(file)?;
        let before = document.value();
        remove_hooks(&document, &is_our_hook);
        document.remove(&RULES, &is_our_rule);
        document.remove(&["statusLine"], &is_our_hook);
        Ok(match document.value() {
            after if after == before => Some(file.to_owned()),
            after if after == json!({}) => None,
            _ => Some(document.text()),
        })
    }

    fn shares_file(&self) -> bool {
        true
    }
}

/// The journal that the hooks name, if they name one.
fn named_journal(settings: &Value) -> Option<PathBuf> {
    let groups = settings["hooks"]["SessionStart"].as_array()?;
    let mut hooks = groups.iter().filter_map(|group| group["hooks"].as_array()).flatten();
    let (_, rest) = hooks.find_map(arguments)?.split_once(" --journal ")?;
    Some(unquote(rest.rsplit_once(" || ! mkdir").map_or(rest, |(journal, _)| journal)).into())
}

/// A group that holds only the governor's hooks is removed with its matcher.
fn remove_hooks(document: &Document, unwanted: &dyn Fn(&Value) -> bool) {
    let is_all_unwanted = |group: &Value| {
        group["hooks"].as_array().is_some_and(|hooks| !hooks.is_empty() && hooks.iter().all(unwanted))
    };
    document.remove(&HOOKS[..3], &is_all_unwanted);
    document.remove(&HOOKS, unwanted);
}
