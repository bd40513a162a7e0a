//! How policies differ about one input of a bundle, in a form that stays the same when other inputs are removed.

use std::collections::BTreeSet;

use governor_core::Timestamp;
use governor_core::decision::Rule;
use governor_engine::{Bundle, Error, Fact, Turn};

use crate::session::{Audit, Entry, Scenario, difference_at, first_difference};
use crate::{PriceList, SessionBill};

/// An input, and the rules that each policy applies to it.
#[derive(PartialEq)]
pub struct Disagreement {
    at: Timestamp,
    input: Box<Fact>,
    rules: Vec<BTreeSet<Option<Rule>>>,
}

impl Disagreement {
    /// Finds the first input about which the scenarios differ, or else looks only at the one that led to `event`.
    pub fn find(bundle: &Bundle, scenarios: &[Scenario], event: Option<u64>) -> Result<Option<Self>, Error> {
        Self::about(bundle, scenarios, |turns| event.map(|seq| turns.iter().rfind(|turn| turn.seq <= seq)))
    }

    /// Whether the scenarios differ in the same way in another bundle.
    pub fn is_in(&self, bundle: &Bundle, scenarios: &[Scenario]) -> Result<bool, Error> {
        let is_input = |turn: &&Turn| (turn.at, &turn.fact) == (self.at, &self.input);
        Ok(Self::about(bundle, scenarios, |turns| Some(turns.iter().find(is_input)))?.as_ref() == Some(self))
    }

    /// `choose` gives `None` if any input will do, and else the wanted one if the bundle has it.
    fn about(
        bundle: &Bundle,
        scenarios: &[Scenario],
        choose: impl FnOnce(&[Turn]) -> Option<Option<&Turn>>,
    ) -> Result<Option<Self>, Error> {
        let engine = bundle.open()?;
        let id = bundle.session();
        let prices = PriceList::default();
        let bill = SessionBill::load(&engine, &engine.find_session(id.as_str())?)?;
        let history = engine.history(id)?;
        let recorded = Audit::new(&bill, &history, &prices).without_text();
        let audits: Vec<_> =
            scenarios.iter().map(|scenario| recorded.under(scenario)).collect::<Result<_, _>>()?;
        let difference = choose(history.turns())
            .map_or_else(|| first_difference(&audits), |turn| difference_at(&audits, turn?.seq));
        Ok(difference.and_then(|difference| {
            let turn = history.turns().iter().find(|turn| turn.seq == difference.seq)?;
            let rules = |entries: &Vec<Entry>| entries.iter().map(|entry| entry.rule).collect();
            let rules = difference.decisions.iter().map(rules).collect();
            Some(Self { at: turn.at, input: turn.fact.clone().into(), rules })
        }))
    }
}
