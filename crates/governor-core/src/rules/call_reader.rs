//! Reading the calls of a session's items. The rules read the same calls again and again, so the readings are cached.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3Default;

use crate::calls::Reading;
use crate::policy::Policy;
use crate::state::{Item, State};
use crate::text::{TextRef, Texts};

pub(super) struct CallReader<'a> {
    policy: &'a Policy,
    /// A hash of the policy's table of tools, since one cache serves sessions with different policies.
    tools: u64,
}

impl<'a> CallReader<'a> {
    pub(super) fn new(state: &'a State) -> Self {
        let policy = &state.setup().policy;
        let mut hasher = Xxh3Default::new();
        policy.tools.hash(&mut hasher);
        Self { policy, tools: hasher.finish() }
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
        let mut hasher = Xxh3Default::new();
        (self.tools, tool, input.sha256.0, result.map(|(text, is_error)| (text.sha256.0, is_error)))
            .hash(&mut hasher);
        let key = hasher.digest128();
        if let Some(reading) = texts.cached_reading(key) {
            return reading;
        }
        let arguments = texts.get_json(input);
        let text = result.map(|(text, _)| texts.get(&text)).transpose();
        let is_complete = arguments.is_ok() && text.is_ok();
        let text = text.ok().flatten().unwrap_or_default();
        let result = result.map(|(_, is_error)| (&*text, is_error));
        let reading = Arc::new(Reading::of(self.policy, tool, &arguments.unwrap_or_default(), result));
        if is_complete {
            texts.cache_reading(key, reading.clone(), input.bytes);
        }
        reading
    }
}
