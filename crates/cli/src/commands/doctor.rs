//! `governor doctor`.

use std::path::Path;

use clap::ValueEnum;
use governor_core::input::Mode;
use governor_engine::{Access, Engine, Error, JournalError};
use serde::Serialize;

use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::policies::{self, PolicyArgs};
use crate::terminal::Out;
use crate::wiring::{Host, Site, program};

/// Check the journal, the policy and each host's wiring, and say how to mend them
///
/// It checks what a session in the current folder would use, and changes nothing.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    policy: PolicyArgs,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    ok: bool,
    found: String,
    mend: Option<String>,
}

impl Finding {
    fn fine(check: impl ToString, found: impl ToString) -> Self {
        Self { check: check.to_string(), ok: true, found: found.to_string(), mend: None }
    }

    fn fault(check: impl ToString, found: impl ToString, mend: impl ToString) -> Self {
        Self { ok: false, mend: Some(mend.to_string()), ..Self::fine(check, found) }
    }
}

impl Args {
    pub(crate) fn run(mut self, app: &App, out: &mut Out) -> Outcome {
        self.policy = self.policy.with_phase_of_host();
        let mut findings = vec![journal(app), self.policy()];
        findings.extend(Host::value_variants().iter().flat_map(|&host| wiring(app, host)));
        for finding @ Finding { check, ok, found, mend } in &findings {
            if app.json {
                out.json(finding)?;
                continue;
            }
            out.line(format_args!("{:5} {check:12} {found}", if *ok { "ok" } else { "FAULT" }))?;
            if let Some(mend) = mend {
                out.line(format_args!("{:18} mend: {mend}", ""))?;
            }
        }
        Ok(Status::of_check(findings.iter().all(|finding| finding.ok)))
    }

    fn policy(&self) -> Finding {
        let Some(file) = self.policy.file_for(None) else {
            return Finding::fine("policy", "the built-in table");
        };
        match policies::read(&file) {
            Ok(table) => {
                self.policy.warn_of_unknown_phase(&table);
                Finding::fine("policy", file.display())
            }
            Err(failure) => {
                Finding::fault("policy", failure, "correct the file; `governor policy show` prints every key")
            }
        }
    }
}

fn journal(app: &App) -> Finding {
    const ELSEWHERE: &str = "name another file in GOVERNOR_JOURNAL";
    let path = match app.journal_path() {
        Ok(path) => path,
        Err(failure) => return Finding::fault("journal", failure, ELSEWHERE),
    };
    let error = match try_journal(&path) {
        Ok(found) => return Finding::fine("journal", format_args!("{}: {found}", path.display())),
        Err(error) => error,
    };
    let mend = match &error {
        Error::Journal(JournalError::Locked) => "end the process that holds its write lock",
        Error::Journal(JournalError::Newer { .. }) => "upgrade governor",
        Error::Journal(JournalError::Foreign) => "move that file away",
        _ if error.is_damage() => "find the damage with `governor verify`, and move the file away",
        _ => "make the file and its folder writable, with room on the disk",
    };
    Finding::fault(
        "journal",
        format_args!("{}: {error}", path.display()),
        format_args!("{mend}, or {ELSEWHERE}"),
    )
}

fn try_journal(path: &Path) -> Result<String, Error> {
    if !path.exists() {
        let path = std::path::absolute(path).map_err(JournalError::from)?;
        let folder = path.ancestors().find(|folder| folder.exists()).unwrap_or(&path);
        tempfile::tempfile_in(folder).map_err(JournalError::from)?;
        return Ok("the first session will create it".into());
    }
    let engine = Engine::open(path, Access::Brief)?;
    engine.check_writable()?;
    Ok(format!("writable, with {}", crate::format::count(engine.sessions()?.len() as u64, "session")))
}

fn wiring(app: &App, host: Host) -> Vec<Finding> {
    let sites = [false, true].map(|project| Site { host, project });
    let finding = |site| {
        let unreadable = |failure| Some(Finding::fault(host, failure, "correct the file, or move it away"));
        installed(app, site).unwrap_or_else(unreadable)
    };
    let mut findings: Vec<_> = sites.iter().filter_map(finding).collect();
    match &findings[..] {
        [] => findings
            .push(Finding::fine(host, format_args!("not installed; `governor install {host}` does it"))),
        [first, second] if first.ok && second.ok => findings.push(Finding::fault(
            host,
            "installed both for you and for this project",
            format_args!("governor uninstall {host} --project"),
        )),
        _ => {}
    }
    findings
}

fn installed(app: &App, site: &Site) -> Outcome<Option<Finding>> {
    let wiring = site.read()?;
    let Some(mode) = wiring.mode()? else { return Ok(None) };
    let own_journal = wiring.journal();
    let app = &app.with_journal(own_journal.clone());
    let (plan, file) = (wiring.install(app, mode)?, wiring.path.display());
    let (flag, doing) = if mode == Mode::Shadow { (" --shadow", "observing") } else { ("", "governing") };
    Ok(Some(if !wiring.fulfils(&plan) {
        let found = format_args!("{file}: it is incomplete, or was written for another binary or version");
        Finding::fault(
            site.host,
            found,
            format_args!("governor install {site}{flag}{}", program::journal_option(app)),
        )
    } else if let Some(obstacle) = plan.obstacles.first() {
        Finding::fault(site.host, format_args!("{file}: installed, but switched off"), obstacle)
    } else if own_journal.is_some() {
        let journal = journal(app);
        Finding {
            check: site.host.to_string(),
            found: format!("{file}: {doing}, with {}", journal.found),
            ..journal
        }
    } else {
        Finding::fine(site.host, format_args!("{file}: {doing}"))
    }))
}
