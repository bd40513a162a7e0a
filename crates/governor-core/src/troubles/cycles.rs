//! The same calls with the same results, round after round.

use super::task::{Task, TaskCall, is_polling, without_durations};
use super::trouble::{Trouble, TroubleKind};
use crate::calls::LoggedCall;

const MIN_ROUNDS: usize = 3;
/// One call that works is often repeated on purpose, such as a key press in a browser.
const MIN_ROUNDS_OF_ONE_CALL: usize = 5;
const MAX_CALLS_IN_ROUND: usize = 6;

type Call<'a> = (&'a TaskCall, &'a LoggedCall);

pub(super) fn find(task: &Task) -> Vec<Trouble> {
    let calls: Vec<_> = task.all_calls().collect();
    let mut troubles = Vec::new();
    let mut start = 0;
    while start < calls.len() {
        let rest = &calls[start..];
        let Some(length) = (1..=MAX_CALLS_IN_ROUND).find_map(|period| length_of_cycle(rest, period)) else {
            start += 1;
            continue;
        };
        let cycle = &rest[..length];
        let events: Vec<_> = cycle.iter().map(|(call, _)| call.event).collect();
        let waits = cycle.iter().any(|(call, logged)| is_polling(call, logged));
        if !waits && task.rounds_of(events.iter().copied()) >= MIN_ROUNDS {
            troubles.push(Trouble { kind: TroubleKind::Cycle, events });
        }
        start += length;
    }
    troubles
}

/// How many of the first calls repeat with this period, if they make enough rounds.
fn length_of_cycle(calls: &[Call<'_>], period: usize) -> Option<usize> {
    let repeats = calls.iter().zip(calls.get(period..)?).take_while(|(one, other)| is_same(**one, **other));
    let length = period + repeats.count();
    let min_length = if period == 1 { MIN_ROUNDS_OF_ONE_CALL } else { period * MIN_ROUNDS };
    (length >= min_length).then_some(length)
}

fn is_same((one, one_logged): Call<'_>, (other, other_logged): Call<'_>) -> bool {
    let action = one_logged.action();
    let other_action = other_logged.action();
    // Some hosts add a description to a command, which the model words anew each time.
    let is_same_command = action.command.is_some()
        && action.command == other_action.command
        && action.folder == other_action.folder
        && action.edits == other_action.edits;
    if one.tool != other.tool || !(one.input == other.input || is_same_command) {
        return false;
    }
    one.result == other.result
        || output_of(one_logged).is_some_and(|own| Some(own) == output_of(other_logged))
}

/// A command's exit status and its output without durations, as far as the outcome shows what the output says.
fn output_of(logged: &LoggedCall) -> Option<(Option<i32>, usize, Vec<String>)> {
    let outcome = logged.outcome()?;
    let lines = outcome.whole.lines().chain(outcome.summary.lines()).chain(outcome.reason.lines());
    let lines: Vec<_> = lines.map(without_durations).collect();
    let is_known = outcome.lines == 0 || !outcome.whole.is_empty() || logged.action().check.is_some();
    if logged.action().command.is_some() && is_known {
        Some((outcome.exit_code, outcome.lines, lines))
    } else {
        None
    }
}
