//! Deciding whether a request may be signed, and signing it.

use std::time::SystemTime;

use hyper::header::{AUTHORIZATION, HOST, HeaderValue, USER_AGENT};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Version};
use parking_lot::Mutex;

use crate::Error;
use crate::credentials::Credentials;
use crate::identity::{AgentKey, Identity, Surroundings};
use crate::sender::is_in_own_session;
use crate::signature::{BODY_HASH, DATE, Message, SESSION_TOKEN, Scope, Signature};

const STRANGER: &str = "it is not from the program that the governor has started";

/// Signs the requests of one run.
pub struct Signer {
    /// The services that it signs for.
    services: &'static [&'static str],
    secret: String,
    agent: Agent,
    identity: Mutex<Identity>,
}

/// What kind of program the agent is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    /// A coding agent that keeps the secret to itself.
    Discreet,
    /// A coding agent whose secret others can learn, from its arguments or from the commands that it runs.
    Exposed,
    /// Any other program. Its code may choose credentials of its own.
    Unknown,
}

/// A request as it has reached the proxy.
pub struct Incoming<'a> {
    /// Its method, path and headers.
    pub head: &'a Parts,
    /// Its body.
    pub body: &'a [u8],
    /// The secret in its path, if there is one.
    pub secret: Option<&'a str>,
    /// The region that it goes to.
    pub region: &'a str,
}

/// The right to sign one request, in each of its forms.
pub struct Permit {
    credentials: Credentials,
    region: String,
    service: &'static str,
}

impl Signer {
    /// A signer for an agent that signs its own requests, and has [`Signer::secret`] in its base URL.
    pub fn new(services: &'static [&'static str], agent: Agent, surroundings: Surroundings) -> Self {
        let secret = uuid::Uuid::new_v4().simple().to_string();
        Self { services, secret, agent, identity: Identity::new(surroundings).into() }
    }

    /// What only the agent of this run is told.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// Checks that there are credentials. It can take seconds.
    pub fn check(&self, region: &str) -> Result<(), Error> {
        self.identity.lock().check(region)
    }

    /// Allows a request to be signed, if it is the agent's and its identity is known. It can take seconds.
    pub fn permit(&self, request: &Incoming<'_>) -> Result<Permit, Error> {
        let signature =
            if request.secret == Some(&self.secret) { Signature::of(&request.head.headers) } else { None };
        let signature = signature.ok_or_else(|| Error(STRANGER.into()))?;
        let service = self.services.iter().find(|service| signature.service == **service);
        let service = service.ok_or_else(|| Error("it is for another service".into()))?;
        let credentials = self.credentials_behind(&signature, request)?;
        Ok(Permit { credentials, region: request.region.to_owned(), service })
    }

    /// Notes that AWS has rejected a signature. The user may have logged in again since.
    pub fn note_rejection(&self) {
        // The lock is held only for a look-up, which brings new credentials anyway.
        if let Some(mut identity) = self.identity.try_lock() {
            identity.note_rejection();
        }
    }

    fn credentials_behind(
        &self,
        signature: &Signature<'_>,
        request: &Incoming<'_>,
    ) -> Result<Credentials, Error> {
        let Parts { method, uri, headers, extensions, version, .. } = request.head;
        let is_in_session = || extensions.get().copied().is_some_and(is_in_own_session);
        let url = format!("http://{}{uri}", text_of(headers.get(HOST)));
        let message = Message { method: method.as_str(), url: &url, headers, body: request.body };
        let key = AgentKey {
            id: signature.key_id,
            session_token: headers.get(SESSION_TOKEN).and_then(|token| token.to_str().ok()),
            is_made_with: &|credentials| match *version {
                // Such a signature covers `:authority`, which AWS's library cannot check.
                Version::HTTP_2 => self.agent != Agent::Exposed || is_in_session(),
                _ => signature.is_valid(&message, credentials),
            },
            may_be_issued: &|| match self.agent {
                Agent::Discreet => true,
                Agent::Exposed => is_in_session(),
                Agent::Unknown => !has_credentials_from_code(headers),
            },
        };
        self.identity.lock().credentials(request.region, &key)
    }
}

/// AWS's SDKs list the features that a call has used, as in `m/Z,e`. The letter `e` stands for keys that were given in code.
fn has_credentials_from_code(headers: &HeaderMap) -> bool {
    let features = text_of(headers.get(USER_AGENT)).split(' ').find_map(|word| word.strip_prefix("m/"));
    features.is_some_and(|features| features.split(',').any(|feature| feature == "e"))
}

fn text_of(header: Option<&HeaderValue>) -> &str {
    header.and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl Permit {
    /// Puts a new signature in place of the agent's own login.
    pub fn sign(&self, method: &str, url: &str, headers: &mut HeaderMap, body: &[u8]) -> Result<(), Error> {
        let had_body_hash = headers.remove(BODY_HASH).is_some();
        for name in [AUTHORIZATION.as_str(), DATE, SESSION_TOKEN] {
            headers.remove(name);
        }
        let scope = Scope { credentials: &self.credentials, region: &self.region, service: self.service };
        // Some of AWS's servers drop other headers before they check the signature.
        let is_signed = |name: &str| name.starts_with("x-amz") || name == "content-type";
        let (added, _) = scope.sign(
            &Message { method, url, headers, body },
            SystemTime::now(),
            is_signed,
            had_body_hash,
        )?;
        for header in added.into_parts().0 {
            let value = HeaderValue::from_str(header.value())
                .map_err(|_| Error("its credentials are not valid".into()))?;
            headers.insert(header.name(), value);
        }
        Ok(())
    }

    /// The texts of its credentials, which an error of AWS's may quote.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let Credentials { key_id, secret, session_token, .. } = &self.credentials;
        [key_id, secret].into_iter().chain(session_token).map(String::as_str)
    }
}
