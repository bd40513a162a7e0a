//! Refusing the requests of a login that turns out, while its host runs, to be one that must not be governed.

use std::sync::Arc;

use governor_hosts::{Credential, LoginCheck, profile_of};
use hyper::StatusCode;
use hyper::header::AUTHORIZATION;
use hyper::http::request::Parts;

use crate::http::server::{Response, refusal};
use crate::intake::caller_of;
use crate::settings::Settings;

pub(crate) struct Logins {
    checks: Vec<(&'static str, Arc<dyn LoginCheck>)>,
}

impl Logins {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self { checks: settings.login_checks.clone() }
    }

    /// The answer to a request that must not be sent.
    pub(crate) async fn refuse(&self, head: &Parts) -> Option<Response> {
        if self.checks.is_empty() {
            return None;
        }
        let host = caller_of(&head.headers, true).host;
        let check = self.checks.iter().find(|(name, _)| *name == host)?.1.clone();
        let header =
            head.headers.get(AUTHORIZATION).or(head.headers.get("x-api-key"))?.to_str().ok()?.to_owned();
        let run_check = move || {
            let token = header.strip_prefix("Bearer ");
            check.before_request(&Credential { secret: token.unwrap_or(&header), is_bearer: token.is_some() })
        };
        let checked = tokio::task::spawn_blocking(run_check).await;
        let reason = checked.ok()?.err()?;
        let status = StatusCode::from_u16(profile_of(host).refusal_status).unwrap_or(StatusCode::BAD_REQUEST);
        Some(refusal(head, status, &reason.to_string()))
    }
}
