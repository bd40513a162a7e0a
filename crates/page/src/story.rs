//! The story with which a session's view opens.

use governor_audit::labels::{count, elapsed};
use governor_audit::story::{Prompt, describe_ending};
use governor_audit::summary::Summary;
use governor_audit::{Auditor, Namer, Report, SessionReport, Total};
use governor_core::SessionId;
use serde::Serialize;

/// A prompt, with its figures in words.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToldPrompt {
    #[serde(flatten)]
    prompt: Prompt,
    cost: String,
    duration: String,
    ended: &'static str,
    is_dearest: bool,
    /// For each file, the session and the event of its last change.
    last_edits: Vec<(SessionId, u64)>,
}

/// The prompts of the first session of a `family`.
pub(crate) fn prompts_of(family: &[&SessionReport], namer: &mut Namer<'_>) -> Vec<ToldPrompt> {
    let prompts = SessionReport::story(family.iter().copied());
    let dearest = (0..prompts.len()).rev().max_by_key(|&index| prompts[index].rank());
    let is_one_of_several = prompts.len() > 1;
    let tell = |(index, mut prompt): (usize, Prompt)| {
        prompt.add_words(namer);
        ToldPrompt {
            cost: prompt.total.in_words(),
            duration: elapsed(prompt.seconds),
            ended: describe_ending(prompt.ending),
            is_dearest: is_one_of_several && Some(index) == dearest,
            last_edits: std::mem::take(&mut prompt.last_edits),
            prompt,
        }
    };
    prompts.into_iter().enumerate().map(tell).collect()
}

/// The summary of a `family`, under the name of its first session.
pub(crate) fn summary_of(family: &[&SessionReport], auditor: &Auditor, namer: &mut Namer<'_>) -> Summary {
    let mut summary = Summary::of(&Report::of(family.iter().copied(), namer), &auditor.environment);
    // The story tells these.
    summary.tables.retain(|table| !matches!(table.key, "prompts" | "troubles"));
    if let [main, sub_agents @ ..] = family
        && !sub_agents.is_empty()
    {
        let mut theirs = Total::default();
        for sub_agent in sub_agents.iter() {
            theirs += &sub_agent.total;
        }
        summary.title = format!("Session {}", main.session);
        summary.about = format!(
            "{} · The figures cover the session itself ({}) and {} ({}). The chart and the texts are its own.",
            main.host,
            main.total.in_words(),
            count(sub_agents.len(), "sub-agent"),
            theirs.in_words(),
        );
    }
    summary
}
