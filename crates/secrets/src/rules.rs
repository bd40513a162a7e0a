//! Finding secrets with rules in the format of gitleaks.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Captures, Regex, RegexBuilder};
use serde::Deserialize;

const FILES: [&str; 2] = [include_str!("../rules/gitleaks.toml"), include_str!("../rules/governor.toml")];

static RULES: LazyLock<Rules> = LazyLock::new(Rules::load);

#[derive(Deserialize)]
struct File {
    allowlist: Allowlist,
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    regex: Option<Pattern>,
    /// The rule runs only on a text that has one of these, in any letter case.
    #[serde(default)]
    keywords: Vec<String>,
    /// The least Shannon entropy of a secret, in bits for each byte.
    #[serde(default)]
    entropy: f64,
    secret_group: Option<usize>,
    #[serde(default)]
    allowlists: Vec<Allowlist>,
}

/// Matches that are no secrets.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allowlist {
    regex_target: Option<String>,
    regexes: Vec<Pattern>,
    stopwords: Vec<String>,
}

/// A regular expression that is compiled at its first use, since most are never needed.
#[derive(Deserialize)]
#[serde(transparent)]
struct Pattern {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

struct Rules {
    rules: Vec<Rule>,
    allowlists: Vec<Allowlist>,
    keywords: AhoCorasick,
    /// For each keyword, the position of its rule.
    rule_of_keyword: Vec<usize>,
}

/// The places of the secrets in `text`. They may overlap.
pub(crate) fn find(text: &[u8]) -> Vec<Range<usize>> {
    let Rules { rules, allowlists, keywords, rule_of_keyword } = &*RULES;
    let relevant: BTreeSet<_> =
        keywords.find_overlapping_iter(text).map(|it| rule_of_keyword[it.pattern()]).collect();
    let mut secrets = Vec::new();
    for rule in relevant.into_iter().map(|position| &rules[position]) {
        for found in rule.regex.iter().flat_map(|pattern| pattern.regex().captures_iter(text)) {
            let group =
                rule.secret_group.map_or_else(|| found.iter().skip(1).flatten().next(), |at| found.get(at));
            let secret = group.filter(|group| !group.is_empty()).unwrap_or_else(|| found.get_match());
            let is_allowed = |list: &Allowlist| list.allows(&found, secret.as_bytes());
            if entropy(secret.as_bytes()) >= rule.entropy
                && !rule.allowlists.iter().chain(allowlists).any(is_allowed)
            {
                secrets.push(secret.range());
            }
        }
    }
    secrets
}

impl Rules {
    fn load() -> Self {
        let mut rules = Vec::new();
        let mut allowlists = Vec::new();
        for source in FILES {
            let file: File = toml::from_str(source).expect("a test reads the built-in rules");
            rules.extend(file.rules);
            allowlists.push(file.allowlist);
        }
        let (rule_of_keyword, keywords): (Vec<_>, Vec<_>) = (rules.iter().enumerate())
            .flat_map(|(position, rule): (_, &Rule)| rule.keywords.iter().map(move |word| (position, word)))
            .unzip();
        let keywords = AhoCorasick::builder().ascii_case_insensitive(true).build(keywords);
        Self { keywords: keywords.expect("a test builds the keywords"), rules, allowlists, rule_of_keyword }
    }
}

impl Allowlist {
    fn allows(&self, found: &Captures<'_>, secret: &[u8]) -> bool {
        let target = if self.regex_target.is_some() { &found[0] } else { secret };
        let lower = String::from_utf8_lossy(secret).to_lowercase();
        self.regexes.iter().any(|pattern| pattern.regex().is_match(target))
            || self.stopwords.iter().any(|word| lower.contains(word))
    }
}

impl Pattern {
    /// The rules are written for Go, whose classes are ASCII, and where a brace that counts nothing is itself.
    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let braces = regex::Regex::new(r"(\\.|\{[0-9])|\{").expect("the pattern is valid");
            let source = braces.replace_all(&self.source, |found: &regex::Captures<'_>| {
                found.get(1).map_or(r"\{", |kept| kept.as_str()).to_owned()
            });
            RegexBuilder::new(&source).unicode(false).build().expect("a test compiles every pattern")
        })
    }
}

fn entropy(secret: &[u8]) -> f64 {
    let mut counts = [0_u32; 256];
    for &byte in secret.iter() {
        counts[usize::from(byte)] += 1;
    }
    let shares =
        counts.iter().filter(|&&count| count > 0).map(|&count| f64::from(count) / secret.len() as f64);
    -shares.map(|share| share * share.log2()).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        let lists = RULES.rules.iter().flat_map(|rule| &rule.allowlists).chain(&RULES.allowlists);
        let patterns =
            RULES.rules.iter().flat_map(|rule| &rule.regex).chain(lists.flat_map(|list| &list.regexes));
        assert!(patterns.map(Pattern::regex).count() > 220);
    }
}
