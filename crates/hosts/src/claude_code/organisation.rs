//! Finding out whether an organisation has rules for Claude Code.
//!
//! Claude Code fetches its organisation's settings and policy limits from Anthropic. Behind a base URL it neither
//! fetches nor applies them, so a login that has any is never governed. Only Claude Code itself uses the login to ask:
//! `claude doctor` fetches both, calls no model, runs no hook, and leaves the answers in two files.

use std::collections::HashMap;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use governor_core::text::Digest;
use parking_lot::Mutex;
use serde_json::Value;

use super::settings::{layers, state_file, user_folder};
use crate::environment::{Environment, Error};
use crate::launch::{Credential, LoginCheck};
use crate::settings;

const SETTINGS_FILE: &str = "remote-settings.json";
const LIMITS_FILE: &str = "policy-limits.json";
/// What `claude doctor` prints for a login that no organisation can have rules for.
const NOT_APPLICABLE: &str = "Managed settings (remote): not fetched";
const COULD_NOT_ASK: &str =
    "`claude doctor` could not say whether your organisation has rules for Claude Code";
const LOGIN_VARIABLES: [&str; 3] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
/// Claude Code alone asks again this often.
const INTERVAL: Duration = Duration::from_secs(3_600);
const TIMEOUT: Duration = Duration::from_secs(6);
const POLL: Duration = Duration::from_millis(5);

/// Checks that the user's organisation has no rules for Claude Code.
pub(super) struct RulesCheck {
    /// The variables with which Claude Code alone would start.
    variables: Environment,
    program: Option<PathBuf>,
    latest: Mutex<Option<Checked>>,
    /// The other credentials that have been found to have no rules, each with the time of that check.
    cleared: Mutex<HashMap<Digest, Instant>>,
}

/// Whether a login's organisation has rules.
#[derive(Clone, Copy, PartialEq)]
enum Rules {
    Absent,
    Present,
    /// `claude doctor` could not be run, or got no answer.
    Unknown,
}

/// A check that has been made.
struct Checked {
    at: Instant,
    account: Account,
    /// The hash of the latest request's credential. While that stays the same, so does the account.
    credential: Option<Digest>,
    rules: Rules,
}

/// The login, as far as the variables and the files show it.
#[derive(PartialEq)]
enum Account {
    /// There is none yet, or it is a gateway's token or a helper's key.
    Unknown,
    /// A Pro or Max subscription, which belongs to no organisation.
    Personal,
    /// An API key or another subscription. It holds what identifies the stored account.
    Other(Value),
}

impl RulesCheck {
    pub(super) fn new(variables: &Environment, program: Option<&Path>) -> Self {
        Self {
            variables: variables.clone(),
            program: program.map(Path::to_owned),
            latest: Mutex::default(),
            cleared: Mutex::default(),
        }
    }

    /// Fails if the rules that Claude Code has fetched earlier are not empty.
    pub(super) fn check_stored_rules(&self) -> Result<(), Error> {
        if self.has_stored_rules() && self.account() != Account::Personal {
            return Err(Error(
                "your organisation has rules for Claude Code, which it does not load behind a proxy".into(),
            ));
        }
        Ok(())
    }

    /// A file that cannot be read may hold rules too.
    fn has_stored_rules(&self) -> bool {
        let read = |name| settings::read(&user_folder(&self.variables).join(name));
        match (read(SETTINGS_FILE), read(LIMITS_FILE)) {
            (Ok(settings), Ok(limits)) => !is_empty(&settings) || has_limits(limits),
            _ => true,
        }
    }

    fn has_been_fetched(&self) -> bool {
        user_folder(&self.variables).join(SETTINGS_FILE).exists()
    }

    fn account(&self) -> Account {
        let state = settings::read(&state_file(&self.variables)).unwrap_or_default();
        let logins =
            settings::read(&user_folder(&self.variables).join(".credentials.json")).unwrap_or_default();
        let profile = &state["oauthAccount"];
        let login = &logins["claudeAiOauth"];
        let is_set = |name| self.variables.variable(name).is_some();
        let has_key = is_set("ANTHROPIC_API_KEY")
            || is_set("CLAUDE_CODE_OAUTH_TOKEN")
            || state["primaryApiKey"].is_string();
        // On macOS the login is in the keychain, and only the profile names the plan.
        let plan = login["subscriptionType"].as_str().or(profile["organizationType"].as_str());
        if !has_key && matches!(plan, Some("pro" | "max" | "claude_pro" | "claude_max")) {
            Account::Personal
        } else if has_key || profile.is_object() || login.is_object() {
            Account::Other(profile["organizationUuid"].clone())
        } else {
            Account::Unknown
        }
    }

    /// Has Claude Code fetch the rules, and returns what it has printed.
    fn fetch(&self) -> io::Result<String> {
        let mut output = tempfile::tempfile()?;
        let mut child = Command::new(self.program.as_ref().ok_or(io::ErrorKind::NotFound)?)
            .arg("doctor")
            .env_clear()
            .envs(&self.variables.variables)
            .env("DISABLE_AUTOUPDATER", "1")
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(Stdio::null())
            .spawn()?;
        let began = Instant::now();
        while child.try_wait()?.is_none() {
            if began.elapsed() > TIMEOUT {
                child.kill()?;
            }
            thread::sleep(POLL);
        }
        output.rewind()?;
        io::read_to_string(output)
    }

    /// If the fetch fails, the earlier answer holds, as it does for Claude Code alone.
    fn ask(&self) -> Rules {
        let report = self.fetch().unwrap_or_default();
        if self.has_stored_rules() {
            Rules::Present
        } else if self.has_been_fetched() || report.contains(NOT_APPLICABLE) {
            Rules::Absent
        } else {
            Rules::Unknown
        }
    }

