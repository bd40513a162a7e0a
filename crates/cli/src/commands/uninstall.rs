//! `governor uninstall`.

use crate::app::App;
use crate::failure::Outcome;
use crate::hosts::{self, SiteArgs};
use crate::terminal::Out;
use crate::wrappers;

/// Undo `governor install`. The journal stays
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    site: SiteArgs,
    /// Show what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(crate) fn run(self, _: &App, out: &mut Out) -> Outcome<()> {
        let Some(site) = self.site.site()? else { return wrappers::uninstall(self.dry_run, out) };
        let environment = hosts::environment()?;
        let installation = site.read(&environment)?;
        hosts::change(&installation, &installation.uninstall()?, self.dry_run, out)?;

        if let Some(other) = hosts::other_installation(site, &environment) {
            tell!("It still runs here, until `governor uninstall {other}`.");
        }
        Ok(())
    }
}
