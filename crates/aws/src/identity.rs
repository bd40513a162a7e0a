//! Keeping the credentials of the identity that an agent uses. They are only ever in memory.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::Error;
use crate::credentials::Credentials;

/// The hidden command of the governor that calls [`look_up`](crate::look_up).
pub const LOOKUP_COMMAND: &str = "aws-credentials";

const OTHER_IDENTITY: &str = "it is signed with other credentials than those that the governor finds. Choose them with \
    AWS_PROFILE or AWS_ACCESS_KEY_ID, or run the program without the governor";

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
    /// All that have been found, the latest last. An agent may still sign with earlier ones.
    found: Vec<Credentials>,
    /// The agent's keys from a source that gives each caller another.
    issued_to_agent: HashSet<String>,
}

/// The key with which an agent has signed.
#[derive(Clone, Copy)]
pub(crate) struct AgentKey<'a> {
    pub id: &'a str,
    /// Whether it is temporary, comes from the agent, and was not chosen by the agent's own code.
    pub may_be_issued: &'a dyn Fn() -> bool,
}

impl Identity {
    pub(crate) fn new(surroundings: Surroundings) -> Self {
        Self { surroundings, found: Vec::new(), issued_to_agent: HashSet::new() }
    }

    /// The credentials with this key, if they have been found.
    pub(crate) fn with_key(&self, id: &str) -> Option<&Credentials> {
        self.found.iter().rfind(|credentials| credentials.key_id == id)
    }

    /// The credentials to sign with for an agent. It fails if they would be those of another identity.
    pub(crate) fn credentials(
        &mut self,
        region: &str,
        key: Option<AgentKey<'_>>,
    ) -> Result<Credentials, Error> {
        let Some(key) = key else { return self.latest(region, None) };
        match self.with_key(key.id) {
            Some(same) if same.is_fresh() => return Ok(same.clone()),
            Some(_) => return self.latest(region, Some(key.id)),
            None if self.issued_to_agent.contains(key.id) => return self.latest(region, Some(key.id)),
            None => {}
        }
        let first = self.look_up(region, Some(key.id))?;
        if first.key_id == key.id {
            return Ok(first);
        }
        if !(key.may_be_issued)() {
            return Err(Error(OTHER_IDENTITY.into()));
        }
        // A single sign-on or a role gives a new key at each call. Any other source would have given the agent this one.
        let second = self.look_up(region, Some(key.id))?;
        if second.key_id == first.key_id || is_of_other_account(key.id, [&first.key_id, &second.key_id]) {
            return Err(Error(OTHER_IDENTITY.into()));
        }
        self.issued_to_agent.insert(key.id.to_owned());
        Ok(second)
    }

    /// Has the latest credentials looked up again, because AWS has rejected them.
    pub(crate) fn expire(&mut self) {
        self.found.iter_mut().for_each(|credentials| credentials.expires = Some(std::time::UNIX_EPOCH));
    }

    fn latest(&mut self, region: &str, key_id: Option<&str>) -> Result<Credentials, Error> {
        match self.found.last().filter(|credentials| credentials.is_fresh()) {
            Some(fresh) => Ok(fresh.clone()),
            None => self.look_up(region, key_id),
        }
    }

    /// It takes a process of its own, because AWS's library and a credential process must see the agent's variables.
    fn look_up(&mut self, region: &str, key_id: Option<&str>) -> Result<Credentials, Error> {
        let Surroundings { program, folder, variables } = &self.surroundings;
        let not_found =
            |reason: &dyn std::fmt::Display| Error(format!("no credentials for AWS can be found: {reason}"));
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

/// The keys of one account begin alike. AWS does not promise that, so it counts only if the two `known` keys do.
fn is_of_other_account(key_id: &str, known: [&str; 2]) -> bool {
    const ACCOUNT_LENGTH: usize = 12;
    let [first, second] = known.map(|id| id.get(..ACCOUNT_LENGTH));
    first == second && key_id.get(..ACCOUNT_LENGTH) != first
}
