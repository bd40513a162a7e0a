//! The real scheduler, with no socket, in a process that can be killed or held up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use governor_core::SessionId;
use governor_engine::Engine;
use hyper::HeaderMap;
use parking_lot::Mutex;

use super::provider::Response;
use crate::Settings;
use crate::exchange::Sending;
use crate::governing::{AttemptId, Job};
use crate::http::capture::Capture;
use crate::intake::HostRequest;
use crate::scheduling::{Scheduler, Upstream};

/// No governor is this slow, so a request is late only when a test says so.
const DEADLINE: Duration = Duration::from_secs(600);

pub(super) struct TestProxy {
    scheduler: Scheduler,
    /// While this is held, no request is governed.
    brake: Arc<Mutex<()>>,
    pub is_killed: Arc<AtomicBool>,
}

impl TestProxy {
    pub(super) fn start(engine: Engine, mut settings: Settings) -> Self {
        let brake = Arc::<Mutex<()>>::default();
        let is_killed = Arc::<AtomicBool>::default();
        let shared_brake = brake.clone();
        settings.on_turn = Arc::new(move |_| drop(shared_brake.lock()));
        // Every write to the journal needs the time, so a killed proxy writes nothing more.
        let killed = is_killed.clone();
        let now = settings.now;
        settings.now = Arc::new(move || {
            if killed.load(Ordering::Relaxed) {
                std::panic::resume_unwind(Box::new("killed"));
            }
            now()
        });
        settings.deadline = DEADLINE;
        Self { scheduler: Scheduler::new(engine, settings), brake, is_killed }
    }

    /// Has a request of this session governed, answered and journaled. Returns the number of the response that the host
    /// gets, counted from 0.
    pub(super) fn exchange(
        &self,
        session: &str,
        request: HostRequest,
        is_late: bool,
        provider: impl FnMut(Bytes) -> Response + Send,
    ) -> usize {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let session = SessionId::from(session);
        let wait_for_thread = || self.scheduler.ask(&session, Job::Cancel(AttemptId(u64::MAX)), DEADLINE);
        runtime.block_on(async {
            wait_for_thread().await;
            let brake = is_late.then(|| self.brake.lock());
            if is_late {
                // A paused clock jumps to the next deadline.
                tokio::time::pause();
            }
            let original = request.body.clone().unwrap();
            let upstream = ScriptedUpstream { original, provider: Mutex::new((provider, 0)) };
            let number = self.scheduler.exchange(request, &upstream).await.reply.number;
            drop(brake);
            if is_late {
                tokio::time::resume();
            }
            wait_for_thread().await;
            number
        })
    }
}

impl Drop for TestProxy {
    fn drop(&mut self) {
        self.scheduler.stop();
    }
}

struct ScriptedUpstream<P> {
    original: Bytes,
    /// With the number of responses so far.
    provider: Mutex<(P, usize)>,
}

struct Answer {
    number: usize,
    has_failed: bool,
}

impl<P: FnMut(Bytes) -> Response + Send> Upstream for ScriptedUpstream<P> {
    type Reply = Answer;

    fn new_capture(&self) -> Capture {
        Capture::new(Default::default())
    }

    async fn send(&self, sending: &Sending, capture: Capture) -> Answer {
        let (provider, responses) = &mut *self.provider.lock();
        assert_eq!(sending.refusal, None, "these tests set no budget");
        let response = provider(sending.edited.clone().unwrap_or(self.original.clone()));
        capture.begin(response.status, &HeaderMap::new());
        capture.extend(response.body.as_bytes(), true);
        *responses += 1;
        Answer { number: *responses - 1, has_failed: response.is_failure }
    }

    async fn has_failed(&self, reply: &mut Answer) -> bool {
        reply.has_failed
    }
}

pub(super) fn to_anthropic(body: String, headers: &[(&str, &str)]) -> HostRequest {
    let (api, endpoint) = governor_apis::api_for_path("/v1/messages").unwrap();
    let headers =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    HostRequest {
        origin: None,
        seller: None,
        is_for_cloud: false,
        is_for_azure: false,
        api,
        endpoint,
        upstream: "anthropic".into(),
        path: "/v1/messages".into(),
        headers,
        body: Some(body.into()),
    }
}
