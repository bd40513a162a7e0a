//! What OpenCode's database says about where a run's requests go.

use std::path::PathBuf;

use rusqlite::{Connection, OpenFlags, OptionalExtension, Params};

use crate::environment::{Environment, Error, entries};

pub(super) fn data_folder(environment: &Environment) -> PathBuf {
    environment.folder_from("XDG_DATA_HOME", ".local/share").join("opencode")
}

pub(super) fn is_database_name(name: &str) -> bool {
    name.starts_with("opencode") && name.ends_with(".db")
}

/// The user's databases. Each release channel has one of its own.
pub(super) fn paths(environment: &Environment) -> Vec<PathBuf> {
    let is_database =
        |path: &PathBuf| path.file_name().is_some_and(|name| is_database_name(&name.to_string_lossy()));
    entries(&data_folder(environment)).filter(is_database).collect()
}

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
    for path in paths(environment) {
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
