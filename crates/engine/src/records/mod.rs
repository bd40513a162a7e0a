//! What the journal holds: listing it, reading it, copying it, checking it and erasing it.

pub(crate) mod bundle;
pub(crate) mod copies;
pub mod exchange;
pub(crate) mod forget;
pub(crate) mod history;
pub(crate) mod listing;
pub(crate) mod masking;
pub(crate) mod pending;
pub(crate) mod replay;
pub(crate) mod retention;
pub(crate) mod rollup;
pub(crate) mod shrink;
