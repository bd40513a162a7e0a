//! The page's data, kept up with a journal that other processes write.
//!
//! The list of sessions needs only their bills, so it follows the journal at once. The findings need an audit of every
//! session, which a thread works through in the background, the latest session first.

use std::collections::HashMap;
use std::path::PathBuf;

use governor_audit::summary::Summary;
use governor_audit::{Auditor, Ledger, NewRows, Report, SessionBill, SessionReport, Status, title};
use governor_core::SessionId;
use governor_core::input::Mode;
use governor_engine::{Access, Engine, Error, JournalError, SessionInfo};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::details::{Details, Level};
use crate::index::{Index, Listed};

/// The index changes with every so many sessions that are audited in the background.
const AUDITS_PER_VERSION: usize = 100;

/// A journal as the live page shows it.
pub struct Live {
    journal: PathBuf,
    /// `ReadOnly` if the journal cannot be written.
    access: Access,
    auditor: Auditor,
    known: Mutex<Known>,
}

/// What has been read of the journal.
struct Known {
    engine: Engine,
    /// The journal's revision when it was last read.
    revision: Option<i64>,
    /// Rises whenever the index changes.
    version: u64,
    /// The sessions, the one that gained an event last at the end.
    order: Vec<SessionId>,
    sessions: HashMap<SessionId, KnownSession>,
}

struct KnownSession {
    info: SessionInfo,
    /// All of its requests, as the journal has them.
    loaded: SessionBill,
    /// The requests that count under this session, with its row. `None` until the ledger has been made again.
    counted: Option<(SessionBill, Listed)>,
    /// Its latest audit, which stays in the totals until a newer one is done.
    report: Option<SessionReport>,
    is_audited: bool,
}

impl Live {
    /// Opens the journal, and creates it if no session has run yet.
    pub fn open(journal: PathBuf, auditor: Auditor) -> Result<Self, Error> {
        let writable =
            Engine::open(&journal, Access::Create).and_then(|mut engine| match engine.check_writable() {
                Err(denied @ Error::Journal(JournalError::Denied)) => Err(denied),
                _ => Ok(engine),
            });
        let (engine, access) = match writable {
            Err(Error::Journal(JournalError::Denied | JournalError::Full)) if journal.exists() => {
                (Engine::open(&journal, Access::ReadOnly)?, Access::ReadOnly)
            }
            engine => (engine?, Access::Existing),
        };
        // This only makes the next start quicker.
        _ = engine.save_rollups();
        let known = Known { engine, revision: None, version: 0, order: Vec::new(), sessions: HashMap::new() };
        Ok(Self { journal, access, auditor, known: Mutex::new(known) })
    }

    pub(crate) fn engine(&self) -> Result<Engine, Error> {
        Engine::open(&self.journal, self.access)
    }

    /// What changes whenever the view of this session does, or without a session, the index.
    pub(crate) fn version(&self, session: Option<&str>) -> Result<Value, Error> {
        let known = self.caught_up()?;
        let Some(Ok(session)) = session.map(|name| known.engine.find_session(name)) else {
            return Ok(json!(known.version));
        };
        let family = known.engine.family(&session.id)?;
        Ok(json!(Vec::from_iter(family.iter().map(|member| member.head))))
    }

    pub(crate) fn index(&self) -> Result<Value, Error> {
        let known = self.caught_up()?;
        let sessions = known.order.iter().rev().filter_map(|id| known.sessions.get(id));
        let reports = sessions.clone().filter_map(|session| session.report.as_ref());
        let report = Report::of(reports, &mut self.auditor.namer(&known.engine));
        let waiting = sessions.clone().filter(|it| it.report.is_none() && !it.is_audited).count();
        let sessions: Vec<_> = sessions.filter_map(|session| Some(&session.counted.as_ref()?.1)).collect();
        let notice = match (sessions.len(), waiting) {
            (0, _) => Some("The journal has no session yet. Start one with `governor run`.".to_owned()),
            (_, 0) => None,
            (all, _) => Some(format!("{waiting} of {all} sessions are still being audited.")),
        };
        let mut index = json!(Index {
            summary: Summary::of(&report, &self.auditor.environment),
            zone: self.auditor.zone.name(),
            sessions,
            notices: Vec::from_iter(notice)
        });
        index["isPartial"] = (waiting > 0 || report.sessions == 0).into();
        Ok(index)
    }

