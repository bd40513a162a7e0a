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
        // clap would offer the hidden commands too.
        let all = Cli::command();
        let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
        let mut cli = clap::Command::new("governor")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "governor", &mut script);
        out.exact(&String::from_utf8_lossy(&script))
    }
}
