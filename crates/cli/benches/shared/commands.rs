//! Starting every program that is timed in the same bare environment.

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

/// The caller's variables are left out because they change the times. `NODE_EXTRA_CA_CERTS` can triple the start of Node.
pub(crate) fn bare_command(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().env("HOME", folder);
    command.env("PATH", env::var_os("PATH").unwrap_or_default());
    command
}

pub(crate) fn governor_command(folder: &Path) -> Command {
    bare_command(env::var_os("GOVERNOR_BIN").unwrap_or(env!("CARGO_BIN_EXE_governor").into()), folder)
}
