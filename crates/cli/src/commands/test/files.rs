//! Finding test files, and reading the files that they name.

use std::path::{Path, PathBuf};

use governor_core::PolicyTable;
use governor_engine::{Access, Bundle, Engine};
use governor_import::{Import, Purpose};
use governor_regression::{BadTest, Error, TestFile};
use walkdir::WalkDir;

use crate::failure::{Failure, Outcome};
use crate::policies::{self, PolicyArgs};

/// A test is a few lines.
const MAX_TEST_MIB: u64 = 1;

/// A test file's text.
pub(super) struct Source<'a> {
    path: &'a Path,
    pub text: String,
}

/// The files that were named, and the tests in the folders.
pub(super) fn find_tests(paths: &[PathBuf]) -> Outcome<Vec<PathBuf>> {
    let mut tests = Vec::new();
    for path in paths {
        if !path.is_dir() {
            tests.push(path.clone());
            continue;
        }
        let found_before = tests.len();
        let is_entered = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_entered) {
            let file = entry.map_err(Failure::input)?.into_path();
            let is_toml = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
            if is_toml && !Source::read(&file).is_ok_and(|source| TestFile::is_other_toml(&source.text)) {
                tests.push(file);
            }
        }
        if tests.len() == found_before {
            return Err(Failure::in_file(path, "the folder has no test"));
        }
    }
    Ok(tests)
}

impl<'a> Source<'a> {
    pub(super) fn read(path: &'a Path) -> Outcome<Self> {
        Ok(Self { path, text: crate::files::text(path, MAX_TEST_MIB)? })
    }

    pub(super) fn failure(&self, error: &BadTest) -> Failure {
        Failure::in_file(self.path, format!("line {}: {error}", error.line(&self.text)))
    }

    pub(super) fn failure_to_run(&self, file: &TestFile, error: Error) -> Failure {
        match (error, &file.session) {
            (Error::BadTest(error), _) => self.failure(&error),
            (Error::Session(error), Some(session)) => self.failure(&BadTest::at(session, error)),
            (Error::Session(error), None) => Failure::in_file(self.path, error),
        }
    }

    pub(super) fn bundles(&self, file: &TestFile) -> Outcome<Vec<Bundle>> {
        let Some(session) = &file.session else { return Ok(Vec::new()) };
        let path = self.folder().join(session.get_ref());
        if !path.exists() {
            let problem = format!(
                "{}: there is no such file. `governor test --new` writes one from the journal",
                path.display()
            );
            return Err(self.failure(&BadTest::at(session, problem)));
        }
        read_sessions(&path).map_err(|failure| self.failure(&BadTest::at(session, failure)))
    }

    /// Without `policy`, they are the ones that `governor run` would find in the test's folder.
    pub(super) fn policies(&self, file: &TestFile) -> Outcome<PolicyTable> {
        let policies = match &file.policy {
            Some(policy) => {
                let name = policy.get_ref();
                let path = if policies::is_built_in(name) { name.into() } else { self.folder().join(name) };
                if !policies::is_built_in(name) && !path.exists() {
                    let names = PolicyTable::NAMES.join(", ");
                    let problem = format!(
                        "{}: there is no such file, and the built-in policies are {names}",
                        path.display()
                    );
                    return Err(self.failure(&BadTest::at(policy, problem)));
                }
                policies::read(&path).map_err(|failure| self.failure(&BadTest::at(policy, failure)))?
            }
            None => policies::read_or_builtin(
                PolicyArgs::default().file_for(Some(&self.folder().join("."))).as_deref(),
            )?,
        };
        match &file.phase {
            Some(phase) if !policies.has_phase(phase.get_ref()) => {
                Err(self.failure(&BadTest::at(phase, "the policy has no such phase")))
            }
            _ => Ok(policies),
        }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

/// The sessions in a bundle or a transcript. They pass through a journal of their own, and not the user's.
pub(super) fn read_sessions(path: &Path) -> Outcome<Vec<Bundle>> {
    let scratch = tempfile::tempdir().map_err(Failure::input)?;
    let journal = scratch.path().join("journal.db");
    let import =
        Import { purpose: Purpose::Import, policies: governor_hosts::policies(), ..Import::default() };
    let mut imports = import.run(journal.clone(), &crate::importing::with_sub_agents(path), |_| ())?;
    if let Some(failure) =
        imports.failures.pop().map(Failure::from).or(imports.journal_failure.map(Failure::from))
    {
        return Err(failure);
    }
    if imports.sessions.is_empty() {
        return Err(Failure::in_file(path, "it holds no session"));
    }
    let engine = Engine::open(&journal, Access::ReadOnly)?;
    Ok(imports.sessions.iter().map(|id| engine.export(id)).collect::<Result<_, _>>()?)
}
