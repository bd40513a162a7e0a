//! When a part of a request counts as the same as a recorded one.

use std::collections::HashMap;

use governor_apis::{ItemKind, Part, PartKind, Request};
use governor_core::Policy;
use governor_core::calls::{Action, ActionKind};
use governor_core::policy::ToolKind;
use governor_core::text::Digest;
use regex::Regex;

use super::names::Names;
use super::options::ReplayOptions;

/// What stands for text that may differ.
const PASSED_OVER: &str = "<ignored>";

/// Two parts are alike if they have the same key.
pub(super) type Key = (PartKind, Digest);

pub(super) struct Likeness {
    pub names: Names,
    /// The host's text that differs from run to run.
    varying: Vec<Regex>,
    /// The text that the user has chosen to ignore.
    ignored: Vec<Regex>,
    uses_recorded_results: bool,
    /// It knows the hosts' tools.
    policy: Policy,
    /// The key of each part so far, by its kind and its own hash.
    keys: HashMap<Key, Key>,
}

/// What of a result is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Compared {
    Text,
    /// Searches find files in the order of the disk, or of their times.
    LinesInAnyOrder,
    Nothing,
}

impl Likeness {
    pub(super) fn new(host: &str, options: &ReplayOptions) -> Self {
        let patterns = governor_hosts::profile_of(host).varying_text.iter();
        Self {
            names: Names::default(),
            varying: patterns
                .map(|pattern| Regex::new(pattern).expect("a test compiles each pattern"))
                .collect(),
            ignored: options.ignore.clone(),
            uses_recorded_results: options.uses_recorded_results,
            policy: governor_hosts::policies().get("default").clone(),
            keys: HashMap::new(),
        }
    }

    /// A request's parts with their keys. Reminders come and go with a host's timing, so they are left out.
    pub(super) fn keyed<'a>(&mut self, request: &'a Request) -> (Vec<Part<'a>>, Vec<Key>) {
        let mut results = request.items.iter().filter(|item| item.kind == ItemKind::Result);
        let mut parts = request.parts();
        parts.retain(|part| part.kind() != PartKind::Reminder);
        let mut keys = Vec::with_capacity(parts.len());
        for part in &parts {
            let kind = part.kind();
            let result = if kind == PartKind::Result { results.next() } else { None };
            let own = (kind, part.digest());
            if !self.keys.contains_key(&own) {
                let compared = result.map_or(Compared::Text, |result| self.compared(request, result));
                let key = (kind, self.digest(part, compared));
                self.keys.insert(own, key);
            }
            keys.push(self.keys[&own]);
        }
        (parts, keys)
    }

    /// A text in the recorded names, and without what may differ. The user's own words are taken as they are.
    pub(super) fn plain(&self, text: &str, kind: PartKind) -> String {
        let mut text = self.names.to_recorded(text).unwrap_or_else(|| text.to_owned());
        let varying = if kind == PartKind::Prompt { &[] } else { &self.varying[..] };
        for pattern in self.ignored.iter().chain(varying) {
            if pattern.is_match(&text) {
                text = pattern.replace_all(&text, PASSED_OVER).into_owned();
            }
        }
        text
    }

    /// Learns the ids that the host has made up anew, from two texts that stand in the same place.
    pub(super) fn learn_ids(&mut self, recorded: &str, present: &str) {
        let mut has_learned = false;
        for pattern in self.varying.iter().filter(|pattern| pattern.captures_len() > 1) {
            let ids = |text| pattern.captures_iter(text).filter_map(|found| found.get(1));
            for (recorded, present) in ids(recorded).zip(ids(present)) {
                has_learned |= recorded.as_str() != present.as_str()
                    && self.names.learn(recorded.as_str(), present.as_str());
            }
        }
        if has_learned {
            self.keys.clear();
        }
    }

    fn compared(&self, request: &Request, result: &governor_apis::Item) -> Compared {
        if self.uses_recorded_results {
            return Compared::Nothing;
        }
        let Some((tool, input)) = request.call_of(result) else { return Compared::Text };
        let arguments = input.to_string();
        // A recall is the governor's own answer, which may come with a remark about the present state.
        if self.policy.kind_of(tool) == ToolKind::Recall
            || ["governor__recall", "governor recall"].iter().any(|command| arguments.contains(command))
        {
            Compared::Nothing
        } else if Action::of(&self.policy, tool, input).kind == ActionKind::Search {
            Compared::LinesInAnyOrder
        } else {
            Compared::Text
        }
    }

    fn digest(&self, part: &Part<'_>, compared: Compared) -> Digest {
        if compared == Compared::Nothing {
            return Digest::of("");
        }
        let text = self.plain(&part.text(), part.kind());
        if compared == Compared::Text {
            return Digest::of(text);
        }
        // A host may put its own words before the first line, or all lines into a JSON string.
        let text = text.replace(PASSED_OVER, "\n").replace("\\n", "\n");
        let mut lines: Vec<_> = text.split(['\n', '"']).collect();
        lines.sort_unstable();
        Digest::of(lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_pattern_of_each_host_compiles() {
        for pattern in governor_hosts::HOSTS.iter().flat_map(|host| host.profile().varying_text) {
            assert!(regex::Regex::new(pattern).unwrap().captures_len() <= 2, "{pattern}");
        }
    }
}
