//! Events in one line each, from their hashes and counts alone.

use governor_core::Decimal;
use governor_core::budget::{Gauge, LimitKind, Stop};
use governor_core::decision::{Condensation, Eviction, Replacement};
use governor_core::fact::{Message, Setup, ToolResult};
use governor_core::input::{Request, Usage};
use governor_engine::exchange::{Exchange, PrefixChange};
use governor_engine::git::GitStatus;
use governor_engine::instructions::{Due, Reading, Standing};
use governor_engine::{AnyDecision, Body, Fact};
use governor_planner::Step;
use serde::Serialize;

use crate::labels::{bytes, count, dollars, whole_percent};

/// What an event says.
pub fn event(body: &Body) -> String {
    match body {
        Body::Fact(Fact::Governor(fact)) => governor_fact(fact),
        Body::Fact(Fact::StoredAgain(stored)) => {
            format!("the host sent {} again", count(stored.texts.len(), "pruned text"))
        }
        Body::Fact(Fact::Forgotten { pruned: true }) => {
            "the text of all earlier events was pruned".to_owned()
        }
        Body::Fact(Fact::Forgotten { pruned: false }) => {
            "the text of all earlier events was erased".to_owned()
        }
        Body::Fact(Fact::Erased { texts, .. }) => format!("{} erased", count(texts.len(), "earlier text")),
        Body::Fact(Fact::Searched(search)) => {
            format!("the model searched hidden text, and found {}", count(search.matches, "line"))
        }
        Body::Fact(Fact::Checkout(_)) => "the project is on another git branch".to_owned(),
        Body::Fact(Fact::Workspace(workspace)) => match &workspace.git {
            Some(git) => commit(git),
            None => "in no git repository".to_owned(),
        },
        Body::Fact(Fact::Moved(_)) => "it does so in another folder".to_owned(),
        Body::Fact(Fact::Retried(retried)) => {
            format!("it goes on from request {} of session {}", retried.requests, retried.of)
        }
        Body::Fact(Fact::Exchange(inner)) => exchange(inner),
        Body::Decision(AnyDecision::Governor(decision)) => governor_decision(decision),
        Body::Fact(Fact::ShadowPrompt(prompt)) => count(prompt.segments.len(), "segment"),
        Body::Decision(AnyDecision::ShadowCompiled(delta)) => {
            format!(
                "would keep {} of {} tokens",
                delta.proposed_estimated_tokens, delta.actual_estimated_tokens
            )
        }
        Body::Fact(Fact::Plan(plan)) => format!("a run for {}", plan.planner),
        Body::Fact(Fact::PlanAnswer(answer)) => {
            let size = answer.text.map(|text| format!(", {}", bytes(text.bytes))).unwrap_or_default();
            name(&answer.outcome) + &size
        }
        Body::Decision(AnyDecision::PlanStep(step)) => plan_step(step),
        Body::Decision(AnyDecision::PlanSummary(plan)) => {
            let before = bytes(plan.bytes_before);
            let after = bytes(plan.summary.bytes);
            let gaps = count(plan.gaps.len(), "gap");
            let fits = if plan.fits { "" } else { ", still too large" };
            format!("{before} to {after} with {gaps}{fits}, ref {}", plan.summary.sha256.short())
        }
        Body::Fact(Fact::InstructionsRead(reading)) => instructions_read(reading),
        Body::Fact(Fact::InstructionsDue(due)) => instructions_due(due),
        Body::Decision(AnyDecision::InstructionsUpdated(updated)) => match updated.snapshot {
            Some(new) => format!("a snapshot of {}, ref {}", bytes(new.text.bytes), new.text.sha256.short()),
            None => "the model needs no snapshot".to_owned(),
        },
        Body::Decision(AnyDecision::InstructionsPublished(published)) => {
            let what = if published.source.is_some() { "a snapshot" } else { "a withdrawal" };
            let earlier = count(published.supersedes.len(), "earlier message");
            format!("{what} as {}, superseding {earlier}", published.item)
        }
        Body::Fact(Fact::CompactionFailed(_)) => String::new(),
    }
}

