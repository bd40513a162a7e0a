//! `governor install`.

use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::terminal::{Out, tell};
use crate::wiring::{Host, Site, mode, program};

/// Make a coding agent run the governor
///
/// Your other settings stay as they are. Run it again to change the mode, or after moving or upgrading governor.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    site: Site,
    /// Only observe: record what would be done, and change nothing that the model sees
    #[arg(long)]
    shadow: bool,
    /// Show what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let wiring = self.site.read()?;
        let plan = wiring.install(app, mode(self.shadow))?;
        wiring.change(&plan, self.dry_run, app, out)?;
        out.flush()?;

        plan.notes.iter().for_each(tell);
        plan.obstacles.iter().for_each(|obstacle| tell(format_args!("warning: {obstacle}")));
        let other = self.site.other();
        if matches!(other.read().and_then(|wiring| wiring.mode()), Ok(Some(_))) {
            tell(format_args!(
                "warning: it is now installed twice here; undo one, as with `governor uninstall {other}`"
            ));
        }
        if self.site.host == Host::Pi && self.site.project {
            tell("pi loads a project's extensions only once you trust the project, or with --approve.");
        }
        if !self.dry_run {
            let journal = program::journal_option(app);
            tell(format_args!("It applies to new sessions. After one, see `governor audit last{journal}`."));
        }
        Ok(Status::Fine)
    }
}
