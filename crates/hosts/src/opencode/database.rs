//! What OpenCode's database says about where a run's requests go.

use rusqlite::{Connection, OpenFlags, OptionalExtension, Params};

use super::OpenCode;
use crate::environment::{Environment, Error};
use crate::host::Host;

/// The folder of a stored session. OpenCode uses that folder's configuration when it resumes the session.
pub(super) fn folder_of_session(environment: &Environment, id: &str) -> Result<Option<String>, Error> {
    find(environment, "session", "SELECT directory FROM session WHERE id = ?", [id])
}

/// Whether the user is signed in to an organisation, whose configuration OpenCode then fetches.
pub(super) fn has_organisation(environment: &Environment) -> Result<bool, Error> {
    let query = "SELECT active_org_id FROM account_state WHERE active_org_id IS NOT NULL";
    Ok(find(environment, "account_state", query, [])?.is_some())
}

/// The first answer to `query` in any of the databases that have this table.
fn find(
    environment: &Environment,
    table: &str,
    query: &str,
    parameters: impl Params + Copy,
) -> Result<Option<String>, Error> {
    for path in OpenCode.transcript_paths(environment) {
        let ask = || {
            let database = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            if !database.table_exists(None, table)? {
                return Ok(None);
            }
            database.query_row(query, parameters, |row| row.get(0)).optional()
        };
        if let Some(found) = ask().map_err(|error| Error::in_file(&path, error))? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}
