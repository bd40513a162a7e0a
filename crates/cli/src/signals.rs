//! Signals: waiting for one, and running a command as if nothing stood between it and the shell.

use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::iterator::{Signals, SignalsInfo};

use crate::open_files::allow_many_files;

/// Catches the signals that ask a server to end, and returns a function that waits for one.
pub(crate) fn catch_termination() -> io::Result<impl FnOnce()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    Ok(move || _ = signals.forever().next())
}

/// Runs `command` to its end, and passes on the signals that are meant for it.
pub(crate) fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let mut signals =
        SignalsInfo::<WithOrigin>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    let mut child = command.spawn()?;
    // This comes after the start, so that the command keeps the shell's limit.
    allow_many_files();
    for origin in signals.forever() {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // The terminal sends Ctrl-C to the command too, and many agents quit at a second one.
        // macOS names the terminal's own program as the sender, so there it cannot be told from any other.
        let may_be_typed =
            origin.process.is_none() || (cfg!(target_os = "macos") && io::stderr().is_terminal());
        let is_from_terminal = matches!(origin.signal, SIGINT | SIGQUIT) && may_be_typed;
        if let Some(signal) = Signal::from_named_raw(origin.signal)
            && origin.signal != SIGCHLD
            && !is_from_terminal
        {
            _ = kill_process(Pid::from_child(&child), signal);
        }
    }
    child.wait()
}

/// The command's exit status. If a signal ended it, the same signal ends this process.
pub(crate) fn end_like(status: ExitStatus) -> u8 {
    let Some(signal) = status.signal() else { return status.code().unwrap_or(1) as u8 };
    _ = signal_hook::low_level::emulate_default_handler(signal);
    128 + signal as u8
}
