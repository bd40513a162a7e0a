//! The settings that make up one policy.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::tuning::{Condensing, Evicting, Markers};
use crate::Decimal;
use crate::budget::Budget;
use crate::json::is_default;

/// The settings of one phase. `docs/policy.md` explains each.
///
/// A session records its policy whole. This type's `Default` is a governor that is off; the built-in policies are in
/// [`PolicyTable`](super::PolicyTable).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Policy {
    /// When false, everything passes through.
    pub enabled: bool,
    /// The share of live sessions that are only observed, to compare the others with.
    #[serde(skip_serializing_if = "is_default")]
    pub holdout: Share,
    /// The fields of a store record that survive the schema trim.
    pub resident_fields: Vec<String>,
    /// The most tokens that a new result may take, by tool.
    pub tool_budgets: BTreeMap<String, NonZeroU32>,
    /// The share of the window at which the steer note goes out.
    pub steer_threshold: Threshold,
    /// The share at which a compaction is requested; by default the same.
    #[serde(skip_serializing_if = "is_default")]
    pub compact_threshold: Option<Threshold>,
    /// Lets both fire again once usage has fallen below half of their threshold.
    pub rearm: bool,
    /// The window to measure against, in place of the host's.
    #[serde(skip_serializing_if = "is_default")]
    pub context_window: Option<NonZeroU32>,
    /// The key under `summaries` that shows this phase to be checkpointed.
    #[serde(skip_serializing_if = "is_default")]
    pub summary_key: Option<String>,
    /// The file that the steer note asks for.
    #[serde(skip_serializing_if = "is_default")]
    pub summary_file: Option<String>,
    /// Replaces a read that equals a visible result with a pointer.
    pub dedup: bool,
    /// Leaves out runs of lines that are already visible, and terminal codes.
    pub overlap: bool,
    /// Replaces old results with stubs when that pays.
    pub evict: bool,
    /// Replaces the older turns with an outline when that pays.
    pub condense: bool,
    /// Has the prompt cached where the host does not, and chooses for how long.
    pub cache: bool,
    /// Lets a host compact before its own history outgrows the window, if it could not be resumed alone after that.
    pub hand_back: bool,
    /// The limits on spending, which hold even if the policy is not enabled.
    #[serde(skip_serializing_if = "is_default")]
    pub budget: Budget,
    /// What the user wants kept in the context.
    pub keep: Keep,
    /// How long a repeated run must be for a marker to replace it.
    pub markers: Markers,
    /// Which results are evicted, and when.
    pub evicting: Evicting,
    /// What a condensing keeps, and when it happens.
    pub condensing: Condensing,
    /// Evicts even where that invalidates the model's signed reasoning.
    pub edit_signed_thinking: bool,
    /// Compiles a shadow manifest with this budget for each request.
    #[serde(skip_serializing_if = "is_default")]
    pub shadow_budget_tokens: Option<NonZeroU32>,
    /// Plans a compaction without calling any model.
    #[serde(skip_serializing_if = "is_default")]
    pub plan_without_model: bool,
    /// The models that plan a compaction if the session's own cannot, as `[provider/]model[:level]`.
    #[serde(skip_serializing_if = "is_default")]
    pub fallback_models: Vec<String>,
    /// If given, only fallback models that match one of these entries are borrowed.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_models: Option<Vec<String>>,
    /// Keeps the model's copy of the `AGENTS.md` files current. If it is not set, that is done for known coding agents
    /// and for hosts that ask.
    #[serde(skip_serializing_if = "is_default")]
    pub project_instructions: Option<bool>,
    /// What the agent is following or the user has said, which never leaves the context.
    pub must_stay: MustStay,
    /// What each tool does, by its name in any letter case.
    pub tools: BTreeMap<String, Tool>,
    /// Prices by model. The longest key that occurs in the model's name applies.
    pub prices: BTreeMap<String, Prices>,
}

