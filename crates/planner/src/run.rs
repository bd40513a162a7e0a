//! One compaction, as a state machine that asks the host for each outside step.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Document, Fallbacks, Lines, Planner, Registry, Skip, Step, Walk, deterministic, reply};

/// How often one model is asked again, each time with half the lines, after it found the prompt too long.
const MAX_HALVINGS: u32 = 3;

/// What the host reports back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer<'a> {
    /// Whether it got credentials for the candidate. An error in asking counts as `false`.
    Credentials(bool),
    /// The model's whole reply.
    Reply(&'a str),
    /// A reply that ended early.
    CutOff(&'a str),
    /// The call gave no reply.
    Failed(Failure),
    /// The user gave up.
    Cancelled,
}

/// Why a call gave no plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// The provider asked to slow down.
    #[display("rate limited")]
    RateLimited,
    /// The account has nothing left.
    #[display("out of quota")]
    OutOfQuota,
    /// The prompt does not fit the model.
    #[display("prompt too long")]
    TooLong,
    /// The reply names no line that may be deleted.
    #[display("unusable reply")]
    Unusable,
    /// Any other error.
    #[display("provider error")]
    ProviderError,
}

/// Where a plan came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// A model's whole reply.
    Model,
    /// The complete lines of a reply that was cut off.
    Recovered,
    /// A model's reply left too much, and the plan that needs no model cut more.
    ToppedUp,
    /// The plan was made by fixed rules, without a model's reply.
    Deterministic,
}

/// A decision of a run. The last one of each batch says what the host is to do next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Event {
    /// The run moved past an entry of the fallback list. If it is a candidate, the host is to look for its credentials.
    Considered(Step),
    /// The host is to send [`Document::prompt`] to a model.
    Called {
        /// The model.
        planner: Planner,
        /// How many lines it sees.
        lines: usize,
    },
    /// A call gave no plan.
    Failed {
        /// The model.
        planner: Planner,
        /// Why.
        failure: Failure,
    },
    /// The run ended with a plan, and the host is to apply [`Document::summary`].
    Planned {
        /// Where it came from.
        way: Way,
        /// The model that made it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        planner: Option<Planner>,
        /// The lines that go.
        deleted: Vec<Lines>,
    },
    /// The run ended because every line is protected or recent.
    NothingToCompact,
    /// The run ended with nothing changed.
    Cancelled,
}

/// The host answered a question that the run had not asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the run is waiting for {0}")]
pub struct UnexpectedAnswer(&'static str);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Waiting {
    Nothing,
    Credentials(Step),
    Reply { planner: Planner, lines: usize, halvings: u32 },
}

/// One compaction. It owns its walk and its attempts, so two runs share nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    first: Option<Planner>,
    walk: Walk,
    registry: Registry,
    attempted: BTreeSet<Planner>,
    waiting: Waiting,
}

impl Run {
    /// A run that has decided nothing yet. It asks the `first` model and then the fallbacks. Without one, it calls no model.
    pub fn new(first: Option<Planner>, fallbacks: Fallbacks, registry: Registry) -> Self {
        let walk = Walk::new(fallbacks);
        Self { first, walk, registry, attempted: BTreeSet::new(), waiting: Waiting::Nothing }
    }

    /// The first decisions.
    pub fn begin(&self, document: &Document) -> Vec<Event> {
        vec![match &self.first {
            _ if document.deletable(&[Lines(1, document.len())], document.len()).is_empty() => {
                Event::NothingToCompact
            }
            Some(planner) => Event::Called { planner: planner.clone(), lines: document.len() },
            None => plan_without_model(document),
        }]
    }

    /// Takes note of the host's models as they are now. The entries that the run has passed are not tried again.
    pub fn set_registry(&mut self, registry: Registry) {
        self.registry = registry;
    }

