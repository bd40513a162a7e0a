//! `governor completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::app::App;
use crate::failure::Outcome;
use crate::terminal::Out;

/// Print a script that completes commands and options in a shell
#[derive(clap::Args)]
pub(crate) struct Args {
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self, _: &App, out: &mut Out) -> Outcome<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "governor", &mut script);
        out.exact(&String::from_utf8_lossy(&script))
    }
}
