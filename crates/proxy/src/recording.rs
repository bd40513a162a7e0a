//! Questions about the requests that the proxy recorded in one session.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use governor_apis::{Api, Difference, Endpoint, Reader, Reply, Request, api_named};
use governor_core::Timestamp;
use governor_core::input::{Mode, Usage};
use governor_engine::exchange::{Exchanges, Purpose, RecordedExchange, Version};
use governor_engine::{Bundle, Engine, Error};
use governor_hosts::Caller;

use crate::governing::{Arrival, AttemptId, Governor, Job};
use crate::http::capture::Capture;
use crate::intake::{HostRequest, ReadRequest};
use crate::settings::Settings;
use crate::shared::Shared;

/// The recorded requests of one session.
pub struct Recording {
    /// The exchanges as they are stored.
    pub exchanges: Exchanges,
    reader: Reader,
}

/// How a request fails to begin with the one before it.
#[derive(Debug, Clone)]
pub struct RequestChange {
    /// The first difference between the bodies that the provider got.
    pub difference: Difference,
    /// The host's own bodies have no such difference, so it is an edit of the governor's.
    pub is_governors: bool,
}

impl Recording {
    /// The requests in a bundle.
    pub fn new(bundle: Bundle) -> Result<Self, Error> {
        Ok(Self { exchanges: bundle.into_exchanges()?, reader: governor_hosts::request_reader() })
    }

    /// What the provider billed for a request, if it said.
    pub fn usage(&self, recorded: &RecordedExchange) -> Result<Option<Usage>, Error> {
        Ok(Reply::read(api_of(recorded)?, &self.exchanges.reply(recorded)?)
            .as_side_request("")
            .map(|billed| billed.usage))
    }

    /// The request, if its body can be understood.
    pub(crate) fn request(
        &mut self,
        recorded: &RecordedExchange,
        version: Version,
    ) -> Result<Option<Request>, Error> {
        let path = self.exchanges.path(recorded)?;
        let body = self.exchanges.body(recorded.seq, version)?;
        Ok(self.reader.read(api_of(recorded)?, &path, &body).ok())
    }

    /// What keeps the `later` request from beginning with the `earlier` one, if anything does.
    pub fn change(
        &mut self,
        earlier: &RecordedExchange,
        later: &RecordedExchange,
        version: Version,
    ) -> Result<Option<RequestChange>, Error> {
        let mut between = |version| match (self.request(earlier, version)?, self.request(later, version)?) {
            (Some(earlier), Some(later)) => Ok(later.break_in_prefix(&earlier)),
            _ => Err(Error::BadInput(
                "one of the two bodies was not understood, so they cannot be compared".into(),
            )),
        };
        let by_host = between(Version::Original)?;
        let found = between(version)?;
        Ok(found.map(|difference| RequestChange {
            is_governors: by_host.is_none_or(|own| own.section > difference.section),
            difference,
        }))
    }

    /// The body that the policy of `engine` would have sent for a request, had the model given the recorded replies.
    pub fn body_under(
        &mut self,
        wanted: &RecordedExchange,
        engine: Engine,
        had_recall: bool,
    ) -> Result<String, Error> {
        let clock = Arc::new(AtomicI64::new(0));
        let now = clock.clone();
        let settings =
            Settings::new(Mode::Govern, move || Timestamp(now.load(Ordering::Relaxed)), Arc::new(drop));
        let shared = Shared::new(Settings { has_recall: had_recall, ..settings });
        let mut governor = Governor::new(self.exchanges.session().clone(), engine, shared.into());
        let mut turns: Vec<_> =
            self.exchanges.turns().filter(|recorded| recorded.seq < wanted.seq).cloned().collect();
        turns.push(wanted.clone());
        let mut sent = Default::default();
        for recorded in &turns {
            let details = &recorded.exchange.details;
            let caller = Caller {
                host: "proxy",
                session: Some(self.exchanges.session().clone()),
                is_side_request: details.purpose == Purpose::Side,
                defers_tools: true,
                // The credential was not recorded, so nothing shows that the governor could have asked for caching.
                login: governor_hosts::Login::Subscription,
                ..Caller::default()
            };
            let body = bytes::Bytes::from(self.exchanges.body(recorded.seq, Version::Original)?);
            let path = self.exchanges.path(recorded)?.to_string();
            let request = HostRequest {
                seller: None,
                is_for_cloud: false,
                is_for_azure: false,
                api: api_of(recorded)?,
                endpoint: Endpoint::Generate,
                upstream: String::new(),
                path,
                headers: Default::default(),
                body: Some(body.clone()),
                origin: None,
            };
            let capture =
                Capture::of_recorded(details.status, &self.exchanges.reply(recorded)?, !details.cut);
            clock.store(recorded.at.0.saturating_sub_unsigned(details.total_ms), Ordering::Relaxed);
            let read = ReadRequest { caller, ..request.read(&mut governor.reader) };
            let attempt = AttemptId(recorded.seq);
            let sending =
                governor.work(Job::Prepare { attempt, request: Arrival::Read(read.into()), capture });
            clock.store(recorded.at.0, Ordering::Relaxed);
            governor.work(Job::Finish(attempt));
            sent = sending.and_then(|sending| sending.edited).unwrap_or(body);
        }
        Ok(String::from_utf8_lossy(&sent).into_owned())
    }
}

fn api_of(recorded: &RecordedExchange) -> Result<&'static dyn Api, Error> {
    let name = &recorded.exchange.details.api;
    api_named(name)
        .ok_or_else(|| Error::BadInput(format!("this governor does not know the API {name:?}: upgrade it")))
}