/// As in "at commit 1a2b3c4d5e6f, with uncommitted changes".
pub fn commit(git: &GitStatus) -> String {
    let changes = if git.clean { "a clean tree" } else { "uncommitted changes" };
    format!("at commit {:.12}, with {changes}", git.commit)
}

/// Why a request was refused.
pub fn stop(stop: &Stop) -> String {
    match stop {
        Stop::Spent(full) => gauge(full),
        Stop::NoPrice => "the model has no price".to_owned(),
        Stop::Loop { calls } => format!("{} went in circles", count(*calls, "call")),
    }
}

fn gauge(Gauge { limit, used, most }: &Gauge) -> String {
    let [used, most] = [used, most].map(|amount| f64::from(*amount));
    match limit {
        LimitKind::Session => format!("{} of the session's budget of {}", dollars(used), dollars(most)),
        LimitKind::Day => format!("{} of the day's budget of {}", dollars(used), dollars(most)),
        LimitKind::Share => {
            format!("{} of the subscription's limit, of {} allowed", whole_percent(used), whole_percent(most))
        }
    }
}

fn exchange(Exchange { details, .. }: &Exchange) -> String {
    let cut = if details.cut { ", cut off" } else { "" };
    let change = match details.change {
        None => "",
        Some(PrefixChange::Model) => "; the host changed the model",
        Some(PrefixChange::Tools) => "; the host changed its tools",
        Some(PrefixChange::System) => "; the host changed its system prompt",
        Some(_) => "; the host changed an earlier message",
    };
    format!(
        "{}, {}, status {} in {} ms{cut}{change}",
        details.api,
        name(&details.purpose),
        details.status,
        details.total_ms
    )
}

fn plan_step(step: &governor_planner::Event) -> String {
    use governor_planner::Event::*;
    match step {
        Considered(Step { position, entry, skip: Some(why), .. }) => {
            format!("{position}. {entry}: skipped, {why}")
        }
        Considered(Step { position, entry, .. }) => format!("{position}. {entry}: asking for credentials"),
        Called { planner, lines: 0 } => format!("{planner} gets the host's compaction request"),
        Called { planner, lines, .. } => format!("{planner} is shown {}", count(*lines, "line")),
        Failed { planner, failure, .. } => format!("{planner} failed: {failure}"),
        Planned { way, planner, deleted, .. } => {
            let by = planner.as_ref().map_or("no model".to_owned(), ToString::to_string);
            format!("planned by {by} ({}): {} to delete", name(way), count(deleted.len(), "range"))
        }
        NothingToCompact => "every line is protected or recent".to_owned(),
        Cancelled => "cancelled, with nothing changed".to_owned(),
    }
}

fn instructions_read(reading: &Reading) -> String {
    let files = reading.files.iter().map(|file| match (file.text, file.skipped) {
        (Some(text), _) => bytes(text.bytes),
        (None, Some(why)) => format!("skipped, {why}"),
        (None, None) => "gone".to_owned(),
    });
    let call = reading.call.as_ref().map(|call| format!(" after {call}")).unwrap_or_default();
    format!("{}{call}: {}", count(reading.files.len(), "file"), files.collect::<Vec<_>>().join("; "))
}

fn instructions_due(due: &Due) -> String {
    let source = if due.supplied.is_some() { "from the host" } else { "from disk" };
    let stored = due.stored.iter().map(|(item, standing)| match standing {
        Standing::Refused(_) => format!("; {item} has invalid provenance"),
        _ => format!("; {item} was stored"),
    });
    stored.fold(source.to_owned(), |line, note| line + &note)
}

/// An enum's value as the journal spells it.
pub fn name(value: &impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}

