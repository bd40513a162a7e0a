//! `governor doctor`.

mod call;
mod launches;

use std::path::Path;

use governor_core::input::Mode;
use governor_engine::{Access, Engine, Error, JournalError};
use governor_hosts::{Environment, HOSTS, Installed, Site, Wrappers};
use serde::Serialize;

use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::hosts;
use crate::policies::{self, PolicyArgs};
use crate::retention;
use crate::terminal::Out;

/// Check the journal, the policy and each host's installation, and say how to mend them
///
/// It checks what a session in the current folder would use, and changes nothing. For each host, it says whether `run`
/// would govern it, where its requests go, and what it loses. Only --call reaches a provider.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    call: call::CallArgs,
}

#[derive(Serialize)]
struct Check {
    check: String,
    ok: bool,
    found: String,
    mend: Option<String>,
}

impl Check {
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
        let mut checks = vec![journal(app), self.policy()];
        let environment = hosts::environment()?;
        let installable = HOSTS.into_iter().filter(|host| host.installer().is_some());
        checks.extend(installable.flat_map(|host| installations(app, &environment, host)));
        checks.extend(wrappers(&environment));
        checks.extend(launches::checks(app, &environment)?);
        checks.extend(self.call.checks(app)?);
        for row @ Check { check, ok, found, mend } in &checks {
            if out.wants_json {
                out.json(row)?;
                continue;
            }
            writeln!(out, "{:5} {check:12} {found}", if *ok { "ok" } else { "FAULT" })?;
            if let Some(mend) = mend {
                writeln!(out, "{:18} mend: {mend}", "")?;
            }
        }
        Ok(Status::of_check(checks.iter().all(|check| check.ok)))
    }

    fn policy(&self) -> Check {
        let Some(file) = self.policy.file_for(None) else {
            return Check::fine("policy", "the built-in table");
        };
        match policies::read(&file) {
            Ok(table) => {
                self.policy.warn_of_unknown_phase(&table);
                Check::fine("policy", file.display())
            }
            Err(failure) => {
                Check::fault("policy", failure, "correct the file; `governor policy show` prints every key")
            }
        }
    }
}

fn journal(app: &App) -> Check {
    const ELSEWHERE: &str = "name another file in GOVERNOR_JOURNAL";
    let path = match app.journal_path() {
        Ok(path) => path,
        Err(failure) => return Check::fault("journal", failure, ELSEWHERE),
    };
    let error = match try_journal(&path) {
        Ok(found) => {
            return match retention::read(app) {
                Ok(limits) => Check::fine(
                    "journal",
                    format_args!("{}: {found}; {}", path.display(), retention::describe(limits)),
                ),
                Err(failure) => Check::fault("journal", failure, "governor prune --off"),
            };
        }
        Err(error) => error,
    };
    let mend = match &error {
        Error::Journal(JournalError::Locked) => "end the process that holds its write lock",
        Error::Journal(JournalError::Newer { .. }) => "upgrade governor",
        Error::Journal(JournalError::Foreign) => "move that file away",
        _ if error.is_damage() => "find the damage with `governor verify`, and move the file away",
        _ => "make the file and its folder writable, with room on the disk",
    };
    Check::fault(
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
    let mut engine = Engine::open(path, Access::Brief)?;
    engine.check_writable()?;
    let sessions = crate::format::count(engine.sessions()?.len() as u64, "session");
    Ok(format!("writable, with {sessions} in {}", crate::format::bytes(engine.journal().size()?)))
}

fn wrappers(environment: &Environment) -> Vec<Check> {
    const INSTALL: &str = "governor install wrappers";
    let wrappers = Wrappers::new(environment);
    if Wrappers::hosts().all(|host| wrappers.governor_of(host).is_none()) {
        return vec![Check::fine("wrappers", format_args!("not installed; `{INSTALL}` does it"))];
    }
    let mut checks = Vec::new();
    for host in Wrappers::hosts() {
        let name = host.profile().program;
        let path = wrappers.path(host);
        let is_present = governor_hosts::real_program(environment, name.as_ref()).is_some();
        checks.push(match wrappers.governor_of(host) {
            None if !is_present => continue,
            None => Check::fault("wrappers", format_args!("{name} has none"), INSTALL),
            Some(_) if !is_present => {
                Check::fault("wrappers", format_args!("the real {name} is not on the PATH"), INSTALL)
            }
            Some(governor) if !governor.is_file() => Check::fault(
                "wrappers",
                format_args!("{name} starts ungoverned, as {} is gone", governor.display()),
                INSTALL,
            ),
            Some(_) if !wrappers.comes_first(host) => Check::fault(
                "wrappers",
                format_args!("the real {name} comes first on the PATH"),
                format_args!("open a new terminal, or run: {}", wrappers.path_command()),
            ),
            Some(_) => Check::fine("wrappers", format_args!("{name} starts under the governor")),
        });
        if path.exists() {
            for (editor, setting) in host.profile().wrapping.editors {
                let advice = format!("for {name} in {editor}, set {setting} to {}", path.display());
                checks.push(Check::fine("editors", advice));
            }
        }
    }
    checks
}

fn installations(app: &App, environment: &Environment, host: hosts::Host) -> Vec<Check> {
    let sites = [false, true].map(|for_project| Site { host, for_project });
    let host = host.name();
    let check = |site| {
        let unreadable = |failure| Some(Check::fault(host, failure, "correct the file, or move it away"));
        installed(app, environment, site).unwrap_or_else(unreadable)
    };
    let mut checks: Vec<_> = sites.into_iter().filter_map(check).collect();
    match &checks[..] {
        [] => checks.push(Check::fine(
            host,
            format_args!("the governor is not installed in it; `governor install {host}` does that"),
        )),
        [first, second] if first.ok && second.ok => checks.push(Check::fault(
            host,
            "installed both for you and for this project",
            format_args!("governor uninstall {host} --project"),
        )),
        _ => {}
    }
    checks
}

fn installed(app: &App, environment: &Environment, site: Site) -> Outcome<Option<Check>> {
    let host = site.host.name();
    let installation = site.read(environment)?;
    let Some(Installed { mode, journal: own_journal }) = installation.installed()? else { return Ok(None) };
    let app = &app.with_journal(own_journal.clone());
    let program = hosts::program(app)?;
    let plan = installation.install(&program, mode)?;
    let file = installation.path.display();
    let (flag, doing) = if mode == Mode::Shadow { (" --shadow", "observing") } else { ("", "governing") };
    Ok(Some(if installation.file != plan.after {
        let found = format_args!("{file}: it is incomplete, or was written for another binary or version");
        Check::fault(host, found, format_args!("governor install {site}{flag}{}", program.journal_option()))
    } else if let Some(obstacle) = plan.obstacles.first() {
        Check::fault(host, format_args!("{file}: installed, but switched off"), obstacle)
    } else if own_journal.is_some() {
        let journal = journal(app);
        Check {
            check: host.to_string(),
            found: format!("{file}: {doing}, with {}", journal.found),
            ..journal
        }
    } else {
        Check::fine(host, format_args!("{file}: {doing}"))
    }))
}
