//! The `governor` binary, run as users run it. One test binary, because each more would cost a link.

mod audit;
mod bundles;
mod corpus;
mod damage;
mod debugging;
mod faults;
mod forget;
mod import;
mod instructions;
mod planner;
mod policy;
mod schema;
mod serve;
mod shadow;
mod support;