fn governor_fact(fact: &governor_core::Fact) -> String {
    use governor_core::Fact::*;
    match fact {
        Start(setup) => start(setup),
        Message(inner) => message(inner),
        ToolResult(result) => tool_result(result),
        Request(inner) | Meter(inner) => request(inner),
        Compacted(done) => {
            format!("a summary of {}, and {} kept", bytes(done.summary.bytes), count(done.kept.len(), "item"))
        }
        Dropped(dropped) => format!("the host cleared {}", count(dropped.items.len(), "item")),
        Rewind(rewind) => {
            format!("back to {}", rewind.item.as_ref().map_or("the start", |item| item.as_str()))
        }
        EffectsFailed(failed) => {
            let calls = failed.calls.iter().map(|call| format!("replace {call}"));
            let others =
                [(failed.steer, "steer"), (failed.compact, "compact"), (failed.condense, "condense")]
                    .into_iter()
                    .filter(|other| other.0);
            format!(
                "not applied: {}",
                calls.chain(others.map(|other| other.1.into())).collect::<Vec<_>>().join(", ")
            )
        }
        SideRequest(side) => format!("{}, {}", side.model, usage(side.usage)),
        StopPointing(_) => "no new marker may point to an earlier item".to_owned(),
        Recall { text, .. } => format!("{} given back", bytes(text.bytes)),
        Rejected(rejected) if rejected.too_long => "the provider found the request too long".to_owned(),
        Rejected(rejected) if rejected.server_error => "the provider failed, and gave no cause".to_owned(),
        Rejected(rejected) if rejected.stale_reasoning => {
            "the provider found the reasoning bound to another history".to_owned()
        }
        Rejected(_) => "the provider found the request invalid".to_owned(),
        Inherited(edits) => format!("the edits of session {}", edits.source()),
        EditsErased { texts } => {
            format!("the edits that show {} no longer apply", count(texts.len(), "erased text"))
        }
        OtherView {} => "the replies so far may have been written under other edits".to_owned(),
        KeepUndone { text } => format!("the user no longer keeps ref {}", text.short()),
        InstructionsNote { text } => {
            format!("project instructions of {}, ref {}", bytes(text.bytes), text.sha256.short())
        }
        TooLate { .. } => "the request had gone out already, with its earlier edits".to_owned(),
        Keep { text } => format!("the user keeps ref {}", text.sha256.short()),
        Hint { text } => format!("the user gives a hint, ref {}", text.sha256.short()),
        Spending(spending) => {
            let today = (spending.day_usd > Decimal::default())
                .then(|| format!(", and {} today", dollars(spending.day_usd.into())));
            format!("{} in this session{}", dollars(spending.session_usd.into()), today.unwrap_or_default())
        }
        BudgetSet(budget) => {
            let shared = budget.shared_with.as_ref().map(|first| format!(", shared with session {first}"));
            format!("--max-usd {}{}", budget.usd, shared.unwrap_or_default())
        }
        RaiseAsked { usd, .. } => format!("the user allows {}", dollars((*usd).into())),
        Switched { on } => format!("the user switched the governor {}", if *on { "on" } else { "off" }),
    }
}

fn start(setup: &Setup) -> String {
    let can: Vec<_> = setup.can.iter().map(name).collect();
    let imported = if setup.imported { ", imported" } else { "" };
    format!("{}, {}{imported}, phase {}, can {}", setup.host, name(&setup.mode), setup.phase, can.join(" "))
}

fn message(message: &Message) -> String {
    let mut parts = vec![name(&message.role)];
    parts.extend(message.text.map(|text| bytes(text.bytes)));
    if !message.calls.is_empty() {
        let tools: Vec<_> = message.calls.iter().map(|call| call.tool.as_str()).collect();
        parts.push(format!("calls {}", tools.join(" ")));
    }
    if !message.hosted_calls.is_empty() {
        let tools: Vec<_> = message.hosted_calls.iter().map(|call| call.tool.as_str()).collect();
        parts.push(format!("hosted calls {}", tools.join(" ")));
    }
    parts.extend(message.usage.map(usage));
    parts.extend(message.inherited.then(|| "inherited".to_owned()));
    parts.join(", ")
}

