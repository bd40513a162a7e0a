//! AWS credentials, in the form in which one process hands them to another.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Credentials are replaced this long before they expire, as AWS's own libraries do it.
const MARGIN: Duration = Duration::from_secs(5 * 60);

/// It has no `Debug`, so that it cannot end up in a message.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Credentials {
    pub key_id: String,
    pub secret: String,
    pub session_token: Option<String>,
    pub expires: Option<SystemTime>,
}

impl Credentials {
    pub(crate) fn is_fresh(&self) -> bool {
        self.expires.is_none_or(|end| SystemTime::now() + MARGIN < end)
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= SystemTime::now())
    }
}

impl From<aws_credential_types::Credentials> for Credentials {
    fn from(found: aws_credential_types::Credentials) -> Self {
        Self {
            key_id: found.access_key_id().to_owned(),
            secret: found.secret_access_key().to_owned(),
            session_token: found.session_token().map(str::to_owned),
            expires: found.expiry(),
        }
    }
}
