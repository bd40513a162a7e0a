//! A history as a list of things that happened, with each call beside its result.

use crate::calls::{CallLog, LoggedCall};
use crate::lookup::Lookup;
use crate::rules::call_reader::CallReader;
use crate::state::{ItemKind, State, ViewItem};
use crate::text::{TextRef, Texts};

/// One thing that happened.
#[derive(Clone, Copy)]
pub(super) enum Entry<'a> {
    /// The text and the images of a prompt, a reply, a summary or a host's note.
    Message(&'a ViewItem),
    Call(Call<'a>),
}

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    /// The reply that made it, or else its result.
    pub made_in: &'a ViewItem,
    pub tool: &'a str,
    pub input: TextRef,
    pub result: Option<&'a ViewItem>,
    /// The text of its result, also if the provider has run it.
    pub output: Option<TextRef>,
    pub is_hosted: bool,
}

impl<'a> Entry<'a> {
    pub(super) fn item(&self) -> &'a ViewItem {
        match self {
            Self::Message(item) => item,
            Self::Call(call) => call.made_in,
        }
    }
}

impl Call<'_> {
    pub(super) fn is_error(&self) -> bool {
        self.result.and_then(|result| result.origin.as_ref()).is_some_and(|origin| origin.is_error)
    }
}

pub(super) fn entries<'a>(history: impl IntoIterator<Item = &'a ViewItem>) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    let mut unanswered = Lookup::<_, usize>::default();
    for item in history {
        let call =
            |tool, input| Call { made_in: item, tool, input, result: None, output: None, is_hosted: false };
        if let Some(origin) = &item.origin {
            // A host may have changed the arguments for the tool. These are the ones that the model wrote.
            let index = item.id.as_ref().and_then(|id| unanswered.remove(&id)).unwrap_or_else(|| {
                entries.push(Entry::Call(call(&origin.tool, origin.input)));
                entries.len() - 1
            });
            if let Entry::Call(call) = &mut entries[index] {
                call.result = Some(item);
                call.output = item.text;
            }
            continue;
        }
        for hosted in &item.hosted_calls {
            entries.push(Entry::Call(Call {
                output: hosted.output,
                is_hosted: true,
                ..call(&hosted.tool, hosted.input)
            }));
        }
        let stands_before_outline =
            item.is_lasting_system_text() || (item.kind == ItemKind::Summary && item.id.is_some());
        if (item.text.is_some() || item.images.is_some()) && !stands_before_outline {
            entries.push(Entry::Message(item));
        }
        for made in &item.calls {
            unanswered.insert(&made.call, entries.len());
            entries.push(Entry::Call(call(&made.tool, made.input)));
        }
    }
    entries
}

/// The [latest](crate::state::View::latest_history) entries, with what their calls did.
pub(super) struct Timeline<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The calls among them, under the indices that they have in the `log`.
    pub calls: Vec<Call<'a>>,
    pub log: CallLog,
}

impl<'a> Timeline<'a> {
    pub(super) fn of(state: &'a State, texts: &mut Texts<'_>) -> Self {
        let reader = CallReader::new(state);
        let mut timeline = Self {
            entries: entries(state.view().latest_history()),
            calls: Vec::new(),
            log: CallLog::default(),
        };
        for entry in &timeline.entries {
            if let Entry::Call(call) = entry {
                let result = call.output.map(|text| (text, call.is_error()));
                timeline.log.push(reader.read(call.tool, &call.input, result, texts));
                timeline.calls.push(*call);
            }
        }
        timeline
    }

    /// Each call with its index and with what it did, the oldest first.
    pub(super) fn logged_calls(&self) -> impl DoubleEndedIterator<Item = (usize, &Call<'a>, &LoggedCall)> {
        self.calls
            .iter()
            .zip(self.log.calls())
            .enumerate()
            .map(|(index, (call, logged))| (index, call, logged))
    }
}
