//! `governor export --format`, which feeds a team's warehouse or tracing system.

use std::fs::File;
use std::path::Path;
use std::thread;
use std::time::Duration;

use governor_audit::Auditor;
use governor_engine::{Access, Engine};
use governor_export::otlp::{Exporter, Sent, Settings};
use governor_export::{Error, Label, Options, parquet};
use parking_lot::Mutex;

use crate::app::{App, now, variable};
use crate::failure::{Failure, Outcome};
use crate::filters::PriceArgs;
use crate::format::count;
use crate::journal;
use crate::sharing::{SharingArgs, tell_of_masked};
use crate::terminal::Out;

/// How often `--follow` looks for new events.
const POLL: Duration = Duration::from_secs(1);
/// How long `--follow` waits after a collector has failed several attempts in a row.
const OUTAGE_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// Four tables of Parquet files, for DuckDB, ClickHouse and other warehouses
    Parquet,
    /// A trace for each turn, for an OpenTelemetry collector
    Otlp,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With --format")]
pub(crate) struct TeamArgs {
    /// Add a column, or an attribute of the resource, such as team=payments (repeatable)
    #[arg(long = "label", value_name = "NAME=VALUE")]
    labels: Vec<Label>,
    /// Also export prompts, paths, commands and results
    #[arg(long)]
    with_text: bool,
    #[command(flatten)]
    prices: PriceArgs,
    /// The collector's URL for OTLP over HTTP, such as http://localhost:4318 [default: OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Keep running, and send traces as sessions go on
    #[arg(long)]
    follow: bool,
    /// Go on when the collector takes a batch but rejects some of its spans
    #[arg(long)]
    skip_rejected: bool,
}

impl TeamArgs {
    pub(crate) fn refuse_for_bundle(&self) -> Outcome<()> {
        if self.is_for_otlp() || self.with_text || self.prices.is_given() || !self.labels.is_empty() {
            Err(bad_input!("these flags need --format; a bundle always holds the whole session"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn write_parquet(
        &self,
        app: &App,
        folder: &Path,
        sharing: &SharingArgs,
        out: &mut Out,
    ) -> Outcome<()> {
        if self.is_for_otlp() {
            return Err(bad_input!("--endpoint, --follow and --skip-rejected need --format otlp"));
        }
        let options = self.options(app, sharing)?;
        let engine = open(app)?;
        let _lock = lock(app, "parquet")?;
        let written = parquet::export(&engine, &app.journal_path()?, folder, &options)?;
        tell_of_masked(options.masked_secrets());
        if out.wants_json {
            return out.json(&written);
        }
        let added = ["session", "request", "result", "decision"]
            .map(|row| count(written.rows[&format!("{row}s")], row));
        match (written.rows.values().sum(), written.removed) {
            (0_usize, 0) => writeln!(out, "{} is up to date.", folder.display()),
            (_, 0) => writeln!(out, "Added {} to {}.", added.join(", "), folder.display()),
            (_, removed) => writeln!(
                out,
                "Added {} to {}, and removed {}.",
                added.join(", "),
                folder.display(),
                count(removed, "outdated row")
            ),
        }
    }

    pub(crate) fn send_traces(&self, app: &App, sharing: &SharingArgs, out: &mut Out) -> Outcome<()> {
        let settings = Settings::new(self.endpoint.as_deref(), variable)?;
        let destination = settings.destination();
        let options = self.options(app, sharing)?;
        let engine = open(app)?;
        let mut exporter = Exporter::new(&engine, settings, &options)?;
        exporter.follows = self.follow;
        exporter.skips_rejected = self.skip_rejected;
        loop {
            match lock(app, "otlp").map(|_lock| exporter.send_new(now()))? {
                Ok(sent) if !self.follow => {
                    tell_of_masked(options.masked_secrets());
                    return report(&sent, &destination, out);
                }
                Ok(Sent { spans: 0, rejected: 0 }) => {}
                Ok(sent) => report(&sent, &destination, out).and_then(|()| out.flush())?,
                Err(outage @ Error::Unavailable(_)) if self.follow => {
                    tell!("warning: {outage}");
                    thread::sleep(OUTAGE_WAIT);
                }
                Err(error) => return Err(error.into()),
            }
            thread::sleep(POLL);
        }
    }

    fn is_for_otlp(&self) -> bool {
        self.endpoint.is_some() || self.follow || self.skip_rejected
    }

    fn options(&self, app: &App, sharing: &SharingArgs) -> Outcome<Options> {
        Ok(Options {
            labels: self.labels.clone(),
            with_text: self.with_text,
            secrets: sharing.secrets().map(Mutex::new),
            auditor: Auditor::with_prices(self.prices.read(app)?),
        })
    }
}

/// The journal is opened for writing, because it keeps its own id and what each collector has accepted.
fn open(app: &App) -> Outcome<Engine> {
    journal::open_whole(app)?;
    app.open(Access::Existing)
}

/// Waits until no other process exports this journal in this format, since both would add the same rows.
fn lock(app: &App, format: &str) -> Outcome<File> {
    let journal = app.journal_path()?;
    let journal = journal.canonicalize().map_err(|error| Failure::in_file(&journal, error))?;
    let path = governor_engine::beside(&journal, &format!("-{format}.lock"));
    let file = File::create(&path).and_then(|file| file.lock().map(|()| file));
    file.map_err(|error| Failure::in_file(&path, error))
}

fn report(sent: &Sent, destination: &str, out: &mut Out) -> Outcome<()> {
    match *sent {
        _ if out.wants_json => out.json(sent),
        Sent { spans: 0, rejected: 0 } => writeln!(out, "Nothing is new for {destination}."),
        Sent { spans, rejected: 0 } => {
            writeln!(out, "Sent {} to {destination}.", count(spans, "span"))
        }
        Sent { spans, rejected } => {
            writeln!(out, "Sent {} to {destination}, which rejected {rejected} more.", count(spans, "span"))
        }
    }
}
