//! `governor log`.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use governor_audit::Namer;
use governor_core::decision::Rule;
use governor_core::{ItemId, RULES_VERSION, SessionId};
use governor_engine::{AnyDecision, Body, Engine, Event, Fact, SessionInfo};
use strum::VariantNames;

use crate::app::App;
use crate::describe;
use crate::failure::Outcome;
use crate::format::time;
use crate::journal::open_session;
use crate::terminal::{Out, inline};

const FOLLOW_POLL: Duration = Duration::from_millis(200);

/// The decisions that change nothing, and follow most inputs.
const ROUTINE_KINDS: [&str; 2] = ["metered", "kept"];

/// List a session's events, one per line
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a unique prefix, or `last`
    session: String,
    /// Only events of these kinds, such as tool_result, replaced or evicted
    #[arg(long, value_delimiter = ',')]
    kind: Vec<String>,
    /// Only the decisions of these rules
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Rule::VARIANTS).map(|rule| rule.to_lowercase()))]
    rule: Vec<String>,
    /// Only the results of these tools, and the decisions about them
    #[arg(long, value_delimiter = ',')]
    tool: Vec<String>,
    /// Only the messages, calls, results and summaries that hold this text, and the decisions about them
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// Also print the routine `metered` and `kept` lines, which --json and the filters above always have
    #[arg(long, short)]
    all: bool,
    /// Begin at this event
    #[arg(long, value_name = "SEQ", default_value_t = 1)]
    from: u64,
    /// End at this event
    #[arg(long, value_name = "SEQ")]
    to: Option<u64>,
    /// Keep printing events as they are appended
    #[arg(long, short, conflicts_with = "to")]
    follow: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let (engine, SessionInfo { id, .. }) = open_session(&app.without_prices(), &self.session)?;
        let mut namer = Namer::new(&engine, false);
        let mut seen = 0;
        let mut printed = false;
        let mut kinds = BTreeSet::new();
        let mut results = Results::default();
        let is_filtered = [&self.kind, &self.rule, &self.tool].iter().any(|filter| !filter.is_empty())
            || self.grep.is_some();
        let shows_routine = self.all || out.wants_json || is_filtered;
        loop {
            for event in engine.events(&id, seen) {
                let event = event?;
                seen = event.seq;
                kinds.insert(event.kind.clone());
                let body = event.body(&id)?;
                if let Body::Fact(Fact::Governor(governor_core::Fact::Start(setup))) = &body
                    && setup.imported
                    && setup.rules != RULES_VERSION
                {
                    tell!(
                        "note: an earlier release made these proposals; `context --proposed` shows today's"
                    );
                }
                let concerns_a_match = if self.tool.is_empty() && self.grep.is_none() {
                    true
                } else {
                    results.concern(&body, |fact| self.selects_fact(&engine, fact))?
                };
                if concerns_a_match
                    && self.selects(&event, &body)
                    && (shows_routine || !ROUTINE_KINDS.contains(&&*event.kind))
                {
                    printed = true;
                    if out.wants_json {
                        out.json(&event)?
                    } else {
                        out.line(line(&event, &body, &id, &mut namer))?
                    }
                }
            }
            if !self.follow {
                break;
            }
            out.flush()?;
            thread::sleep(FOLLOW_POLL);
        }
        if !printed {
            tell!("note: none of the session's {seen} events matches");
            if !self.kind.is_empty() {
                tell!("note: their kinds are {}", Vec::from_iter(kinds).join(", "));
            }
        }
        Ok(())
    }

    fn selects(&self, event: &Event, body: &Body) -> bool {
        let rule = match body {
            Body::Decision(AnyDecision::Governor(decision)) => decision.rule().map(|rule| rule.to_string()),
            _ => None,
        };
        (self.from..=self.to.unwrap_or(u64::MAX)).contains(&event.seq)
            && admits(&self.kind, &event.kind)
            && admits(&self.rule, &rule.unwrap_or_default())
    }

    fn selects_fact(&self, engine: &Engine, fact: &governor_core::Fact) -> Outcome<bool> {
        use governor_core::Fact::{Compacted, Message};
        let is_wanted = match fact.result() {
            Some(result) => admits(&self.tool, &result.tool),
            None => self.tool.is_empty() && matches!(fact, Message(_) | Compacted(_)),
        };
        if !is_wanted {
            return Ok(false);
        }
        let Some(needle) = &self.grep else { return Ok(true) };
        // A call's arguments are stored as JSON.
        let escaped = governor_core::json_escaped(needle);
        let arguments = fact.calls().iter().map(|call| (call.input, &*escaped));
        let hosted = fact.hosted_calls().iter().flat_map(|call| {
            std::iter::once((call.input, &*escaped)).chain(call.output.map(|output| (output, &**needle)))
        });
        let own = fact.text().map(|(_, text)| (text, &**needle));
        for (text, needle) in own.into_iter().chain(arguments).chain(hosted) {
            if engine.text(&text)?.is_some_and(|text| text.contains(needle)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn admits(filter: &[String], value: &str) -> bool {
    filter.is_empty() || filter.iter().any(|wanted| wanted.eq_ignore_ascii_case(value))
}

/// The results that matched so far, since an eviction comes long after its result.
#[derive(Default)]
struct Results {
    matching: BTreeSet<ItemId>,
    latest_matches: bool,
}

impl Results {
    fn concern(
        &mut self,
        body: &Body,
        matches: impl Fn(&governor_core::Fact) -> Outcome<bool>,
    ) -> Outcome<bool> {
        match body {
            Body::Fact(Fact::Governor(fact @ governor_core::Fact::ToolResult(result))) => {
                self.latest_matches = matches(fact)?;
                if self.latest_matches {
                    self.matching.insert(result.call.clone())
                } else {
                    self.matching.remove(&result.call)
                };
            }
            Body::Fact(Fact::Governor(fact)) => self.latest_matches = matches(fact)?,
            Body::Fact(_) => self.latest_matches = false,
            Body::Decision(AnyDecision::Governor(governor_core::Decision::Evicted(batch))) => {
                return Ok(batch.results.iter().any(|evicted| self.matching.contains(&evicted.call)));
            }
            Body::Decision(_) => {}
        }
        Ok(self.latest_matches)
    }
}

/// Decisions are indented under their input.
pub(super) fn line(event: &Event, body: &Body, session: &SessionId, namer: &mut Namer<'_>) -> String {
    let mut description = describe::event(body);
    description.extend(namer.words_of(session, body).map(|words| format!(": {words}")));
    let kind = format!("{}{}", if event.cause.is_some() { "  " } else { "" }, event.kind);
    let line = format!("{:>5}  {}  {kind:<14} {}", event.seq, time(event.at), inline(&description));
    line.trim_end().to_owned()
}
