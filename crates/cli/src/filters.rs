//! The flags that `audit`, `sessions` and `search` share, and those that name prices.

use std::collections::BTreeSet;
use std::path::PathBuf;

use governor_audit::{Filter, PriceList, SessionBill, TimeZone};

use crate::app::{App, add_models};
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct FilterArgs {
    /// Only from this day or RFC 3339 time on
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Only up to the end of this day, or up to this time
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// Only projects whose path holds this text
    #[arg(long, value_name = "TEXT")]
    project: Option<String>,
    /// Only this host, such as claude-code or codex
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Only models whose name holds this text
    #[arg(long, value_name = "TEXT")]
    model: Option<String>,
    /// The zone in which days begin, such as Europe/Berlin or UTC [default: local]
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::named, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
}

impl FilterArgs {
    pub(crate) fn resolve(&self) -> Outcome<(Filter, TimeZone)> {
        let zone = self.timezone.clone().unwrap_or_else(TimeZone::local);
        let span = |flag: &str, date: &Option<String>| {
            let span = date.as_deref().map(|date| zone.span_of(date)).transpose();
            span.map_err(|error| bad_input!("{flag}: {error}"))
        };
        let since = span("--since", &self.since)?.map(|(first, _)| first);
        let until = span("--until", &self.until)?.map(|(_, last)| last);
        let mut filter =
            Filter { since, until, host: self.host.clone(), model: self.model.clone(), project: None };
        if filter.since.zip(filter.until).is_some_and(|(since, until)| since > until) {
            return Err(bad_input!("--since is later than --until"));
        }
        // Sessions store absolute paths, so a relative `--project` such as `.` is resolved first.
        let relative = self.project.as_ref().filter(|path| path.starts_with('.'));
        let absolute = relative.and_then(|path| std::fs::canonicalize(path).ok());
        let project = absolute.map(|path| path.to_string_lossy().into_owned());
        filter.project = project.or_else(|| self.project.clone());
        Ok((filter, zone))
    }
}

#[derive(clap::Args)]
pub(crate) struct PriceArgs {
    /// Prices by model, in TOML or JSON, in place of the list prices
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
}

impl PriceArgs {
    pub(crate) fn file(&self) -> Option<&PathBuf> {
        self.prices.as_ref()
    }

    pub(crate) fn is_given(&self) -> bool {
        self.prices.is_some()
    }

    pub(crate) fn read(&self, app: &App) -> Outcome<PriceList> {
        let Some(path) = &self.prices else { return Ok(PriceList::new(app.catalogue()?)) };
        let catalogue = add_models(app.catalogue()?, path)?;
        if catalogue.last_file_is_empty() {
            return Err(Failure::in_file(
                path,
                "the file states no price\nhint: give each model a table with `usdPerMillion`",
            ));
        }
        Ok(PriceList::new(catalogue))
    }

    /// Warns of the tables in the file that price none of these sessions' requests.
    pub(crate) fn warn_if_unmatched(&self, prices: &PriceList, sessions: &[SessionBill]) {
        let Some(path) = &self.prices else { return };
        let requests = sessions.iter().flat_map(|session| &session.requests);
        let models: BTreeSet<&str> = requests.map(|request| &*request.model).collect();
        for table in prices.catalogue().unmatched_tables(models) {
            tell!("warning: {}: {table:?} is no part of any model's name in this report", path.display());
        }
    }
}
