//! Connects three pure reducers to a session: project instructions, the compaction planner and shadow manifests.

pub mod instructions;
pub mod planning;
pub(crate) mod shadow;
