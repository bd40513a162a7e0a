//! What no price list says about a model, and follows from its family and version.

use governor_core::input::Tier;
use governor_core::{Decimal, Tokens};

use crate::ModelSettings;

type Version = (u32, u32);

/// Families, and the first version of each whose reasoning is bound to its prefix, or is not known to be free.
/// The open-weight families below that version return their reasoning as plain text, with no signature.
const BOUND_FROM: [(&str, Version); 12] = [
    ("opus", (5, 5)),
    ("sonnet", (5, 5)),
    ("haiku", (5, 5)),
    ("fable", (5, 1)),
    ("mythos", (5, 1)),
    ("gpt", (6, 2)),
    ("deepseek", (5, 0)),
    ("glm", (6, 0)),
    ("kimi", (4, 0)),
    ("minimax", (4, 0)),
    ("llama", (5, 0)),
    ("qwen", (4, 0)),
];

/// Models that do not bind their reasoning, and whose names have no version of the usual form.
const NEVER_BOUND: [&str; 7] =
    ["o1", "o3", "o4", "gpt-oss", "codex-mini", "deepseek-chat", "deepseek-reasoner"];

/// Families whose makers reject a tool call that comes back without its reasoning.
const NEED_REASONING: [&str; 5] = ["deepseek", "kimi", "moonshot", "minimax", "mimo"];

/// Kimi's coding plan names its models without the family.
const KIMI_CODING_NAMES: [&str; 2] = ["k2", "k3"];

const ANTHROPIC: [&str; 6] = ["claude", "opus", "sonnet", "haiku", "fable", "mythos"];

/// A model's normalised name, without its provider.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Family<'a>(pub &'a str);

impl Family<'_> {
    /// The settings that hold unless the user states others.
    pub(crate) fn settings(self) -> ModelSettings {
        let lifetimes = if self.is_anthropic() {
            Some((300, 3_600))
        } else {
            if self.is("gpt") && self.version() >= Some((5, 6)) { Some((1_800, 43_200)) } else { None }
        };
        ModelSettings {
            cache_seconds: lifetimes.map(|(short, _)| short),
            long_cache_seconds: lifetimes.map(|(_, long)| long),
            binds_reasoning: Some(self.binds_reasoning()),
            needs_reasoning: Some(self.needs_reasoning()),
            ..ModelSettings::default()
        }
    }

    /// OpenAI has published these models' weights, and does not serve them.
    pub(crate) fn is_sold_by_maker(self) -> bool {
        !self.0.starts_with("gpt-oss") || self.0.ends_with("-maas")
    }

    /// Whether it costs more if a request must be served in one region. Older models cost the same everywhere.
    pub(crate) fn has_regional_price(self) -> bool {
        self.version().is_none_or(|version| version >= (4, 5))
    }

    /// The window that all of the family's text models have, for those that the list gives none.
    pub(crate) fn window(self) -> Option<Tokens> {
        let is_text_model =
            !["image", "tts", "live", "audio", "embedding"].into_iter().any(|kind| self.is(kind));
        if self.is("gemini") && is_text_model && self.version() >= Some((2, 0)) {
            Some(Tokens(1_048_576))
        } else {
            None
        }
    }

    /// What a tier costs as a multiple of the standard one, where the list does not say.
    pub(crate) fn tier_factor(self, tier: Tier) -> Decimal {
        Decimal::percent(match tier {
            Tier::Standard => 100,
            Tier::Flex => 50,
            Tier::Fast if self.is("opus") && matches!(self.version(), Some((4, 6 | 7))) => 600,
            Tier::Fast => 200,
            Tier::Ultrafast => 300,
        })
    }

    fn binds_reasoning(self) -> bool {
        let starts_with =
            |name| self.0.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
        let bound_from = BOUND_FROM.into_iter().find(|(family, _)| self.is(family));
        let is_older = bound_from.zip(self.version()).is_some_and(|((_, from), version)| version < from);
        !is_older && !NEVER_BOUND.into_iter().any(starts_with)
    }

    fn needs_reasoning(self) -> bool {
        NEED_REASONING.into_iter().any(|family| self.is(family))
            || KIMI_CODING_NAMES.into_iter().any(|name| self.0.starts_with(name))
    }

    fn is_anthropic(self) -> bool {
        ANTHROPIC.into_iter().any(|family| self.is(family))
    }

    fn is(self, family: &str) -> bool {
        self.0.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word == family)
    }

    /// The first number in the name, and the one after it. Longer numbers are dates or sizes.
    fn version(self) -> Option<Version> {
        let from_first_digit = &self.0[self.0.find(|c: char| c.is_ascii_digit())?..];
        let mut words = from_first_digit.split(|c: char| !c.is_ascii_alphanumeric());
        let number = |word: &str| if word.len() <= 2 { word.parse().ok() } else { None };
        // The version of `gpt-4o` ends in a letter.
        let major = number(words.next()?.trim_end_matches('o'))?;
        Some((major, words.next().and_then(number).unwrap_or(0)))
    }
}
