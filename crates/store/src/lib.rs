//! The SQLite journal: chained events, compressed texts and snapshots.
