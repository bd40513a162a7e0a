//! Finding credentials with AWS's library, which reads this process's own variables.

use std::time::Duration;
use std::{env, iter};

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::profile::{self, ProfileFileCredentialsProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_types::os_shim_internal::{Env, Fs};

use crate::Error;
use crate::credentials::Credentials;
use crate::http_client::HttpClient;

/// A credential process may wait for the user to touch a key.
const TIME_LIMIT: Duration = Duration::from_secs(90);

/// The credentials that have `key_id`, or else those that an agent would find here, as JSON.
pub fn look_up(region: &str, key_id: Option<&str>) -> Result<String, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error(error.to_string()))?;
    let found = runtime.block_on(async { tokio::time::timeout(TIME_LIMIT, find(region, key_id)).await });
    let found =
        found.map_err(|_| Error("their source gave no answer".into()))?.map_err(|error| describe(&error))?;
    serde_json::to_string(&Credentials::from(found)).map_err(|error| Error(error.to_string()))
}

async fn find(
    region: &str,
    key_id: Option<&str>,
) -> Result<aws_credential_types::Credentials, CredentialsError> {
    let region = Region::new(region.to_owned());
    let configuration = ProviderConfig::without_region()
        .with_region(Some(region.clone()))
        .with_http_client(HttpClient)
        .with_behavior_version(Some(BehaviorVersion::latest()));
    match profile_for(key_id).await {
        Some(name) => {
            let provider =
                ProfileFileCredentialsProvider::builder().configure(&configuration).profile_name(name);
            provider.build().provide_credentials().await
        }
        None => {
            let chain = DefaultCredentialsChain::builder().configure(configuration).region(region);
            chain.build().await.provide_credentials().await
        }
    }
}

/// The profile of an agent that signs with `key_id`, if it has passed over the key in its variables. A program can name
/// any profile, and the SDK for JavaScript prefers `AWS_PROFILE` to that key.
async fn profile_for(key_id: Option<&str>) -> Option<String> {
    let key_id = key_id.filter(|key_id| env::var("AWS_ACCESS_KEY_ID").ok().as_deref() != Some(key_id))?;
    let profiles = profile::load(&Fs::real(), &Env::real(), &Default::default(), None).await.ok()?;
    let has_key =
        |name: &&str| profiles.get_profile(name).and_then(|it| it.get("aws_access_key_id")) == Some(key_id);
    let chosen = env::var("AWS_PROFILE").ok().filter(|name| !name.is_empty());
    profiles.profiles().find(has_key).map(str::to_owned).or(chosen)
}

/// Only the first line of the first cause is shown. The rest may quote a file or the output of a credential process.
fn describe(error: &CredentialsError) -> Error {
    let causes = iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let reason = causes.take(2).last().map(ToString::to_string).unwrap_or_default();
    Error(reason.split(['\n', ':']).next().unwrap_or_default().trim_end_matches('.').to_owned())
}
