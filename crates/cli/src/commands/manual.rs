//! `governor manual`.

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;

use crate::Cli;
use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::terminal::Out;

/// Write a man page for each command
#[derive(clap::Args)]
#[command(hide = true)]
pub(crate) struct Args {
    /// The folder for them, such as ~/.local/share/man/man1
    folder: PathBuf,
}

impl Args {
    pub(crate) fn run(self, _: &App, _: &mut Out) -> Outcome<()> {
        fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.folder))
            .map_err(|error| Failure::in_file(&self.folder, error))
    }
}
