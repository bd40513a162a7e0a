//! `governor export`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use governor_engine::Bundle;

use crate::app::App;
use crate::exporting::{Format, TeamArgs};
use crate::failure::{Failure, Outcome};
use crate::journal;
use crate::sharing::SharingArgs;
use crate::terminal::Out;

/// Write one session as a bundle, or send all sessions to a warehouse or a tracing system
///
/// A bundle is what `import`, `replay` and `shrink` read. It holds all that the agent saw, with keys and passwords
/// masked. For a session that the proxy recorded, it holds the sub-agents and every request and reply too.
///
/// With --format, the whole journal is exported, and each run adds only what is new. That holds no source text,
/// path or command unless you give --with-text.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The session of the bundle: an id, a unique prefix, or `last`
    #[arg(required_unless_present = "format", conflicts_with = "format")]
    session: Option<String>,
    /// The bundle's file [default: standard output], or the folder for Parquet
    #[arg(long, short, value_name = "PATH", required_if_eq("format", "parquet"))]
    output: Option<PathBuf>,
    /// Export the whole journal in this format
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    sharing: SharingArgs,
    #[command(flatten)]
    team: TeamArgs,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        match (self.format, &self.output) {
            (Some(Format::Parquet), Some(folder)) => self.team.write_parquet(app, folder, &self.sharing, out),
            (Some(Format::Otlp), None) => self.team.send_traces(app, &self.sharing, out),
            (Some(_), _) => Err(bad_input!("Parquet needs --output, and OTLP needs --endpoint instead")),
            (None, file) => {
                self.team.refuse_for_bundle()?;
                let (engine, session) = journal::open_session(app, &self.session.unwrap_or_default())?;
                let bundles = self.sharing.mask(engine.export_with_linked(&session.id)?)?;
                write(&bundles.iter().map(Bundle::to_string).collect::<String>(), file.as_deref(), app, out)
            }
        }
    }
}

pub(super) fn write(bundle: &impl ToString, file: Option<&Path>, app: &App, out: &mut Out) -> Outcome<()> {
    let Some(file) = file else { return out.exact(&bundle.to_string()) };
    app.refuse_to_overwrite_journal(file)?;
    let mut options = File::options();
    // It is as private as the journal.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let opened = options.write(true).create(true).truncate(true).open(file);
    opened
        .and_then(|mut opened| opened.write_all(bundle.to_string().as_bytes()))
        .map_err(|error| Failure::in_file(file, error))
}
