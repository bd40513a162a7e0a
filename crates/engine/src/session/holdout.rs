//! Choosing the sessions that are only observed, so that the others can be compared with them.

use governor_core::fact::Setup;
use governor_core::input::Mode;
use governor_core::policy::Share;
use governor_core::text::Digest;
use governor_core::{Decimal, SessionId};

use crate::{Engine, Error};

impl Engine {
    /// Settles whether a session that starts or resumes is in its policy's holdout. `before` is its last setup.
    pub(super) fn apply_holdout(
        &self,
        id: &SessionId,
        before: &Setup,
        setup: &mut Setup,
    ) -> Result<(), Error> {
        let Share(share) = setup.policy.holdout;
        if share == Decimal::default() || setup.mode != Mode::Govern || !setup.policy.enabled {
            return Ok(());
        }
        let is_resumed = !before.phase.is_empty() && !before.imported;
        let known_parent = setup.parent.as_ref().map(|parent| self.session(parent)).transpose()?.flatten();
        setup.held_out = match known_parent {
            _ if is_resumed => before.held_out,
            Some(parent) => self.rollup(&parent.id)?.held_out,
            None => {
                let [first, second, ..] = Digest::of(setup.parent.as_ref().unwrap_or(id).root()).0;
                Some(u64::from(u16::from_be_bytes([first, second])) < share.times(1 << 16))
            }
        };
        if setup.held_out == Some(true) {
            setup.mode = Mode::Shadow;
        }
        Ok(())
    }
}
