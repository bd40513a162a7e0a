//! `governor install`.

use crate::app::App;
use crate::failure::Outcome;
use crate::hosts::{self, SiteArgs};
use crate::terminal::{Out, tell};
use crate::wrappers;

/// Make a coding agent run the governor
///
/// Your other settings stay as they are. Run it again to change the mode, or after moving or upgrading governor.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    site: SiteArgs,
    /// Only observe: record what would be done, and change nothing that the model sees
    #[arg(long)]
    shadow: bool,
    /// Show what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome<()> {
        let Some(site) = self.site.site()? else {
            return wrappers::install(self.shadow, self.dry_run, app, out);
        };
        let environment = hosts::environment()?;
        let program = hosts::program(app)?;
        let installation = site.read(&environment)?;
        let plan = installation.install(&program, hosts::mode(self.shadow))?;
        hosts::change(&installation, &plan, self.dry_run, out)?;

        plan.notes.iter().for_each(tell);
        for obstacle in plan.obstacles.iter() {
            tell!("warning: {obstacle}");
        }
        if let Some(other) = hosts::other_installation(site, &environment) {
            tell!("warning: it is now installed twice here; undo one, as with `governor uninstall {other}`");
        }
        if !self.dry_run {
            let journal = program.journal_option();
            tell!("It applies to new sessions. After one, see `governor audit last{journal}`.");
        }
        Ok(())
    }
}
