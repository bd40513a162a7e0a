//! `governor doctor --call`.

use std::io::{self, IsTerminal};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use governor_audit::labels::dollars;
use governor_hosts::Upstream;
use governor_trial::probe::{Dialect, Observation, Provider};
use strum::VariantNames;

use super::Check;
use crate::app::{App, now, variable};
use crate::failure::Outcome;
use crate::terminal::confirm;

#[derive(clap::Args)]
pub(super) struct CallArgs {
    /// Also try each kind of edit on this model, in a short conversation with your provider and at your cost
    #[arg(long, value_name = "MODEL")]
    call: Option<String>,
    /// The API to call it by [default: messages for Claude, responses for OpenAI's models, and chat for others]
    #[arg(long, requires = "call")]
    #[arg(value_parser = PossibleValuesParser::new(Dialect::VARIANTS).try_map(|api| api.parse::<Dialect>()))]
    api: Option<Dialect>,
    /// Do not ask before the calls
    #[arg(long, short, requires = "call")]
    yes: bool,
}

impl CallArgs {
    /// Nothing, unless a model was named.
    pub(super) fn checks(&self, app: &App) -> Outcome<Vec<Check>> {
        let Some(model) = &self.call else { return Ok(Vec::new()) };
        let provider = self.provider(app, model.trim())?;
        let (requests, usd) = provider.upper_bound();
        let cost = usd.map_or_else(
            || "Their cost is unknown, because the model has no price".to_owned(),
            |usd| format!("They cost at most {}", dollars(usd)),
        );
        tell!("This makes up to {requests} short requests to {model}, with your key. {cost}.");
        if !self.yes && io::stdin().is_terminal() && !confirm()? {
            return Err(bad_input!("nothing was called"));
        }
        let mut checks = Vec::new();
        let mut spent = usd.map(|_| 0.0);
        for edit in provider.edits() {
            let (observations, usd) = provider.try_edit(&edit, now)?;
            spent = spent.zip(usd).map(|(spent, usd)| spent + usd);
            checks.extend(observations.into_iter().map(|Observation { is_fine, found }| {
                if is_fine {
                    Check::fine(edit.name, found)
                } else {
                    Check::fault(
                        edit.name,
                        found,
                        format_args!("put `{}` under [default] in your policy", edit.avoided_by),
                    )
                }
            }));
        }
        checks.extend(spent.map(|usd| {
            Check::fine("cost", format_args!("these calls cost {} at list prices", dollars(usd)))
        }));
        Ok(checks)
    }

    /// The key and the base URL are those that the provider's SDK would take.
    fn provider(&self, app: &App, model: &str) -> Outcome<Provider> {
        let name = model.to_lowercase();
        let is_openai = ["gpt-", "o1", "o3", "o4"].iter().any(|start| name.starts_with(start));
        let usual = if is_openai { Dialect::Responses } else { Dialect::Chat };
        let dialect = self.api.unwrap_or(if name.starts_with("claude") { Dialect::Messages } else { usual });
        let (prefix, default_url) = match dialect {
            Dialect::Messages => ("ANTHROPIC", name.starts_with("claude").then_some(Upstream::ANTHROPIC)),
            Dialect::Responses | Dialect::Chat => ("OPENAI", is_openai.then_some(Upstream::OPENAI)),
        };
        let required = |name: String, default: Option<&str>| {
            let value = variable(&name).or(default.map(str::to_owned));
            value.ok_or_else(|| bad_input!("to call {model}, set {name}"))
        };
        Ok(Provider {
            url: required(format!("{prefix}_BASE_URL"), default_url)?,
            key: required(format!("{prefix}_API_KEY"), None)?,
            model: model.to_owned(),
            dialect,
            catalogue: app.catalogue()?,
        })
    }
}
