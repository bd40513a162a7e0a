//! The `governor` command: arguments, configuration and rendering. The rules live in the other crates.

/// Prints a warning, an error or a note on standard error.
macro_rules! tell {
    ($($message:tt)+) => { $crate::escape::tell(format_args!($($message)+)) };
}

/// A failure that the user can mend, with this message.
macro_rules! bad_input {
    ($($message:tt)+) => { $crate::failure::Failure::input(format_args!($($message)+)) };
}

mod app;
mod batches;
mod budgets;
mod closing_line;
mod commands;
mod escape;
mod exporting;
mod failure;
mod files;
mod filters;
mod format;
mod hosts;
mod importing;
mod journal;
mod last;
mod open_files;
mod policies;
mod proxying;
mod replaying;
mod report;
mod retention;
mod sharing;
mod signals;
mod terminal;
mod wrappers;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use governor_audit::describe;

use crate::app::App;
use crate::commands::{Command, GROUPS};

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
    "A SESSION is an id, a unique prefix of one, or `last`. Inside an agent, `last` is that agent's session.
Elsewhere it is the latest session of this folder, or else the latest of all.
Exit status: 0 fine, 1 a check failed (divergence, damage), 2 bad usage or input.";

/// clap lists all commands under one heading, so the list is written here.
fn with_grouped_help(cli: clap::Command) -> clap::Command {
    let header = cli.get_styles().get_header();
    let literal = cli.get_styles().get_literal();
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (heading, names) in GROUPS {
        template += &format!("\n{header}{heading}:{header:#}\n");
        let commands = names.iter().filter_map(|name| cli.find_subcommand(name.to_lowercase()));
        for command in commands.filter(|command| !command.is_hide_set()) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            template += &format!("  {literal}{:13}{literal:#}{about}\n", command.get_name());
        }
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}

fn main() -> ExitCode {
    let matches = with_grouped_help(Cli::command()).get_matches();
    let Cli { app, command } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if command.adds_sessions() {
        retention::prune_in_background(&app);
    }
    command.run(&app).unwrap_or_else(|failure| app.report(&failure)).into()
}
