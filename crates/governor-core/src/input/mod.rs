//! What a host tells the governor. These are the wire types of `governor serve`.

mod changes;
mod items;
mod lenient;
mod requests;
mod seller;
mod start;
mod usage;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use changes::{Compacted, Dropped, EffectsFailed, Rewind, StopPointing};
pub use items::{Call, HostedCall, Layout, Message, Role, ToolResult};
pub use requests::{Rejected, Request, SideRequest};
pub use seller::Seller;
pub use start::{Ability, Mode, Start};
pub use usage::{Tier, Usage};

/// Something that happened in an agent's context.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, derive_more::From)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Input {
    /// A session begins or resumes.
    Start(Start),
    /// A message joins the context.
    Message(Message),
    /// A tool has finished, and the model has not yet seen its result.
    ToolResult(ToolResult),
    /// The host is about to call the model.
    Request(Request),
    /// The host reads the meter ahead of a request, while it can still append a note or compact.
    #[from(skip)]
    Meter(Request),
    /// The host replaced most of the context with a summary.
    Compacted(Compacted),
    /// The host cleared some items by itself.
    Dropped(Dropped),
    /// The context is again what it was just after an earlier item.
    Rewind(Rewind),
    /// The host did not apply some effects.
    EffectsFailed(EffectsFailed),
    /// The provider billed a request that is no part of the conversation, such as one for a title.
    SideRequest(SideRequest),
    /// The host cannot tell whether the model still sees the earlier items, so no new marker may point to them.
    StopPointing(StopPointing),
    /// The provider refused the latest request. The next `sync` says what to send in its place.
    Rejected(Rejected),
}
