//! `governor hook`.

use governor_engine::Access;
use governor_hosts::HookCall;

use super::status;
use crate::app::{App, now};
use crate::failure::Outcome;
use crate::hosts::{self, Host, host_parser};
use crate::policies::PolicyArgs;
use crate::terminal::Out;

/// Answer one event of a host's hooks; `governor install` sets this up
///
/// It reads the event on stdin, and exits with 0 within two seconds whatever goes wrong.
#[derive(clap::Args)]
#[command(hide = true)]
pub(crate) struct Args {
    /// The host that calls
    #[arg(value_parser = host_parser(|host| host.hooks().is_some()))]
    host: Host,
    /// Record what would be done, and change nothing
    #[arg(long)]
    shadow: bool,
    /// Print the budget meter, or behind the proxy the line of `governor status`, as the host's status line command
    #[arg(long)]
    status_line: bool,
    #[command(flatten)]
    policy: PolicyArgs,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let Some(hooks) = self.host.hooks() else { return Ok(()) };
        let for_worker = app.clone();
        let policy = self.policy.with_phase_of_host();
        let open = move || for_worker.open(Access::Brief).map(|engine| policy.govern_live(engine));
        let call = HookCall {
            input: Box::new(std::io::stdin()),
            environment: hosts::environment()?,
            program: hosts::program(app)?,
            mode: hosts::mode(self.shadow),
            journal: app.journal_path().ok(),
            open: Box::new(|| open().map_err(|failure| failure.to_string())),
            now,
        };
        if !self.status_line {
            // If the answer is lost, the end of the batch finds that the replacement was not applied.
            hooks.answer(call, &mut |answer| _ = out.json(answer).and_then(|()| out.flush()));
        } else if let Some(line) = hooks
            .status_line(call, &|id| Some(format!("governor: {}", status::of(app, id.as_str()).ok()?)))?
        {
            out.line(line)?;
        }
        Ok(())
    }
}
