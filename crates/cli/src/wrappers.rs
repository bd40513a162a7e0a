//! Installing and removing the wrappers.

use governor_hosts::{FileChange, Wrappers};

use crate::app::App;
use crate::failure::Outcome;
use crate::hosts;
use crate::terminal::Out;

pub(crate) fn install(is_shadow: bool, dry_run: bool, app: &App, out: &mut Out) -> Outcome<()> {
    let environment = hosts::environment()?;
    let wrappers = Wrappers::new(&environment);
    carry_out(&wrappers, &wrappers.install(&hosts::program(app)?, hosts::mode(is_shadow))?, dry_run, out)?;
    if !dry_run {
        tell!("It applies in new terminals. For this one, run: {}", wrappers.path_command());
        tell!("`governor doctor` gives the settings for editors.");
    }
    Ok(())
}

pub(crate) fn uninstall(dry_run: bool, out: &mut Out) -> Outcome<()> {
    let environment = hosts::environment()?;
    let wrappers = Wrappers::new(&environment);
    let changes = wrappers.uninstall()?;
    carry_out(&wrappers, &changes, dry_run, out)?;
    if !dry_run && !changes.is_empty() {
        tell!(
            "In terminals that are open, run `hash -r`. If an editor's setting names a wrapper, remove that setting.",
        );
    }
    Ok(())
}

fn carry_out(wrappers: &Wrappers<'_>, changes: &[FileChange], dry_run: bool, out: &mut Out) -> Outcome<()> {
    if changes.is_empty() {
        let folder =
            FileChange { path: wrappers.folder.clone(), before: None, after: None, is_shared: false };
        hosts::show_change(&folder, dry_run, out)?;
    }
    for change in changes {
        if !dry_run {
            wrappers.carry_out(change)?;
        }
        hosts::show_change(change, dry_run, out)?;
    }
    Ok(())
}
