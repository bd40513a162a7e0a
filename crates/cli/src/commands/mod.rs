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
    ($($name:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub(crate) enum Command {
            $($name($module::Args),)*
        }

        impl Command {
            pub(crate) fn run(self, app: &App) -> Outcome {
                let mut out = Out::new();
                let outcome = match self {
                    $(Self::$name(args) => args.run(app, &mut out),)*
                };
                let flushed = out.flush();
                outcome.and_then(|status| flushed.map(|()| status))
            }
        }
    };
}

commands! {
    Run => run,
    Status => status,
    Ui => ui,
    Audit => audit,
    Keep => keep,
    Off => off,
    On => on,
    Import => import,
    Sessions => sessions,
    Search => search,
    Log => log,
    Show => show,
    State => state,
    Context => context,
    Request => request,
    Whatif => whatif,
    Trial => trial,
    Replay => replay,
    Verify => verify,
    Export => export,
    Shrink => shrink,
    Proxy => proxy,
    Mcp => mcp,
    Install => install,
    Uninstall => uninstall,
    Doctor => doctor,
    Serve => serve,
    Hook => hook,
    Recall => recall,
    Shadow => shadow,
    Plan => plan,
    Policy => policy,
    Forget => forget,
    Prune => prune,
    Completions => completions,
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
