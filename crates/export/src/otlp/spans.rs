//! A session's spans, named and described by OpenTelemetry's conventions for generative AI.

use std::fmt::Display;

use governor_core::input::Usage;
use governor_core::text::{Digest, TextRef};
use governor_core::{Timestamp, Tokens};
use governor_engine::{BilledRequest, Records, RequestKind};
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value::Value};
use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use opentelemetry_proto::tonic::trace::v1::{Span, Status, status::StatusCode};
use serde_json::json;

use super::timeline::Timeline;
use crate::activity::{Action, Arrival};
use crate::snapshot::Session;
use crate::{Error, Options};

/// A part of a model's name, and the conventions' name for the company that makes it.
const PROVIDERS: [(&str, &str); 7] = [
    ("claude", "anthropic"),
    ("gpt", "openai"),
    ("codex", "openai"),
    ("gemini", "gcp.gemini"),
    ("deepseek", "deepseek"),
    ("mistral", "mistral_ai"),
    ("grok", "x_ai"),
];

pub(super) struct Spans<'a> {
    pub engine: &'a Records,
    pub session: Session<'a>,
    pub timeline: &'a Timeline,
    pub options: &'a Options,
}

impl Spans<'_> {
    /// The root of a turn's trace.
    pub(super) fn turn(&self, turn: usize, ended: Timestamp) -> Result<Span, Error> {
        let bill = self.session.bill;
        let own = &self.timeline.turns[turn];
        let mut attributes = self.attributes("invoke_agent", own.seq.max(1));
        attributes.text("gen_ai.agent.name", Some(&bill.host));
        attributes.text("gen_ai.provider.name", Some(provider(bill.model().unwrap_or_default())));
        attributes.text("gen_ai.input.messages", self.message("user", own.prompt.as_ref())?);
        attributes.text("governor.project", self.session.project());
        attributes.text("governor.parent_session", bill.parent.as_ref());
        attributes.integer("governor.turn", Some(turn as u64 + 1));
        let name = format!("invoke_agent {}", bill.host);
        Ok(Span {
            parent_span_id: Vec::new(),
            ..self.span(("turn", turn), turn, name, own.started..ended, attributes)
        })
    }

    /// A call of the model, which is at `position` among the session's requests and belongs to event `seq`.
    pub(super) fn request(
        &self,
        (position, seq): (usize, u64),
        request: &BilledRequest,
        actions: &[&Action],
    ) -> Result<Span, Error> {
        let mut attributes = self.attributes("chat", seq);
        let usage = &request.usage;
        attributes.text("gen_ai.provider.name", Some(provider(&request.model)));
        attributes.text("gen_ai.request.model", Some(&request.model).filter(|model| !model.is_empty()));
        attributes.text("gen_ai.response.id", request.response_id.as_ref());
        attributes
            .text("gen_ai.output.messages", self.message("assistant", self.timeline.replies.get(&seq))?);
        if *usage != Usage::default() {
            // By the conventions, the input includes what was read from the cache or written to it.
            attributes.tokens("gen_ai.usage.input_tokens", Some(usage.prompt()));
            attributes.tokens("gen_ai.usage.output_tokens", Some(usage.output));
            attributes.tokens("gen_ai.usage.cache_read.input_tokens", Some(usage.cache_read));
            attributes.tokens("gen_ai.usage.cache_creation.input_tokens", Some(usage.cache_write));
        }
        let usd = self.options.auditor.prices.usd_in(self.session.bill, request);
        attributes.put("governor.usd", usd.map(|usd| Value::DoubleValue(usd.into())));
        let has_own_start = request.kind == RequestKind::Reply && request.seq.is_some();
        let started = match self.timeline.request_start(seq) {
            Some(start) if has_own_start => start,
            _ => request.at,
        };
        let name = format!("chat {}", request.model).trim_end().to_owned();
        let span = self.span(
            ("request", position),
            self.timeline.turn_of(seq),
            name,
            started..request.at,
            attributes,
        );
        Ok(Span {
            kind: SpanKind::Client.into(),
            events: actions.iter().copied().map(event).collect(),
            ..span
        })
    }

    /// A call of a tool, which is at `position` among the session's results.
    pub(super) fn result(
        &self,
        position: usize,
        result: &Arrival,
        actions: &[&Action],
    ) -> Result<Span, Error> {
        let mut attributes = self.attributes("execute_tool", result.seq);
        attributes.text("gen_ai.tool.name", Some(&result.tool));
        attributes.text("gen_ai.tool.call.id", Some(&result.call));
        attributes
            .text("gen_ai.tool.call.arguments", self.options.text(self.engine, result.arguments.as_ref())?);
        attributes.text("gen_ai.tool.call.result", self.options.text(self.engine, result.text.as_ref())?);
        attributes.text("error.type", result.is_error.then_some("tool_error"));
        attributes.integer("governor.bytes", Some(result.bytes));
        attributes.integer("governor.shown_bytes", Some(result.shown_bytes));
        let started = self.timeline.call_start(&result.call, result.seq).unwrap_or(result.at);
        let turn = self.timeline.turn_of(result.seq);
        let name = format!("execute_tool {}", result.tool);
        Ok(Span {
            events: actions.iter().copied().map(event).collect(),
            status: result.is_error.then(|| Status { code: StatusCode::Error.into(), ..Status::default() }),
            ..self.span(("result", position), turn, name, started..result.at, attributes)
        })
    }

    fn span(
        &self,
        (kind, position): (&str, usize),
        turn: usize,
        name: String,
        time: std::ops::Range<Timestamp>,
        Attributes(attributes): Attributes,
    ) -> Span {
        Span {
            trace_id: self.id("trace", turn, 16),
            span_id: self.id(kind, position, 8),
            parent_span_id: self.id("turn", turn, 8),
            name,
            kind: SpanKind::Internal.into(),
            start_time_unix_nano: nanoseconds(time.start.min(time.end)),
            end_time_unix_nano: nanoseconds(time.end),
            attributes,
            ..Span::default()
        }
    }

    /// The time of the start tells sessions apart that two machines have given the same name.
    fn id(&self, kind: &str, position: usize, bytes: usize) -> Vec<u8> {
        let bill = self.session.bill;
        Digest::of(format!("{kind} {position} {} {}", bill.started.0, bill.id)).0[..bytes].to_vec()
    }

    fn attributes(&self, operation: &str, seq: u64) -> Attributes {
        let mut attributes = Attributes::default();
        attributes.text("gen_ai.operation.name", Some(operation));
        attributes.text("gen_ai.conversation.id", Some(&self.session.bill.id));
        attributes.integer("governor.seq", Some(seq));
        attributes
    }

    /// A text as the conventions' list of messages.
    fn message(&self, role: &str, text: Option<&TextRef>) -> Result<Option<serde_json::Value>, Error> {
        let text = self.options.text(self.engine, text)?;
        Ok(text.map(|text| json!([{"role": role, "parts": [{"type": "text", "content": text}]}])))
    }
}

