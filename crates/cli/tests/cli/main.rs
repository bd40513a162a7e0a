//! The `governor` binary, run as users run it. One test binary, because each more would cost a link.

mod audit;
mod bundles;
mod condensing;
mod corpus;
mod costs;
mod counting;
mod damage;
mod debugging;
mod docs;
mod faults;
mod findings;
mod forget;
mod formats;
mod hook;
mod import;
mod install;
mod instructions;
mod made_up;
mod planner;
mod policy;
mod schema;
mod search;
mod serve;
mod shadow;
mod shrink;
mod support;
