//! The audit as one HTML page that needs nothing else. It is written a session at a time.

mod data;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use governor_audit::session::Audit;
use governor_audit::summary::Summary;
use governor_audit::{GroupBy, Ledger, PriceList, Report, SessionReport, TimeZone};
use governor_core::Fact;
use governor_core::input::Role;
use governor_core::text::Archive;
use governor_engine::History;
use governor_secrets::Secrets;
use serde::Serialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use self::data::{Details, Index, Level, Listed};
use crate::failure::{Failure, Outcome};
use crate::sharing::tell_of_masked;

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// These are joined into one script, without their imports.
const MODULES: [&str; 8] = [
    include_str!("dom.js"),
    include_str!("place.js"),
    include_str!("terms.js"),
    include_str!("summary.js"),
    include_str!("overview.js"),
    include_str!("chart.js"),
    include_str!("decisions.js"),
    include_str!("main.js"),
];

/// A session gets the richest level at which the page so far stays within this many bytes. The dearest come first.
const ROOM: [(Level, usize); 4] = [
    (Level::Texts, 5_000_000),
    (Level::Decisions, 8_000_000),
    (Level::Chart, 11_000_000),
    (Level::Tables, 17_000_000),
];

/// A level is no longer tried once nine tenths of its room are used, because few sessions would fit.
fn levels(written: usize) -> impl Iterator<Item = (Level, usize)> {
    ROOM.into_iter().filter(move |(_, room)| written < room - room / 10)
}

pub(crate) struct Draft {
    details: Details,
    texts: Vec<Arc<str>>,
}

pub(crate) struct Page {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    /// The size of the details so far.
    written: usize,
    sessions: Vec<Listed>,
    explanations: BTreeMap<String, &'static str>,
    secrets: Option<Secrets>,
}

impl Page {
    /// Nothing is at `path` until the page is finished.
    pub(crate) fn create(path: &Path, secrets: Option<Secrets>) -> Outcome<Self> {
        Self::begin(path, secrets).map_err(|error| Failure::in_file(path, error))
    }

    fn begin(path: &Path, secrets: Option<Secrets>) -> io::Result<Self> {
        // `--html a.jsonl b.jsonl` is an easy mistake, and must not overwrite a transcript.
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
        Ok(Self {
            path: path.to_owned(),
            file,
            written: 0,
            sessions: Vec::new(),
            explanations: BTreeMap::new(),
            secrets,
        })
    }

    /// A session's details, as rich as the page may still have room for.
    pub(crate) fn draft(&self, audit: &Audit<'_>, history: &History<'_>, report: &SessionReport) -> Draft {
        let level = levels(self.written).next().map_or(Level::Listed, |(level, _)| level);
        let texts =
            if self.secrets.is_some() { whole_texts(history, level == Level::Texts) } else { Vec::new() };
        Draft { details: Details::of(audit, report, level), texts }
    }

    /// Adds one `of` so many sessions. A session that is alone on its page is always there in full.
    pub(crate) fn add(
        &mut self,
        Draft { mut details, texts }: Draft,
        report: &SessionReport,
        of: usize,
    ) -> Outcome<()> {
        let (written, mut chosen) = (self.written, Level::Listed);
        self.secrets.iter_mut().for_each(|secrets| texts.iter().for_each(|text| secrets.learn(text)));
        for (level, room) in levels(written) {
            details.reduce_to(level);
            let json = self.shared_json(&details)?;
            if of == 1 || written + json.len() <= room {
                self.explanations.extend(details.explanations());
                self.embed(&format!("session-{}", self.sessions.len()), &json)?;
                chosen = level;
                break;
            }
        }
        self.sessions.push(Listed::of(report, chosen));
        Ok(())
    }

    pub(crate) fn finish(
        mut self,
        report: &Report,
        ledger: &Ledger,
        prices: &PriceList,
        zone: &TimeZone,
    ) -> Outcome<()> {
        let mut sessions = std::mem::take(&mut self.sessions);
        let mut by_id: HashMap<_, _> =
            sessions.iter_mut().map(|listed| (listed.id.to_string(), listed)).collect();
        for group in ledger.group(&[GroupBy::Session, GroupBy::Project, GroupBy::Day], prices, zone) {
            if let Some(listed) = group.key(GroupBy::Session).and_then(|id| by_id.get_mut(id)) {
                listed.project = group.key(GroupBy::Project).map(str::to_owned);
                listed.days.push((
                    group.key(GroupBy::Day).map(str::to_owned),
                    group.total.requests,
                    group.total.usd,
                ));
            }
        }
        let explanations = std::mem::take(&mut self.explanations);
        let index = self.shared_json(&Index {
            summary: Summary::of(report),
            zone: zone.name(),
            sessions,
            explanations,
        })?;
        self.embed("index", &index)?;
        tell_of_masked(self.secrets.as_ref().map_or(0, Secrets::masked));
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

    fn embed(&mut self, id: &str, json: &str) -> Outcome<()> {
        self.written += json.len();
        writeln!(self.file, "<script type=\"application/json\" id=\"{id}\">{json}</script>")
            .map_err(|error| Failure::in_file(&self.path, error))
    }

    /// The JSON of `data` with its secrets masked. With no `<` in it, nothing in it can end its element.
    fn shared_json(&mut self, data: &impl Serialize) -> Outcome<String> {
        let mut data = serde_json::to_value(data).map_err(Failure::input)?;
        self.secrets.iter_mut().for_each(|secrets| mask_strings(&mut data, secrets));
        Ok(data.to_string().replace('<', "\\u003c"))
    }
}

/// The page cuts long texts, titles and labels short, and a secret can only be recognised in the whole text.
fn whole_texts(history: &History<'_>, with_results: bool) -> Vec<Arc<str>> {
    let texts = history.governed().flat_map(|turn| match turn.fact {
        Fact::ToolResult(result) => [Some(result.input), with_results.then_some(result.text)],
        Fact::Message(message) if message.role == Role::User => [message.text, None],
        _ => [None, None],
    });
    texts.flatten().filter_map(|text| history.text(&text.sha256)).collect()
}

fn mask_strings(value: &mut Value, secrets: &mut Secrets) {
    match value {
        Value::String(text) => *text = secrets.mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_strings(field, secrets)),
        _ => {}
    }
}

/// What comes before the data, and what after.
fn template() -> (&'static str, &'static str) {
    TEMPLATE.split_once("<!-- data -->").unwrap_or_default()
}
