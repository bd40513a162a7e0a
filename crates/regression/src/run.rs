//! Running one test.

use governor_audit::labels::{count, dollars};
use governor_audit::session::{Audit, Scenario};
use governor_audit::{PriceList, SessionBill};
use governor_core::input::Ability;
use governor_core::{PolicyTable, Tokens, testing};
use governor_engine::Bundle;
use rayon::prelude::*;

use crate::file::{BadTest, TestFile};
use crate::visibility::{self, Hiding, Visibility};
use crate::{generated, variations};

/// A test, with the files that it names.
pub struct Test<'a> {
    /// What it expects.
    pub file: &'a TestFile,
    /// The session and its sub-agents, if it names one.
    pub bundles: &'a [Bundle],
    /// The policies that decide.
    pub policies: &'a PolicyTable,
    /// The prices for `maxUsd`.
    pub prices: &'a PriceList,
}

/// What came of a test.
#[derive(Debug, Default)]
pub struct Outcome {
    /// What was checked, in a few words each.
    pub checked: Vec<String>,
    /// What did not hold. The test has passed if there is nothing.
    pub failures: Vec<String>,
    /// A generated session that has failed, shrunk.
    pub counterexample: Option<Bundle>,
}

/// Why a test could not be run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its file asks for something that makes no sense.
    #[error(transparent)]
    BadTest(#[from] BadTest),
    /// Its session cannot be used.
    #[error(transparent)]
    Session(#[from] governor_engine::Error),
}

/// One session as `governor run` would decide it.
struct Decided {
    /// How a failure names it: not at all if it is the only one.
    of_session: String,
    bundle: Bundle,
    requests: usize,
    usd: Option<f64>,
    sizes: Vec<Tokens>,
}

/// What is wrong with a generated session.
struct Fault {
    /// It stays the same while the session is shrunk.
    kind: String,
    description: String,
}

impl Test<'_> {
    /// Checks all that the file expects.
    pub fn run(&self) -> Result<Outcome, Error> {
        let mut outcome = Outcome::default();
        let sessions = self.decide(Some(self.policies))?;
        if !sessions.is_empty() {
            outcome
                .checked
                .push(count(sessions.iter().map(|session| session.requests).sum::<usize>(), "request"));
            self.check_visible(&sessions, &mut outcome)?;
            self.check_limits(&sessions, &mut outcome)?;
        }
        if let Some(cases) = self.file.generate.as_ref()
            && outcome.failures.is_empty()
        {
            self.check_generated(cases.get_ref().get(), &sessions, &mut outcome)?;
        }
        Ok(outcome)
    }

    /// The smallest bundles that make the same test. Inputs can go only if a text is hidden, under the test's policy or the
    /// recorded one: then those stay that lead to that.
    pub fn smallest_case(&self) -> Result<Vec<Bundle>, Error> {
        let sessions = self.decide(Some(self.policies))?;
        if self.file.max_usd.is_none() && self.file.max_context_tokens.is_none() {
            if let Some(shrunk) = self.first_shrunk(&sessions, Some(self.policies))? {
                return Ok(vec![shrunk]);
            }
            if let Some(shrunk) = self.first_shrunk(&self.decide(None)?, None)? {
                return Ok(vec![shrunk]);
            }
        }
        Ok(sessions.into_iter().map(|session| session.bundle).collect())
    }

    /// The first of these sessions, which `policies` have decided, in which a text is hidden.
    fn first_shrunk(
        &self,
        sessions: &[Decided],
        policies: Option<&PolicyTable>,
    ) -> Result<Option<Bundle>, Error> {
        for session in sessions {
            let Some(shrunk) = self.shrink_hiding(&session.bundle)? else { continue };
            // The test decides its session anew, with sizes of its own. It must still fail then.
            let again = Test { bundles: std::slice::from_ref(&shrunk), ..*self }.decide(policies)?;
            if self.hiding_rules(&again[0].bundle)? == self.hiding_rules(&shrunk)? {
                return Ok(Some(shrunk));
            }
        }
        Ok(None)
    }

    fn shrink_hiding(&self, bundle: &Bundle) -> Result<Option<Bundle>, Error> {
        let Some(hiding_rules) =
            self.hiding_rules(bundle)?.filter(|hiding_rules| hiding_rules.iter().any(Option::is_some))
        else {
            return Ok(None);
        };
        bundle.shrink(|smaller| Ok(self.hiding_rules(smaller)?.as_ref() == Some(&hiding_rules)))
    }

    /// For each `visible` text, what hides it, if anything does. `None` if the session lacks one of them.
    fn hiding_rules(&self, bundle: &Bundle) -> Result<Option<Vec<Option<String>>>, Error> {
        let mut hiding_rules = Vec::new();
        for text in &self.file.visible {
            hiding_rules.push(match visibility::of(text.get_ref(), bundle)? {
                Visibility::NeverSent => return Ok(None),
                Visibility::Seen => None,
                Visibility::Hidden(hiding) => Some(hiding.by),
            });
        }
        Ok(Some(hiding_rules))
    }

    /// Without `policies`, each session keeps its recorded policy.
    fn decide(&self, policies: Option<&PolicyTable>) -> Result<Vec<Decided>, Error> {
        let mut sessions = Vec::new();
        for bundle in self.bundles {
            let engine = bundle.open()?;
            let bill = SessionBill::load(&engine, &engine.find_session(bundle.session().as_str())?)?;
            let history = engine.history(bundle.session())?;
            let recorded = Audit::new(&bill, &history, self.prices);
            let audit = recorded.under(&Scenario {
                policies: policies.cloned(),
                phase: policies.map(|_| self.phase().to_owned()),
                can: Some(&recorded.setup().can | &Ability::OF_PROXY.into()),
                ..Scenario::default()
            })?;
            let figures = audit.figures();
            let sizes: Vec<_> = figures.points().iter().map(|point| point.governed.total()).collect();
            sessions.push(Decided {
                of_session: if self.bundles.len() > 1 {
                    format!(" of session {}", bundle.session())
                } else {
                    String::new()
                },
                bundle: audit.to_bundle()?,
                requests: sizes.len(),
                usd: if bill.requests.is_empty() {
                    Some(0.0)
                } else {
                    figures.outcome().governed.cost.usd.map(f64::from)
                },
                sizes,
            });
        }
        Ok(sessions)
    }

    fn phase(&self) -> &str {
        self.file.phase.as_ref().map_or("default", |phase| phase.get_ref())
    }

    fn check_visible(&self, sessions: &[Decided], outcome: &mut Outcome) -> Result<(), Error> {
        for text in &self.file.visible {
            let mut was_sent = false;
            for session in sessions {
                let visibility = visibility::of(text.get_ref(), &session.bundle)?;
                was_sent |= visibility != Visibility::NeverSent;
                if let Visibility::Hidden(hiding) = visibility {
                    outcome.failures.push(describe(text.get_ref(), &hiding, &session.of_session));
                }
            }
            if !was_sent {
                let problem =
                    format!("no request of the session has {:?}, even with no governor", text.get_ref());
                return Err(BadTest::at(text, problem).into());
            }
        }
        Ok(())
    }

    fn check_limits(&self, sessions: &[Decided], outcome: &mut Outcome) -> Result<(), Error> {
        if let Some(limit) = &self.file.max_usd {
            let usd: Option<f64> = sessions.iter().map(|session| session.usd).sum();
            let usd = usd.filter(|usd| *usd > 0.0).ok_or_else(|| {
                BadTest::at(limit, "the session's cost is unknown: it has no usage, or its model needs a price in models.toml")
            })?;
            outcome.checked.push(format!("~{}", dollars(usd)));
            if usd > *limit.get_ref() {
                outcome
                    .failures
                    .push(format!("the session costs ~${usd:.4}, which is more than ${}", limit.get_ref()));
            }
        }
        let Some(limit) = self.file.max_context_tokens.as_ref().map(|limit| Tokens(limit.get_ref().get()))
        else {
            return Ok(());
        };
        let largest = sessions.iter().flat_map(|session| &session.sizes).max().copied().unwrap_or_default();
        outcome.checked.push(format!("at most ~{largest} tokens"));
        for Decided { sizes, of_session, .. } in sessions {
            if let Some(index) = sizes.iter().position(|size| *size > limit) {
                outcome.failures.push(format!(
                    "request {}{of_session} has ~{} tokens, which is more than {limit}, and no rule made it small enough",
                    index + 1,
                    sizes[index]
                ));
            }
        }
        Ok(())
    }

    fn check_generated(&self, cases: u32, sessions: &[Decided], outcome: &mut Outcome) -> Result<(), Error> {
        let seed = self.file.seed.as_ref().map_or(0, |seed| *seed.get_ref());
        let policies = PolicyTable::from(self.policies.get(self.phase()).clone());
        let case = |number: u32| -> Result<(Bundle, String), Error> {
            let Some(session) = sessions.get(number as usize % sessions.len().max(1)) else {
                let session = generated::draw(&testing::sessions_for(policies.get("default")), seed, number);
                return Ok((
                    generated::governed(&session, &policies)?,
                    format!("generated session {}", number + 1),
                ));
            };
            let (bundle, told) =
                variations::play(&session.bundle, &generated::draw(&variations::changes(), seed, number))?;
            let changes = if told.is_empty() { "no change".to_owned() } else { told.join(" and ") };
            Ok((bundle, format!("variation {}{}, with {changes}", number + 1, session.of_session)))
        };
        let fails = |number: &u32| {
            case(*number).and_then(|(bundle, _)| self.fault(&bundle)).map_or(true, |fault| fault.is_some())
        };
        let Some(first_failed) = (0..cases).into_par_iter().by_exponential_blocks().find_first(fails) else {
            outcome
                .checked
                .push(count(cases, if sessions.is_empty() { "generated session" } else { "variation" }));
            return Ok(());
        };

        let (bundle, name) = case(first_failed)?;
        if let Some(fault) = self.fault(&bundle)? {
            outcome.failures.push(format!("in {name}: {}", fault.description));
            let fails_alike = |smaller: &Bundle| {
                Ok::<_, Error>(self.fault(smaller)?.is_some_and(|it| it.kind == fault.kind))
            };
            outcome.counterexample = Some(bundle.shrink(fails_alike)?.unwrap_or(bundle));
        }
        Ok(())
    }

    /// The first invariant or expectation that a generated session breaks.
    fn fault(&self, bundle: &Bundle) -> Result<Option<Fault>, Error> {
        for text in &self.file.visible {
            if let Visibility::Hidden(hiding) = visibility::of(text.get_ref(), bundle)? {
                return Ok(Some(Fault {
                    description: describe(text.get_ref(), &hiding, ""),
                    kind: hiding.by,
                }));
            }
        }
        let fault = bundle.violation()?.map(|violation| Fault {
            kind: violation.broken().to_owned(),
            description: format!("{violation}. That is a fault of the governor, and not of your policy"),
        });
        Ok(fault)
    }
}

fn describe(text: &str, hiding: &Hiding, of_session: &str) -> String {
    format!("request {}{of_session} lacks {text:?}: {}", hiding.request, hiding.decision)
}
