//! Reading the calls of a session's items. The rules read the same calls again and again, so the readings are cached.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::quality::FixedState;

use crate::calls::{Reading, ToolCall};
use crate::policy::Policy;
use crate::state::{Item, Origin, State};
use crate::text::{TextRef, Texts};

pub(super) struct CallReader<'a> {
    policy: &'a Policy,
    /// A hash of what the policy says about calls, since one cache serves sessions with different policies.
    policy_hash: u64,
}

impl<'a> CallReader<'a> {
    pub(super) fn new(state: &'a State) -> Self {
        let policy = &state.setup().policy;
        Self { policy, policy_hash: hash((&policy.tools, &policy.must_stay, &policy.keep)) }
    }

    /// What names a call and its result in the caches.
    pub(super) fn key(&self, tool: &str, input: &TextRef, result: Option<(TextRef, bool)>) -> u128 {
        let bits =
            |text: &TextRef| u128::from_le_bytes(*text.sha256.0.first_chunk().expect("a hash has 32 bytes"));
        let rest = hash((self.policy_hash, tool, result.map(|(_, is_error)| is_error)));
        // The turn keeps equal texts from cancelling out.
        bits(input) ^ result.map_or(0, |(text, _)| bits(&text).rotate_left(1)) ^ u128::from(rest)
    }

    /// How markers name a call.
    pub(super) fn label(&self, origin: &Origin, texts: &mut Texts<'_>) -> Arc<str> {
        let key = self.key(&origin.tool, &origin.input, None);
        if let Some(label) = texts.labels().get(&key) {
            return label.clone();
        }
        let arguments = texts.arguments(&origin.input);
        let label: Arc<str> = ToolCall::new(self.policy, &origin.tool, &arguments).long_label().into();
        if texts.exists(&origin.input) {
            texts.labels().insert(key, label.clone());
        }
        label
    }

    /// The reading of a result and its call; `None` if the item is no result.
    pub(super) fn read_result(&self, item: &Item, texts: &mut Texts<'_>) -> Option<Arc<Reading>> {
        let origin = item.origin.as_ref()?;
        let result = item.text.map(|text| (text, origin.is_error));
        Some(self.read(&origin.tool, &origin.input, result, texts))
    }

    /// A text that was erased is read as an empty one.
    pub(super) fn read(
        &self,
        tool: &str,
        input: &TextRef,
        result: Option<(TextRef, bool)>,
        texts: &mut Texts<'_>,
    ) -> Arc<Reading> {
        let key = self.key(tool, input, result);
        if let Some(reading) = texts.cached_reading(key) {
            return reading;
        }
        let arguments = texts.arguments(input);
        let text = result.map(|(text, _)| texts.get(&text)).transpose();
        let is_complete = texts.exists(input) && text.is_ok();
        let text = text.ok().flatten().unwrap_or_default();
        let result = result.map(|(_, is_error)| (&*text, is_error));
        let reading = Arc::new(Reading::of(self.policy, tool, &arguments, result));
        if is_complete {
            texts.cache_reading(key, reading.clone(), input.bytes);
        }
        reading
    }
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
