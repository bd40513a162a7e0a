//! The words that tell the model how to get an original back.

use std::sync::Arc;

use crate::fact::Setup;
use crate::input::Ability;
use crate::text::{LineRange, MissingText, TextRef, Texts};

/// Tells the model how to get one original back. It names only a tool or a command that the host has.
pub(super) struct RecallHint {
    pub reference: String,
    method: RecallMethod,
}

#[derive(Clone)]
enum RecallMethod {
    Nothing,
    Tool,
    Command(Arc<str>),
}

impl RecallHint {
    pub(super) fn new(setup: &Setup, original: &TextRef, texts: &mut Texts<'_>) -> Result<Self, MissingText> {
        let method = match &setup.recall_command {
            _ if !setup.can(Ability::Recall) => RecallMethod::Nothing,
            Some(command) => RecallMethod::Command(texts.get(command)?),
            None => RecallMethod::Tool,
        };
        Ok(Self { reference: original.sha256.short(), method })
    }

    /// The words for recalling these lines, or the whole text.
    pub(super) fn to(&self, lines: Option<LineRange>) -> String {
        let reference = &self.reference;
        match (&self.method, lines) {
            (RecallMethod::Nothing, _) => format!("ref {reference}"),
            (RecallMethod::Tool, None) => format!("recall {reference}"),
            (RecallMethod::Tool, Some(lines)) => format!("recall {reference} lines {lines}"),
            (RecallMethod::Command(command), None) => format!("`{command} {reference}`"),
            (RecallMethod::Command(command), Some(lines)) => {
                format!("`{command} {reference} --lines {lines}`")
            }
        }
    }

    /// A sentence that tells the model how to use any ref, and how to search.
    pub(super) fn usage(setup: &Setup, texts: &mut Texts<'_>) -> Result<String, MissingText> {
        Ok(match &setup.recall_command {
            Some(command) => {
                let command = texts.get(command)?;
                format!(
                    "To read what left, run `{command} REF` (with `--lines 7-20` for a part); to search it, run \
                     `{command} --query TEXT`."
                )
            }
            None => "To read what left, call the recall tool with a `ref` (and `lines` for a part); to search it, \
                     call it with a `query`."
                .to_owned(),
        })
    }
}

impl Setup {
    /// Gives the words by which a marker tells this host's model how to get an original back.
    pub fn way_back(
        &self,
        texts: &mut Texts<'_>,
    ) -> Result<impl Fn(&TextRef) -> String + use<>, MissingText> {
        let method = RecallHint::new(self, &TextRef::of(""), texts)?.method;
        Ok(move |original: &TextRef| {
            RecallHint { reference: original.sha256.short(), method: method.clone() }.to(None)
        })
    }
}
