//! The rules by example and by property. One test binary, because each more would cost a link.

mod agent;
mod arrival;
mod budget;
mod checker;
mod eviction;
mod instructions;
mod policy;
mod properties;
