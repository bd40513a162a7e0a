//! What one pass over a session leaves: a row for each request, for each result and for each prompt.
//!
//! Every report is a function of these rows. They are stored in the journal, so they hold no text: a report looks up
//! the words of the few events that it names.

use governor_core::decision::Rule;
use governor_core::input::Mode;
use governor_core::policy::ToolKind;
use governor_core::troubles::Trouble;
use governor_core::{Timestamp, Tokens};
use governor_engine::BilledRequest;
use serde::{Deserialize, Serialize};

use super::composition::{Composition, Detail};
use super::cost::{Bill, Cost, Side};
use super::kinds::{BreakCause, Ending, Observed, Obstacle};

/// All rows of one session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    pub(crate) about: About,
    pub(crate) requests: Vec<RequestRow>,
    /// What has happened since the last request.
    pub(crate) latest: Activity,
    pub(crate) summaries: Vec<SummaryRow>,
    pub(crate) results: Vec<ResultRow>,
    pub(crate) instruction_files: Vec<InstructionFile>,
    pub(crate) prompts: Vec<PromptRow>,
}

impl Rows {
    /// The index of the prompt for which a request was made.
    pub(crate) fn prompt_of(&self, request: &BilledRequest) -> usize {
        match request.seq {
            Some(event) => self.prompt_at(event),
            None => self.prompts.partition_point(|prompt| prompt.at <= request.at).saturating_sub(1),
        }
    }

    /// The index of the prompt that an event belongs to.
    pub(crate) fn prompt_at(&self, event: u64) -> usize {
        self.prompts.partition_point(|prompt| prompt.start <= event).saturating_sub(1)
    }

    /// The index of the request that first carried an event, or whose reply it is.
    pub(crate) fn request_after(&self, event: u64) -> usize {
        self.requests.partition_point(|row| row.seq < event)
    }
}

/// What holds for the whole session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct About {
    /// The model that served most requests.
    pub model: String,
    pub started: Timestamp,
    /// The key of its policy.
    pub phase: String,
    /// The policy is not the built-in one of that key.
    pub has_own_policy: bool,
    /// The mode at its end.
    pub mode: Mode,
    pub is_imported: bool,
    pub was_ever_live: bool,
    /// The sizes of its requests are worked out from text.
    pub is_estimated: bool,
    /// It was decided anew under another policy.
    pub is_what_if: bool,
    /// It could not be decided as under `governor run`, because text has been forgotten.
    pub lacks_run_estimate: bool,
    pub obstacle: Obstacle,
    pub tokens_per_byte: f64,
}

/// One request of the conversation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RequestRow {
    /// The event that accounts for it, which is usually its reply.
    pub seq: u64,
    /// The event under which the session's bill lists it.
    pub billed_seq: u64,
    pub at: Timestamp,
    pub model: String,
    /// The governor's decisions were applied to it.
    pub is_live: bool,
    /// The size of its prompt, as it was sent.
    pub size: Tokens,
    pub bill: Bill,
    /// What that prompt consisted of.
    pub parts: Parts,
    /// The same for the prompt that was not sent, if that differs: the untouched one if it was live, and else the
    /// governed one.
    pub other_parts: Option<Parts>,
    pub untouched: Side,
    pub governed: Side,
    /// The governed cost if the rule `cache` had not acted.
    pub without_cache_rule: Cost,
    pub need: Need,
    /// The tokens that each rule kept out of it.
    pub unsent: Vec<(Rule, Tokens)>,
    pub carrying: Carrying,
    pub cache_break: Option<Break>,
    pub alternatives: Alternatives,
    /// What happened between the previous request and this one.
    pub before: Activity,
}

/// A [`Composition`] with its detail, which reports leave out of their JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Parts(Composition, Detail);

impl From<Composition> for Parts {
    fn from(composition: Composition) -> Self {
        Self(composition, composition.detail)
    }
}

impl From<Parts> for Composition {
    fn from(Parts(composition, detail): Parts) -> Self {
        Self { detail, ..composition }
    }
}

