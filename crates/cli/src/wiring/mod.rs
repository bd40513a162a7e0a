//! The one file in each host that connects it to the governor: where it is, and what it should hold.

mod claude_code;
mod pi;
pub(crate) mod program;
mod settings;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use clap::ValueEnum;
use governor_core::input::Mode;
use serde_json::json;
use similar::TextDiff;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::terminal::Out;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Host {
    Pi,
    ClaudeCode,
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pi => "pi",
            Self::ClaudeCode => "claude-code",
        })
    }
}

pub(crate) fn mode(is_shadow: bool) -> Mode {
    if is_shadow { Mode::Shadow } else { Mode::Govern }
}

/// A host, for the user or for one project.
#[derive(Debug, Clone, clap::Args)]
pub(crate) struct Site {
    /// The coding agent
    pub host: Host,
    /// Only for the project in the current folder, not for all of your sessions
    #[arg(long)]
    pub project: bool,
}

/// As the arguments of `governor install`.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.host, if self.project { " --project" } else { "" })
    }
}

/// What the wiring should do.
struct Wanted {
    program: String,
    journal_option: String,
    mode: Mode,
}

/// What a host's file should become.
pub(crate) struct Plan {
    /// `None` if there should be no file.
    after: Option<String>,
    pub notes: Vec<String>,
    /// Why the host would not run the governor even then.
    pub obstacles: Vec<String>,
}

impl Plan {
    fn of(after: Option<String>) -> Self {
        Self { after, notes: Vec::new(), obstacles: Vec::new() }
    }
}

/// A site's file as it is now.
pub(crate) struct Wiring {
    site: Site,
    pub path: PathBuf,
    file: Option<String>,
}

impl Site {
    fn path(&self) -> Outcome<PathBuf> {
        let folder = if self.project {
            env::current_dir().map_err(Failure::input)?
        } else {
            let home = etcetera::home_dir().map_err(Failure::input)?;
            let folder =
                governor_hosts::config_folder(&self.host.to_string(), &home, |name| env::var_os(name));
            folder.unwrap_or(home)
        };
        Ok(folder.join(match (self.host, self.project) {
            (Host::Pi, false) => "extensions/governor.ts",
            (Host::Pi, true) => ".pi/extensions/governor.ts",
            (Host::ClaudeCode, false) => "settings.json",
            // The file names a path on this machine, so it is not the one that a team shares.
            (Host::ClaudeCode, true) => ".claude/settings.local.json",
        }))
    }

    /// The same host in the other scope.
    pub(crate) fn other(&self) -> Self {
        Self { host: self.host, project: !self.project }
    }

    pub(crate) fn read(&self) -> Outcome<Wiring> {
        let path = self.path()?;
        match fs::read_to_string(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Failure::in_file(&path, error)),
            file => Ok(Wiring { site: self.clone(), path, file: file.ok() }),
        }
    }
}

impl Wiring {
    fn text(&self) -> &str {
        self.file.as_deref().unwrap_or_default()
    }

    fn refuse(&self, cause: String) -> Failure {
        Failure::in_file(&self.path, format_args!("{cause}; it was left as it is"))
    }

    /// The mode in which the governor is installed here, if it is.
    pub(crate) fn mode(&self) -> Outcome<Option<Mode>> {
        let mode = match self.site.host {
            Host::Pi => pi::installed_mode(self.text()),
            Host::ClaudeCode => claude_code::installed_mode(self.text()),
        };
        mode.map_err(|cause| self.refuse(cause))
    }

    /// The journal that the host is told to use, if it is told.
    pub(crate) fn journal(&self) -> Option<PathBuf> {
        (self.site.host == Host::ClaudeCode)
            .then(|| claude_code::installed_journal(self.text()))?
            .map(PathBuf::from)
    }

    pub(crate) fn install(&self, app: &App, mode: Mode) -> Outcome<Plan> {
        let program = program::path().map_err(Failure::input)?;
        let wanted = Wanted { program, journal_option: program::journal_option(app), mode };
        let plan = match self.site.host {
            Host::Pi => pi::install(self.text(), &wanted),
            Host::ClaudeCode => {
                let beneath =
                    [self.site.other().path().ok(), Some(self.path.with_file_name("settings.json"))];
                let beneath = beneath.into_iter().flatten().filter(|_| self.site.project);
                let beneath: Vec<_> = beneath.filter_map(|path| fs::read_to_string(path).ok()).collect();
                claude_code::install(self.text(), &wanted, &beneath)
            }
        };
        plan.map_err(|cause| self.refuse(cause))
    }

    pub(crate) fn uninstall(&self) -> Outcome<Plan> {
        let plan = match (&self.file, self.site.host) {
            (None, _) => Ok(Plan::of(None)),
            (Some(file), Host::Pi) => pi::uninstall(file),
            (Some(file), Host::ClaudeCode) => claude_code::uninstall(file),
        };
        plan.map_err(|cause| self.refuse(cause))
    }

    pub(crate) fn fulfils(&self, plan: &Plan) -> bool {
        self.file == plan.after
    }

    /// Carries out `plan`, or only shows it, and says which.
    pub(crate) fn change(&self, plan: &Plan, dry_run: bool, app: &App, out: &mut Out) -> Outcome<()> {
        let changed = !self.fulfils(plan);
        if changed && !dry_run {
            put(&self.path, plan.after.as_deref()).map_err(|error| Failure::in_file(&self.path, error))?;
        }
        let path = self.path.display().to_string();
        if app.json {
            return out.json(&json!({ "file": path, "changed": changed, "dryRun": dry_run }));
        }
        let verb = match (&plan.after, dry_run) {
            _ if !changed => "Nothing to change in",
            (Some(_), false) => "Wrote",
            (Some(_), true) => "Would write",
            (None, false) => "Removed",
            (None, true) => "Would remove",
        };
        out.line(format_args!("{verb} {path}"))?;
        if changed && dry_run && self.site.host == Host::ClaudeCode {
            let [before, after] =
                [&self.file, &plan.after].map(|text| text.as_deref().unwrap_or_default().replace('\r', ""));
            out.line(TextDiff::from_lines(&before, &after).unified_diff().to_string().trim_end())?;
        }
        Ok(())
    }
}

/// Replaces or removes a file in one step. A link stays a link, and the file keeps its permissions.
fn put(path: &Path, text: Option<&str>) -> io::Result<()> {
    let text = match text {
        Some(text) => text,
        None if path.is_symlink() && path.extension().is_some_and(|extension| extension == "json") => "{}\n",
        None => return fs::remove_file(path),
    };
    let path = if path.is_symlink() { &path.canonicalize()? } else { path };
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