impl Policy {
    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get(&name.to_ascii_lowercase())
    }

    /// The kind of the tool with this name. Hosts put their own prefixes before the name of the recall tool.
    pub fn kind_of(&self, tool: &str) -> ToolKind {
        match self.tool(tool) {
            Some(tool) => tool.kind,
            None if tool.to_ascii_lowercase().ends_with("recall") => ToolKind::Recall,
            None => ToolKind::Other,
        }
    }

    /// The prices that this policy states for `model`.
    pub fn prices_for(&self, model: &str) -> Prices {
        let model = model.to_ascii_lowercase();
        let mut stated: Vec<_> =
            self.prices.iter().filter(|(part, _)| model.contains(part.as_str())).collect();
        stated.sort_by_key(|(part, _)| part.len());
        stated.into_iter().fold(Prices::default(), |general, (_, specific)| Prices {
            cache_read: specific.cache_read.or(general.cache_read),
            cache_write: specific.cache_write.or(general.cache_write),
            output: specific.output.or(general.output),
            usd_per_million: specific.usd_per_million.or(general.usd_per_million),
            cache_seconds: specific.cache_seconds.or(general.cache_seconds),
        })
    }
}

/// A share of the context window: above 0, and at most 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Into)]
#[serde(try_from = "f64", into = "Decimal")]
pub struct Threshold(pub(super) Decimal);

impl Default for Threshold {
    fn default() -> Self {
        Self(Decimal::percent(90))
    }
}

impl TryFrom<f64> for Threshold {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        match Decimal::try_from(share) {
            Ok(share) if Decimal::default() < share && share <= Decimal::ONE => Ok(Self(share)),
            _ => Err(format!("{share} is out of range: give a share above 0 and up to 1, such as 0.8")),
        }
    }
}

/// A share from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, derive_more::Into)]
#[serde(try_from = "f64", into = "Decimal")]
pub struct Share(pub Decimal);

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        let valid = Decimal::try_from(share).ok().filter(|share| *share <= Decimal::ONE);
        valid
            .map(Self)
            .ok_or_else(|| format!("{share} is out of range: give a share from 0 to 1, such as 0.1"))
    }
}

/// The results that no rule may shorten or remove.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keep {
    /// Globs of the files whose reads and edits stay.
    pub paths: Vec<String>,
    /// The names of the tools whose results stay, or globs of them.
    pub tools: Vec<String>,
}

/// The ways in which instructions and the user's words arrive through tools, beside the kinds of those tools.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MustStay {
    /// Globs of the files that an agent follows once it has read them.
    pub instructions: Vec<String>,
    /// Globs of the files in which an agent writes a plan for the user to approve.
    pub plans: Vec<String>,
    /// The phrases with which a host puts the user's words, or instructions, into the result of any tool.
    pub phrases: Vec<String>,
}

/// How the rules see one of a host's tools.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    /// What it does.
    pub kind: ToolKind,
    /// The arguments that may hold its path, command or pattern. The first that is present counts.
    #[serde(skip_serializing_if = "is_default")]
    pub subject: Vec<String>,
}

/// What a tool does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// Shows a file.
    Read,
    /// Runs a command.
    Shell,
    /// Lists files or matches.
    Search,
    /// Changes a file. Its result is a confirmation.
    Edit,
    /// Reads or changes Forge's records, as its `command` argument says.
    Store,
    /// Reads or changes Forge's documents, likewise.
    Artifact,
    /// Brings back what the governor left out.
    Recall,
    /// Asks the user a question, or for approval. Its call and its result always stay.
    Question,
    /// Loads instructions for the agent to follow. They always stay.
    Skill,
    /// Writes a to-do list, or the item of one that its subject names. The latest stays.
    Todo,
    /// Gives a sub-agent's report, which stays for its turn.
    Agent,
    /// Anything else. It may be a mutation, so a new result is cut only if the tool has a budget.
    #[default]
    Other,
}

/// What a model's tokens cost. Unless said otherwise, as multiples of the price of plain input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Prices {
    /// A token read from the cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read: Option<Decimal>,
    /// A token written to the cache. If absent, it is inferred from the usage figures.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write: Option<Decimal>,
    /// A token of output.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<Decimal>,
    /// The price of a million plain input tokens, in US dollars.
    #[serde(skip_serializing_if = "is_default")]
    pub usd_per_million: Option<Decimal>,
    /// How long the cache lives, until the usage figures show that it lives longer.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_seconds: Option<u32>,
}
