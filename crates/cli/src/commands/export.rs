//! `governor export`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use governor_engine::{Access, Bundle};

use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::terminal::Out;

/// Write a session and its texts as a bundle, which `import`, `replay` and `shrink` read
///
/// The bundle holds all that the agent saw. Read it before you share it. For a session that the proxy
/// recorded, it holds the sub-agents and every request and reply too.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a unique prefix, or `last`
    session: String,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let engine = app.open(Access::ReadOnly)?;
        let bundles = engine.export_with_linked(&engine.find_session(&self.session)?.id)?;
        write(&bundles.iter().map(Bundle::to_string).collect::<String>(), self.output.as_deref(), app, out)?;
        Ok(Status::Fine)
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
