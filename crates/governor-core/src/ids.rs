//! The names of sessions and of the items in them, and what the parts of such a name mean.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::Digest;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[derive(Default, derive_more::Display)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            /// The id as the host spelt it.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<S: Into<String>> From<S> for $name {
            fn from(id: S) -> Self {
                Self(id.into())
            }
        }
    };
}

id! {
    /// Names one agent's one context.
    SessionId
}

id! {
    /// The host's name for something in the context. A result is named by its call.
    ItemId
}

impl SessionId {
    /// The id of this session's sub-agent with this name.
    #[must_use]
    pub fn sub_agent(&self, name: &str) -> Self {
        Self(format!("{self}/{name}"))
    }

    /// The id of another version of this session, such as the import of a transcript that was rewritten.
    #[must_use]
    pub fn version(&self, label: impl fmt::Display) -> Self {
        Self(format!("{self}~{label}"))
    }

    /// The id that this session shares with its versions and its sub-agents.
    pub fn root(&self) -> &str {
        self.0.split(['/', '~']).next().unwrap_or_default()
    }

    /// Whether this is a sub-agent or a version of `other`.
    pub fn descends_from(&self, other: &Self) -> bool {
        self.0.strip_prefix(&other.0).is_some_and(|rest| rest.starts_with(['/', '~']))
    }
}

/// An item that stands before the conversation in every request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FixedItem<'a> {
    /// The definition of the tool with this name.
    Tool(&'a str),
    /// A part of the system prompt.
    SystemPrompt,
}

impl ItemId {
    /// The name of a tool's definition.
    pub fn of_tool(tool: &str) -> Self {
        Self(format!("tool:{tool}"))
    }

    /// The name of the part of the system prompt that has this hash.
    pub fn of_system_prompt(part: &Digest) -> Self {
        Self(format!("system:{}", part.short()))
    }

    /// What it names, if that is a tool's definition or a part of the system prompt.
    pub fn fixed_item(&self) -> Option<FixedItem<'_>> {
        let tool = self.0.strip_prefix("tool:").map(FixedItem::Tool);
        tool.or(self.0.starts_with("system:").then_some(FixedItem::SystemPrompt))
    }
}
