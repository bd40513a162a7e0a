//! The time before a change beside the time after it.

use governor_hosts::Environment;
use serde::Serialize;

use super::table::{Link, Row, Table};
use crate::labels::{amount, dollars, percent, share};
use crate::{Finding, Report};

/// The figures of one side of a date. Those for each request or prompt are `None` if there is none, or no price.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Period {
    pub sessions: u64,
    pub prompts: u64,
    pub requests: u64,
    pub usd: Option<f64>,
    pub usd_per_request: Option<f64>,
    pub usd_per_prompt: Option<f64>,
    pub requests_per_prompt: Option<f64>,
    pub tokens_per_request: Option<f64>,
    /// The share of prompt tokens that were read from the cache.
    pub cache_hits: f64,
}

impl Period {
    fn of(report: &Report) -> Self {
        let profile = &report.profile;
        let usd = report.total.usd.map(f64::from);
        let per = |sum: Option<f64>, count: u64| if count > 0 { Some(sum? / count as f64) } else { None };
        Self {
            sessions: report.sessions,
            prompts: profile.prompts,
            requests: profile.requests,
            usd,
            usd_per_request: per(usd, profile.requests),
            usd_per_prompt: per(usd, profile.prompts),
            requests_per_prompt: per(Some(profile.requests as f64), profile.prompts),
            tokens_per_request: per(Some(profile.sent.0 as f64), profile.requests),
            cache_hits: share(profile.usage.cache_read.0, profile.usage.prompt().0),
        }
    }
}

/// The output of `audit --compare`.
#[derive(Debug, Serialize)]
pub struct BeforeAndAfter {
    pub before: Period,
    pub after: Period,
    /// The findings that only the time before has.
    pub went: Vec<Finding>,
    /// Those that only the time after has.
    pub came: Vec<Finding>,
    /// Those that both have, as they are after.
    pub stayed: Vec<Finding>,
}

impl BeforeAndAfter {
    pub fn of(before: &Report, after: &Report, environment: &Environment) -> Self {
        let mut went = before.findings_with_any_action(environment);
        let later = after.findings_with_any_action(environment);
        let (stayed, came): (Vec<_>, _) =
            later.into_iter().partition(|new| went.iter().any(|old| old.is_same_as(new)));
        went.retain(|old| !stayed.iter().any(|new| new.is_same_as(old)));
        Self { before: Period::of(before), after: Period::of(after), went, came, stayed }
    }

    pub fn table(&self) -> Table {
        let row =
            |name: &str, figure: fn(&Period) -> Option<f64>, show: fn(f64) -> String, has_change: bool| {
                let [before, after] = [&self.before, &self.after].map(figure);
                let change = before.zip(after).filter(|(before, _)| has_change && *before > 0.0);
                let change = change.map(|(before, after)| format!("{:+.1}%", 100.0 * (after / before - 1.0)));
                let [before, after] =
                    [before, after].map(|figure| figure.map_or_else(|| "-".to_owned(), show));
                Row::new([name.to_owned(), before, after, change.unwrap_or_default()], Link::default())
            };
        let whole = |count: f64| format!("{count:.0}");
        let rows = [
            row("sessions", |period| Some(period.sessions as f64), whole, false),
            row("prompts", |period| Some(period.prompts as f64), whole, false),
            row("requests", |period| Some(period.requests as f64), whole, false),
            row("bill", |period| period.usd, dollars, false),
            row("cost per prompt", |period| period.usd_per_prompt, dollars, true),
            row("cost per request", |period| period.usd_per_request, dollars, true),
            row(
                "requests per prompt",
                |period| period.requests_per_prompt,
                |count| format!("{count:.1}"),
                true,
            ),
            row(
                "tokens per request",
                |period| period.tokens_per_request,
                |size| amount(governor_core::Tokens(size as u64)),
                true,
            ),
            row("cache hits", |period| Some(period.cache_hits), percent, false),
        ];
        Table::new("periods", "", &["before", "after", "change"], rows.into_iter())
    }
}
