//! Questions over a journal: what it cost, why, and what to change. Nothing here prints, or writes anything but a cache.
//!
//! A [`Ledger`] counts each request once, however many sessions hold a copy of it, and a [`PriceList`] prices it.
//!
//! ```
//! use governor_audit::{GroupBy, Ledger, PriceList, TimeZone};
//! use governor_core::input::{Message, Role, Usage};
//! use governor_core::Timestamp;
//! use governor_engine::Engine;
//!
//! let mut engine = Engine::in_memory()?;
//! let mut reply = Message::new(Role::Assistant, "Done.");
//! reply.model = Some("claude-sonnet-4-5".into());
//! reply.usage = Some(Usage::new(100_000, 1_000, 0, 0));
//! engine.handle(&"s1".into(), Timestamp(1_780_000_000_000), reply)?;
//!
//! let rows = Ledger::load(&engine, &engine.sessions()?)?.group(&[GroupBy::Day], &PriceList::default(), &TimeZone::utc());
//! assert_eq!(rows[0].key(GroupBy::Day), Some("2026-05-28"));
//! assert_eq!(rows[0].total.usd.map(f64::from), Some(0.315));
//! # Ok::<(), governor_engine::Error>(())
//! ```
//!
//! The figures of a single session come from [`session`].

mod auditor;
mod bill;
mod budget_stops;
mod calendar;
mod compaction;
mod comparison;
pub mod describe;
mod disagreement;
mod explain;
mod filter;
mod findings;
mod groups;
mod holdout;
mod host_totals;
pub mod labels;
mod ledger;
pub mod listing;
mod naming;
mod prices;
mod projects;
mod prompt_words;
mod report;
mod search;
pub mod session;
mod session_report;
pub mod statistics;
mod status;
mod stored_rows;
pub mod story;
pub mod summary;
mod title;
mod total;

pub use auditor::{Auditor, PolicyChoice};
pub use bill::SessionBill;
pub use calendar::{DateError, TimeZone};
pub use comparison::{Comparison, PolicyResult, SessionComparison, Spread};
pub use disagreement::Disagreement;
pub use explain::{Explanation, explain};
pub use filter::Filter;
pub use findings::{Finding, FindingKind};
pub use groups::{Group, GroupBy};
pub use holdout::{Measure, PolicyGroup, policy_groups};
pub use ledger::Ledger;
pub use naming::Namer;
pub use prices::PriceList;
pub use projects::of_worktrees as projects_of_worktrees;
pub use prompt_words::PromptWords;
pub use report::Report;
pub use search::{Hit, HitKind, Pattern, Removal, Scope, search};
pub use session_report::SessionReport;
pub use status::Status;
pub use stored_rows::NewRows;
pub use title::title;
pub use total::Total;