    /// A session's details, with its row, its status line and what the user has overruled.
    pub(crate) fn session(&self, name: &str) -> Result<Value, Error> {
        let mut engine = self.engine()?;
        let id = &engine.find_session(name)?.id;
        let family = engine.family(id)?;
        let known = self.caught_up()?;
        let counted = |id: &SessionId| known.sessions.get(id).and_then(|session| session.counted.as_ref());
        let listed = json!(counted(id).ok_or_else(|| Error::UnknownSession(id.to_string()))?.1);
        let bills: Vec<_> =
            family.iter().filter_map(|session| Some(counted(&session.id)?.0.clone())).collect();
        drop(known);

        let history = engine.history(id)?;
        let audit = self.auditor.audit(&bills[0], &history)?;
        let mut reports = vec![self.auditor.report(audit.rows(), &bills[0])];
        reports.extend(bills[1..].iter().filter_map(|bill| self.report(&engine, bill)));
        let request_events = engine.request_events(id)?;
        let namer = &mut self.auditor.namer(&engine);
        let details = Details::of(
            &audit,
            &history,
            &Vec::from_iter(&reports),
            &request_events,
            Level::Texts,
            &self.auditor,
            namer,
        );
        let status = Status::of(&engine, Some(&engine), &family, &self.auditor, governor_engine::now())?;
        let mut details = json!(details);
        details["listed"] = listed;
        details["status"] = json!(status.to_string());
        let main = &family[0].summary;
        if !main.imported && main.mode == Mode::Govern && self.access != Access::ReadOnly {
            let current = engine.current(id)?;
            let state = current.governor();
            let kept = Vec::from_iter(state.kept_texts().iter().map(|text| text.sha256.short()));
            details["controls"] = json!({"kept": kept, "isOff": state.is_switched_off()});
        }
        Ok(details)
    }

    /// Audits the latest session that has changed since its last audit. Returns whether there was one.
    pub(crate) fn audit_next(&self, engine: &Engine) -> Result<bool, Error> {
        let known = self.caught_up()?;
        let mut waiting =
            known.order.iter().rev().filter_map(|id| known.sessions.get(id)).filter(|it| !it.is_audited);
        let Some((head, bill)) = waiting.find_map(|it| Some((it.info.head, it.counted.as_ref()?.0.clone())))
        else {
            return Ok(false);
        };
        let remaining = waiting.count();
        drop(known);

        let report = self.report(engine, &bill);
        let mut known = self.known.lock();
        known.version += u64::from(remaining % AUDITS_PER_VERSION == 0);
        if let Some(session) = known.sessions.get_mut(&bill.id) {
            session
                .counted
                .iter_mut()
                .zip(&report)
                .for_each(|((_, listed), report)| listed.add_parts(report));
            session.report = report;
            session.is_audited = session.info.head == head;
        }
        Ok(true)
    }

    /// A damaged session has no report. Opening it shows what is wrong.
    fn report(&self, engine: &Engine, bill: &SessionBill) -> Option<SessionReport> {
        let (rows, new) = self.auditor.rows(engine, bill).ok()?;
        // This only makes the next start quicker.
        _ = NewRows::save(engine, new.as_slice());
        Some(self.auditor.report(&rows, bill))
    }

    fn caught_up(&self) -> Result<MutexGuard<'_, Known>, Error> {
        let mut known = self.known.lock();
        let revision = Some(known.engine.journal().revision()?);
        if known.revision != revision && known.load_changed()? {
            self.count_requests(&mut known);
            known.version += 1;
        }
        known.revision = revision;
        Ok(known)
    }

    /// Counts each request once. Only the sessions whose share has changed are priced again.
    fn count_requests(&self, Known { engine, order, sessions, .. }: &mut Known) {
        let ledger =
            Ledger::new(order.iter().filter_map(|id| Some(sessions.get(id)?.loaded.clone())).collect());
        for bill in ledger.sessions() {
            let Some(session) = sessions.get_mut(&bill.id) else { continue };
            if session
                .counted
                .as_ref()
                .is_none_or(|(counted, _)| counted.requests.len() != bill.requests.len())
            {
                let mut listed =
                    Listed::of(bill, title(engine, &bill.opening_prompts).unwrap_or_default(), &self.auditor);
                listed.live_at =
                    if !session.info.summary.imported { Some(session.info.summary.updated) } else { None };
                for report in session.report.iter() {
                    listed.add_parts(report);
                }
                session.counted = Some((bill.clone(), listed));
                session.is_audited = false;
            }
        }
    }
}

impl Known {
    /// Reads the bills of the sessions that have gained events. Returns whether any session has changed.
    fn load_changed(&mut self) -> Result<bool, Error> {
        let all = self.engine.sessions()?;
        let mut before = std::mem::take(&mut self.sessions);
        let mut has_changed = false;
        self.order = all.iter().map(|info| info.id.clone()).collect();
        for info in all {
            let session = match before.remove(&info.id) {
                Some(same) if same.info.head == info.head => same,
                earlier => {
                    let Ok(loaded) = SessionBill::load(&self.engine, &info) else { continue };
                    let report = earlier.and_then(|session| session.report);
                    has_changed = true;
                    KnownSession { info, loaded, counted: None, report, is_audited: false }
                }
            };
            self.sessions.insert(session.info.id.clone(), session);
        }
        Ok(has_changed || !before.is_empty())
    }
}
