//! Keeping the credentials of the identity that an agent uses. They are only ever in memory.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::Error;
use crate::credentials::Credentials;

/// The hidden command of the governor that calls [`look_up`](crate::look_up).
pub const LOOKUP_COMMAND: &str = "aws-credentials";

const OTHER_IDENTITY: &str = "it is signed with other credentials than those that the governor finds";
const HINT: &str =
    "Choose them with AWS_PROFILE or AWS_ACCESS_KEY_ID, or run the program without the governor";

/// Where an agent looks for its credentials.
pub struct Surroundings {
    /// The governor's own executable.
    pub program: PathBuf,
    /// The agent's folder.
    pub folder: PathBuf,
    /// Its variables, with those from its settings.
    pub variables: BTreeMap<OsString, OsString>,
}

pub(crate) struct Identity {
    surroundings: Surroundings,
    /// Each key that has been found. A request that is signed with one of them goes out with the same.
    found: Vec<Credentials>,
    /// It is there once the agent's source has proved to give each caller another key.
    issuer: Option<Issuer>,
}

/// A source such as a single sign-on or a role. The agent's keys from it are never found, so another stands in for them.
struct Issuer {
    stand_in: Credentials,
    was_rejected: bool,
    /// How all of its keys begin, if they begin alike.
    account: Option<String>,
    /// The session tokens of the agent's keys. Unlike the id of a key, a token is secret.
    agent_tokens: HashSet<String>,
}

/// The key with which an agent has signed.
pub(crate) struct AgentKey<'a> {
    pub id: &'a str,
    pub session_token: Option<&'a str>,
    /// Whether the request's signature was made with these credentials.
    pub is_made_with: &'a dyn Fn(&Credentials) -> bool,
    /// Whether the request comes from the agent, and the agent's own code has not chosen the key.
    pub may_be_issued: &'a dyn Fn() -> bool,
}

impl Identity {
    pub(crate) fn new(surroundings: Surroundings) -> Self {
        Self { surroundings, found: Vec::new(), issuer: None }
    }

    /// Checks that there are credentials.
    pub(crate) fn check(&mut self, region: &str) -> Result<(), Error> {
        self.look_up(region, None).map(drop)
    }

    /// The credentials to sign with for an agent. It fails if they would be those of another identity.
    pub(crate) fn credentials(&mut self, region: &str, key: &AgentKey<'_>) -> Result<Credentials, Error> {
        if let Some(same) =
            self.found.iter().rfind(|found| found.key_id == key.id && (key.is_made_with)(found))
        {
            return Ok(same.clone());
        }
        let other_identity = || Error(format!("{OTHER_IDENTITY}. {HINT}"));
        if let Some((issuer, token)) = self.issuer.as_mut().zip(key.session_token) {
            let is_of_account = issuer.account.as_ref().is_none_or(|start| key.id.starts_with(start));
            if issuer.agent_tokens.contains(token) || (is_of_account && (key.may_be_issued)()) {
                issuer.agent_tokens.insert(token.to_owned());
                return self.stand_in(region, key.id);
            }
        }
        let first =
            self.look_up(region, Some(key.id)).map_err(|problem| Error(format!("{problem}. {HINT}")))?;
        if first.key_id == key.id {
            return if (key.is_made_with)(&first) {
                Ok(first)
            } else {
                Err(Error("its own signature is wrong".into()))
            };
        }
        if self.issuer.is_some() || key.session_token.is_none() || !(key.may_be_issued)() {
            return Err(other_identity());
        }
        // Any source but an issuer would have given the agent this key too.
        let second = self.look_up(region, Some(key.id))?;
        if second.key_id == first.key_id {
            return Err(other_identity());
        }
        let account = common_account(&first.key_id, &second.key_id);
        self.issuer =
            Some(Issuer { stand_in: second, was_rejected: false, account, agent_tokens: HashSet::new() });
        self.credentials(region, key)
    }

    /// Notes that AWS has rejected a request. The user may have logged in again since.
    pub(crate) fn note_rejection(&mut self) {
        if let Some(issuer) = &mut self.issuer {
            issuer.was_rejected = true;
        }
    }

    fn stand_in(&mut self, region: &str, key_id: &str) -> Result<Credentials, Error> {
        let is_due =
            self.issuer.as_ref().is_some_and(|issuer| issuer.was_rejected || !issuer.stand_in.is_fresh());
        let renewed = is_due.then(|| self.look_up(region, Some(key_id)));
        let issuer = self.issuer.as_mut().expect("only an issuer has a stand-in");
        issuer.was_rejected = false;
        match renewed {
            Some(Ok(credentials)) => issuer.stand_in = credentials,
            // A key outlasts the login that it was issued for.
            Some(Err(problem)) if issuer.stand_in.has_expired() => return Err(problem),
            _ => {}
        }
        Ok(issuer.stand_in.clone())
    }

    /// It takes a process of its own, because AWS's library and a credential process must see the agent's variables.
    fn look_up(&mut self, region: &str, key_id: Option<&str>) -> Result<Credentials, Error> {
        let Surroundings { program, folder, variables } = &self.surroundings;
        let not_found = |reason: &dyn std::fmt::Display| {
            Error(format!(
                "no credentials for AWS can be found ({reason}). If your login has expired, run `aws sso login`"
            ))
        };
        let output = Command::new(program)
            .args([LOOKUP_COMMAND, "--", region])
            .args(key_id)
            .env_clear()
            .envs(variables)
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| not_found(&error))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let reason = complaint.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let credentials: Credentials =
            serde_json::from_slice(&output.stdout).map_err(|_| not_found(&reason))?;
        self.found.retain(|earlier| earlier.key_id != credentials.key_id);
        self.found.push(credentials.clone());
        Ok(credentials)
    }
}

/// The keys of one account begin alike. AWS does not promise that, so it counts only if these two do.
fn common_account(one: &str, other: &str) -> Option<String> {
    const ACCOUNT_LENGTH: usize = 12;
    one.get(..ACCOUNT_LENGTH).filter(|start| other.starts_with(start)).map(str::to_owned)
}
