//! A conversation with the real model, through a proxy of its own.

use governor_apis::{Reader, Reply, api_for_path};
use governor_core::input::{Call, Message};
use reqwest::blocking::{Client, ClientBuilder};
use serde_json::{Value, json};

use super::{Dialect, Provider};
use crate::Error;

const MESSAGE_CHARS: usize = 300;

pub(super) struct Conversation<'a> {
    provider: &'a Provider,
    client: Client,
    url: String,
    system: String,
    history: Vec<Value>,
    /// The ways to ask for reasoning that the provider has not refused yet.
    settings: Vec<Value>,
    /// Whether requests ask for caching themselves, or leave that to the governor.
    pub asks_for_caching: bool,
    pub replies: Vec<Message>,
    /// How many pieces of reasoning the provider has said that it dropped.
    pub dropped_reasoning: u64,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(provider: &'a Provider, proxy: &str, system: String) -> Result<Self, Error> {
        let url = format!("{proxy}{}", provider.dialect.path());
        let builder = governor_http::builder(
            &url.parse().map_err(Error::provider)?,
            &governor_http::Network::from_environment(),
        )
        .map_err(Error::provider)?;
        let client = ClientBuilder::from(builder)
            .timeout(std::time::Duration::from_secs(300))
            .build()
            .map_err(Error::provider)?;
        let settings = provider.dialect.reasoning_settings();
        let history = Vec::new();
        let replies = Vec::new();
        Ok(Self {
            provider,
            client,
            url,
            system,
            history,
            settings,
            asks_for_caching: true,
            replies,
            dropped_reasoning: 0,
        })
    }

    /// Adds a prompt, a call that reads a file, and its result. They are written here, so that the model cannot skip them.
    pub(super) fn add_read(&mut self, path: &str, text: String) {
        let Provider { dialect, model, catalogue, .. } = self.provider;
        let id = format!("call{:05}", self.history.len());
        self.history.extend([
            json!({"role": "user", "content": format!("Read {path}.")}),
            dialect.read_call(&id, path, catalogue.profile(model).needs_reasoning),
        ]);
        self.history.extend(dialect.results(&[(id, text)]));
    }

    pub(super) fn add_prompt(&mut self, text: &str) {
        self.history.push(json!({"role": "user", "content": text}));
    }

    pub(super) fn add_reply(&mut self, text: &str) {
        let Provider { dialect, model, catalogue, .. } = self.provider;
        self.history.push(dialect.text_reply(text, catalogue.profile(model).needs_reasoning));
    }

    /// Sends the history, and answers the model's calls until it makes none or `requests` have been made.
    pub(super) fn go_on(
        &mut self,
        requests: usize,
        mut answer: impl FnMut(&Call) -> String,
    ) -> Result<Message, Error> {
        for made in 1.. {
            let reply = self.send()?;
            if reply.calls.is_empty() {
                return Ok(reply);
            }
            // Where a model uses an id again, the governor's name for the call goes on after a `#`.
            let id_of = |call: &Call| call.call.as_str().split('#').next().unwrap_or_default().to_owned();
            let results: Vec<_> = reply.calls.iter().map(|call| (id_of(call), answer(call))).collect();
            self.history.extend(self.provider.dialect.results(&results));
            if made == requests {
                break;
            }
        }
        self.add_reply("I will stop here.");
        Ok(Message::new(governor_core::input::Role::Assistant, ""))
    }

    fn send(&mut self) -> Result<Message, Error> {
        let Provider { dialect, model, key, .. } = self.provider;
        let mut body = dialect.body(model, &self.system, &self.history);
        for (name, value) in self.settings[0].as_object().into_iter().flatten() {
            body[name] = value.clone();
        }
        let mut request = self
            .client
            .post(&self.url)
            .header("x-governor-session", super::SESSION)
            .header("content-type", "application/json");
        if *dialect == Dialect::Messages {
            request = request.header("x-api-key", key).header("anthropic-version", "2023-06-01");

            if self.asks_for_caching {
                body["cache_control"] = json!({"type": "ephemeral"});
            }
        } else {
            request = request.bearer_auth(key);
        }
        let response = request
            .body(body.to_string())
            .send()
            .map_err(|error| Error::provider(governor_http::describe(error)))?;
        let status = response.status();
        let text = response.text().unwrap_or_default();
        if status == 400 && self.replies.is_empty() && self.settings.len() > 1 {
            self.settings.remove(0);
            return self.send();
        }
        let (api, _) = api_for_path(dialect.path()).expect("each dialect is one of the APIs");
        let reply = Reply::read(api, &text);
        let sent = Reader::default().read(api, dialect.path(), &body.to_string()).ok();
        let message = if status.is_success() { sent.and_then(|sent| reply.message(&sent)) } else { None };
        let message = message.ok_or_else(|| {
            let hidden = if key.is_empty() { text.clone() } else { text.replace(key, "…") };
            Error::provider(format_args!(
                "it answered {status}: {}",
                governor_audit::labels::excerpt(&hidden, MESSAGE_CHARS)
            ))
        })?;
        self.history.extend(dialect.said(&serde_json::from_str(&text).unwrap_or_default()));
        self.dropped_reasoning += reply.dropped_reasoning;
        self.replies.push(message.clone());
        Ok(message)
    }
}
