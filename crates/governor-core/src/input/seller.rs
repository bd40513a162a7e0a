//! The companies that serve other makers' models at prices of their own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A company that serves other makers' models at prices of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is a company's name")]
pub enum Seller {
    Baseten,
    Cerebras,
    Cloudflare,
    Databricks,
    Fireworks,
    Groq,
    Novita,
    OpenRouter,
    OvhCloud,
    Together,
}

const DOMAINS: [(&str, Seller); 12] = [
    ("baseten.co", Seller::Baseten),
    ("cerebras.ai", Seller::Cerebras),
    ("api.cloudflare.com", Seller::Cloudflare),
    ("databricks.com", Seller::Databricks),
    ("azuredatabricks.net", Seller::Databricks),
    ("fireworks.ai", Seller::Fireworks),
    ("groq.com", Seller::Groq),
    ("novita.ai", Seller::Novita),
    ("openrouter.ai", Seller::OpenRouter),
    ("ovh.net", Seller::OvhCloud),
    ("together.ai", Seller::Together),
    ("together.xyz", Seller::Together),
];

impl Seller {
    /// The seller whose server has this host name.
    pub fn at(host: &str) -> Option<Self> {
        let is_in = |domain: &str| {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        DOMAINS.into_iter().find(|(domain, _)| is_in(domain)).map(|(_, seller)| seller)
    }
}
