//! Compaction runs, and the borrowing of fallback models for them.
