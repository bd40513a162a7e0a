//! The one file in each host that connects it to the governor: reading it, and changing it safely.

use std::fs;
use std::path::PathBuf;

use governor_core::input::Mode;
use governor_core::text::Digest;
use serde::{Deserialize, Serialize};

use crate::environment::{Environment, Error, read_if_present, replace};
use crate::host::{Host, Installed, Installer, Plan, Wanted};
use crate::program::Program;

/// A host, for the user or for one project. It displays as the arguments of `governor install`.
#[derive(Clone, Copy, derive_more::Display)]
#[display("{}{}", host.name(), if *for_project { " --project" } else { "" })]
pub struct Site {
    /// The host.
    pub host: &'static dyn Host,
    /// It is only for the project in the current folder.
    pub for_project: bool,
}

impl Site {
    /// The same host in the other scope.
    pub fn other(self) -> Self {
        Self { for_project: !self.for_project, ..self }
    }

    /// Reads its file.
    pub fn read(self, environment: &Environment) -> Result<Installation<'_>, Error> {
        let installer = self
            .host
            .installer()
            .ok_or_else(|| Error(format!("{self} needs no installation: use `governor run`")))?;
        let path = installer.path(environment, self.for_project);
        Ok(Installation { site: self, installer, environment, file: read_if_present(&path)?, path })
    }
}

/// A site's file as it is now.
pub struct Installation<'a> {
    site: Site,
    installer: &'static dyn Installer,
    environment: &'a Environment,
    /// Where it is.
    pub path: PathBuf,
    /// Its text, if it exists.
    pub file: Option<String>,
}

/// A file as it is, and as it should be.
#[derive(Debug)]
pub struct FileChange {
    /// The file.
    pub path: PathBuf,
    /// What it holds, if it exists.
    pub before: Option<String>,
    /// What it should hold, if it should exist.
    pub after: Option<String>,
    /// It holds the user's own settings too.
    pub is_shared: bool,
}

/// A settings file as it was before the governor was installed in it. Removing entries cannot tell whether a section
/// was there but empty, or how it was laid out.
#[derive(Serialize, Deserialize)]
struct Backup {
    before: Option<String>,
    /// The hash of what was written. If the file has changed since, the backup is of no use.
    written: Digest,
}

impl Installation<'_> {
    fn text(&self) -> &str {
        self.file.as_deref().unwrap_or_default()
    }

    fn refuse(&self, cause: String) -> Error {
        Error::in_file(&self.path, format_args!("{cause}; it was left as it is"))
    }

    /// How the governor is installed here, if it is.
    pub fn installed(&self) -> Result<Option<Installed>, Error> {
        self.installer.installed(self.text()).map_err(|cause| self.refuse(cause))
    }

    /// What installing `program` would make of the file.
    pub fn install(&self, program: &Program, mode: Mode) -> Result<Plan, Error> {
        let wanted =
            Wanted { environment: self.environment, for_project: self.site.for_project, program, mode };
        self.installer.install(self.text(), &wanted).map_err(|cause| self.refuse(cause))
    }

    /// What uninstalling would make of the file: byte for byte what it was before, unless it was edited since.
    pub fn uninstall(&self) -> Result<Plan, Error> {
        let Some(file) = &self.file else { return Ok(Plan::default()) };
        let backup =
            fs::read(self.backup_path()).ok().and_then(|json| serde_json::from_slice::<Backup>(&json).ok());
        let after = match backup.filter(|backup| backup.written == Digest::of(file)) {
            Some(backup) => backup.before,
            None => self.installer.uninstall(file).map_err(|cause| self.refuse(cause))?,
        };
        Ok(Plan { after, ..Plan::default() })
    }

    /// The change of the file that `plan` asks for.
    pub fn change(&self, plan: &Plan) -> FileChange {
        FileChange {
            path: self.path.clone(),
            before: self.file.clone(),
            after: plan.after.clone(),
            is_shared: self.installer.shares_file(),
        }
    }

    /// Changes the file as `plan` says.
    pub fn carry_out(&self, plan: &Plan) -> Result<(), Error> {
        let installed =
            plan.after.as_ref().filter(|after| matches!(self.installer.installed(after), Ok(Some(_))));
        let backup = match installed {
            Some(after) if self.installer.shares_file() => {
                Some(Backup { before: self.uninstall()?.after, written: Digest::of(after) })
            }
            _ => None,
        };
        replace(&self.path, plan.after.as_deref()).map_err(|error| Error::in_file(&self.path, error))?;
        // Without a backup, uninstalling still removes the governor's entries.
        _ = replace(
            &self.backup_path(),
            backup.and_then(|backup| serde_json::to_string(&backup).ok()).as_deref(),
        );
        Ok(())
    }

    /// Settings may hold keys, so the copy is not left in the project, where it could be committed.
    fn backup_path(&self) -> PathBuf {
        let name = Digest::of(self.path.as_os_str().as_encoded_bytes()).short();
        self.environment.state_folder().join(name + ".before-install")
    }
}
