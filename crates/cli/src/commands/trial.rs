//! `governor trial`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs};

use governor_audit::labels::dollars;
use governor_core::text::Digest;
use governor_engine::Access;
use governor_trial::{Ending, Run, RunRecord, Runner, Task, Trial, results, summary, trials_folder};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::app::App;
use crate::escape::tell;
use crate::failure::{Failure, Outcome, Status};
use crate::filters::PriceArgs;
use crate::format::count;
use crate::policies;
use crate::report::print_comparison;
use crate::terminal::Out;

const MAX_TASKS_MIB: u64 = 4;

/// Run the same job under each policy, and compare the real bills and how often it succeeds
///
/// Each run gets a fresh copy of the current folder, and calls your provider at your cost. The same command goes on
/// where an interrupted trial stopped. It exits with 1 if it stops before the last run.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// How often each job runs under each policy
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// A shell command that exits with 0 if the job succeeded. It runs in the copy, after the agent
    #[arg(long, value_name = "COMMAND", required_unless_present = "tasks")]
    check: Option<String>,
    /// A policy file or a built-in policy. The others are compared with the first, and a single one with off
    #[arg(long = "policy", value_name = "FILE|KEY", value_delimiter = ',', default_values = ["off", "default"])]
    policies: Vec<String>,
    /// Several jobs, one on each line: a prompt, or {"prompt": …, "check": …}. The prompt becomes the agent's last argument
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// Stop when the trial has cost this many dollars
    #[arg(long, value_name = "USD", value_parser = positive)]
    max_usd: Option<f64>,
    /// The time limit for one run, after which it counts as failed
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Start again, and do not go on with the finished runs of the same trial
    #[arg(long)]
    fresh: bool,
    /// As for `run`: the agent that the command starts, if its name does not say so
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// As for `run`: forward the path /NAME to this base URL
    #[arg(long, value_name = "NAME=URL")]
    upstream: Vec<String>,
    #[command(flatten)]
    prices: PriceArgs,
    /// The agent and its arguments, such as `-- claude -p "Make the tests pass."`. It must work without a terminal
    #[arg(required = true, trailing_var_arg = true, value_name = "AGENT")]
    agent: Vec<String>,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let trial = self.trial()?;
        let runner = self.runner(app)?;
        let rounds = usize::from(self.runs);
        let mut record = RunRecord::open(&trials_folder(&runner.journal).join(trial.id()))?;
        if self.fresh {
            record.clear()?;
        } else {
            record.adopt_from_other_trials(&trial, rounds)?;
        }
        let (done, waiting): (Vec<_>, Vec<_>) =
            trial.slots(rounds).partition(|slot| record.finished(*slot).is_some());
        if waiting.is_empty() {
            tell!("These runs have been made before, so none is made now; --fresh starts again.");
        } else if !done.is_empty() {
            tell!("Going on after {}; --fresh starts again.", count(done.len(), "finished run"));
        }
        let mut stop = None;
        for (number, slot) in (done.len() + 1..).zip(&waiting) {
            stop = reason_to_stop(&runner, &record);
            if stop.is_some() {
                break;
            }
            let task =
                if trial.tasks.len() > 1 { format!(", task {}", slot.task + 1) } else { String::new() };
            tell!("Run {number} of {}: {}{task}", done.len() + waiting.len(), trial.policies[slot.policy].0);
            let run = runner.run(&trial, *slot, &record)?;
            Self::refuse_if_unmeasured(&run, &runner)?;
            tell!("  {}", describe(&run));
            let is_stopped = run.ending == Ending::Stopped;
            record.add(run)?;
            if is_stopped {
                stop = reason_to_stop(&runner, &record).or_else(|| Some(stopped_at_budget(&record)));
                break;
            }
        }
        let results = results(&trial, &record, rounds);
        if out.wants_json {
            results.iter().try_for_each(|result| out.json(result))?
        } else {
            print_comparison(out, summary(&results))?
        }
        out.flush()?;
        Ok(Status::of_check(stop.inspect(|reason| tell(reason)).is_none()))
    }

    /// Further runs would fail in the same way, or spend money that no limit can see.
    fn refuse_if_unmeasured(run: &Run, runner: &Runner) -> Outcome<()> {
        let problem = match run.requests {
            0 if matches!(run.ending, Ending::Passed | Ending::Failed) => {
                "the agent made no request through the proxy"
            }
            0 if run.ending == Ending::Stopped && !runner.interrupted.load(Ordering::Relaxed) => {
                "--max-usd cannot be kept, because the agent's first request was refused; if its model has no price, give one with --prices"
            }
            _ => return Ok(()),
        };
        let output = fs::read_to_string(&run.log).unwrap_or_default();
        let last_lines =
            Vec::from_iter(output.lines().skip(output.lines().count().saturating_sub(5))).join("\n");
        Err(bad_input!("{problem}. Its output is in {}, and ends with:\n{last_lines}", run.log.display()))
    }

    fn trial(&self) -> Outcome<Trial> {
        let mut names: Vec<_> = self.policies.iter().map(|name| name.trim()).collect();
        if names.len() == 1 && names != ["off"] {
            names.insert(0, "off");
        }
        let with_hash =
            |name: &str| Ok((name.to_owned(), Digest::of(format!("{:?}", policies::read(Path::new(name))?))));
        Ok(Trial {
            folder: env::current_dir().and_then(fs::canonicalize).map_err(Failure::input)?,
            agent: self.agent.clone(),
            check: self.check.clone(),
            tasks: self
                .tasks
                .as_deref()
                .map_or_else(|| Ok(vec![Task::default()]), |file| self.read_tasks(file))?,
            policies: names.into_iter().map(with_hash).collect::<Outcome<_>>()?,
        })
    }

    fn read_tasks(&self, file: &Path) -> Outcome<Vec<Task>> {
        let text = crate::files::text(file, MAX_TASKS_MIB)?;
        let tasks = Task::parse_all(&text).map_err(|error| Failure::in_file(file, error))?;
        match tasks.iter().position(|task| task.check.is_none() && self.check.is_none()) {
            _ if tasks.is_empty() => Err(Failure::in_file(file, "the file has no task")),
            Some(task) => {
                Err(Failure::in_file(file, format_args!("task {} has no `check`, so give --check", task + 1)))
            }
            None => Ok(tasks),
        }
    }

    fn runner(&self, app: &App) -> Outcome<Runner> {
        app.open(Access::Create)?;
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted)).map_err(Failure::input)?;
        }
        let hosts = self.host.iter().map(|host| format!("--host={host}"));
        let prices = self.prices.file().map(std::path::absolute).transpose().map_err(Failure::input)?;
        Ok(Runner {
            program: env::current_exe().map_err(Failure::input)?,
            flags: hosts
                .chain(self.upstream.iter().map(|upstream| format!("--upstream={upstream}")))
                .chain(prices.map(|file| format!("--prices={}", file.display())))
                .collect(),
            journal: app.journal_path()?.canonicalize().map_err(Failure::input)?,
            prices: self.prices.read(app)?,
            time_limit: Duration::from_secs(self.timeout.into()),
            max_usd: self.max_usd,
            interrupted,
        })
    }
}

fn reason_to_stop(runner: &Runner, record: &RunRecord) -> Option<String> {
    if runner.interrupted.load(Ordering::Relaxed) {
        return Some("The trial was interrupted. The same command goes on from here.".to_owned());
    }
    let is_spent = runner.max_usd.is_some_and(|max_usd| record.spent() >= max_usd);
    is_spent.then(|| stopped_at_budget(record))
}

fn stopped_at_budget(record: &RunRecord) -> String {
    format!(
        "The trial stopped at --max-usd, after {}. With a higher limit it goes on from here.",
        dollars(record.spent())
    )
}

fn describe(run: &Run) -> String {
    let ending = match run.ending {
        Ending::Passed => "passed",
        Ending::Failed => "failed",
        Ending::TimedOut => "ran out of time",
        Ending::Stopped => "stopped",
    };
    let bill = run.usd.map_or_else(|| "no price".to_owned(), dollars);
    format!("{ending}: {}, {bill}, {:.0} s", count(run.requests, "request"), run.seconds)
}

fn positive(number: &str) -> Result<f64, &'static str> {
    let number = number.trim().trim_start_matches('$').parse().ok();
    number.filter(|number| *number > 0.0).ok_or("give a number of dollars above 0, such as 20")
}
