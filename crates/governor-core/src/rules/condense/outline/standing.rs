//! The last part of an outline: what must not be done again, and how the latest checks have ended.
//!
//! It also covers the calls that follow the outline, so that nothing in it is out of date when the model reads it.

use super::scope::Scope;
use crate::calls::{LoggedCall, Status, diagnostics};
use crate::rules::wording::{QUOTE_SIGN, ending, push_excerpt, push_quoted, telling_lines};
use crate::text::abridge::one_line;

const LASTING_EFFECTS_LISTED: usize = 12;
const CHECKS_LISTED: usize = 5;
const FILES_NAMED: usize = 3;
const COMMAND_BYTES: usize = 200;

pub(super) fn write(scope: &Scope<'_>, rule: &str) -> String {
    let now = scope.state.totals().requests;
    let sections = [
        ("done already, and not to be done again (known commands only)".to_owned(), lasting_effects(scope)),
        (format!("the latest run of each check up to request {now}, the newest last"), checks(scope)),
    ];
    let with_lines = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
    with_lines.map(|(heading, lines)| format!("{rule} {heading}\n{}", lines.concat())).collect()
}

fn lasting_effects(scope: &Scope<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for (_, call, logged) in
        scope.timeline.logged_calls().filter(|(_, _, it)| !it.action().lasting_effects.is_empty())
    {
        let Some(outcome) = logged.outcome() else { continue };
        let news: Vec<_> = outcome.summary.lines().filter(|line| diagnostics::is_news(line)).collect();
        let remark = match outcome.status {
            Status::Succeeded => "",
            Status::Running => ", if it has finished",
            Status::Failed if news.is_empty() => continue,
            Status::Failed => ", but only in part",
        };
        let effects = one_line(&logged.action().lasting_effects.join(", "), COMMAND_BYTES);
        let mut line = format!("- {effects} at request {}{remark}\n", call.made_in.turn);
        for quoted in news {
            push_quoted(&mut line, QUOTE_SIGN, quoted);
        }
        lines.push(line);
    }
    let unlisted = lines.len().saturating_sub(LASTING_EFFECTS_LISTED);
    if unlisted > 0 {
        lines.splice(..unlisted, [format!("- {unlisted} earlier ones\n")]);
    }
    lines
}

fn checks(scope: &Scope<'_>) -> Vec<String> {
    let mut newer = Vec::<&LoggedCall>::new();
    let mut lines = Vec::new();
    for (index, call, logged) in scope.timeline.logged_calls().rev() {
        let (Some(check), Some(outcome)) = (&logged.action().check, logged.outcome()) else { continue };
        if newer.iter().any(|later| logged.has_same_aim(later)) {
            continue;
        }
        let failed = if outcome.status == Status::Failed { "FAILED, " } else { "" };
        lines.push(format!(
            "- `{}` at request {}: {failed}{}. {}\n",
            one_line(&check.command, COMMAND_BYTES),
            call.made_in.turn,
            ending(logged.action(), outcome),
            changes_since(scope, index),
        ));
        if let Some(line) = lines.last_mut().filter(|_| newer.is_empty()) {
            push_excerpt(line, telling_lines(outcome));
        }
        newer.push(logged);
        if lines.len() == CHECKS_LISTED {
            break;
        }
    }
    lines.reverse();
    lines
}

fn changes_since(scope: &Scope<'_>, index: usize) -> String {
    let mut names = Vec::new();
    for edit in scope.timeline.log.calls()[index + 1..].iter().flat_map(LoggedCall::edits) {
        if !names.contains(&edit.path.name()) {
            names.push(edit.path.name());
        }
    }
    let named = one_line(&names[..names.len().min(FILES_NAMED)].join(", "), COMMAND_BYTES);
    match names.len() {
        0 => "No edit since.".to_owned(),
        1..=FILES_NAMED => format!("Edited since: {named}."),
        all => format!("Edited since: {named} and {} more.", all - FILES_NAMED),
    }
}
