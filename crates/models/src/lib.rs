//! The one catalogue of models, for the rules and the reports alike.
//!
//! It knows each model's list prices, its window, how long its prompt cache lives, and whether its reasoning is
//! bound to the text before it. The prices and windows are data (`data/list.tsv`), the rest follows from a model's
//! family and version (`family.rs`), and a user's file can add to both. This crate reads no file itself.
//!
//! ```
//! use governor_core::{Timestamp, input::Usage};
//! use governor_models::Catalogue;
//!
//! let catalogue = Catalogue::default().with_file("[my-model]\nusdPerMillion = 2\nbindsReasoning = false")?;
//! assert!(!catalogue.profile("my-model-1.5").binds_reasoning);
//! assert!(catalogue.profile("a-model-that-nobody-knows").binds_reasoning);
//!
//! let usage = Usage::new(1_000_000, 0, 0, 0);
//! assert_eq!(catalogue.model("my-model-1.5").usd(Timestamp(0), &usage), Some(2.0));
//! # Ok::<(), governor_models::FileError>(())
//! ```

mod catalogue;
mod family;
mod file;
mod list;
mod listing;
mod model;
mod name;

pub use catalogue::Catalogue;
pub use file::{FileError, ModelSettings, SettingsTable};
pub use model::Model;
