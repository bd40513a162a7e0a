//! The journal's limits on age and size, and pruning it when that is due.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, thread};

use governor_core::text::without_bom;
use governor_engine::{Retention, beside};
use tempfile::NamedTempFile;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::format::{bytes, count};

/// How often a journal that is in use is pruned.
const INTERVAL: Duration = Duration::from_secs(3_600);

/// The limits are in a file beside the journal, so that a hook learns with one system call that there are none. The
/// file's time is that of the last pruning.
pub(crate) fn file(app: &App) -> Outcome<PathBuf> {
    Ok(beside(&app.journal_path()?, "-retention.json"))
}

pub(crate) fn read(app: &App) -> Outcome<Retention> {
    let file = file(app)?;
    match fs::read_to_string(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Retention::default()),
        text => {
            let text = text.map_err(|error| Failure::in_file(&file, error))?;
            serde_json::from_str(without_bom(&text)).map_err(|error| Failure::in_file(&file, error))
        }
    }
}

pub(crate) fn write(app: &App, retention: Retention) -> Outcome<()> {
    let file = file(app)?;
    let written = if retention != Retention::default() {
        replace(&file, &serde_json::to_string(&retention).map_err(Failure::input)?)
    } else if file.exists() {
        fs::remove_file(&file)
    } else {
        Ok(())
    };
    written.map_err(|error| Failure::in_file(&file, error))
}

/// Replaces a file in one step, so that a full disk leaves the old one whole.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    let mut draft = NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&file)?;
    Ok(())
}

pub(crate) fn describe(Retention { keep_days, max_bytes }: Retention) -> String {
    let limits = [
        keep_days.map(|days| format!("for {}", count(days, "day"))),
        max_bytes.map(|size| format!("up to a size of {}", bytes(size))),
    ];
    match Vec::from_iter(limits.into_iter().flatten()).join(" and ") {
        none if none.is_empty() => {
            "all texts are kept; `governor prune --keep-days 90` or `--max-size 2GB` sets a limit".to_owned()
        }
        limits => format!("texts are kept {limits}"),
    }
}

/// Prunes now if that is due, and again every hour for as long as this process lives. A process of its own does the
/// work, so that no agent waits for it.
pub(crate) fn prune_in_background(app: &App) {
    let (Ok(file), Ok(journal)) = (file(app), app.journal_path()) else { return };
    if !file.exists() {
        return;
    }
    let start_if_due = move || {
        let is_due = file.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|since| since >= INTERVAL);
        is_due.then(|| File::open(&file)?.set_modified(SystemTime::now()))?.ok()?;
        let mut command = Command::new(env::current_exe().ok()?);
        command.args(["prune", "--journal"]).arg(&journal).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    };
    let mut pruning = start_if_due();
    thread::spawn(move || {
        loop {
            if let Some(child) = &mut pruning {
                _ = child.wait();
            }
            thread::sleep(INTERVAL);
            pruning = start_if_due();
        }
    });
}
