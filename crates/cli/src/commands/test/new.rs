//! Making a test of a session.

use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use governor_audit::PriceList;
use governor_engine::Bundle;
use governor_regression::{Test, TestFile};
use toml::Spanned;

use super::files::read_sessions;
use crate::app::App;
use crate::commands::export;
use crate::failure::{Failure, Outcome};
use crate::format::count;
use crate::journal::open_family;
use crate::policies::{self, PolicyArgs};
use crate::sharing::SharingArgs;
use crate::terminal::Out;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Making a test")]
#[command(group = clap::ArgGroup::new("expectation").multiple(true).requires("new"))]
pub(super) struct Args {
    /// Write a test to this TOML file, and its session beside it, masked and shrunk
    #[arg(long, value_name = "FILE", requires = "expectation")]
    new: Option<PathBuf>,
    /// Its session: an id, a unique prefix, `last`, a bundle or a transcript
    #[arg(long, default_value = "last", requires = "new")]
    session: String,
    /// A text that the model must see in every request after it arrives. It can be given several times
    #[arg(long, value_name = "TEXT", group = "expectation", allow_hyphen_values = true)]
    visible: Vec<String>,
    /// The most that the session may cost
    #[arg(long, value_name = "USD", group = "expectation")]
    max_usd: Option<f64>,
    /// The most tokens that a prompt may have
    #[arg(long, value_name = "TOKENS", group = "expectation")]
    max_context_tokens: Option<NonZeroU64>,
    /// Its policy: a file, or default, careful, lean or off [default: the project's]
    #[arg(long, value_name = "FILE", requires = "new")]
    policy: Option<PathBuf>,
}

impl Args {
    /// Writes the test, if one was asked for, and returns its path.
    pub(super) fn write(
        &self,
        app: &App,
        prices: &PriceList,
        sharing: &SharingArgs,
        out: &mut Out,
    ) -> Outcome<Option<PathBuf>> {
        let Some(path) = &self.new else { return Ok(None) };
        if path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("toml")) {
            return Err(Failure::in_file(path, "the name of a test must end in .toml"));
        }
        let case_path = path.with_extension("jsonl");
        if let Some(taken) = [path, &case_path].into_iter().find(|file| file.exists()) {
            return Err(Failure::in_file(taken, "it exists already, so nothing was written"));
        }
        let policy = PolicyArgs { policy: self.policy.clone(), phase: None }.file_for(None);
        let policies = policies::read_or_builtin(policy.as_deref())?;
        let bundles = sharing.mask(self.bundles(app)?)?;
        let phase = bundles[0].open()?.find_session(bundles[0].session().as_str())?.summary.phase;
        let text = TestFile {
            session: Some(unplaced(relative_to(path, &case_path)?)),
            policy: policy.map(|policy| policy_name(path, &policy)).transpose()?.map(unplaced),
            phase: (phase != "default" && self.policy.is_none() && policies.has_phase(&phase))
                .then(|| unplaced(phase)),
            visible: self.visible.iter().cloned().map(unplaced).collect(),
            max_usd: self.max_usd.map(unplaced),
            max_context_tokens: self.max_context_tokens.map(unplaced),
            ..TestFile::default()
        }
        .to_toml();

        let file = TestFile::parse(&text).map_err(Failure::input)?;
        let test = Test { file: &file, bundles: &bundles, policies: &policies, prices };
        let case = test.run().and_then(|_| test.smallest_case()).map_err(Failure::input)?;
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
            .map_err(|error| Failure::in_file(path, error))?;
        export::write(&case.iter().map(Bundle::to_string).collect::<String>(), Some(&case_path), app, out)?;
        fs::write(path, text).map_err(|error| Failure::in_file(path, error))?;
        let inputs = |bundles: &[Bundle]| bundles.iter().map(Bundle::inputs).sum::<usize>();
        tell!(
            "Wrote {}, and {} with {} of {}. Read that before you share it.",
            path.display(),
            case_path.display(),
            inputs(&case),
            count(inputs(&bundles), "input")
        );
        Ok(Some(path.clone()))
    }

    fn bundles(&self, app: &App) -> Outcome<Vec<Bundle>> {
        if crate::batches::is_bundle(&self.session) {
            return read_sessions(Path::new(&self.session));
        }
        let (engine, family) = open_family(app, &self.session)?;
        Ok(family.iter().map(|session| engine.export(&session.id)).collect::<Result<_, _>>()?)
    }
}

/// A value that has no place in a file yet.
fn unplaced<T>(value: T) -> Spanned<T> {
    Spanned::new(0..0, value)
}

fn policy_name(test: &Path, policy: &Path) -> Outcome<String> {
    match policy.to_str() {
        Some(name) if policies::is_built_in(name) => Ok(name.to_owned()),
        _ => relative_to(test, policy),
    }
}

/// The path by which a `test` names another file.
fn relative_to(test: &Path, file: &Path) -> Outcome<String> {
    let absolute = |path| {
        std::path::absolute(path).map(path_clean::clean).map_err(|error| Failure::in_file(path, error))
    };
    let file = absolute(file)?;
    let relative = absolute(test)?.parent().and_then(|folder| pathdiff::diff_paths(&file, folder));
    Ok(relative.unwrap_or(file).to_string_lossy().into_owned())
}
