//! A made-up host behind the proxy's scheduler, with no socket between them.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use governor_core::Timestamp;
use governor_core::input::Mode;
use governor_core::policy::Syntax;
use governor_engine::{Access, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::prompt_cache::PromptCache;
use super::provider::{self, Response, Say, Verdict};
use super::proxy::{TestProxy, to_anthropic};
use crate::Settings;

/// Edits pay after a few small results.
pub(super) const EAGER: &str = "[default]
evicting = { minTokens = 300, horizon = 100, maxLoss = 1 }
condensing = { turnKeepSteps = 4, turnKeepTokens = 300, keepTokens = 300, minTokens = 600, horizon = 100, maxLoss = 1 }";

pub(super) const BINDING: &str = "claude-opus-5-6";
pub(super) const NOT_BINDING: &str = "claude-sonnet-4-5";

/// Says how the provider answers a valid request: its body, and whether its messages differ from the host's.
pub(super) type Judge = Box<dyn FnMut(&Value, bool) -> Verdict + Send>;

pub(super) struct Agent {
    /// `None` only while a request is under way.
    pub proxy: Option<TestProxy>,
    pub session: String,
    pub model: &'static str,
    pub tools: Value,
    pub system: String,
    /// Further members of each request.
    pub fields: Value,
    pub headers: Vec<(&'static str, &'static str)>,
    /// The body of the latest request that the provider got.
    pub body: Value,
    pub history: Vec<Value>,
    pub judge: Judge,
    /// The messages of every request that the provider got.
    pub received: Vec<Vec<Value>>,
    /// Why the provider found requests invalid by its own rules.
    pub faults: Vec<&'static str>,
    pub warnings: Arc<Mutex<Vec<String>>>,
    /// The proxy is killed once the provider has got this many requests, before it has journaled the answer.
    pub kill_at: Option<usize>,
    /// The governor misses the deadline of the next request.
    pub is_late: bool,
    pub policy: String,
    /// While this is set, the policy file has a typo.
    pub is_policy_wrong: Arc<AtomicBool>,
    pub mode: Mode,
    /// Without one, the provider has cached just the previous request.
    pub cache: Option<PromptCache>,
    pub folder: TempDir,
    clock: Arc<AtomicI64>,
}

impl Agent {
    pub(super) fn new(model: &'static str, policy: &str) -> Self {
        let mut agent = Self {
            proxy: None,
            session: "s".into(),
            model,
            tools: json!([{"name": "bash"}, {"name": "recall"}]),
            system: "Be brief.".into(),
            fields: json!({}),
            headers: Vec::new(),
            body: Value::Null,
            history: vec![json!({"role": "user", "content": "Read the made-up logs."})],
            judge: Box::new(|_, _| Verdict::Answer),
            received: Vec::new(),
            faults: Vec::new(),
            warnings: Arc::default(),
            kill_at: None,
            is_late: false,
            policy: policy.into(),
            is_policy_wrong: Arc::default(),
            mode: Mode::Govern,
            cache: None,
            folder: tempfile::tempdir().unwrap(),
            clock: Arc::default(),
        };
        agent.restart();
        agent
    }

    pub(super) fn engine(&self) -> Engine {
        Engine::open(self.folder.path().join("journal.db"), Access::Create).unwrap()
    }

    /// Replaces the proxy with a new one.
    pub(super) fn restart(&mut self) {
        self.proxy = None;
        let policies = governor_hosts::policies().with_file(&self.policy, Syntax::Toml).unwrap();
        let is_wrong = self.is_policy_wrong.clone();
        let engine = Engine::open(self.folder.path().join("journal.db"), Access::Brief).unwrap();
        let engine = engine.following_policy_changes().with_policy_lookup(move |_| {
            if is_wrong.load(Ordering::Relaxed) { Err("a made-up typo".into()) } else { Ok(policies.clone()) }
        });
        let clock = self.clock.clone();
        let now = move || Timestamp(clock.fetch_add(1_000, Ordering::Relaxed));
        let warnings = self.warnings.clone();
        let warn = Arc::new(move |warning| warnings.lock().unwrap().push(warning));
        self.proxy = Some(TestProxy::start(engine, Settings::new(self.mode, now, warn)));
    }

    /// Sends the history once. Returns whether an answer joined it.
    pub(super) fn try_once(&mut self, say: &Say) -> bool {
        let mut body = json!({"model": self.model, "max_tokens": 99, "system": self.system, "tools": self.tools, "messages": self.history});
        body.as_object_mut().unwrap().extend(self.fields.as_object().unwrap().clone());
        let session = self.session.clone();
        let headers = [&[("x-governor-session", session.as_str())], &self.headers[..]].concat();
        let request = to_anthropic(body.to_string(), &headers);

        let proxy = self.proxy.take().unwrap();
        let mut replies = Vec::new();
        let delivered = proxy.exchange(&session, request, std::mem::take(&mut self.is_late), |body| {
            self.body = serde_json::from_slice(&body).unwrap();
            let (response, message) = self.answer(say);
            replies.push((!response.is_failure).then_some(message));
            if self.kill_at.take_if(|count| *count <= self.received.len()).is_some() {
                proxy.is_killed.store(true, Ordering::Relaxed);
            }
            response
        });
        let is_killed = proxy.is_killed.load(Ordering::Relaxed);
        self.proxy = Some(proxy);
        if is_killed {
            self.restart();
        }
        let Some(reply) = replies.swap_remove(delivered) else { return false };
        self.history.push(reply);
        true
    }

    fn answer(&mut self, say: &Say) -> (Response, Value) {
        let messages = provider::messages_of(&self.body);
        let fault = provider::fault_in(&messages, self.body["model"] == BINDING);
        self.faults.extend(fault);
        let verdict =
            fault.map_or_else(|| (self.judge)(&self.body, messages != self.history), Verdict::Refuse);
        let before = self.received.last().map_or(&[][..], Vec::as_slice);
        let shared = messages.iter().zip(before).take_while(|(now, then)| now == then).count();
        let message = provider::message(&messages, say, self.received.len());
        let now = self.now();
        let (size, cached) = match &mut self.cache {
            Some(cache) => cache.bill(now, &self.body, &messages),
            None => (tokens(&messages), tokens(&messages[..shared])),
        };
        let response = provider::response(verdict, &message, size, cached);
        self.received.push(messages);
        (response, message)
    }

    /// Sends the history until an answer comes, as a host does. Returns the number of tries.
    #[track_caller]
    pub(super) fn ask(&mut self, say: &Say) -> usize {
        (1..=4)
            .find(|_| self.try_once(say))
            .unwrap_or_else(|| panic!("the session is stuck: {:?}", self.faults))
    }

    #[track_caller]
    pub(super) fn call(&mut self, tool: &'static str, input: Value, content: impl Into<Value>) {
        self.ask(&Say::Call { tool, input });
        let call = &self.history.last().unwrap()["content"][1]["id"];
        let result = json!({"type": "tool_result", "tool_use_id": call, "content": content.into()});
        self.history.push(json!({"role": "user", "content": [result]}));
    }

    /// Calls that each give about 500 tokens, and share no line.
    #[track_caller]
    pub(super) fn work(&mut self, calls: usize) {
        for _ in 0..calls {
            let number = self.received.len();
            self.call("bash", json!({"command": format!("show-log {number}")}), log(number));
        }
    }

    #[track_caller]
    pub(super) fn next_turn(&mut self) {
        self.ask(&Say::Text("That part is read."));
        self.history.push(json!({"role": "user", "content": format!("Go on from {}.", self.history.len())}));
    }

    /// Works until the history has been condensed, and ends inside a turn.
    #[track_caller]
    pub(super) fn outgrow(&mut self) {
        self.work(6);
        self.next_turn();
        self.work(2);
        assert!(self.is_edited());
    }

    pub(super) fn now(&self) -> i64 {
        self.clock.load(Ordering::Relaxed)
    }

    pub(super) fn pause(&self, minutes: i64) {
        self.clock.fetch_add(minutes * 60_000, Ordering::Relaxed);
    }

    pub(super) fn count(&self, kind: &str) -> usize {
        self.events().iter().filter(|event| *event == kind).count()
    }

    pub(super) fn assert_replays(&self) {
        assert_eq!(
            self.engine().replay(&self.session.as_str().into()).unwrap().verdict,
            governor_engine::Verdict::Same
        );
    }

    pub(super) fn last(&self) -> &[Value] {
        self.received.last().unwrap()
    }

    pub(super) fn sees(&self, text: &str) -> bool {
        let quoted = json!(text).to_string();
        json!(self.last()).to_string().contains(&quoted[1..quoted.len() - 1])
    }

    pub(super) fn is_edited(&self) -> bool {
        self.sees("[governor]") || self.sees("[evicted")
    }

    /// The kinds of the session's events.
    pub(super) fn events(&self) -> Vec<String> {
        self.engine().events(&self.session.as_str().into(), 0).map(|event| event.unwrap().kind).collect()
    }
}

pub(super) fn log(number: usize) -> String {
    (0..32)
        .map(|line| format!("on day {number} at hour {line} the made up van left the made up depot\n"))
        .collect()
}

pub(super) fn tokens(messages: &[Value]) -> usize {
    json!(messages).to_string().len() / 4
}