fn usage(usage: Usage) -> String {
    format!("{} in ({} cached), {} out", usage.prompt(), usage.cache_read, usage.output)
}

fn tool_result(result: &ToolResult) -> String {
    let error = if result.is_error { ", error" } else { "" };
    format!("{}, {}{error}, ref {}", result.tool, bytes(result.text.bytes), result.text.sha256.short())
}

fn request(request: &Request) -> String {
    let size = request.context_tokens.map(|tokens| format!(", {tokens} tokens")).unwrap_or_default();
    format!("{}{size}", request.model)
}

/// What a rule decided.
pub fn governor_decision(decision: &governor_core::Decision) -> String {
    use governor_core::Decision::*;
    match decision {
        Kept { reason, .. } => reason.to_string(),
        Replaced(Replacement { rule, reason, before, after, .. }) => {
            format!("{rule}, {reason}: {} to {}", bytes(before.bytes), bytes(after.bytes))
        }
        Evicted(Eviction { reason, cost, gain, results, .. }) => {
            format!("{reason}: {}, expected to cost {cost} and gain {gain}", count(results.len(), "result"))
        }
        Condensed(Condensation { reason, cost, gain, freed, items, .. }) => {
            format!(
                "{reason}: {} and {freed} tokens, expected to cost {cost} and gain {gain}",
                count(*items, "item")
            )
        }
        Metered { fill: None, .. } => "usage or window unknown".to_owned(),
        Metered { fill: Some(fill), .. } => fill.to_string(),
        Steered { fill, .. } | CompactionRequested { fill, .. } => format!("at {fill}"),
        Rearmed { rule, .. } => format!("{rule} may fire again"),
        Failed { reason } => format!("{reason}, so the host kept what it had"),
        Accepted {} => "the provider accepted the new edits".to_owned(),
        Suspended(suspension) if suspension.all.is_some() => {
            "the next request goes without any edit".to_owned()
        }
        Suspended(_) => "the next request goes without the new edits".to_owned(),
        Reinstated {} => "the edits were not the cause, and apply again".to_owned(),
        Withdrawn {} => "the request succeeded without the edits, so they are withdrawn".to_owned(),
        Restored(restoration) => format!("{}: the model sees the host's own history", restoration.reason),
        BroughtBack { text, .. } => format!("ref {}, {}", text.sha256.short(), bytes(text.bytes)),
        Hinted { note } => format!("ref {}, {}", note.sha256.short(), bytes(note.bytes)),
        BudgetWarned { gauge: near, .. } => gauge(near),
        Refused(cause) => stop(cause),
        Raised(allowance) => {
            let day = if allowance.beyond_day { ", beyond the day's budget" } else { "" };
            let share = if allowance.beyond_share { ", beyond the share of the subscription" } else { "" };
            format!("the session may spend {}{day}{share}", dollars(allowance.usd.into()))
        }
        LoopNoted { kind, calls, .. } => format!("{kind}, of {}", count(*calls, "call")),
        BackedOff { cost, saved } => format!("getting text back cost {cost}, and the edits saved {saved}"),
        Cached { seconds, reason, only_system } => {
            let what = if *only_system { ", only the tools and the system prompt" } else { "" };
            format!("{reason}: for {} minutes{what}", seconds / 60)
        }
        CachingStopped { reason } => format!("{reason}: no more cache marks are added"),
        SizeReported { fill } => {
            format!("the host's own history is at {fill}, so it is told to compact that")
        }
        HandedBack { fill } => format!("the host's own history is at {fill}, so it is left to compact that"),
        SizeSuspected {} => "the request may be too large, so the next one is smaller".to_owned(),
        SizeRuledOut {} => "the smaller request failed too, so its condensing is taken back".to_owned(),
        RestorationDeferred {} => {
            "the host's own history does not fit the window, so the edits stay".to_owned()
        }
        ReasoningRemoved { .. } => {
            "the reasoning so far was written under other edits, so it is left out".to_owned()
        }
    }
}
