//! The `governor` command: arguments, configuration and rendering. The rules live in the other crates.

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod app;
mod batches;
mod closing_line;
mod commands;
mod escape;
mod exporting;
mod failure;
mod filters;
mod format;
mod hosts;
mod importing;
mod journal;
mod json_file;
mod policies;
mod proxying;
mod report;
mod retention;
mod sharing;
mod signals;
mod terminal;
mod usual_folders;
mod wrappers;

use std::process::ExitCode;

use clap::Parser;
use governor_audit::describe;

use crate::app::App;
use crate::commands::Command;

/// Keeps a coding agent's context small, and shows afterwards exactly what it did and why
#[derive(Parser)]
#[command(name = "governor", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(flatten)]
    app: App,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str =
    "A SESSION is an id, a unique prefix of one, or `last`: the one that most recently gained an event.
Exit status: 0 fine, 1 a check failed (divergence, damage), 2 bad usage or input.";

fn main() -> ExitCode {
    let Cli { app, command } = Cli::parse();
    if command.adds_sessions() {
        retention::prune_in_background(&app);
    }
    command.run(&app).unwrap_or_else(|failure| app.report(&failure)).into()
}
