//! The audit as one HTML page that needs nothing else. It is written a session at a time.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use governor_core::decision::{Reason, Rule};
use governor_core::input::Mode;
use governor_core::text::Digest;
use governor_engine::audit::{Audit, Entry, Point};
use serde::Serialize;
use tempfile::NamedTempFile;

use super::findings::{Findings, Sum};
use super::sheet::Sheet;
use super::tables::session_name;
use crate::failure::{Failure, Outcome};

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// These become one module, so they need no imports from each other.
const MODULES: [&str; 4] =
    [include_str!("dom.js"), include_str!("chart.js"), include_str!("decisions.js"), include_str!("main.js")];

/// The most that the page holds of a text which a rule changed, and of one which it kept.
const CHANGED_BYTES: usize = 100_000;
const KEPT_BYTES: usize = 2_000;

pub(crate) struct Page {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    /// Those of the reports so far.
    names: Vec<String>,
}

#[derive(Serialize)]
struct Report {
    sheet: Sheet,
    /// The sides of the chart that the provider did not report.
    estimated: &'static [&'static str],
    points: Vec<Point>,
    entries: Vec<Explained>,
}

#[derive(Serialize)]
struct Explained {
    #[serde(flatten)]
    entry: Entry,
    why: &'static str,
}

impl Page {
    /// Nothing is at `path` until the page is finished.
    pub(crate) fn create(path: &Path) -> Outcome<Self> {
        Self::begin(path).map_err(|error| Failure::in_file(path, error))
    }

    fn begin(path: &Path) -> io::Result<Self> {
        // `--html a.jsonl b.jsonl` is an easy slip, and must not cost a transcript.
        let mut start = Vec::new();
        if let Ok(existing) = File::open(path) {
            existing.take(64).read_to_end(&mut start)?;
        }
        if !start.is_empty() && !start.trim_ascii_start().starts_with(b"<") {
            return Err(io::Error::other("it exists and is no HTML page, so it is not overwritten"));
        }
        let mut file = BufWriter::new(NamedTempFile::new_in(path.parent().unwrap_or(path))?);
        file.write_all(
            template().0.replace("<!-- style -->", &format!("<style>\n{STYLE}</style>")).as_bytes(),
        )?;
        Ok(Self { path: path.to_owned(), file, names: Vec::new() })
    }

    pub(crate) fn add(&mut self, audit: &Audit<'_>, findings: &Findings) -> Outcome<()> {
        let mut sum = Sum::default();
        sum.add(findings.clone());
        let estimated: &[_] = match findings.mode {
            _ if findings.profile.estimated_requests > 0 => &["untouched", "governed"],
            Mode::Govern => &["untouched"],
            _ => &["governed"],
        };
        let (points, entries) = (audit.points(), audit.entries().map(explain).collect());
        self.names.push(session_name(findings));
        self.embed(&Report { sheet: Sheet::of(&sum), estimated, points, entries })
    }

    pub(crate) fn finish(mut self, sum: &Sum) -> Outcome<()> {
        if sum.sessions != 1 {
            self.names.push("All sessions".to_owned());
            self.embed(&Report { sheet: Sheet::of(sum), estimated: &[], points: vec![], entries: vec![] })?;
        }
        let names = std::mem::take(&mut self.names);
        self.embed(&names)?;
        let lines =
            MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
        let script = lines.collect::<Vec<_>>().join("\n");
        let Self { path, mut file, .. } = self;
        let close = || -> io::Result<File> {
            write!(file, "<script type=\"module\">\n{script}\n</script>{}", template().1)?;
            Ok(file.into_inner()?.persist(&path)?)
        };
        close().map(drop).map_err(|error| Failure::in_file(&path, error))
    }

    fn embed(&mut self, data: &impl Serialize) -> Outcome<()> {
        // With no `<` in it, nothing in the data can end its element.
        let json = serde_json::to_string(data).map_err(Failure::input)?.replace('<', "\\u003c");
        writeln!(self.file, "<script type=\"application/json\">{json}</script>")
            .map_err(|error| Failure::in_file(&self.path, error))
    }
}

/// What comes before the data, and what after.
fn template() -> (&'static str, &'static str) {
    TEMPLATE.split_once("<!-- data -->").unwrap_or_default()
}

fn explain(mut entry: Entry) -> Explained {
    let limit = if entry.rule.is_some() { CHANGED_BYTES } else { KEPT_BYTES };
    for text in [&mut entry.original, &mut entry.shown].into_iter().flatten() {
        *text = excerpt(text, limit);
    }
    let why = entry.reason.map(Reason::explanation).or(entry.rule.map(Rule::explanation)).unwrap_or_default();
    Explained { entry, why }
}

fn excerpt(text: &str, limit: usize) -> Arc<str> {
    let head = &text[..text.floor_char_boundary(limit)];
    match text.len() - head.len() {
        0 => text.into(),
        rest => {
            let reference = Digest::of(text).short();
            format!("{head}\n… and {rest} more bytes, which `governor recall {reference}` prints.").into()
        }
    }
}
