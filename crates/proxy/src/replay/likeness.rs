//! When a part of a request counts as the same as a recorded one.

use std::collections::HashMap;

use governor_apis::{Part, PartKind, Request};
use governor_core::Policy;
use governor_core::calls::{Action, ActionKind, start_of_reminders};
use governor_core::policy::ToolKind;
use governor_core::text::Digest;
use regex::Regex;

use super::masks;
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
    /// The key of each recorded part so far, by its kind and its own hash.
    recorded_keys: HashMap<Key, Key>,
    /// Likewise for the present run. They depend on the names.
    present_keys: HashMap<Key, Key>,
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
            recorded_keys: HashMap::new(),
            present_keys: HashMap::new(),
        }
    }

    /// The parts of a recorded request, with their keys.
    pub(super) fn of_recorded<'a>(&mut self, request: &'a Request) -> (Vec<Part<'a>>, Vec<Key>) {
        let parts = compared_parts(request);
        let mut keys = Vec::with_capacity(parts.len());
        for part in &parts {
            let own = (part.kind(), part.digest());
            if !self.recorded_keys.contains_key(&own) {
                let key = self.key(part, &part.text());
                self.recorded_keys.insert(own, key);
                // The agent sends a call back as it has got it, which is with the present names.
                if part.is_call()
                    && let Some(given) = part.rewritten(&|text| self.names.to_present(text))
                {
                    self.recorded_keys.insert((own.0, Digest::of(given)), key);
                }
            }
            keys.push(self.recorded_keys[&own]);
        }
        (parts, keys)
    }

    /// Likewise for a request of the present run. Ask for the recorded one first.
    pub(super) fn of_present<'a>(&mut self, request: &'a Request) -> (Vec<Part<'a>>, Vec<Key>) {
        let parts = compared_parts(request);
        let mut keys = Vec::with_capacity(parts.len());
        for part in &parts {
            let own = (part.kind(), part.digest());
            let known = self.recorded_keys.get(&own).or(self.present_keys.get(&own)).copied();
            let key = known.unwrap_or_else(|| self.key(part, &self.part_in_recorded_names(part)));
            self.present_keys.insert(own, key);
            keys.push(key);
        }
        (parts, keys)
    }

    pub(super) fn part_in_recorded_names(&self, part: &Part<'_>) -> String {
        part.rewritten(&|text| self.names.to_recorded(text)).unwrap_or_else(|| part.text().into_owned())
    }

    pub(super) fn in_recorded_names(&self, text: &str) -> String {
        self.names.to_recorded(text).unwrap_or_else(|| text.to_owned())
    }

    /// A text without what may differ. The user's own words are taken as they are.
    pub(super) fn plain(&self, text: &str, kind: PartKind) -> String {
        let mut text = text.to_owned();
        let varying = if kind == PartKind::Prompt { &[] } else { &self.varying[..] };
        for pattern in self.ignored.iter().chain(varying) {
            if pattern.is_match(&text) {
                text = pattern.replace_all(&text, PASSED_OVER).into_owned();
            }
        }
        text
    }

    /// Learns which secrets the masks in a recorded request stand for, as far as the present one shows them.
    pub(super) fn learn_secrets(&mut self, recorded: &Request, present: &Request) {
        for part in recorded.parts() {
            if self.recorded_keys.contains_key(&(part.kind(), part.digest())) || !masks::is_in(&part.text()) {
                continue;
            }
            let mut has_learned = false;
            for other in present.parts().iter().filter(|other| {
                other.kind() == part.kind() && other.call().map(|it| it.0) == part.call().map(|it| it.0)
            }) {
                for (mask, secret) in masks::secrets(&part.text(), &other.text()) {
                    has_learned |= mask != secret && self.names.add(mask, secret);
                }
            }
            if has_learned {
                self.present_keys.clear();
            }
        }
    }

    /// Learns the ids that the host has made up anew, from two texts that stand in the same place.
    pub(super) fn learn_ids(&mut self, recorded: &str, present: &str) {
        let mut has_learned = false;
        for pattern in self.varying.iter().filter(|pattern| pattern.captures_len() > 1) {
            let ids = |text| pattern.captures_iter(text).filter_map(|found| found.get(1));
            for (was, is) in ids(recorded).zip(ids(present)) {
                // An id that both texts have is only in another place.
                let is_new = !recorded.contains(is.as_str()) && !present.contains(was.as_str());
                has_learned |= is_new && self.names.learn(was.as_str(), is.as_str());
            }
        }
        if has_learned {
            self.present_keys.clear();
        }
    }

    fn compared(&self, part: &Part<'_>) -> Compared {
        if part.kind() != PartKind::Result {
            return Compared::Text;
        }
        if self.uses_recorded_results {
            return Compared::Nothing;
        }
        let Some((tool, input)) = part.call() else { return Compared::Text };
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

    /// The key of a part whose `text` is in the recorded names.
    fn key(&self, part: &Part<'_>, text: &str) -> Key {
        (part.kind(), self.digest(part, text))
    }

    fn digest(&self, part: &Part<'_>, text: &str) -> Digest {
        let compared = self.compared(part);
        if compared == Compared::Nothing {
            return Digest::of("");
        }
        // Of parallel calls, the one that ends last gets the host's reminders.
        let end = if part.kind() == PartKind::Result { start_of_reminders(text) } else { text.len() };
        let text = self.plain(text[..end].trim_end(), part.kind());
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

/// Reminders come and go with a host's timing, so they are left out.
fn compared_parts(request: &Request) -> Vec<Part<'_>> {
    let mut parts = request.parts_in_order_of_calls();
    parts.retain(|part| part.kind() != PartKind::Reminder);
    parts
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
