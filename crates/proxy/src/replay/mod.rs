//! Answering an agent from a recording, to its end or up to a request from which the provider takes over.

mod continuation;
mod differences;
mod likeness;
mod masks;
mod matching;
mod names;
mod options;
mod player;
mod renamed;
mod script;
mod server;

use std::sync::Arc;

use governor_engine::exchange::Circumstances;
use governor_engine::{Bundle, Error};
use parking_lot::Mutex;

pub use self::options::{ReplayOptions, Verdict};
use self::player::Player;
pub use self::server::ReplayServer;
pub(crate) use self::server::Served;

/// The recordings of a session and its sub-agents, and how far an agent has got through them.
#[derive(Clone)]
pub struct Replay(Arc<Mutex<Player>>);

impl Replay {
    /// A replay of the first of these bundles. It fails if that has too few requests, or if their text was forgotten.
    pub fn new(bundles: &[Bundle], options: ReplayOptions) -> Result<Self, Error> {
        Ok(Self(Arc::new(Mutex::new(Player::new(bundles, options)?))))
    }

    /// How the recording began.
    pub fn circumstances(&self) -> Circumstances {
        self.0.lock().circumstances().clone()
    }

    /// How the replay has gone so far.
    pub fn verdict(&self) -> Verdict {
        self.0.lock().verdict()
    }
}
