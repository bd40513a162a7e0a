//! Tries each kind of edit on the user's own provider, in a short made-up conversation.

mod conversation;
mod dialect;

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use governor_core::input::{Call, Message, Mode, Usage};
use governor_core::policy::Syntax;
use governor_core::text::Digest;
use governor_core::{PolicyTable, Timestamp, cache};
use governor_engine::{Access, Engine};
use governor_hosts::Upstream;
use governor_models::Catalogue;
use governor_proxy::{Listener, Proxy, Settings, Upstreams};

use crate::{Error, in_file};
use conversation::Conversation;
pub use dialect::Dialect;

const SESSION: &str = "probe";
/// The most requests before the edit must have come, and for finding the planted fact.
const LEAD_IN_REQUESTS: usize = 5;
const RECALL_REQUESTS: usize = 3;
/// No prompt of a probe is larger than this.
const MAX_PROMPT: u64 = 14_000;
/// The lines of the file, and the one that the model is asked about.
const GATES: usize = 150;
const ASKED_GATE: usize = 37;

/// A model, and how to reach it.
pub struct Provider {
    /// The model's name.
    pub model: String,
    /// Its API.
    pub dialect: Dialect,
    /// The base URL, as the provider's SDK takes it.
    pub url: String,
    /// The key.
    pub key: String,
    /// What is known of the model.
    pub catalogue: Catalogue,
}

/// A kind of edit.
pub struct Edit {
    /// Its name in the report.
    pub name: &'static str,
    /// The line of a policy that turns it off.
    pub avoided_by: &'static str,
    /// The kind of the event that records it.
    event: &'static str,
    /// A policy that makes this edit as early as it can, and no other.
    policy: &'static str,
}

const SHORTENING: Edit = Edit {
    name: "shortening",
    avoided_by: "dedup = false` and `overlap = false",
    event: "replaced",
    policy: "evict = false\ncondense = false",
};
const CACHING: Edit = Edit {
    name: "caching",
    avoided_by: "cache = false",
    event: "cached",
    policy: "evict = false\ncondense = false",
};
const EVICTION: Edit = Edit {
    name: "eviction",
    avoided_by: "evict = false",
    event: "evicted",
    policy: "condense = false\nevicting = { minAge = 2, fileAge = 2, minTokens = 300, horizon = 1000, maxLoss = 1000, excerptShare = 0.05 }",
};
const CONDENSING: Edit = Edit {
    name: "condensing",
    avoided_by: "condense = false",
    event: "condensed",
    policy: "evict = false\ncondensing = { keepTokens = 200, keepFileTokens = 0, minTokens = 800, excerptTokens = 0, horizon = 1000, maxLoss = 1000 }",
};

const CONDENSING_IN_TURN: Edit = Edit {
    name: "condensing inside a turn",
    policy: "evict = false\ncondensing = { turnKeepSteps = 1, turnKeepTokens = 50, turnKeepFileTokens = 0, keepFileTokens = 0, minTokens = 800, excerptTokens = 0, horizon = 1000, maxLoss = 1000 }",
    ..CONDENSING
};

/// One question about an edit, and its answer.
pub struct Observation {
    /// Whether all is well.
    pub is_fine: bool,
    /// What was seen.
    pub found: String,
}

impl Provider {
    /// The edits that the governor makes for this model.
    pub fn edits(&self) -> Vec<Edit> {
        let eviction = (!self.catalogue.profile(&self.model).binds_reasoning).then_some(EVICTION);
        let caching = (self.dialect == Dialect::Messages).then_some(CACHING);
        [SHORTENING]
            .into_iter()
            .chain(caching)
            .chain(eviction)
            .chain([CONDENSING, CONDENSING_IN_TURN])
            .collect()
    }

    /// The most requests that trying all edits takes, and the most that they cost if the model has a price.
    pub fn upper_bound(&self) -> (usize, Option<f64>) {
        let requests = self.edits().len() * (LEAD_IN_REQUESTS + RECALL_REQUESTS);
        let each = self
            .catalogue
            .model(&self.model)
            .usd(Timestamp(0), &Usage::new(0, dialect::MAX_OUTPUT, 0, MAX_PROMPT));
        (requests, each.map(|usd| usd * requests as f64))
    }

    /// Makes one edit, and says what came of it and what the requests cost.
    pub fn try_edit(
        &self,
        edit: &Edit,
        now: fn() -> Timestamp,
    ) -> Result<(Vec<Observation>, Option<f64>), Error> {
        let folder = tempfile::tempdir().map_err(in_file(&std::env::temp_dir()))?;
        let journal = folder.path().join("probe.db");
        let listener = Listener::bind(0).map_err(Error::provider)?;
        let policies = PolicyTable::parse(&format!("[default]\n{}", edit.policy), Syntax::Toml)
            .expect("the policy is valid");
        let engine = Engine::open(&journal, Access::Create)?
            .with_policies(policies)
            .with_catalogue(self.catalogue.clone());
        let upstreams = Upstreams::new([Upstream::new("provider", &self.url)]).map_err(Error::provider)?;
        // Providers cache only a long prompt. Its start is new each time, so no earlier probe has cached it.
        let seed = Digest::of(format!("{:?}", SystemTime::now())).short();
        let system = format!(
            "Check {seed}. Answer briefly. These notes are background:\n{}",
            notes("shelf", &seed, 400)
        );
        let mut conversation = Conversation::new(self, &format!("{}/provider", listener.url()), system)?;
        conversation.asks_for_caching = edit.event != CACHING.event;
        let proxy =
            Proxy::start(listener, upstreams, engine, Settings::new(Mode::Govern, now, Arc::new(drop)), None)
                .map_err(Error::provider)?;
        let observed = converse(&mut conversation, edit, &seed, &journal);
        proxy.stop();
        let price = |reply: &Message| {
            self.catalogue.model_from(&self.model, reply.usage?.seller).usd(now(), &reply.usage?)
        };
        Ok((observed?, conversation.replies.iter().map(price).sum()))
    }
}