    /// The decisions that follow from the host's answer. `document` is the one that the run began with.
    pub fn decide(&self, answer: &Answer, document: &Document) -> Result<Vec<Event>, UnexpectedAnswer> {
        match (&self.waiting, *answer) {
            (Waiting::Nothing, _) => Err(UnexpectedAnswer("nothing")),
            (_, Answer::Cancelled) => Ok(vec![Event::Cancelled]),
            (Waiting::Credentials(step), Answer::Credentials(found)) => Ok(match step.candidate() {
                Some(planner) if found => {
                    vec![Event::Called { planner: planner.clone(), lines: document.len() }]
                }
                _ => {
                    let skipped = Step { skip: Some(Skip::NoCredentials), ..step.clone() };
                    self.borrow_after(Event::Considered(skipped), document)
                }
            }),
            (Waiting::Credentials(_), _) => Err(UnexpectedAnswer("credentials")),
            (Waiting::Reply { .. }, Answer::Credentials(_)) => Err(UnexpectedAnswer("a model's reply")),
            (&Waiting::Reply { ref planner, lines, halvings }, answer) => {
                let failed = |failure| Event::Failed { planner: planner.clone(), failure };
                Ok(match read(answer, lines, document) {
                    Ok((way, deleted)) => {
                        vec![Event::Planned { way, planner: Some(planner.clone()), deleted }]
                    }
                    Err(Failure::TooLong) if halvings < MAX_HALVINGS && lines > 1 => {
                        vec![
                            failed(Failure::TooLong),
                            Event::Called { planner: planner.clone(), lines: lines / 2 },
                        ]
                    }
                    Err(failure) => self.borrow_after(failed(failure), document),
                })
            }
        }
    }

    /// Applies a decision.
    pub fn evolve(&mut self, event: &Event) {
        match event {
            Event::Considered(step) => {
                self.walk.spend(step);
                self.waiting = Waiting::Credentials(step.clone());
            }
            Event::Called { planner, lines } => {
                let halvings = match self.waiting {
                    Waiting::Reply { halvings, .. } => halvings.saturating_add(1),
                    _ => 0,
                };
                self.attempted.insert(planner.clone());
                self.waiting = Waiting::Reply { planner: planner.clone(), lines: *lines, halvings };
            }
            Event::Failed { .. } => {}
            Event::Planned { .. } | Event::NothingToCompact | Event::Cancelled => {
                self.waiting = Waiting::Nothing
            }
        }
    }

    /// Whether the host still owes an answer.
    pub fn is_waiting(&self) -> bool {
        self.waiting != Waiting::Nothing
    }

    /// `failure`, then the entries up to the next candidate, or else the plan that needs no model.
    fn borrow_after(&self, failure: Event, document: &Document) -> Vec<Event> {
        let mut events = vec![failure];
        let mut walk = self.walk.clone();
        while let Some(step) = walk.inspect(&self.registry, &self.attempted) {
            walk.spend(&step);
            let found = step.candidate().is_some();
            events.push(Event::Considered(step));
            if found {
                return events;
            }
        }
        events.push(plan_without_model(document));
        events
    }
}

/// The plan in the answer of a model that saw the first `shown` lines.
fn read(answer: Answer, shown: usize, document: &Document) -> Result<(Way, Vec<Lines>), Failure> {
    let (way, text) = match answer {
        Answer::Reply(text) => (Way::Model, text),
        Answer::CutOff(text) => (Way::Recovered, reply::complete_lines(text)),
        Answer::Failed(failure) => return Err(failure),
        Answer::Credentials(_) | Answer::Cancelled => return Err(Failure::Unusable),
    };
    let deleted = document.deletable(&reply::ranges(text), shown);
    if deleted.is_empty() {
        Err(Failure::Unusable)
    } else if deterministic::size_without(document, &deleted) > document.limit_bytes {
        Ok((Way::ToppedUp, deterministic::plan(document, &deleted)))
    } else {
        Ok((way, deleted))
    }
}

fn plan_without_model(document: &Document) -> Event {
    Event::Planned { way: Way::Deterministic, planner: None, deleted: deterministic::plan(document, &[]) }
}
