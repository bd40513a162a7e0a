//! The rules by example and by property. One test binary, because each more would cost a link.

mod agent;
mod arrival;
mod budget;
mod cache;
mod calls;
mod checker;
mod condensing;
mod eviction;
mod instructions;
mod library;
mod markers;
mod outline;
mod policy;
mod properties;
mod troubles;
mod wire;
