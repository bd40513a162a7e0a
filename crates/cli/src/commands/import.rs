//! `governor import`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use governor_engine::{ImportOutcome, Imported};
use governor_import::{Import, Purpose};
use serde_json::json;

use crate::app::App;
use crate::failure::Outcome;
use crate::format::count;
use crate::importing;
use crate::policies::PolicyArgs;
use crate::terminal::{Out, inline};

/// Import transcripts or bundles into the journal. For a transcript, the rules' decisions are only proposals
///
/// The format is recognised from the content. Importing a file again appends only what is new.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Transcripts, bundles, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Compile a shadow manifest with this budget for each request
    #[arg(long, value_name = "TOKENS")]
    shadow_budget: Option<NonZeroU32>,
    /// Also import the sessions that `forget` has dropped
    #[arg(long)]
    restore: bool,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let mut policies = self.policy.table()?;
        policies.update_all(|policy| {
            policy.shadow_budget_tokens = self.shadow_budget.or(policy.shadow_budget_tokens)
        });
        let import = Import {
            purpose: Purpose::Import,
            policies,
            phase: self.policy.phase,
            restore: self.restore,
            in_usual_folders: false,
        };
        let (imports, status) = importing::import(app, &import, &self.paths)?;
        for (path, Imported { session, outcome, appended, other_policy, .. }) in &imports.outcomes {
            if *other_policy && *outcome != ImportOutcome::Live {
                tell!(
                    "note: {session} keeps the policy that it was imported with; `audit` and `whatif` try another"
                );
            }
            let what = match outcome {
                ImportOutcome::New => format!("imported, {}", count(*appended, "event")),
                ImportOutcome::Grown => format!("grown by {}", count(*appended, "event")),
                ImportOutcome::Live => "governed live, so not counted again".to_owned(),
                ImportOutcome::Forgotten => "forgotten, so not imported again".to_owned(),
                ImportOutcome::Unchanged => "nothing new".to_owned(),
            };
            let line = json!({"path": path.to_string_lossy(), "session": session, "outcome": outcome, "appended": appended});
            out.json_or_line(&line, format!("{}  {what}", inline(session.as_str())))?;
        }
        Ok(status)
    }
}
