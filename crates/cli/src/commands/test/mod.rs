//! `governor test`.

mod files;
mod new;

use std::path::{Path, PathBuf};

use clap::builder::styling::{AnsiColor, Style};
use governor_audit::PriceList;
use governor_regression::{Test, TestFile};
use serde::Serialize;

use self::files::Source;
use super::export;
use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::filters::PriceArgs;
use crate::format::count;
use crate::sharing::SharingArgs;
use crate::terminal::{Out, inline};

/// Run test files, which say what must hold of a session under a policy
///
/// No provider is called, and no journal is needed. It exits with 1 if a test fails, and with 2 if a file is wrong.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// TOML files, or folders of them
    #[arg(value_name = "PATH", required_unless_present = "new", conflicts_with = "new")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    sharing: SharingArgs,
    #[command(flatten)]
    new: new::Args,
}

/// What came of one test.
#[derive(Serialize)]
struct Report {
    test: PathBuf,
    ok: bool,
    checked: Vec<String>,
    failures: Vec<String>,
    /// The file with a generated session that has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    counterexample: Option<PathBuf>,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let prices = self.prices.read(app)?;
        if let Some(path) = self.new.write(app, &prices, &self.sharing, out)? {
            // Making a test has succeeded, whether or not that passes yet.
            return self.run_one(&path, &prices, app, out)?.print(out).map(|()| Status::Fine);
        }
        let mut passed = 0;
        let mut failed = 0;
        let mut wrong = 0;
        for path in files::find_tests(&self.paths)? {
            match self.run_one(&path, &prices, app, out) {
                Ok(report) => {
                    passed += usize::from(report.ok);
                    failed += usize::from(!report.ok);
                    report.print(out)?;
                }
                Err(failure) => {
                    failure.report(None);
                    wrong += 1;
                }
            }
            out.flush()?;
        }
        if !out.wants_json {
            let wrong = if wrong > 0 {
                format!(", {} could not be run", count(wrong, "test"))
            } else {
                String::new()
            };
            out.line(format!("{passed} passed, {failed} failed{wrong}"))?;
        }
        Ok(if wrong > 0 { Status::BadInput } else { Status::of_check(failed == 0) })
    }

    fn run_one(&self, path: &Path, prices: &PriceList, app: &App, out: &mut Out) -> Outcome<Report> {
        let source = Source::read(path)?;
        let file = TestFile::parse(&source.text).map_err(|error| source.failure(&error))?;
        let test = Test {
            file: &file,
            bundles: &source.bundles(&file)?,
            policies: &source.policies(&file)?,
            prices,
        };
        let outcome = test.run().map_err(|error| source.failure_to_run(&file, error))?;
        let mut counterexample = None;
        if let Some(bundle) = outcome.counterexample {
            let path = counterexample.insert(path.with_extension("failure.jsonl"));
            export::write(&self.sharing.mask(vec![bundle])?[0], Some(path), app, out)?;
        }
        Ok(Report {
            test: path.to_owned(),
            ok: outcome.failures.is_empty(),
            checked: outcome.checked,
            failures: outcome.failures,
            counterexample,
        })
    }
}

impl Report {
    fn print(&self, out: &mut Out) -> Outcome<()> {
        if out.wants_json {
            return out.json(self);
        }
        let (color, verdict) =
            if self.ok { (AnsiColor::Green, "ok    ") } else { (AnsiColor::Red, "FAILED") };
        let checked =
            if self.checked.is_empty() { String::new() } else { format!("  ({})", self.checked.join(", ")) };
        out.styled(&[
            (color.on_default(), verdict.to_owned()),
            (Style::new(), format!("  {}", self.test.display())),
            (Style::new().dimmed(), checked),
        ])?;
        for failure in &self.failures {
            out.line(format!("        {}", inline(failure)))?;
        }
        match &self.counterexample {
            Some(path) => {
                out.line(format!("        That session is shrunk and written to {}.", path.display()))
            }
            None => Ok(()),
        }
    }
}
