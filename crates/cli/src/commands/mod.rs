//! The commands, a module each.

mod audit;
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
mod trial;
mod ui;
mod uninstall;
mod verify;
mod whatif;

use self::switch::{off, on};
use crate::app::App;
use crate::failure::Outcome;
use crate::terminal::Out;

/// Lists the commands in the order of `--help`. A module's `Args` has `run(self, &App, &mut Out) -> Outcome`,
/// and its doc comment is the command's help.
macro_rules! commands {
    ($($heading:literal { $($name:ident => $module:ident,)* })*) => {
        /// The headings of `--help`, each with its commands.
        pub(crate) const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$(stringify!($module)),*])),*];

        #[derive(clap::Subcommand)]
        pub(crate) enum Command {
            $($($name($module::Args),)*)*
        }

        impl Command {
            pub(crate) fn run(self, app: &App) -> Outcome {
                let mut out = Out::new();
                let outcome = match self {
                    $($(Self::$name(args) => args.run(app, &mut out),)*)*
                };
                let flushed = out.flush();
                outcome.and_then(|status| flushed.map(|()| status))
            }
        }
    };
}

commands! {
    "Everyday" {
        Run => run,
        Audit => audit,
        Status => status,
        Ui => ui,
        Install => install,
        Doctor => doctor,
    }
    "Overruling" {
        Keep => keep,
        Off => off,
        On => on,
    }
    "Seeing what the model saw" {
        Sessions => sessions,
        Search => search,
        Context => context,
        Request => request,
        Log => log,
        Show => show,
        Recall => recall,
    }
    "Testing and comparing" {
        Whatif => whatif,
        Trial => trial,
        Replay => replay,
        Shrink => shrink,
        Policy => policy,
    }
    "Your data" {
        Import => import,
        Export => export,
        Forget => forget,
        Prune => prune,
        Verify => verify,
    }
    "Your own agent or pipeline" {
        Proxy => proxy,
        Mcp => mcp,
        Serve => serve,
        Plan => plan,
        Shadow => shadow,
        State => state,
    }
    "Setting up" {
        Uninstall => uninstall,
        Hook => hook,
        Completions => completions,
        Manual => manual,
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
