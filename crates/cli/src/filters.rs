//! The flags that `audit`, `sessions` and `search` share, and those that name prices.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::thread;

use governor_audit::{Filter, PriceList, TimeZone};

use crate::failure::{Failure, Outcome};

/// Many times the whole list of the genai-prices project.
const MAX_PRICE_FILE_BYTES: u64 = 16 << 20;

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
            span.map_err(|error| Failure::input(format_args!("{flag}: {error}")))
        };
        let mut filter = Filter::default();
        filter.since = span("--since", &self.since)?.map(|(first, _)| first);
        filter.until = span("--until", &self.until)?.map(|(_, last)| last);
        if filter.since.zip(filter.until).is_some_and(|(since, until)| since > until) {
            return Err(Failure::input("--since is later than --until"));
        }
        (filter.host, filter.model) = (self.host.clone(), self.model.clone());
        // Sessions store absolute paths, so a relative `--project` such as `.` is resolved first.
        let absolute = |path: &String| std::fs::canonicalize(path).ok().filter(|_| path.starts_with('.'));
        let project =
            self.project.as_ref().and_then(absolute).map(|path| path.to_string_lossy().into_owned());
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
    pub(crate) fn is_given(&self) -> bool {
        self.prices.is_some()
    }

    pub(crate) fn read(&self) -> Outcome<PriceList> {
        // The built-in list is decoded while the journal is being read.
        thread::spawn(PriceList::preload);
        let Some(path) = &self.prices else { return Ok(PriceList::default()) };
        let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_PRICE_FILE_BYTES + 1)));
        let text = text.map_err(|error| Failure::in_file(path, error))?;
        if text.len() as u64 > MAX_PRICE_FILE_BYTES {
            return Err(Failure::in_file(path, "a file of prices may have at most 16 MiB"));
        }
        PriceList::default().with_file(&text).map_err(|error| Failure::in_file(path, error))
    }
}
