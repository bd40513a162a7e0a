//! The story of a session, prompt by prompt: what was asked, what that cost, what went wrong and how it ended.

mod index;
mod owners;
mod parting;
mod prompt;
mod wording;

pub use index::{StoryIndex, StoryPlace};
pub use owners::PromptOwners;
pub(crate) use owners::with_sub_agents;
pub use parting::{Course, CourseStep};
pub use prompt::{FailedCall, PricedTrouble, Prompt};
pub use wording::describe_ending;
