//! Claude Code: its transcripts, and what its hooks are told and can answer.

mod bookkeeping;
mod fork;
mod hook;
mod output;
mod row;
mod session;
mod tail;
mod thread;
mod transcript;
mod window;

pub use self::hook::{Hook, HookAnswer, HookEvent};
pub use self::output::{Output, shows};
pub use self::tail::Tail;
pub(crate) use self::transcript::ClaudeCode;
pub use self::window::{Meter, effective_window};
