//! `governor run`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, mpsc};

use governor_core::input::Mode;
use governor_engine::{Access, Engine};
use governor_hosts::{
    Environment, Launch, ProxyMarker, Site, Upstream, Wrappers, host_for_program, host_named,
};
use governor_models::Catalogue;
use governor_proxy::{Listener, Replay};

use crate::app::{App, variable};
use crate::closing_line::{RecordedRun, closing_line};
use crate::failure::{Failure, Outcome, Status};
use crate::hosts::{self, Host, host_parser};
use crate::proxying::{ProxyArgs, listen, without_journal};
use crate::replaying::Prepared;
use crate::terminal::{Out, inline};
use crate::{budgets, signals};

/// The most that every known host passes on of a tool's result.
const RECALL_PAGE_BYTES: usize = 32_000;
/// Clients refuse to start without a key, though a replay needs none.
const KEY_VARIABLES: [&str; 3] = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"];

/// Run an agent under the governor, with nothing installed and no settings changed
///
/// It starts a local proxy, points the command at it, and ends with the command. The agents that --host lists
/// also get the recall tool. Any other command gets the base URLs that the providers' SDKs read. In a set-up that
/// the governor is not known to work in, the command starts alone, and one line says why.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    proxy: ProxyArgs,
    /// The agent that the command starts, if its name does not say so
    #[arg(long, value_parser = host_parser(|host| host.profile().uses_proxy))]
    host: Option<Host>,
    /// A wrapper is the caller, so the host must start whatever fails. With no command, it prints `ready`
    #[arg(long, hide = true, conflicts_with = "source")]
    wrapper: bool,
    /// The command and its arguments, such as `-- claude --continue`
    #[arg(required_unless_present = "wrapper", trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// What has become of a command.
