//! Running sums of what live sessions have spent, in millionths of a US dollar.

use rusqlite::params;

use crate::{Error, Journal, Writer};

const QUARTER_MS: i64 = 15 * 60 * 1_000;

impl Journal {
    /// What a session has spent, with all those that have used its budget.
    pub fn spent_by(&self, session: &str) -> Result<u64, Error> {
        let sql = "SELECT coalesce(sum(millionths), 0) FROM spending WHERE holder = ?1 OR session = ?1";
        Ok(self.select_one(sql, [session])?.unwrap_or(0))
    }

    /// What all sessions have spent from the start of this quarter of an hour on.
    pub fn spent_since(&self, at: i64) -> Result<u64, Error> {
        let sql = "SELECT coalesce(sum(millionths), 0) FROM spending WHERE quarter >= ?";
        Ok(self.select_one(sql, [at.div_euclid(QUARTER_MS)])?.unwrap_or(0))
    }
}

impl Writer<'_> {
    /// Adds to what `session` has spent from the budget of `holder`.
    pub fn add_spending(&self, at: i64, session: &str, holder: &str, millionths: u64) -> Result<(), Error> {
        let sql = "INSERT INTO spending (quarter, session, holder, millionths) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET millionths = millionths + excluded.millionths";
        self.execute(sql, params![at.div_euclid(QUARTER_MS), session, holder, millionths])
    }
}
