//! The logins with which Codex is known to reach OpenAI's usual addresses.
//!
//! A ChatGPT workspace may have an address of its own, such as one in its region. Codex asks its server for that, and
//! ignores it behind a base URL. So only API keys and personal plans are governed.

use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::configuration::user_folder;
use crate::environment::{Environment, Error};
use crate::launch::{Credential, LoginCheck, untested};
use crate::settings;

const PERSONAL_PLANS: [&str; 5] = ["free", "go", "plus", "pro", "prolite"];

/// The login that Codex has stored in a file.
pub(super) struct StoredLogin {
    file: PathBuf,
}

impl StoredLogin {
    pub(super) fn of(environment: &Environment) -> Self {
        Self { file: user_folder(environment).join("auth.json") }
    }

    /// Fails unless there is no login yet, an API key, or a personal plan.
    pub(super) fn check(&self) -> Result<(), Error> {
        let login = settings::read(&self.file)?;
        match login["auth_mode"].as_str() {
            Some("apikey") => return Ok(()),
            None if login["tokens"].is_null() => return Ok(()),
            None | Some("chatgpt") => {}
            Some(other) => return Err(untested(format_args!("Codex's login `{other}`"))),
        }
        let claims = claims_of(login["tokens"]["id_token"].as_str().unwrap_or_default()).unwrap_or_default();
        let plan = claims["https://api.openai.com/auth"]["chatgpt_plan_type"].as_str().unwrap_or_default();
        if PERSONAL_PLANS.contains(&plan) {
            return Ok(());
        }
        Err(Error(
            "a ChatGPT workspace may have an address of its own, which Codex ignores behind a proxy".into(),
        ))
    }
}

impl LoginCheck for StoredLogin {
    fn before_request(&self, _credential: &Credential<'_>) -> Result<(), Error> {
        self.check().map_err(|reason| {
            Error(format!("{reason}. Start `codex` again, and it will run without the governor."))
        })
    }
}

/// What a JSON Web Token says. Its signature is the server's concern.
fn claims_of(token: &str) -> Option<Value> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    serde_json::from_slice(&claims).ok()
}
