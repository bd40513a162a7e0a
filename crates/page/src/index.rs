//! What the page opens with: the summary of all sessions, and a row for each.

use std::collections::BTreeMap;

use governor_audit::summary::{Summary, parts_of};
use governor_audit::{Auditor, SessionBill, SessionReport, Total};
use governor_core::{Decimal, SessionId, Timestamp, Tokens};
use serde::Serialize;

use crate::details::Level;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Index<'a> {
    pub summary: Summary,
    pub zone: String,
    pub sessions: Vec<&'a Listed>,
    /// What the reader should know of the whole page.
    pub notices: Vec<String>,
}

/// A session in the list of all.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listed {
    id: SessionId,
    title: Option<String>,
    project: Option<String>,
    host: String,
    model: String,
    pub level: Level,
    /// The time of its latest event, if it ran live and the page does too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live_at: Option<Timestamp>,
    /// The session that has spawned it.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<SessionId>,
    /// The user has switched the governor off for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_off: bool,
    days: Vec<Day>,
    /// The tokens of each kind, tool and rule, so that sessions can be ranked by one of them.
    parts: BTreeMap<String, Tokens>,
}

/// A day, its requests, their dollars, whether those leave some out, and their tokens: all that were sent, and the cached.
#[derive(Serialize)]
struct Day(Option<String>, u64, Option<Decimal>, bool, Tokens, Tokens);

impl Listed {
    pub(crate) fn of(
        bill: &SessionBill,
        title: Option<String>,
        Auditor { prices, zone, .. }: &Auditor,
    ) -> Self {
        let mut days = BTreeMap::<_, Vec<_>>::new();
        for request in bill.requests.iter() {
            days.entry(zone.day(request.at)).or_default().push(request);
        }
        let days = days.into_iter().map(|(day, requests)| {
            let total = Total::of(bill, requests, prices);
            let Total { requests, usd, usage, .. } = total;
            Day(
                day.map(|day| day.to_string()),
                requests,
                usd,
                total.is_incomplete(),
                usage.prompt(),
                usage.cache_read,
            )
        });
        Self {
            id: bill.id.clone(),
            title,
            project: bill.project.clone(),
            host: bill.host.clone(),
            model: bill.model().unwrap_or_default().to_owned(),
            level: Level::Texts,
            live_at: None,
            parent: bill.spawned_by().cloned(),
            is_off: bill.is_switched_off,
            days: days.collect(),
            parts: BTreeMap::new(),
        }
    }

    pub(crate) fn add_parts(&mut self, SessionReport { profile, outcome, .. }: &SessionReport) {
        let kinds = parts_of(&profile.kinds).map(|(key, _, size)| (format!("kind:{key}"), size));
        let tools = profile.tools.iter().map(|(tool, used)| (format!("tool:{tool}"), used.sent));
        let rules = outcome.rules.iter().map(|(rule, saving)| (format!("rule:{rule}"), saving.unsent));
        let all_rules = outcome.rules.values().map(|saving| saving.unsent).reduce(|sum, unsent| sum + unsent);
        let all_rules = all_rules.map(|unsent| ("rule:changed".to_owned(), unsent));
        self.parts = kinds.into_iter().chain(tools).chain(rules).chain(all_rules).collect();
    }
}
