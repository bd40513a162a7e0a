//! The table of policies by phase, and the files that change it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::text::without_bom;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Policy, Vocabulary, builtin};

/// The language of a policy file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// TOML.
    Toml,
    /// JSON.
    Json,
}

/// What is wrong with a policy file, with the line and the key where they are known.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(String);

/// Policies by `persona/phase`, with one for every other phase.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PolicyTable {
    // They are shared, because a live session asks for the table before each request.
    default: Arc<Policy>,
    phases: Arc<BTreeMap<String, Policy>>,
}

/// The built-in table.
impl Default for PolicyTable {
    fn default() -> Self {
        Self::knowing([])
    }
}

/// A table that gives every phase the same policy.
impl From<Policy> for PolicyTable {
    fn from(default: Policy) -> Self {
        Self { default: default.into(), phases: Arc::default() }
    }
}

impl PolicyTable {
    /// The built-in policies that belong to no pipeline.
    pub const NAMES: &[&str] = &["default", "careful", "lean", "off"];

    /// The built-in table, which also knows the names of these hosts.
    pub fn knowing(hosts: impl IntoIterator<Item = Vocabulary>) -> Self {
        let default = hosts.into_iter().fold(builtin::default(), |policy, host| host.added_to(policy));
        Self { phases: builtin::phases(&default, &default).into(), default: default.into() }
    }

    /// This table with one of [`PolicyTable::NAMES`] as its default, in any letter case.
    pub fn with_default(&self, name: &str) -> Option<Self> {
        let is_known = Self::NAMES.iter().any(|known| known.eq_ignore_ascii_case(name));
        is_known.then(|| Self { default: self.get(name).clone().into(), phases: self.phases.clone() })
    }

    /// The built-in table with a policy file laid over it.
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self, PolicyError> {
        Self::default().with_file(text, syntax)
    }

    /// This built-in table with a policy file laid over it. A new phase starts from `default`.
    pub fn with_file(&self, text: &str, syntax: Syntax) -> Result<Self, PolicyError> {
        let text = without_bom(text);
        // Read once as policies, because only then does an error know its line; then as the keys given.
        read::<BTreeMap<PhaseKey, Policy>>(text, syntax)?;
        let mut changes: BTreeMap<PhaseKey, Map<String, Value>> = read(text, syntax)?;

        let default =
            lay_over(&self.default, changes.remove(&PhaseKey("default".into())).unwrap_or_default())?;
        let mut table =
            Self { phases: builtin::phases(&self.default, &default).into(), default: default.into() };
        for (PhaseKey(phase), change) in changes {
            let policy = lay_over(table.get(&phase), change)?;
            Arc::make_mut(&mut table.phases).insert(phase, policy);
        }
        Ok(table)
    }

    /// The policy of `phase`, in any letter case, else that of `default`.
    pub fn get(&self, phase: &str) -> &Policy {
        self.phases.get(&phase.to_lowercase()).unwrap_or(&self.default)
    }

    /// Whether the table has a policy under this key, in any letter case.
    pub fn has_phase(&self, phase: &str) -> bool {
        self.iter().any(|(known, _)| known == phase.to_lowercase())
    }

    /// Every phase with its policy, `default` first.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Policy)> {
        let phases = self.phases.iter().map(|(phase, policy)| (phase.as_str(), policy));
        std::iter::once(("default", &*self.default)).chain(phases)
    }

    /// Gives each phase the limits on spending that it has in `other`, where it has none itself.
    pub fn keep_limits_of(&mut self, other: &Self) {
        let phases =
            Arc::make_mut(&mut self.phases).iter_mut().map(|(phase, policy)| (phase.as_str(), policy));
        for (phase, policy) in phases.chain([("default", Arc::make_mut(&mut self.default))]) {
            policy.budget = policy.budget.or_limits_of(other.get(phase).budget);
        }
    }

    /// Changes the policy of every phase.
    pub fn update_all(&mut self, change: impl FnMut(&mut Policy)) {
        let phases = Arc::make_mut(&mut self.phases).values_mut();
        std::iter::once(Arc::make_mut(&mut self.default)).chain(phases).for_each(change);
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct PhaseKey(String);

impl TryFrom<String> for PhaseKey {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        match key.to_lowercase() {
            key if key.contains('/') || PolicyTable::NAMES.contains(&key.as_str()) => Ok(Self(key)),
            _ => Err(format!(
                "`{key}` is not a phase: settings go under `default`, `careful`, `lean` or \"persona/phase\""
            )),
        }
    }
}

fn read<T: DeserializeOwned>(text: &str, syntax: Syntax) -> Result<T, PolicyError> {
    let place = |line: usize, path: &str, message: &str| {
        let path = if matches!(path, "" | "." | "?") { String::new() } else { format!("{path}: ") };
        PolicyError(format!("line {line}: {path}{message}"))
    };
    let in_toml = |path: &str, error: &toml::de::Error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
        let message = error.message().to_owned() + &quoting_hint(path, error.message()).unwrap_or_default();
        place(1 + memchr::memchr_iter(b'\n', before).count(), path, &message)
    };
    let in_json = |path: &str, error: &serde_json::Error| {
        let message = error.to_string();
        place(error.line(), path, message.rsplit_once(" at line ").map_or(&message, |(message, _)| message))
    };
    match syntax {
        Syntax::Toml => {
            let document = toml::Deserializer::parse(text).map_err(|error| in_toml("", &error))?;
            serde_path_to_error::deserialize(document)
                .map_err(|error| in_toml(&error.path().to_string(), error.inner()))
        }
        Syntax::Json => {
            let mut document = serde_json::Deserializer::from_str(text);
            let value = serde_path_to_error::deserialize(&mut document)
                .map_err(|error| in_json(&error.path().to_string(), error.inner()))?;
            document.end().map_err(|error| in_json("", &error))?;
            Ok(value)
        }
    }
}

/// TOML splits a key at each dot, also where that is part of the name of a model or a tool.
fn quoting_hint(path: &str, message: &str) -> Option<String> {
    ["prices", "tools", "toolBudgets"].into_iter().find_map(|table| {
        let name = path.split_once(&format!(".{table}."))?.1;
        let is_split =
            message.starts_with("unknown field") || (table == "toolBudgets" && message.contains("map"));
        let example = if name.contains('.') { name } else { "a.b" };
        is_split.then(|| format!("; if the name has a dot, quote it: {table}.\"{example}\""))
    })
}

fn lay_over(base: &Policy, mut change: Map<String, Value>) -> Result<Policy, PolicyError> {
    for by_name in ["toolBudgets", "tools", "prices"] {
        if let Some(Value::Object(entries)) = change.get_mut(by_name) {
            let lowered =
                std::mem::take(entries).into_iter().map(|(name, entry)| (name.to_ascii_lowercase(), entry));
            *entries = lowered.collect();
        }
    }
    let merged = serde_json::to_value(base).and_then(|mut policy| {
        merge(&mut policy, Value::Object(change));
        serde_json::from_value(policy)
    });
    merged.map_err(|error| PolicyError(error.to_string()))
}

fn merge(base: &mut Value, change: Value) {
    match (base, change) {
        (Value::Object(base), Value::Object(change)) => {
            for (key, value) in change {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, change) => *base = change,
    }
}