fn converse(
    conversation: &mut Conversation<'_>,
    edit: &Edit,
    seed: &str,
    journal: &Path,
) -> Result<Vec<Observation>, Error> {
    let observed = |is_fine, found: &str| Observation { is_fine, found: found.to_owned() };
    let engine = Engine::open(journal, Access::ReadOnly)?;
    let has_event = |kind: &str| {
        engine.events(&SESSION.into(), 0).any(|event| event.is_ok_and(|event| event.kind == kind))
    };
    for round in 0..LEAD_IN_REQUESTS {
        // The first request gets reasoning that an edit could harm. Only a result that is new can be shortened.
        let is_shortening = edit.event == SHORTENING.event;
        if is_shortening || round == 1 {
            conversation.add_read("gates.txt", notes("gate", seed, GATES));
        }
        if !is_shortening && round == 1 {
            conversation.add_reply("I have read it.");
        }
        if edit.name == CONDENSING_IN_TURN.name && round > 0 {
            conversation.add_read(&format!("door{round}.txt"), notes("door", seed, round));
        } else if !is_shortening {
            conversation.add_prompt(&format!(
                "Is {} a prime number? Think, and then say only yes or no.",
                437 + 2 * round
            ));
        }
        conversation.go_on(1, |_| "No tool is needed for this.".to_owned())?;
        if has_event(edit.event) {
            break;
        }
    }
    if !has_event(edit.event) {
        return Ok(vec![observed(
            true,
            "not tried: the rules never made this edit in so short a conversation",
        )]);
    }

    let edited = conversation.replies.len() - 1;
    let mut has_recalled = false;
    let question =
        format!("Which word opens gate {ASKED_GATE}, according to gates.txt as you read it earlier?");
    conversation.add_prompt(&question);
    let answer = conversation.go_on(RECALL_REQUESTS, |call| {
        has_recalled |= call.tool == "recall";
        recall(&engine, call, seed)
    })?;
    if has_event("rejected") {
        return Ok(vec![observed(false, "the provider rejected the edited request")]);
    }
    let had_reasoning = conversation.replies[..edited].iter().any(|reply| reply.reasoning_bytes > 0);
    let reasoning = match (conversation.dropped_reasoning, had_reasoning) {
        (1.., _) => observed(false, "the provider dropped reasoning after the edit"),
        (0, false) => observed(true, "the model returned no reasoning that could be lost"),
        (0, true) if edit.event == "condensed" => {
            observed(true, "reasoning left with the old turns, and no other was dropped")
        }
        (0, true) => observed(true, "the reasoning survived"),
    };
    let usages: Vec<_> = conversation.replies.iter().map(|reply| reply.usage.unwrap_or_default()).collect();
    let predicted = usages[edited].prompt();
    let next = &usages[edited + 1];
    let cache = if usages.iter().any(|usage| usage.cache_read.0 > 0) {
        observed(
            !cache::missed(next, predicted),
            &format!(
                "the next request read {} tokens from the cache, and {predicted} were predicted",
                next.cache_read
            ),
        )
    } else {
        observed(true, "no request was read from a cache, so the edit cannot break one")
    };
    let fact = match (answer.text.contains(&word("gate", seed, ASKED_GATE)), has_recalled) {
        (true, true) => observed(true, "the model followed the marker, and recalled the planted fact"),
        (true, false) => observed(true, "the model found the planted fact without a recall"),
        (false, _) => observed(false, "the model did not find the planted fact"),
    };
    Ok(vec![observed(true, "the provider accepted the edited request"), reasoning, cache, fact])
}

/// The file cannot be read again, so the marker is the only way to what it said.
fn recall(engine: &Engine, call: &Call, seed: &str) -> String {
    let text = |name: &str| call.input[name].as_str().filter(|text| !text.is_empty());
    match (&*call.tool, text("ref"), text("query")) {
        ("recall", Some(reference), _) => {
            engine.recall(reference, None).unwrap_or_else(|error| error.to_string())
        }
        ("recall", None, Some(query)) => {
            let has_words = |line: &&str| {
                query.split_whitespace().any(|word| word.contains(char::is_numeric) && line.contains(word))
            };
            notes("gate", seed, 90)
                .lines()
                .filter(has_words)
                .map(|line| format!("{line}\n"))
                .collect::<String>()
                + "(end of the matches)"
        }
        _ => "Error: the file has been deleted.".to_owned(),
    }
}

/// Lines that all look alike, so that no excerpt keeps the one with the planted fact.
fn notes(subject: &str, seed: &str, lines: usize) -> String {
    (1..=lines)
        .map(|line| format!("{subject} {line} opens with the word {}\n", word(subject, seed, line)))
        .collect()
}

fn word(subject: &str, seed: &str, line: usize) -> String {
    let digest = Digest::of(format!("{seed} {subject} {line}")).0;
    digest[..4]
        .iter()
        .map(|&byte| ["ba", "do", "ki", "lu", "me", "no", "ra", "si"][usize::from(byte % 8)])
        .collect()
}
