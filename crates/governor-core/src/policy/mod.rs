//! What the rules may do, phase by phase.

mod builtin;
mod settings;
mod table;
mod tuning;
mod vocabulary;

pub use settings::{Keep, MustStay, Policy, Prices, Share, Threshold, Tool, ToolKind};
pub use table::{PolicyError, PolicyTable, Syntax};
pub use tuning::{Condensing, Evicting, Markers};
pub use vocabulary::Vocabulary;
