//! A test file.

use std::num::{NonZeroU32, NonZeroU64};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use toml::Spanned;

/// More sessions than these would take hours.
const MAX_GENERATED: u32 = 100_000;

/// What a test file says. Each value knows its place, so that an error can give its line.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct TestFile {
    /// A bundle or a transcript, relative to the file.
    pub session: Option<Spanned<String>>,
    /// A policy file, likewise, or the name of a built-in policy.
    pub policy: Option<Spanned<String>>,
    /// The key to look up in that file.
    pub phase: Option<Spanned<String>>,
    /// Texts that the model must see in every request after they arrive.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub visible: Vec<Spanned<String>>,
    /// The most that the session may cost.
    pub max_usd: Option<Spanned<f64>>,
    /// The most tokens that one of its prompts may have.
    pub max_context_tokens: Option<Spanned<NonZeroU64>>,
    /// How many sessions, or variations of the session, to generate.
    pub generate: Option<Spanned<NonZeroU32>>,
    /// The seed from which they are generated.
    pub seed: Option<Spanned<u64>>,
}

/// A mistake in a test file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct BadTest {
    place: Range<usize>,
    problem: String,
}

impl BadTest {
    /// A problem with this value.
    pub fn at<T>(value: &Spanned<T>, problem: impl ToString) -> Self {
        Self { place: value.span(), problem: problem.to_string() }
    }

    /// Its line in the file with this text.
    pub fn line(&self, text: &str) -> usize {
        1 + text.bytes().take(self.place.start).filter(|byte| *byte == b'\n').count()
    }
}

impl TestFile {
    /// Whether a TOML file that lies among tests is something else. A policy has only tables, and a test has none.
    pub fn is_other_toml(text: &str) -> bool {
        let Ok(file) = text.parse::<toml::Table>() else { return false };
        let tables = file.values().filter_map(|value| value.as_table().or_else(|| value.get(0)?.as_table()));
        let tables: Vec<_> = tables.collect();
        let mut keys = file.keys().chain(tables.iter().flat_map(|table| table.keys()));
        !tables.is_empty() && !keys.any(|key| ["session", "generate", "visible"].contains(&key.as_str()))
    }

    /// Reads a file's text.
    pub fn parse(text: &str) -> Result<Self, BadTest> {
        let file: Self = toml::from_str(text).map_err(|error| BadTest {
            place: error.span().unwrap_or_default(),
            problem: in_plain_words(error.message()),
        })?;
        file.check().map(|()| file)
    }

    /// The text of a file that says this.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a test has only plain values")
    }

    fn check(&self) -> Result<(), BadTest> {
        let has_expectation =
            !self.visible.is_empty() || self.max_usd.is_some() || self.max_context_tokens.is_some();
        match (&self.session, &self.generate) {
            (None, None) => {
                return Err(BadTest {
                    place: 0..0,
                    problem: "a test needs `session` or `generate`".to_owned(),
                });
            }
            (Some(session), None) if !has_expectation => {
                let problem = "nothing is expected of the session: add `visible`, `maxUsd`, `maxContextTokens` or `generate`";
                return Err(BadTest::at(session, problem));
            }
            (None, Some(generate)) if has_expectation => {
                return Err(BadTest::at(
                    generate,
                    "`visible`, `maxUsd` and `maxContextTokens` need a `session`",
                ));
            }
            (_, Some(generate)) if generate.get_ref().get() > MAX_GENERATED => {
                return Err(BadTest::at(generate, format!("`generate` may be at most {MAX_GENERATED}")));
            }
            _ => {}
        }
        if let (Some(seed), None) = (&self.seed, &self.generate) {
            return Err(BadTest::at(seed, "`seed` needs `generate`"));
        }
        if let Some(empty) = self.visible.iter().find(|text| text.get_ref().trim().is_empty()) {
            return Err(BadTest::at(empty, "a `visible` text must not be empty"));
        }
        match &self.max_usd {
            Some(usd) if !(0.0..f64::INFINITY).contains(usd.get_ref()) => {
                Err(BadTest::at(usd, "`maxUsd` must be a number of dollars, such as 0.5"))
            }
            _ => Ok(()),
        }
    }
}

/// The parser names Rust's types.
fn in_plain_words(message: &str) -> String {
    message
        .replace("expected a sequence", r#"expected a list, such as ["a text"]"#)
        .replace("expected f64", "expected a number, such as 0.5")
        .replace("expected a nonzero u32", "expected a whole number above 0")
        .replace("expected a nonzero u64", "expected a whole number above 0")
        .replace("expected u64", "expected a whole number")
}
