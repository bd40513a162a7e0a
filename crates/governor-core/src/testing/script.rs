//! Turns moves into the inputs that a host would send for them.

use super::moves::{BINDING_MODEL, Call, Host, Move};
use super::texts::Project;
use crate::input::{
    self, Compacted, Dropped, EffectsFailed, HostedCall, Message, Mode, Request, Rewind, Role, Start, Usage,
};
use crate::{Input, ItemId, ModelProfile, Timestamp, Tokens};

const SYSTEM_PROMPT: u64 = 2_000;

struct Script<'a> {
    host: &'a Host,
    project: Project<'a>,
    inputs: Vec<(Timestamp, Input)>,
    now: i64,
    model: &'static str,
    /// Every item so far, also those that have left the context.
    items: Vec<ItemId>,
    last_calls: Vec<(ItemId, Call)>,
    prompt: u64,
    cached: u64,
}

pub(super) fn play(host: &Host, moves: &[Move]) -> Vec<(Timestamp, Input)> {
    let mut script = Script {
        host,
        project: Project::new(host),
        inputs: Vec::new(),
        now: 1_780_000_000_000,
        model: host.model,
        items: Vec::new(),
        last_calls: Vec::new(),
        prompt: SYSTEM_PROMPT,
        cached: 0,
    };
    script.start(host.mode);
    script.say(Message::new(Role::User, "Mend the made_up bug."));
    for next in moves.iter() {
        script.make(next);
    }
    script.inputs
}

impl Script<'_> {
    fn make(&mut self, next: &Move) {
        match next {
            Move::Calls(calls) => self.reply(calls.iter().map(|call| (None, call.clone())).collect()),
            Move::Again(same_ids) => {
                let calls = self.last_calls.iter().cloned();
                self.reply(calls.map(|(id, call)| (same_ids.then_some(id), call)).collect());
            }
            Move::Prompt { pause_seconds } => self.prompt_after(*pause_seconds, 0),
            Move::NextTurn { pause_seconds, has_image } => {
                self.reply(Vec::new());
                self.prompt_after(*pause_seconds, u32::from(*has_image));
            }
            Move::Remind => self.say(Message::new(Role::System, "Remember the made_up rules.")),
            Move::Switch(model) => {
                self.model = model;
                self.cached = 0;
            }
            Move::Compact { keep } => {
                let kept = self.items[self.items.len().saturating_sub(*keep)..].to_vec();
                self.prompt = SYSTEM_PROMPT + self.prompt / 4;
                self.cached = SYSTEM_PROMPT;
                self.send(Compacted::new("The made_up work so far.", kept));
            }
            Move::Drop(item) => self.send(Dropped::new([item.get(&self.items).clone()])),
            Move::Rewind(item, keep_edits) => {
                self.send(Rewind {
                    keep_edits: *keep_edits,
                    ..Rewind::new(Some(item.get(&self.items).clone()))
                });
            }
            Move::Hosted(is_paused) => self.search_the_web(*is_paused),
            Move::Unknown(role, partner) => {
                let paired_with = vec![partner.get(&self.items).clone()];
                self.say(Message { must_stay: true, paired_with, ..Message::new(*role, "") });
            }
            Move::Reject(rejected) => {
                self.request(false);
                self.send(*rejected);
            }
            Move::Ignore { back, outline } => {
                let calls = self.items.iter().nth_back(*back).cloned().into_iter().collect();
                self.send(EffectsFailed { calls, steer: true, compact: false, condense: *outline });
            }
            Move::Resume(mode) => self.start(*mode),
        }
    }

    fn prompt_after(&mut self, pause_seconds: i64, images: u32) {
        self.now += pause_seconds * 1_000;
        self.cached = if pause_seconds > 300 { 0 } else { self.cached };
        let text = format!("Go on with step {} of the made_up task.", self.items.len());
        self.say(Message { images, ..Message::new(Role::User, text) });
    }

    fn start(&mut self, mode: Mode) {
        let recall_command = self.host.numbers_lines.then(|| "governor recall".to_owned());
        self.send(Start { mode: Some(mode), recall_command, ..Start::new("test", self.host.can.clone()) });
    }

    fn request(&mut self, continues_reply: bool) {
        let profile =
            ModelProfile { binds_reasoning: self.model == BINDING_MODEL, ..ModelProfile::default() };
        self.send(Request {
            context_tokens: Some(Tokens(self.prompt)),
            context_window: self.host.window.map(Tokens),
            profile: Some(profile),
            continues_reply,
            ..Request::new(self.model)
        });
    }

    fn search_the_web(&mut self, is_paused: bool) {
        self.request(false);
        let number = self.inputs.len();
        let input = serde_json::json!({"query": format!("made_up question {number}")});
        let output = Some(format!("The made_up page {number} has the answer.\n").repeat(40));
        let hosted_calls = vec![HostedCall { tool: "web_search".into(), input, output }];
        let usage = Some(Usage::new(self.prompt * 3, 50, 0, 0));
        self.say(Message {
            hosted_calls,
            usage,
            ..Message::new(Role::Assistant, "The made_up search is done.")
        });
        self.prompt += 450;
        if is_paused {
            self.request(true);
        }
    }

    fn reply(&mut self, calls: Vec<(Option<ItemId>, Call)>) {
        self.request(false);
        let new_id = |n: usize| ItemId::from(format!("c{}.{n}", self.inputs.len()));
        let named =
            calls.into_iter().enumerate().map(|(n, (id, call))| (id.unwrap_or_else(|| new_id(n)), call));
        self.last_calls = named.collect();
        let results: Vec<_> = self.last_calls.iter().map(|(id, call)| self.project.run(id, call)).collect();
        let calls =
            results.iter().map(|made| input::Call::new(made.call.clone(), &made.tool, made.input.clone()));
        let usage = Usage::new(0, 50, self.cached, self.prompt - self.cached);
        let reply =
            Message::new(Role::Assistant, if results.is_empty() { "The made_up step is done." } else { "" });
        self.say(Message {
            calls: calls.collect(),
            model: Some(self.model.into()),
            usage: Some(usage),
            ..reply
        });

        self.cached = self.prompt;
        for result in results {
            self.prompt += 50 + result.text.len() as u64 / 4;
            self.items.push(result.call.clone());
            self.send(result);
        }
    }

    fn say(&mut self, message: Message) {
        let item = ItemId::from(format!("m{}", self.inputs.len()));
        self.items.push(item.clone());
        self.send(Message { item: Some(item), ..message });
    }

    fn send(&mut self, input: impl Into<Input>) {
        self.now += 1_000;
        self.inputs.push((Timestamp(self.now), input.into()));
    }
}
