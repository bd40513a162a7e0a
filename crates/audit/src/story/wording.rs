//! Gives a prompt and its troubles their words.

use governor_core::troubles::TroubleKind;

use super::prompt::{PricedTrouble, Prompt};
use crate::labels::count;
use crate::naming::Namer;
use crate::session::Ending;

impl Prompt {
    /// Fills in its opening words and the descriptions of its troubles.
    pub(crate) fn add_headings(&mut self, namer: &mut Namer<'_>) {
        if self.has_message {
            self.text = namer.prompt(&self.session, self.event);
        }
        for trouble in &mut self.troubles {
            trouble.describe(namer);
        }
    }

    /// Fills in all of its words.
    pub fn add_words(&mut self, namer: &mut Namer<'_>) {
        self.add_headings(namer);
        self.reply = self.reply_event.and_then(|event| namer.reply(&self.session, event));
        for failure in &mut self.failures {
            let session = &failure.session;
            let event = failure.call_event;
            failure.call = namer.call(session, event).or_else(|| namer.tool(session, event));
            failure.reason = namer.reason(session, failure.event);
        }
        self.files.clear();
        self.last_edits.clear();
        for edit @ (session, event) in &self.edits {
            for file in namer.changed_files(session, *event) {
                match self.files.iter().position(|known| *known == file) {
                    Some(index) => self.last_edits[index] = edit.clone(),
                    None => {
                        self.files.push(file);
                        self.last_edits.push(edit.clone());
                    }
                }
            }
        }
    }
}

impl PricedTrouble {
    pub(crate) fn describe(&mut self, namer: &mut Namer<'_>) {
        let Self { session, events, .. } = &*self;
        let Some(&first) = events.first() else { return };
        let call = namer.call(session, first).or_else(|| namer.tool(session, first));
        let call = call.unwrap_or_else(|| "a call".to_owned());
        let mut because =
            |event| namer.reason(session, event).map(|it| format!(": {it}")).unwrap_or_default();
        self.description = match self.kind {
            TroubleKind::RepeatedFailure => {
                format!("The same failure {} times, from {call}{}", events.len(), because(first))
            }
            TroubleKind::Cycle => {
                format!("A cycle of {} with the same results, from {call}", count(events.len(), "call"))
            }
            TroubleKind::BackAndForth => {
                let file = namer.changed_files(session, first).into_iter().next();
                format!(
                    "{} edits went back and forth in {}",
                    events.len(),
                    file.as_deref().unwrap_or("a file")
                )
            }
            TroubleKind::FailingCheck => {
                let end = events.iter().nth_back(1).copied().unwrap_or(first);
                format!("The agent said it was done while {call} was failing{}", because(end))
            }
            TroubleKind::CompactionMidTask => "The host compacted in the middle of the task".to_owned(),
        };
    }
}

/// How a prompt ended, in a few words.
pub fn describe_ending(ending: Ending) -> &'static str {
    match ending {
        Ending::Unanswered => "no reply",
        Ending::Answered => "answered",
        Ending::Interrupted => "interrupted",
        Ending::Unfinished => "still at work",
        Ending::Refused => "stopped by the governor",
    }
}
