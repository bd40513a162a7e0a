//! The page as one HTML file that needs nothing else. It is written a session at a time.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use governor_audit::summary::Summary;
use governor_audit::{Auditor, Report, SessionBill, SessionReport};
use governor_core::Fact;
use governor_core::input::Role;
use governor_core::text::Archive;
use governor_engine::{Error, History, Records};
use governor_secrets::Secrets;
use serde::Serialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::details::{Details, Level};
use crate::families::Families;
use crate::frame::frame;
use crate::index::{Index, Listed};

/// A session gets the richest level at which the page so far stays within this many bytes. The dearest come first.
const ROOM: [(Level, usize); 4] = [
    (Level::Texts, 5_000_000),
    (Level::Decisions, 8_000_000),
    (Level::Chart, 11_000_000),
    (Level::Tables, 17_000_000),
];

/// A page that is being written.
pub struct PageFile {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    secrets: Option<Secrets>,
    /// The size of the details so far.
    written: usize,
    sessions: Vec<Listed>,
}

/// A session that is ready to be added. Several can be drafted at once, on different threads.
pub struct Draft {
    listed: Listed,
    /// `None` if the page has no room for any.
    details: Option<Details>,
    /// The page cuts texts, titles and labels short, but a secret can be recognised only in the whole text.
    whole_texts: Vec<Arc<str>>,
}

impl PageFile {
    /// Nothing is at `path` until the page is finished. Without `secrets`, none is masked.
    pub fn create(path: &Path, secrets: Option<Secrets>) -> io::Result<Self> {
        // `--html a.jsonl b.jsonl` is an easy mistake, and must not overwrite a transcript.
        let mut start = Vec::new();
        if let Ok(existing) = File::open(path) {
            existing.take(64).read_to_end(&mut start)?;
        }
        if !start.is_empty() && !start.trim_ascii_start().starts_with(b"<") {
            return Err(io::Error::other("it exists and is no HTML page, so it is not overwritten"));
        }
        let mut file = BufWriter::new(NamedTempFile::new_in(path.parent().unwrap_or(path))?);
        file.write_all(frame("'none'")[0].as_bytes())?;
        Ok(Self { path: path.to_owned(), file, secrets, written: 0, sessions: Vec::new() })
    }

    /// A session's details, as rich as the page may still have room for.
    pub fn draft<'a>(
        &self,
        engine: &Records,
        auditor: &Auditor,
        bill: &SessionBill,
        report: &'a SessionReport,
        families: &Families<'a>,
    ) -> Result<Draft, Error> {
        let mut namer = auditor.namer(engine).keeping_sources();
        let mut listed = Listed::of(bill, namer.title(&bill.id), auditor);
        listed.add_parts(report);
        let mut whole_texts = Vec::new();
        let mut details = None;
        if let Some((level, _)) = self.levels().next() {
            let history = engine.history(&bill.id)?;
            let audit = auditor.audit(bill, &history)?;
            let request_events = engine.request_events(&bill.id)?;
            let view = Details::of(
                &audit,
                &history,
                &families.of(report),
                &request_events,
                level,
                auditor,
                &mut namer,
            );
            let view = details.insert(view);
            if level == Level::Texts {
                whole_texts = view.add_originals(&audit);
            } else if self.secrets.is_some() {
                whole_texts = prompts_and_arguments(&history);
            }
        }
        whole_texts.extend(namer.take_sources().into_iter().map(Arc::from));
        Ok(Draft { listed, details, whole_texts })
    }

    /// Has the secrets in these texts masked wherever the page quotes a part of one.
    pub fn learn_secrets(&mut self, texts: &[impl AsRef<str>]) {
        if let Some(secrets) = &mut self.secrets {
            for text in texts.iter() {
                secrets.learn(text.as_ref());
            }
        }
    }

    /// Adds one `of` so many sessions. A session that is alone on its page is always there in full.
    pub fn add(
        &mut self,
        Draft { mut listed, mut details, whole_texts }: Draft,
        of: usize,
    ) -> io::Result<()> {
        self.learn_secrets(&whole_texts);
        listed.level = Level::Listed;
        for (level, room) in self.levels() {
            let Some(details) = &mut details else { break };
            details.reduce_to(level);
            if of == 1 || self.written + serde_json::to_vec(&details)?.len() <= room {
                self.embed(&format!("session-{}", self.sessions.len()), &details)?;
                listed.level = level;
                break;
            }
        }
        self.sessions.push(listed);
        Ok(())
    }

    /// Puts the page in its place, and returns how many secrets it masks.
    pub fn finish(mut self, report: &Report, auditor: &Auditor) -> io::Result<usize> {
        let without_text = "This page was made with `--no-text`, so it holds no texts, paths or commands.";
        let notices = Vec::from_iter(auditor.hides_text.then(|| without_text.to_owned()));
        let sessions = std::mem::take(&mut self.sessions);
        let index = Index {
            summary: Summary::of(report, &auditor.environment),
            zone: auditor.zone.name(),
            sessions: sessions.iter().collect(),
            notices,
        };
        self.embed("index", &index)?;
        let masked = self.secrets.as_ref().map_or(0, Secrets::masked);
        self.embed("masked", &masked)?;
        self.file.write_all(frame("'none'")[1].as_bytes())?;
        self.file.into_inner()?.persist(&self.path)?;
        Ok(masked)
    }

    /// A level is no longer tried once nine tenths of its room are used, because few sessions would fit.
    fn levels(&self) -> impl Iterator<Item = (Level, usize)> + use<> {
        let written = self.written;
        ROOM.into_iter().filter(move |(_, room)| written < room - room / 10)
    }

    fn embed(&mut self, id: &str, data: &impl Serialize) -> io::Result<()> {
        let mut data = serde_json::to_value(data)?;
        for secrets in self.secrets.iter_mut() {
            mask_strings(&mut data, secrets);
        }
        // With no `<` in it, nothing in the data can end its element.
        let json = data.to_string().replace('<', "\\u003c");
        self.written += json.len();
        writeln!(self.file, "<script type=\"application/json\" id=\"{id}\">{json}</script>")
    }
}

/// The texts from which titles and labels are made.
fn prompts_and_arguments(history: &History<'_>) -> Vec<Arc<str>> {
    let texts = history.governed().filter_map(|turn| match turn.fact {
        Fact::ToolResult(result) => Some(result.input),
        Fact::Message(message) if message.role == Role::User => message.text,
        _ => None,
    });
    texts.filter_map(|text| history.text(&text.sha256)).collect()
}

fn mask_strings(value: &mut Value, secrets: &mut Secrets) {
    match value {
        Value::String(text) => *text = secrets.mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_strings(field, secrets)),
        _ => {}
    }
}
