//! `governor uninstall`.

use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::terminal::{Out, tell};
use crate::wiring::Site;

/// Undo `governor install`. The journal stays
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    site: Site,
    /// Show what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let wiring = self.site.read()?;
        wiring.change(&wiring.uninstall()?, self.dry_run, app, out)?;
        out.flush()?;

        let other = self.site.other();
        if matches!(other.read().and_then(|wiring| wiring.mode()), Ok(Some(_))) {
            tell(format_args!("It still runs here, until `governor uninstall {other}`."));
        }
        Ok(Status::Fine)
    }
}