/// Whether a reply needed text that the rules would have hidden.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Need {
    /// It was not looked at, because it was live or there is no reply.
    #[default]
    Unchecked,
    /// It could not be looked at, because text has been forgotten.
    Forgotten,
    Met,
    Missed {
        /// The model would never have seen some of that text.
        is_blind: bool,
        /// How many results bring the text back.
        results: u64,
    },
}

/// What it cost to have one token in a request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Carrying {
    /// The share of the recorded text that the provider counted. It is less than one if the prompt was pruned.
    pub counted: f64,
    /// At the start of the prompt, where the cache is hit most often.
    pub start: TokenPrice,
    pub conversation: TokenPrice,
}

/// The cost of one token.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TokenPrice {
    /// As a number of plain input tokens.
    pub tokens: f32,
    pub usd: f32,
}

/// How a request broke the cache.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Break {
    pub cause: BreakCause,
    pub pause_seconds: u64,
    pub rewritten: Tokens,
    /// What it cost more than with a warm cache.
    pub cost: Cost,
    /// What the long lifetime would have saved, if it would have bridged the pause.
    pub saved_by_long_lifetime: Option<Cost>,
}

/// What a request would have cost under other settings of its host.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Alternatives {
    /// If the session never used the cache, the cost of its prompt as it was and with caching.
    pub caching: Option<(Cost, Cost)>,
    /// What its cache writes would have cost more with the long lifetime.
    pub long_lifetime_premium: Cost,
    /// Its cost if the host compacted at the advised size, where that differs. It includes the summary.
    pub compacting_early: Option<Cost>,
}

/// What happened between two requests.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Activity {
    pub tool_results: u64,
    pub compactions: u64,
    pub steers: u64,
    /// How many calls the loop guard has found in a loop.
    pub calls_in_loop: usize,
    pub evictions: u64,
    pub condensings: u64,
    /// The results by which a governed agent got hidden text back.
    pub recalls: u64,
    /// Store records that stayed, because nobody recorded whether their summary existed.
    pub unprobed: u64,
    /// A recall can be seen where it is served and where its result arrives, and some hosts show only one of these.
    pub served: Observed,
    pub arrived: Observed,
    /// What the rules went on to take out of the items that came.
    pub cuts: Vec<Cut>,
}

/// What one rule took out of one item.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cut {
    pub rule: Rule,
    pub is_result: bool,
    pub removed: Tokens,
}

/// A live host's request for a summary, as it would have been without the governor.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct SummaryRow {
    pub seq: u64,
    pub untouched: Side,
}

/// A tool's result, or its definition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ResultRow {
    pub seq: u64,
    pub tool: String,
    /// `None` for a definition.
    pub kind: Option<ToolKind>,
    /// The index of the first request after it came.
    pub arrival: usize,
    /// Its size on arrival.
    pub size: Tokens,
    pub stays: Vec<Stay>,
    pub repeat: Option<RepeatOf>,
}

/// A run of requests that held a result at one size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stay {
    pub bytes: u64,
    /// The indices of those requests.
    pub requests: std::ops::Range<usize>,
}

/// The earlier call that a call repeats.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct RepeatOf {
    /// The event of the first result.
    pub seq: u64,
    /// An earlier result had the same text.
    pub is_unchanged: bool,
}

/// A large file of instructions, which every request carries.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct InstructionFile {
    /// The message that quotes it.
    pub seq: u64,
    pub hash_of_path: u64,
    pub bytes: u64,
}

/// One prompt, and what the agent did for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PromptRow {
    /// The event at which it begins.
    pub start: u64,
    /// The message with its words; `None` if the agent worked with no prompt.
    pub message: Option<u64>,
    pub at: Timestamp,
    /// The time of its last reply or result.
    pub ended: Timestamp,
    /// It was copied from another session.
    pub is_inherited: bool,
    /// Its last reply, if it got one.
    pub last_reply: Option<u64>,
    pub ending: Ending,
    pub calls: u64,
    /// The results of the calls that changed files.
    pub edits: Vec<u64>,
    pub failures: Vec<FailureRow>,
    pub troubles: Vec<Trouble>,
}

/// A call that failed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct FailureRow {
    /// Its result.
    pub call: u64,
    /// The result that shows the failure. It is a later one if the agent waited for the call.
    pub end: u64,
    /// A later call with the same aim succeeded.
    pub succeeded_later: bool,
}
