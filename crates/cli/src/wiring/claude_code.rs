//! The hooks, the permission and the status line in Claude Code's settings.

use governor_core::input::Mode;
use governor_hosts::claude_code::Hook;
use serde_json::{Value, json};

use super::program::{is_one_word, quote, unquote};
use super::settings::{self, Fields, Node, holds};
use super::{Plan, Wanted};
use crate::hook::{SESSION_VARIABLE, WARNED_PREFIX, warning};

const SUBCOMMAND: &str = " hook claude-code";
const TIMEOUT_SECONDS: u32 = 2;
const HOOKS: [&str; 5] = ["hooks", "*", "*", "hooks", "*"];
const RULES: [&str; 3] = ["permissions", "allow", "*"];

impl Wanted {
    fn command(&self, flag: &str) -> String {
        format!("{}{SUBCOMMAND}{flag}{}", quote(&self.program), self.journal_option)
    }

    /// If the program is missing or crashes, the shell says so once, and hides a status that could block the host.
    fn hook(&self) -> Value {
        let run = self.command(if self.mode == Mode::Shadow { " --shadow" } else { "" });
        let first_time =
            format!(r#"mkdir "${{TMPDIR:-/tmp}}/{WARNED_PREFIX}${SESSION_VARIABLE}" 2>/dev/null"#);
        let message =
            json!({ "systemMessage": warning("the program is missing or has crashed") }).to_string();
        let command = format!("{run} || ! {first_time} || echo {}", quote(&message));
        json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS })
    }

    /// Markers name the program by its path when the host's PATH does not have it.
    fn rules(&self) -> [Value; 2] {
        ["governor", &quote(&self.program)].map(|program| json!(format!("Bash({program} recall *)")))
    }

    fn status_line(&self) -> Value {
        json!({ "type": "command", "command": self.command(" --status-line") })
    }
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

pub(super) fn installed_mode(file: &str) -> Result<Option<Mode>, String> {
    let settings = parse(file)?.value();
    let is_shadow = |hook: &Value| arguments(hook).is_some_and(|arguments| arguments.contains(" --shadow"));
    Ok(holds(&settings, &HOOKS, &is_our_hook).then(|| super::mode(holds(&settings, &HOOKS, &is_shadow))))
}

/// The journal that the hooks name, if they name one.
pub(super) fn installed_journal(file: &str) -> Option<String> {
    let settings = parse(file).ok()?.value();
    let groups = settings["hooks"]["SessionStart"].as_array()?;
    let mut hooks = groups.iter().filter_map(|group| group["hooks"].as_array()).flatten();
    let (_, rest) = hooks.find_map(arguments)?.split_once(" --journal ")?;
    Some(unquote(rest.rsplit_once(" || ! mkdir").map_or(rest, |(journal, _)| journal)))
}

/// `siblings` are the other settings files that apply with this one.
pub(super) fn install(file: &str, wanted: &Wanted, siblings: &[String]) -> Result<Plan, String> {
    let mut root = parse(file)?;
    let before = root.value();
    let (hook, rules) = (wanted.hook(), wanted.rules());
    // A user's own status line stays, also where this file would only override it.
    let all: Vec<_> =
        siblings.iter().filter_map(|file| Some(parse(file).ok()?.value())).chain([before.clone()]).collect();
    let has_own_status_line =
        all.iter().any(|settings| holds(settings, &["statusLine"], &|line| !is_our_hook(line)));

    for event in Hook::EVENTS {
        if !holds(&before, &["hooks", event, "*", "hooks", "*"], &|other| *other == hook) {
            list(&mut root, "hooks", event)?.push(Node::New(json!({ "hooks": [hook] })));
        }
    }
    for rule in &rules {
        if !holds(&root.value(), &RULES, &|other| other == rule) {
            list(&mut root, "permissions", "allow")?.push(Node::New(rule.clone()));
        }
    }
    // Only now, so that no section falls empty and loses its place.
    remove_hooks(&mut root, &|other| is_our_hook(other) && *other != hook);
    root.remove(&RULES, &|rule| is_our_rule(rule) && !rules.contains(rule));
    let status_line = wanted.status_line();
    let is_current = before["statusLine"]["command"] == status_line["command"];
    if let Some(fields) =
        root.fields().filter(|_| !is_current && (!has_own_status_line || is_our_hook(&before["statusLine"])))
    {
        *fields.entry("statusLine", Node::New(Value::Null)) = Node::New(status_line);
    }

    let mut plan = Plan::of(Some(if root.value() == before { file.to_owned() } else { write(&root, file)? }));
    if has_own_status_line {
        let command = wanted.command(" --status-line");
        plan.notes
            .push(format!("Your status line stays. To add the meter, have it pass its input to: {command}"));
    }
    if all.iter().any(|settings| settings["disableAllHooks"] == true) {
        plan.obstacles.push("`disableAllHooks` is set in Claude Code's settings: remove it".into());
    }
    Ok(plan)
}

pub(super) fn uninstall(file: &str) -> Result<Plan, String> {
    let mut root = parse(file)?;
    let before = root.value();
    remove_hooks(&mut root, &is_our_hook);
    root.remove(&RULES, &is_our_rule);
    root.remove(&["statusLine"], &is_our_hook);
    Ok(Plan::of(match root.value() {
        after if after == before => Some(file.to_owned()),
        after if after == json!({}) => None,
        _ => Some(write(&root, file)?),
    }))
}

/// A group that holds nothing else goes whole, with any matcher.
fn remove_hooks(root: &mut Node, unwanted: &dyn Fn(&Value) -> bool) {
    let is_all_unwanted = |group: &Value| {
        group["hooks"].as_array().is_some_and(|hooks| !hooks.is_empty() && hooks.iter().all(unwanted))
    };
    root.remove(&HOOKS[..3], &is_all_unwanted);
    root.remove(&HOOKS, unwanted);
}

fn list<'a>(root: &'a mut Node, section: &str, key: &str) -> Result<&'a mut Vec<Node>, String> {
    let fields = root.fields().and_then(|root| root.entry(section, Node::Object(Fields::default())).fields());
    let fields = fields.ok_or_else(|| format!("`{section}` is not an object"))?;
    fields.entry(key, Node::List(Vec::new())).list().ok_or_else(|| format!("`{section}.{key}` is not a list"))
}

fn parse(file: &str) -> Result<Node, String> {
    settings::parse(file).map_err(|error| format!("it does not parse as a JSON object: {error}"))
}

fn write(root: &Node, file: &str) -> Result<String, String> {
    settings::write_like(root, file).map_err(|error| error.to_string())
}
