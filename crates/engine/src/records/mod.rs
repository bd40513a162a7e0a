//! What the journal holds: listing it, reading it, copying it, checking it and erasing it.

pub(crate) mod builder;
pub(crate) mod bundle;
pub(crate) mod copies;
pub mod exchange;
pub(crate) mod forget;
pub(crate) mod history;
mod holdings;
pub(crate) mod listing;
pub(crate) mod masking;
pub(crate) mod pending;
pub(crate) mod replay;
pub(crate) mod request_events;
pub(crate) mod retention;
pub(crate) mod rollup;
pub(crate) mod shrink;

use governor_models::Catalogue;
use governor_store::Journal;

/// A journal, for reading what it holds.
pub struct Records {
    pub(crate) journal: Journal,
    pub(crate) catalogue: Catalogue,
}

impl Records {
    /// The catalogue in which models are looked up.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// The journal, for the crates that keep an index or a cache in it.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }
}