enum Ending {
    Ran(Status),
    /// It has not started, and must start without the governor. The user is told the reason, if there is one.
    Alone(Option<String>),
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let Some((program, arguments)) = self.command.split_first() else {
            return out.line("ready").map(|()| Status::Fine);
        };
        let host = self.host.unwrap_or_else(|| host_for_program(Path::new(program)));
        let reason = match host.profile().wrapping.plain_argument(arguments) {
            Some(_) if self.wrapper => None,
            Some(argument) if self.proxy.replay.source.is_none() => {
                Some(format!("the governor has no part in `{} {argument}`", host.profile().program))
            }
            _ => match self.run_host(app, host) {
                Ok(Ending::Ran(status)) => return Ok(status),
                Ok(Ending::Alone(reason)) => reason,
                Err(failure)
                    if self.wrapper && !matches!(failure, Failure::Other(Status::OfCommand(_), _)) =>
                {
                    Some(failure.to_string())
                }
                Err(failure) => return Err(failure),
            },
        };
        let environment = hosts::environment()?;
        let mut command = self.command(&environment);
        let loads_extension =
            host.profile().wrapping.plain_argument(arguments).is_none() && has_extension(host, &environment);
        if let Some(usd) = self.proxy.max_usd
            && loads_extension
        {
            command.env(budgets::VARIABLE, usd.to_string());
        } else if let Some(reason) = reason {
            if self.proxy.max_usd.is_some() {
                return Err(budget_cannot_be_kept(&reason));
            }
            // An ungoverned run of a trial would cost money, and measure nothing.
            if self.proxy.is_for_trial() {
                return Err(bad_input!(
                    "the agent was not started, because it would not be governed: {reason}"
                ));
            }
            tell!("governor: this run is not governed: {}.", inline(&reason));
            let policies = self.proxy.policy.live_table(None);
            if host.profile().uses_proxy
                && policies.is_ok_and(|policies| policies.get("default").budget.has_limit())
            {
                tell!("governor: warning: the budget in your policy does not hold for it.");
            }
        }
        // This process becomes the command, so nothing stands between that and the shell.
        let error = command.args(arguments).exec();
        Err(self.start_failure(error))
    }

    /// The user's program. Its wrapper is passed over, which would only start a second governor.
    fn command(&self, environment: &Environment) -> Command {
        let name = &self.command[0];
        let wrappers = Wrappers::new(environment);
        let is_wrapped =
            Wrappers::hosts().any(|host| name == host.profile().program && wrappers.comes_first(host));
        match governor_hosts::real_program(environment, name) {
            Some(real) if is_wrapped => Command::new(real),
            _ => Command::new(name),
        }
    }

    fn run_host(&self, app: &App, host: Host) -> Outcome<Ending> {
        let scratch = tempfile::Builder::new().prefix("governor-").tempdir().map_err(Failure::input)?;
        let environment = hosts::environment()?;
        let listener = listen(0)?;
        let url = listener.url();
        let command = self.command[0].clone();
        let arguments = self.command[1..].to_vec();
        let mut launch = Launch::new(&environment, &url, scratch.path(), command, arguments);
        let prepared = self.proxy.replay.prepare(app, Some(&environment), is_coding_host(host))?;
        let replay = prepared.as_ref().map(|prepared| prepared.replay.clone());
        let status = match &prepared {
            Some(prepared) if self.proxy.replay.until.is_none() => {
                self.replay(app, prepared, host, listener, launch)?
            }
            _ => match self.prepare(app, host, prepared.as_ref().is_none_or(had_recall), &mut launch)? {
                // Started alone, the agent would do the whole job again at the user's cost.
                Some(Ending::Alone(reason)) if replay.is_some() => {
                    return Err(bad_input!("nothing was replayed: {}", reason.unwrap_or_default()));
                }
                Some(alone) => return Ok(alone),
                None => self.govern(app, host, listener, launch, replay.clone())?,
            },
        };
        drop(scratch);
        if replay.is_some_and(|replay| self.proxy.replay.judge(replay.verdict()) != Status::Fine) {
            return Ok(Ending::Ran(Status::CheckFailed));
        }
        Ok(Ending::Ran(Status::OfCommand(signals::end_like(status))))
    }

    /// Fills in the launch. If the command must start alone, it returns that ending.
    fn prepare(
        &self,
        app: &App,
        host: Host,
        wants_recall: bool,
        launch: &mut Launch<'_>,
    ) -> Outcome<Option<Ending>> {
        let journal = std::path::absolute(app.journal_path()?).map_err(Failure::input)?;
        if wants_recall && !self.proxy.shadow {
            launch.recall_server = Some(recall_server(app, &journal)?);
        }
        launch.program = Some(hosts::program(app)?);
        if let Err(reason) = host.launch(launch) {
            return Ok(Some(Ending::Alone(Some(reason.to_string()))));
        }
        let is_governor = |upstream: &Upstream| {
            ProxyMarker::covers(&upstream.destination.url, launch.environment, Some(&journal))
        };
        if launch.upstreams.iter().any(is_governor) {
            if self.wrapper {
                // An outer `run` governs this start already.
                return Ok(Some(Ending::Alone(None)));
            }
            return Err(bad_input!(
                "the base URL leads to a governor's proxy already, so run the command without `governor run`",
            ));
        }
        // With `--upstream`, the user has chosen a gateway in place of the provider that the login is for.
        if launch.upstreams.first().is_some_and(|upstream| self.proxy.names_upstream(&upstream.name)) {
            launch.login_checks.clear();
        }
        let own_check = launch.login_checks.iter().find(|(name, _)| *name == host.name());
        let checked = own_check.map_or(Ok(()), |(_, check)| check.clone().before_start());
        let ready = checked.and_then(|()| launch.get_ready());
        Ok(ready.err().map(|reason| Ending::Alone(Some(reason.to_string()))))
    }

    fn govern(
        &self,
        app: &App,
        host: Host,
        listener: Listener,
        mut launch: Launch<'_>,
        replay: Option<Replay>,
    ) -> Outcome<ExitStatus> {
        let environment = launch.environment;
        launch.variables.push(ProxyMarker::variable_for(listener.port()));
        // The agent owns the terminal, so warnings wait until it has ended.
        let (warn, warnings) = mpsc::channel();
        let mut settings = self.proxy.settings(Arc::new(move |problem| _ = warn.send(problem)));
        settings.folder = Some(environment.folder.to_string_lossy().into_owned());
        settings.home = Some(environment.home.to_string_lossy().into_owned());
        settings.compacts_at = launch.compacts_at.clone();
        settings.login_checks = launch.login_checks.clone();
        settings.only_host = is_coding_host(host).then(|| host.name());
        settings.has_recall = launch.has_recall || (self.proxy.shadow && is_coding_host(host));
        let engine =
            app.without_prices().open(Access::Brief).or_else(|failure| without_journal(app, &failure))?;
        // A resumed session needs its earlier edits, so a wrong file of models does not stop the governor.
        let catalogue = match self.proxy.prices.read(app) {
            Ok(prices) => prices.catalogue().clone(),
            Err(failure) if self.proxy.prices.is_given() || self.proxy.max_usd.is_some() => {
                return Err(failure);
            }
            Err(failure) => {
                tell!("warning: {failure}. This run uses only the built-in models.");
                Catalogue::default()
            }
        };
        if let Some(reason) = launch.passed_over.as_ref()
            && self.proxy.max_usd.is_some()
        {
            return Err(budget_cannot_be_kept(reason));
        }
        let engine = engine.with_catalogue(catalogue);
        let upstreams = self.proxy.upstreams(launch.upstreams.clone())?;
        let started = crate::app::now();
        let running = self.proxy.start(app, listener, upstreams, engine, settings, replay)?;
        // A program that starts a wrapper gets only the host's own output.
        let is_quiet = self.wrapper && !io::stderr().is_terminal();
        if !is_quiet {
            for loss in launch.losses.iter() {
                tell!("governor: {loss}");
            }
        }
        let ended = self.start_command(launch);
        let totals = running.proxy.stop();
        for problem in warnings.try_iter() {
            tell!("governor: warning: {problem}");
        }
        let status = ended?;
        // Some hosts hide the message of an error, or cut it short.
        if let Some(reason) = totals.last_refusal.as_ref()
            && !is_quiet
        {
            tell!("{}", inline(reason));
        }
        if is_quiet
            || (totals.requests == 0
                && (self.wrapper || self.proxy.replay.source.is_some() || totals.last_refusal.is_some()))
        {
            return Ok(status);
        }
        // The command has done its work, so a journal that cannot be read only shortens these lines.
        let recorded = RecordedRun::read(app, &totals, started).ok();
        tell!("governor: {}", closing_line(app, &totals, recorded.as_ref()));
        let is_wrapped = self.wrapper || Wrappers::new(environment).comes_first(host);
        let last_used =
            recorded.as_ref().and_then(|run| run.main_sessions.last()).or(totals.sessions.first());
        let resume = last_used.and_then(|id| host.profile().wrapping.resume(id.root()));
        if let Some(arguments) = resume
            && !is_wrapped
        {
            let shadow = if self.proxy.shadow { " --shadow" } else { "" };
            let journal = hosts::program(app)?.journal_option();
            let program = host.profile().program;
            tell!("governor: resume with `governor run{shadow}{journal} -- {program} {arguments}`.");
        }
        Ok(status)
    }

    /// Runs the command with no provider.
    fn replay(
        &self,
        app: &App,
        prepared: &Prepared,
        host: Host,
        listener: Listener,
        mut launch: Launch<'_>,
    ) -> Outcome<ExitStatus> {
        // Recalls are answered from a copy, so that a replay needs no journal and adds nothing to one.
        let journal = launch.scratch.join("replay.db");
        let mut copy = Engine::open(&journal, Access::Create)?;
        for bundle in &prepared.bundles {
            copy.maintenance().import_bundle(bundle)?;
        }
        launch.recall_server = if had_recall(prepared) { Some(recall_server(app, &journal)?) } else { None };
        launch.is_replay = true;
        let ready = host.launch(&mut launch).and_then(|()| launch.get_ready());
        ready.map_err(|reason| bad_input!("nothing was replayed: {reason}"))?;
        for loss in launch.losses.iter() {
            tell!("governor: {loss}");
        }
        let missing_keys = KEY_VARIABLES
            .into_iter()
            .chain(host.profile().key_variable)
            .filter(|name| variable(name).is_none());
        launch
            .variables
            .extend(missing_keys.map(|name| (name.to_owned(), "no-key-is-needed-for-a-replay".to_owned())));
        launch.variables.push(("GOVERNOR_JOURNAL".to_owned(), journal.to_string_lossy().into_owned()));
        let _server = prepared.replay.serve(listener).map_err(Failure::input)?;
        self.start_command(launch)
    }

    fn start_command(&self, launch: Launch<'_>) -> Outcome<ExitStatus> {
        let mut command = self.command(launch.environment);
        let status = signals::run(command.args(launch.arguments).envs(launch.variables));
        if let Some(Err(problem)) = launch.afterwards.map(|finish| finish()) {
            tell!("governor: {problem}");
        }
        status.map_err(|error| self.start_failure(error))
    }

    fn start_failure(&self, error: io::Error) -> Failure {
        // A shell gives these two statuses for a command that it cannot find or cannot run.
        let status = Status::OfCommand(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
        Failure::Other(status, format!("{} cannot be run: {error}", self.command[0].display()))
    }
}

/// A session that was only observed had no recall tool, and its replay must have the same tools.
fn had_recall(prepared: &Prepared) -> bool {
    prepared.replay.circumstances().mode == Mode::Govern
}

/// Whether the host is governed by an extension, which is installed.
fn has_extension(host: Host, environment: &Environment) -> bool {
    let is_installed = |for_project| {
        Site { host, for_project }
            .read(environment)
            .and_then(|site| site.installed())
            .is_ok_and(|installed| installed.is_some())
    };
    !host.profile().uses_proxy && (is_installed(false) || is_installed(true))
}

fn is_coding_host(host: Host) -> bool {
    host_named(host.name()).is_some()
}

/// The command that serves the recall tool. Some hosts give it none of their environment, so it names the journal.
pub(super) fn recall_server(app: &App, journal: &Path) -> Outcome<Vec<String>> {
    let arguments =
        ["mcp", "--page-size", &RECALL_PAGE_BYTES.to_string(), "--journal", &journal.to_string_lossy()]
            .map(String::from);
    Ok([hosts::program(app)?.path].into_iter().chain(arguments).collect())
}

fn budget_cannot_be_kept(reason: &str) -> Failure {
    bad_input!("the agent was not started, because its budget could not be kept: {reason}")
}
