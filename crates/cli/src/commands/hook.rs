//! `governor hook`.

use crate::app::App;
use crate::failure::Outcome;
use crate::hook;
use crate::policies::PolicyArgs;
use crate::terminal::Out;

/// Answer one event of a host's hooks; `governor install` sets this up
///
/// It reads the event on stdin, and exits with 0 within two seconds whatever goes wrong.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The host that calls
    host: Host,
    /// Record what would be done, and change nothing
    #[arg(long)]
    shadow: bool,
    /// Print the budget meter, as the host's status line command
    #[arg(long)]
    status_line: bool,
    #[command(flatten)]
    policy: PolicyArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Host {
    ClaudeCode,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        match self.host {
            Host::ClaudeCode if self.status_line => hook::status_line(app, out),
            Host::ClaudeCode => hook::answer(app, self.policy, crate::wiring::mode(self.shadow), out),
        }
    }
}
