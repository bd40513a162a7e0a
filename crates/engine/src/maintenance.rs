//! Keeping a journal in order.

use std::ops::Deref;

use crate::{Engine, Records};

/// Changes to a journal that are no part of a live session: importing, erasing and pruning.
pub struct Maintenance<'a> {
    pub(crate) engine: &'a mut Engine,
}

impl Engine {
    /// The means to import, erase and prune.
    pub fn maintenance(&mut self) -> Maintenance<'_> {
        Maintenance { engine: self }
    }
}

impl Deref for Maintenance<'_> {
    type Target = Records;

    fn deref(&self) -> &Records {
        self.engine
    }
}
