//! The commands, a module each.

mod audit;
mod aws_credentials;
mod completions;
mod context;
mod doctor;
mod export;
mod forget;
mod hook;
pub(crate) mod import;
mod install;
mod keep;
mod log;
mod manual;
mod mcp;
mod plan;
mod policy;
mod proxy;
mod prune;
mod recall;
mod replay;
mod request;
mod run;
mod search;
mod serve;
mod sessions;
mod shadow;
mod show;
mod shrink;
mod state;
mod status;
mod switch;
mod test;
mod trial;
mod ui;
mod uninstall;
mod verify;
mod whatif;

use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::terminal::Out;

/// Lists the commands in the order of `--help`. A module's `Args` has `run(self, &App, &mut Out) -> Outcome`,
/// and its doc comment is the command's help.
macro_rules! commands {
    ($($heading:literal { $($name:ident => $args:ty,)* })*) => {
        /// The headings of `--help`, each with its commands.
        pub(crate) const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$(stringify!($name)),*])),*];

        #[derive(clap::Subcommand)]
        pub(crate) enum Command {
            $($($name($args),)*)*
        }

        impl Command {
            pub(crate) fn run(self, app: &App) -> Outcome {
                let mut out = Out::new(app.json);
                let outcome = match self {
                    $($(Self::$name(args) => args.run(app, &mut out).map(Status::from),)*)*
                };
                let flushed = out.flush();
                outcome.and_then(|status| flushed.map(|()| status))
            }
        }
    };
}

commands! {
    "Everyday" {
        Run => run::Args,
        Audit => audit::Args,
        Status => status::Args,
        Ui => ui::Args,
        Install => install::Args,
        Doctor => doctor::Args,
    }
    "Overruling" {
        Keep => keep::Args,
        Off => switch::OffArgs,
        On => switch::OnArgs,
    }
    "Seeing what the model saw" {
        Sessions => sessions::Args,
        Search => search::Args,
        Context => context::Args,
        Request => request::Args,
        Log => log::Args,
        Show => show::Args,
        Recall => recall::Args,
    }
    "Testing and comparing" {
        Test => test::Args,
        Whatif => whatif::Args,
        Trial => trial::Args,
        Replay => replay::Args,
        Shrink => shrink::Args,
        Policy => policy::Args,
    }
    "Your data" {
        Import => import::Args,
        Export => export::Args,
        Forget => forget::Args,
        Prune => prune::Args,
        Verify => verify::Args,
    }
    "Your own agent or pipeline" {
        Proxy => proxy::Args,
        Mcp => mcp::Args,
        Serve => serve::Args,
        Plan => plan::Args,
        Shadow => shadow::Args,
        State => state::Args,
    }
    "Setting up" {
        Uninstall => uninstall::Args,
        Hook => hook::Args,
        Completions => completions::Args,
        Manual => manual::Args,
        AwsCredentials => aws_credentials::Args,
    }
}

impl Command {
    /// Whether it can make the journal grow.
    pub(crate) fn adds_sessions(&self) -> bool {
        matches!(
            self,
            Self::Run(_) | Self::Proxy(_) | Self::Serve(_) | Self::Hook(_) | Self::Import(_) | Self::Audit(_)
        )
    }
}
