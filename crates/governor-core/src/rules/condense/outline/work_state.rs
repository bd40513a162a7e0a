//! The last part of an outline: what must not be done again, and how the latest checks have ended.
//!
//! It also covers the calls that follow the outline, so that nothing in it is out of date when the model reads it.

use std::collections::BTreeMap;

use super::scope::Scope;
use crate::calls::{ActionKind, LoggedCall, Status, verdicts};
use crate::rules::wording::{QUOTE_SIGN, count, ending, gist, push_excerpt, push_quoted};
use crate::text::abridge::one_line;

const LASTING_EFFECTS_LISTED: usize = 12;
const CHECKS_LISTED: usize = 5;
/// An older check says little about the work as it is now.
const CHECK_AGE: u64 = 60;
const FILES_NAMED: usize = 3;
const COMMAND_BYTES: usize = 200;

pub(super) fn write(scope: &Scope<'_>, sign: &str) -> String {
    let now = scope.state.totals().requests;
    let sections = [
        (
            "done already, and not to be done again (known commands only, and none of a sub-agent)"
                .to_owned(),
            lasting_effects(scope),
        ),
        (format!("the latest run of each check up to request {now}, the newest last"), checks(scope)),
    ];
    let with_lines = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
    with_lines.map(|(heading, lines)| format!("{sign} {heading}\n{}", lines.concat())).collect()
}

fn lasting_effects(scope: &Scope<'_>) -> Vec<String> {
    let calls =
        scope.timeline.logged_calls().filter(|(_, _, logged)| !logged.action().lasting_effects.is_empty());
    let mut effects: Vec<_> = calls
        .filter_map(|(_, call, logged)| Some((logged, lasting_effect(logged, call.made_in.turn)?)))
        .collect();
    let mut earlier = BTreeMap::<_, usize>::new();
    for (logged, _) in effects.drain(..effects.len().saturating_sub(LASTING_EFFECTS_LISTED)) {
        for effect in &logged.action().lasting_effects {
            let kind = effect.split(" \"").next().unwrap_or_default();
            *earlier.entry(one_line(kind, COMMAND_BYTES)).or_default() += 1;
        }
    }
    let earlier = earlier
        .iter()
        .take(LASTING_EFFECTS_LISTED)
        .map(|(kind, times)| format!("- earlier: {kind}, {}\n", count(*times, "time")));
    earlier.chain(effects.into_iter().map(|(_, line)| line)).collect()
}

/// `None` if the call has certainly had no such effect.
fn lasting_effect(logged: &LoggedCall, request: u64) -> Option<String> {
    let action = logged.action();
    let outcome = logged.outcome()?;
    let made: Vec<_> = outcome.summary.lines().filter(|line| verdicts::names_what_was_made(line)).collect();
    let has_run = outcome.exit_code.is_some() || outcome.was_stopped || action.hides_status;
    let remark = match outcome.status {
        Status::Succeeded if outcome.is_proven || !made.is_empty() || action.command.is_none() => "",
        Status::Succeeded => ", though its result shows only that nothing failed",
        Status::Running => ", if it has finished",
        Status::Failed if has_run && (action.has_several_steps || outcome.was_stopped) => {
            ": the call FAILED, perhaps after a part of this was done"
        }
        Status::Failed => return None,
    };
    let mut line = format!(
        "- {} at request {request}{remark}\n",
        one_line(&action.lasting_effects.join(", "), COMMAND_BYTES)
    );
    for quoted in made {
        push_quoted(&mut line, QUOTE_SIGN, quoted);
    }
    Some(line)
}

fn checks(scope: &Scope<'_>) -> Vec<String> {
    let mut newer = Vec::<&LoggedCall>::new();
    let mut lines = Vec::new();
    for (index, call, logged) in scope.timeline.logged_calls().rev() {
        let (Some(check), Some(outcome)) = (&logged.action().check, logged.outcome()) else { continue };
        if lines.len() == CHECKS_LISTED || (!newer.is_empty() && scope.state.age_of(call.made_in) > CHECK_AGE)
        {
            break;
        }
        if newer.iter().any(|later| logged.has_same_aim(later)) {
            continue;
        }
        let has_failed = outcome.status == Status::Failed;
        let folder = check.folder.as_ref().map(|folder| format!(" in {}", one_line(folder, COMMAND_BYTES)));
        let mut line = format!(
            "- `{}`{} at request {}: {}{}. {}\n",
            one_line(&check.commands.join(" && "), COMMAND_BYTES),
            folder.unwrap_or_default(),
            call.made_in.turn,
            if has_failed { "FAILED, " } else { "" },
            ending(logged.action(), outcome),
            changes_since(scope, index),
        );
        if newer.is_empty() {
            push_excerpt(&mut line, gist(outcome));
        } else if has_failed {
            push_excerpt(&mut line, &outcome.reason.headline());
        }
        lines.push(line);
        newer.push(logged);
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
    let may_change_files = |call: &LoggedCall| {
        let action = call.action();
        action.may_change_any_file
            || action.may_change_named_files
            || action.kind == ActionKind::Agent
            || call.doubtful_edits().next().is_some()
    };
    let named = one_line(&names[..names.len().min(FILES_NAMED)].join(", "), COMMAND_BYTES);
    match names.len() {
        0 if scope.timeline.log.calls()[index + 1..].iter().any(may_change_files) => {
            "No edit since, but a command may have changed files.".to_owned()
        }
        0 => "No edit since.".to_owned(),
        1..=FILES_NAMED => format!("Edited since: {named}."),
        all => format!("Edited since: {named} and {} more.", all - FILES_NAMED),
    }
}