fn event(action: &Action) -> Event {
    let mut attributes = Attributes::default();
    attributes.integer("governor.seq", Some(action.seq));
    attributes.text("governor.rule", action.rule);
    attributes.text("governor.reason", action.reason);
    attributes.put("governor.applied", Some(Value::BoolValue(action.applied)));
    attributes.integer("governor.items", action.items);
    attributes.integer("governor.bytes_before", action.bytes_before);
    attributes.integer("governor.bytes_after", action.bytes_after);
    attributes.tokens("governor.tokens_freed", action.tokens_freed);
    attributes.tokens("governor.expected_cost", action.expected_cost);
    attributes.tokens("governor.expected_gain", action.expected_gain);
    Event {
        time_unix_nano: nanoseconds(action.at),
        name: format!("governor.{}", action.kind),
        attributes: attributes.0,
        ..Event::default()
    }
}

/// The journal does not record which company served a request, so the model's maker stands for it.
fn provider(model: &str) -> &'static str {
    let model = model.to_ascii_lowercase();
    PROVIDERS.iter().find(|(part, _)| model.contains(part)).map_or("unknown", |(_, provider)| provider)
}

fn nanoseconds(at: Timestamp) -> u64 {
    u64::try_from(at.0).unwrap_or(0).saturating_mul(1_000_000)
}

/// An attribute that has no value is left out.
#[derive(Default)]
pub(super) struct Attributes(pub Vec<KeyValue>);

impl Attributes {
    fn put(&mut self, key: &str, value: Option<Value>) {
        let value = value.map(|value| Some(AnyValue { value: Some(value) }));
        self.0.extend(value.map(|value| KeyValue { key: key.to_owned(), value, ..KeyValue::default() }));
    }

    pub(super) fn text(&mut self, key: &str, text: Option<impl Display>) {
        self.put(key, text.map(|text| Value::StringValue(text.to_string())));
    }

    fn integer(&mut self, key: &str, number: Option<u64>) {
        self.put(key, number.map(|number| Value::IntValue(number.try_into().unwrap_or(i64::MAX))));
    }

    fn tokens(&mut self, key: &str, tokens: Option<Tokens>) {
        self.integer(key, tokens.map(|tokens| tokens.0));
    }
}