    fn check(&self, account: Account) -> Checked {
        let rules = if account == Account::Personal { Rules::Absent } else { self.ask() };
        Checked { at: Instant::now(), account, credential: None, rules }
    }

    /// Whether a request's credential can belong to the login that these variables and files show. A script around
    /// Claude Code can choose another.
    fn is_own(&self, credential: &Credential<'_>) -> bool {
        let state = settings::read(&state_file(&self.variables)).unwrap_or_default();
        let logins =
            settings::read(&user_folder(&self.variables).join(".credentials.json")).unwrap_or_default();
        let token = &logins["claudeAiOauth"]["accessToken"];
        let is_in_variable = LOGIN_VARIABLES
            .iter()
            .any(|name| self.variables.variable(name).as_deref() == Some(credential.secret));
        let is_stored = *token == credential.secret || state["primaryApiKey"] == credential.secret;
        let may_be_in_keychain = cfg!(target_os = "macos")
            && state["oauthAccount"].is_object()
            && (credential.is_bearer || self.account() != Account::Personal);
        // Claude Code fetches no rules for a helper's key.
        let mut layers = layers(&self.variables, &self.variables.folder, &[]).into_iter().flatten();
        is_in_variable
            || is_stored
            || may_be_in_keychain
            || layers.any(|it| it.settings["apiKeyHelper"].is_string())
    }

    fn rules_of_own_login(&self, credential: Digest) -> Rules {
        let mut latest = self.latest.lock();
        latest.take_if(|checked| {
            let has_other_account =
                checked.credential != Some(credential) && checked.account != self.account();
            checked.at.elapsed() > INTERVAL || checked.rules == Rules::Unknown || has_other_account
        });
        let checked = latest.get_or_insert_with(|| self.check(self.account()));
        checked.credential = Some(credential);
        checked.rules
    }

    /// Asks with this credential alone, in an empty configuration folder.
    fn rules_of_other_login(&self, credential: &Credential<'_>) -> Rules {
        let Ok(folder) = tempfile::tempdir() else { return Rules::Unknown };
        let mut variables = self.variables.clone();
        variables.variables.retain(|name, _| LOGIN_VARIABLES.iter().all(|login| name != login));
        let name = if credential.is_bearer { "CLAUDE_CODE_OAUTH_TOKEN" } else { "ANTHROPIC_API_KEY" };
        variables.variables.insert(name.into(), credential.secret.into());
        variables.variables.insert("CLAUDE_CONFIG_DIR".into(), folder.path().into());
        Self::new(&variables, self.program.as_deref()).ask()
    }
}

impl LoginCheck for RulesCheck {
    fn before_start(self: Arc<Self>) -> Result<(), Error> {
        self.check_stored_rules()?;
        let account = self.account();
        if !matches!(account, Account::Other(_)) {
            return Ok(());
        }
        if self.has_been_fetched() {
            // There were no rules last time. So the host starts at once, and only its first request waits.
            thread::spawn(move || _ = self.latest.lock().get_or_insert_with(|| self.check(account)));
            return Ok(());
        }
        let checked = self.check(account);
        self.check_stored_rules()?;
        if checked.rules == Rules::Unknown {
            return Err(Error(COULD_NOT_ASK.into()));
        }
        *self.latest.lock() = Some(checked);
        Ok(())
    }

    fn before_request(&self, credential: &Credential<'_>) -> Result<(), Error> {
        let hash = Digest::of(credential.secret);
        let was_own = self.latest.lock().as_ref().is_some_and(|checked| checked.credential == Some(hash));
        let is_own = was_own || self.is_own(credential);
        let mut cleared = self.cleared.lock();
        let rules = match cleared.get(&hash) {
            _ if is_own => self.rules_of_own_login(hash),
            Some(at) if at.elapsed() < INTERVAL => return Ok(()),
            _ => self.rules_of_other_login(credential),
        };
        match rules {
            Rules::Absent => {
                cleared.insert(hash, Instant::now());
                Ok(())
            }
            Rules::Present if is_own => Err(Error(
                "your organisation now has rules for Claude Code, which it does not load behind a proxy. \
                 Start `claude` again by itself, and it will run with those rules and without the governor."
                    .into(),
            )),
            Rules::Present => Err(Error(
                "this login's organisation has rules for Claude Code, which it does not load behind a proxy. \
                 Start it without `governor run`, and without the governor's wrapper."
                    .into(),
            )),
            Rules::Unknown => Err(Error(format!(
                "{COULD_NOT_ASK}. Put `claude` on the PATH and try again. If you know that it has none, give \
                 `governor run` the flag `--upstream anthropic=https://api.anthropic.com`."
            ))),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// Whether policy limits hold anything but permissions that are given, and duties that are off.
fn has_limits(mut limits: Value) -> bool {
    if let Some(restrictions) = limits["restrictions"].as_object_mut() {
        restrictions.retain(|name, restriction| match restriction["allowed"].as_bool() {
            Some(true) => !name.starts_with("allow_"),
            Some(false) => !name.starts_with("enforce_"),
            None => true,
        });
    }
    limits.as_object().is_none_or(|fields| !fields.values().all(is_empty))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_limit_that_is_not_known_to_be_off_counts() {
        let with = |name: &str, allowed: bool| json!({"restrictions": {name: {"allowed": allowed}}, "compliance_taints": []});
        assert!(!has_limits(json!({})));
        assert!(!has_limits(with("allow_web_fetch", true)));
        assert!(!has_limits(with("enforce_isolation", false)));
        assert!(has_limits(with("allow_web_fetch", false)));
        assert!(has_limits(with("enforce_isolation", true)));
        assert!(has_limits(with("something_new", true)));
        assert!(has_limits(json!({"compliance_taints": ["hipaa"]})));
    }
}
