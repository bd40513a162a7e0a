//! Reading the profiles in AWS's files, without looking up any credentials.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;

use aws_config::profile::{self, Profile, ProfileSet};
use aws_types::os_shim_internal::{Env, Fs};

use crate::Error;

/// The profiles that an agent has.
pub struct Profiles(ProfileSet);

impl Profiles {
    /// Those of an agent with these variables.
    pub fn read(variables: &BTreeMap<OsString, OsString>) -> Result<Self, Error> {
        let texts = variables
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?.to_owned(), value.to_str()?.to_owned())));
        let variables = Env::from(texts.collect::<HashMap<_, _>>());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .map_err(|error| Error(error.to_string()))?;
        // The error's own text would quote the line, which may hold a key.
        let profiles = runtime.block_on(profile::load(&Fs::real(), &variables, &Default::default(), None));
        profiles.map(Self).map_err(|_| Error("AWS's files of profiles cannot be read".into()))
    }

    /// A setting of the profile that the variables choose.
    pub fn chosen_setting(&self, name: &str) -> Option<&str> {
        self.0.get(name)
    }

    /// Whether any profile has this setting.
    pub fn any_has(&self, name: &str) -> bool {
        self.all().any(|profile| profile.get(name).is_some())
    }

    /// A profile with another role in the account of the chosen one. Their temporary keys look alike.
    pub fn lookalike(&self) -> Option<&str> {
        let (account, role) = role_of(self.0.get_profile(self.0.selected_profile())?)?;
        let is_alike =
            |other: &&Profile| role_of(other).is_some_and(|other| other.0 == account && other.1 != role);
        self.all().find(is_alike).map(Profile::name)
    }

    fn all(&self) -> impl Iterator<Item = &Profile> {
        self.0.profiles().filter_map(|name| self.0.get_profile(name))
    }
}

/// The account and the role that a profile gets its keys for.
fn role_of(profile: &Profile) -> Option<(&str, &str)> {
    match profile.get("role_arn") {
        Some(role) => Some((role.split(':').nth(4)?, role)),
        None => profile.get("sso_account_id").zip(profile.get("sso_role_name")),
    }
}
