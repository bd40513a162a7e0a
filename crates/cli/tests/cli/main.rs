//! The `governor` binary, run as users run it. One test binary, because each more would cost a link.

mod audit;
mod bundles;
mod corpus;
mod damage;
mod debugging;
mod faults;
mod forget;
mod import;
mod policy;
mod serve;
mod support;
