//! What the exports to other tools need from the journal. The engine keeps their progress as the JSON that it is given.

use governor_core::text::Digest;
use governor_core::{SessionId, Timestamp};
use governor_store::Head;

use crate::{Body, Engine, Error, SessionInfo};

impl Engine {
    /// An id that tells this journal from those of other machines. The first call stores it.
    pub fn journal_id(&self) -> Result<String, Error> {
        let writer = self.journal.write()?;
        let id = writer.identity()?;
        writer.commit()?;
        Ok(id)
    }

    /// How much of each session a destination has accepted.
    pub fn export_progress(&self, destination: &Digest) -> Result<Vec<(SessionId, String)>, Error> {
        let rows = self.journal.export_progress(&destination.0)?;
        Ok(rows.into_iter().map(|(session, progress)| (session.into(), progress)).collect())
    }

    /// Stores such records in one transaction.
    pub fn save_export_progress(
        &self,
        destination: &Digest,
        rows: &[(SessionId, String)],
    ) -> Result<(), Error> {
        let writer = self.journal.write()?;
        for (session, progress) in rows {
            writer.put_export_progress(&destination.0, session.as_str(), progress)?;
        }
        Ok(writer.commit()?)
    }

    /// Visits the events of the wanted kinds, up to the last one that `session` lists. Others are not parsed.
    pub fn visit_events(
        &self,
        session: &SessionInfo,
        is_wanted: impl Fn(&str) -> bool,
        mut visit: impl FnMut(u64, Timestamp, Body),
    ) -> Result<(), Error> {
        let id = &session.id;
        self.journal.scan(id.as_str(), Head::genesis(id.as_str()), |row| {
            if row.head.seq <= session.events && is_wanted(row.event.kind) {
                visit(row.head.seq, Timestamp(row.event.at), Body::decode(id, row)?);
            }
            Ok::<_, Error>(())
        })?;
        Ok(())
    }
}
