//! Running a command that may have to be stopped, with all that it has started.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::Ending;

const POLL: Duration = Duration::from_millis(20);
/// How long a command gets to journal its last request and end by itself.
const GRACE: Duration = Duration::from_secs(5);

/// Runs `command` to its end, or until `must_stop` gives a reason.
pub(crate) fn run_until(
    command: &mut Command,
    mut must_stop: impl FnMut() -> Option<Ending>,
) -> io::Result<Result<ExitStatus, Ending>> {
    let mut child = command.process_group(0).spawn()?;
    let group = Pid::from_child(&child);
    let mut stopped = None::<(Ending, Instant)>;
    loop {
        if let Some(status) = child.try_wait()? {
            // A server that the agent left running would disturb the next run.
            _ = kill_process_group(group, Signal::KILL);
            return Ok(stopped.map_or(Ok(status), |(reason, _)| Err(reason)));
        }
        if stopped.is_none()
            && let Some(reason) = must_stop()
        {
            stopped = Some((reason, Instant::now()));
            _ = kill_process_group(group, Signal::TERM);
        } else if stopped.is_some_and(|(_, since)| since.elapsed() > GRACE) {
            _ = kill_process_group(group, Signal::KILL);
        }
        sleep(POLL);
    }
}
