//! The `governor` binary, run as users run it. One test binary, because each more would cost a link.

mod audit;
mod bundles;
mod corpus;
mod damage;
mod debugging;
mod docs;
mod faults;
mod forget;
mod formats;
mod hook;
mod import;
mod install;
mod instructions;
mod planner;
mod policy;
mod schema;
mod serve;
mod shadow;
mod shrink;
mod support;
