//! Requests, tokens and dollars by day, project, model and the like.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{NaiveDate, Weekday};
use governor_core::SessionId;
use serde::Serialize;
use serde_json::Value;

use crate::bill::SessionBill;
use crate::calendar::TimeZone;
use crate::ledger::Ledger;
use crate::naming::Namer;
use crate::prices::PriceList;
use crate::story::PromptOwners;
use crate::total::Total;

/// Something by which requests can be grouped.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum GroupBy {
    /// As `2026-01-31`.
    Day,
    /// As the day of its Monday.
    Week,
    /// As `2026-01`.
    Month,
    /// The project's folder.
    Project,
    /// The model.
    Model,
    /// The agent program.
    Host,
    /// The session's id.
    Session,
    /// The key of the policy under which it ran live, or `holdout` or `shadow`.
    Policy,
    /// The git branch.
    Branch,
    /// The number of the prompt in its session. A sub-agent counts for the prompt that it has worked for.
    Prompt,
}

impl GroupBy {
    /// Whether it is a period of time.
    pub fn is_period(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

/// The requests that have the same keys. This is a line of `audit --by … --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Group {
    /// The keys, in the order that was asked for. One that is unknown is `None`.
    #[serde(flatten, serialize_with = "as_map")]
    pub keys: Vec<(GroupBy, Option<String>)>,
    /// The opening words of the prompt, if that is a key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Their sum.
    #[serde(flatten)]
    pub total: Total,
}

impl Group {
    /// One of its keys.
    pub fn key(&self, wanted: GroupBy) -> Option<&str> {
        self.keys.iter().find(|(by, _)| *by == wanted)?.1.as_deref()
    }

    /// Fills in the opening words of its prompt.
    pub fn add_words(&mut self, prompts: &PromptOwners<'_>, namer: &mut Namer<'_>) {
        let session = SessionId::from(self.key(GroupBy::Session).unwrap_or_default());
        let number = self.key(GroupBy::Prompt).and_then(|number| number.parse().ok());
        let message = number.and_then(|number| prompts.message(&session, number));
        self.text = message.and_then(|message| namer.prompt(&session, message));
    }
}

fn as_map<S: serde::Serializer>(
    keys: &[(GroupBy, Option<String>)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let value = |by: GroupBy, key: &Option<String>| match by {
        GroupBy::Prompt => Value::from(key.as_ref().and_then(|number| number.parse::<u64>().ok())),
        _ => Value::from(key.clone()),
    };
    serializer.collect_map(keys.iter().map(|(by, key)| (by.to_string(), value(*by, key))))
}

/// What can differ between the requests of one session.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Part<'a> {
    day: Option<NaiveDate>,
    model: &'a str,
    branch: Option<&'a str>,
    prompt: Option<(&'a SessionId, usize)>,
}

impl Ledger {
    /// The requests in groups, which add up to their total. Periods come in order, and within one the dearest
    /// group comes first.
    pub fn group(&self, by: &[GroupBy], prices: &PriceList, zone: &TimeZone) -> Vec<Group> {
        self.group_with_prompts(by, prices, zone, None)
    }

    /// The same, where the prompt is among the keys.
    pub fn group_with_prompts(
        &self,
        by: &[GroupBy],
        prices: &PriceList,
        zone: &TimeZone,
        prompts: Option<&PromptOwners<'_>>,
    ) -> Vec<Group> {
        let mut totals = BTreeMap::<_, Total>::new();
        for session in self.sessions() {
            let mut parts = BTreeMap::<_, Total>::new();
            for request in &session.requests {
                let part = Part {
                    day: zone.day(request.at),
                    model: &request.model,
                    branch: session.branch_of(request),
                    prompt: prompts.and_then(|prompts| prompts.of(&session.id, request)),
                };
                parts.entry(part).or_default().add(request, prices.usd_in(session, request));
            }
            for (part, total) in parts {
                let keys: Vec<_> = by.iter().map(|&by| (by, part.key(by, session))).collect();
                *totals.entry(keys).or_default() += &total;
            }
        }
        let mut groups: Vec<_> =
            totals.into_iter().map(|(keys, total)| Group { keys, text: None, total }).collect();
        groups.sort_by_cached_key(|Group { keys, total, .. }| {
            let periods: Vec<_> =
                keys.iter().filter(|(by, _)| by.is_period()).map(|(_, key)| key.clone()).collect();
            (periods, Reverse((total.usd, total.usage.prompt())))
        });
        groups
    }
}

impl Part<'_> {
    fn key(&self, by: GroupBy, session: &SessionBill) -> Option<String> {
        match by {
            GroupBy::Day => Some(self.day?.to_string()),
            GroupBy::Week => Some(self.day?.week(Weekday::Mon).first_day().to_string()),
            GroupBy::Month => Some(self.day?.format("%Y-%m").to_string()),
            GroupBy::Project => session.project.clone(),
            GroupBy::Model => (!self.model.is_empty()).then(|| self.model.to_owned()),
            GroupBy::Host => Some(session.host.clone()),
            GroupBy::Policy => session.group.clone(),
            GroupBy::Session => Some(self.prompt.map_or(&session.id, |(owner, _)| owner).to_string()),
            GroupBy::Branch => self.branch.map(str::to_owned),
            GroupBy::Prompt => Some(self.prompt?.1.to_string()),
        }
    }
}
