//! What `install`, `run` and the other commands for hosts share: their arguments, and the facts about this machine.

use std::env;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use governor_core::input::Mode;
use governor_hosts::{Environment, FileChange, HOSTS, Installation, Plan, Program, Site, host_named};
use serde_json::json;
use similar::TextDiff;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::terminal::Out;

pub(crate) type Host = &'static dyn governor_hosts::Host;

/// Takes the name of any host that `is_suitable`.
pub(crate) fn host_parser(is_suitable: fn(&Host) -> bool) -> impl TypedValueParser<Value = Host> {
    let names = HOSTS.into_iter().filter(is_suitable).map(|host| host.name());
    PossibleValuesParser::new(names).map(|name| host_named(&name).expect("the name is one of the list"))
}

pub(crate) fn mode(is_shadow: bool) -> Mode {
    if is_shadow { Mode::Shadow } else { Mode::Govern }
}

pub(crate) fn environment() -> Outcome<Environment> {
    // A hook must go on working in a folder that the agent has deleted.
    let home = etcetera::home_dir().map_err(Failure::input)?;
    let folder = env::current_dir().unwrap_or_else(|_| ".".into());
    Ok(Environment { home, folder, variables: env::vars_os().collect() })
}

/// This program. A link to it on the PATH comes first, because that outlives an upgrade.
pub(crate) fn program(app: &App) -> Outcome<Program> {
    let on_path = on_path();
    let path = on_path.clone().map_or_else(env::current_exe, Ok).map_err(Failure::input)?;
    let path =
        path.into_os_string().into_string().map_err(|path| bad_input!("the path {path:?} is not UTF-8"))?;
    Ok(Program { path, is_on_path: on_path.is_some(), journal: app.journal_from_flag() })
}

/// This program on the PATH, if that is what the name `governor` runs.
fn on_path() -> Option<PathBuf> {
    let name = format!("governor{}", env::consts::EXE_SUFFIX);
    let found = env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(&name))
        .find(|file| file.is_file())?;
    let is_this = found.canonicalize().ok()? == env::current_exe().ok()?.canonicalize().ok()?;
    if is_this && found.is_absolute() { Some(found) } else { None }
}

#[derive(Clone, Copy)]
enum Target {
    Wrappers,
    Host(Host),
}

fn target_parser() -> impl TypedValueParser<Value = Target> {
    let hosts = HOSTS.into_iter().filter(|host| host.installer().is_some()).map(|host| host.name());
    PossibleValuesParser::new(["wrappers"].into_iter().chain(hosts))
        .map(|name| host_named(&name).map_or(Target::Wrappers, Target::Host))
}

#[derive(clap::Args)]
pub(crate) struct SiteArgs {
    /// `wrappers` starts every agent on your PATH under `governor run`. An agent's name adds its hooks or its extension
    #[arg(value_parser = target_parser())]
    target: Target,
    /// Only for the project in the current folder, not for all of your sessions
    #[arg(long)]
    project: bool,
}

impl SiteArgs {
    /// The host's file that was named, or `None` for the wrappers.
    pub(crate) fn site(&self) -> Outcome<Option<Site>> {
        match self.target {
            Target::Host(host) => Ok(Some(Site { host, for_project: self.project })),
            Target::Wrappers if self.project => {
                Err(bad_input!("wrappers apply to all projects, so leave out --project"))
            }
            Target::Wrappers => Ok(None),
        }
    }
}

/// The same host in the other scope, if the governor is installed there.
pub(crate) fn other_installation(site: Site, environment: &Environment) -> Option<Site> {
    let other = site.other();
    other.read(environment).ok()?.installed().ok()?.map(|_| other)
}

/// Carries out `plan`, or only shows it, and says which.
pub(crate) fn change(
    installation: &Installation<'_>,
    plan: &Plan,
    dry_run: bool,
    out: &mut Out,
) -> Outcome<()> {
    let change = installation.change(plan);
    if change.before != change.after && !dry_run {
        installation.carry_out(plan)?;
    }
    show_change(&change, dry_run, out)
}

/// Says what became of a file. A dry run also shows the difference in a file that is shared with the user.
pub(crate) fn show_change(change: &FileChange, dry_run: bool, out: &mut Out) -> Outcome<()> {
    let FileChange { path, before, after, is_shared } = change;
    let path = path.display().to_string();
    let is_changed = before != after;
    let verb = match (after, dry_run) {
        _ if !is_changed => "Nothing to change in",
        (Some(_), false) => "Wrote",
        (Some(_), true) => "Would write",
        (None, false) => "Removed",
        (None, true) => "Would remove",
    };
    out.json_or_line(
        &json!({"file": path, "changed": is_changed, "dryRun": dry_run}),
        format!("{verb} {path}"),
    )?;
    if is_changed && dry_run && *is_shared && !out.wants_json {
        let [before, after] =
            [before, after].map(|text| text.as_deref().unwrap_or_default().replace('\r', ""));
        out.line(TextDiff::from_lines(&before, &after).unified_diff().to_string().trim_end())?;
    }
    out.flush()
}
