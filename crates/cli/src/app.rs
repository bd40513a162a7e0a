//! What every command shares: the journal, the output format, the environment and the clock.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
pub(crate) use governor_engine::now;
use governor_engine::{Access, Engine};
use governor_models::Catalogue;

use crate::failure::{Failure, Outcome, Status};
use crate::files;
use crate::terminal::spinner;

/// Many times the whole list of the genai-prices project.
const MAX_MODEL_FILE_MIB: u64 = 16;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct App {
    /// The journal [default: governor/journal.db in your data folder]
    #[arg(long, global = true, env = "GOVERNOR_JOURNAL", hide_env_values = true, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Print one JSON object per line
    #[arg(long, global = true)]
    pub json: bool,
    #[arg(skip)]
    needs_no_prices: bool,
}

impl App {
    pub(crate) fn journal_path(&self) -> Outcome<PathBuf> {
        let in_data_folder = || match etcetera::choose_base_strategy() {
            Ok(folders) => Ok(folders.data_dir().join("governor").join("journal.db")),
            Err(_) => Err(bad_input!("there is no home folder for the journal: name a file with --journal")),
        };
        self.journal.clone().map_or_else(in_data_folder, Ok)
    }

    /// The built-in models, and those of the user's `governor/models.toml`.
    pub(crate) fn catalogue(&self) -> Outcome<Catalogue> {
        let folders = etcetera::choose_base_strategy().ok();
        let file = folders.map(|folders| folders.config_dir().join("governor").join("models.toml"));
        match file.filter(|file| file.exists()) {
            Some(file) => add_models(Catalogue::default(), &file),
            None => Ok(Catalogue::default()),
        }
    }

    /// Tells the user of a failure, and returns the status to exit with.
    pub(crate) fn report(&self, failure: &Failure) -> Status {
        failure.report(self.journal_path().ok().as_deref())
    }

    pub(crate) fn with_journal(&self, journal: Option<PathBuf>) -> Self {
        Self { journal, ..self.clone() }
    }

    /// For the commands that must work whatever is wrong with `models.toml`, such as `recall` and `off`.
    pub(crate) fn without_prices(&self) -> Self {
        Self { needs_no_prices: true, ..self.clone() }
    }

    /// The journal, if another process with the same environment would not find it by itself.
    pub(crate) fn journal_from_flag(&self) -> Option<PathBuf> {
        let inherited = std::env::var_os("GOVERNOR_JOURNAL").map(PathBuf::from);
        if self.journal == inherited {
            return None;
        }
        std::path::absolute(self.journal.as_ref()?).ok()
    }

    pub(crate) fn refuse_to_overwrite_journal(&self, file: &Path) -> Outcome<()> {
        let Some((journal, target)) =
            self.journal_path().ok().and_then(|path| path.canonicalize().ok()).zip(file.canonicalize().ok())
        else {
            return Ok(());
        };
        let rest = target.as_os_str().as_encoded_bytes().strip_prefix(journal.as_os_str().as_encoded_bytes());
        if matches!(rest, Some(b"" | b"-wal" | b"-shm")) {
            Err(Failure::in_file(file, "this is the journal: write to another file"))
        } else {
            Ok(())
        }
    }

    /// A connection through which a report can store its caches; `None` if that would change the journal's format.
    pub(crate) fn open_for_cache(&self) -> Option<Engine> {
        let is_current = self.open(Access::ReadOnly).ok()?.journal().has_current_format().ok()?;
        if is_current { self.open(Access::Brief).ok() } else { None }
    }

    pub(crate) fn open(&self, access: Access) -> Outcome<Engine> {
        // The standard error of a hook or a proxy is its agent's.
        let note =
            "note: upgrading the journal to this release's format; an interruption leaves it as it was";
        let progress = || (access != Access::Brief).then(|| spinner(note));
        let engine = Engine::open_with_progress(self.journal_path()?, access, progress)?;
        Ok(if self.needs_no_prices { engine } else { engine.with_catalogue(self.catalogue()?) })
    }
}

/// Lays a file of models over a catalogue.
pub(crate) fn add_models(catalogue: Catalogue, path: &Path) -> Outcome<Catalogue> {
    catalogue
        .with_file(&files::text(path, MAX_MODEL_FILE_MIB)?)
        .map_err(|error| Failure::in_file(path, error))
}

/// An environment variable. An empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
