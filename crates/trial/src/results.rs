//! The policies of a trial side by side.

use governor_audit::labels::{count, describe_change, dollars};
use governor_audit::statistics::{Difference, pairs_needed};
use governor_audit::summary::{ComparisonSummary, LIST_PRICE_NOTE, Link, Row, Table};
use serde::Serialize;

use crate::{Ending, Run, RunRecord, Slot, Trial};

/// How many failed runs of a policy are named.
const FAILURES_NAMED: usize = 3;

/// All finished runs of one policy. This is a line of `trial --json`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyResult {
    /// Its name or file.
    pub policy: String,
    /// How many runs finished.
    pub runs: u64,
    /// How many of them passed the check.
    pub passed: u64,
    /// The requests of all of them.
    pub requests: u64,
    /// Their price; `None` if none has one.
    pub usd: Option<f64>,
    /// How long the agent ran in all of them.
    pub seconds: f64,
    /// How it differs from the first policy, unless it is that.
    pub differences: Option<Differences>,
    /// The runs that did not pass.
    pub failures: Vec<Run>,
    #[serde(skip)]
    is_partly_priced: bool,
}

/// How a policy differs from the first, over the jobs that both have finished.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Differences {
    passed: Difference,
    usd: Option<Difference>,
    requests: Option<Difference>,
    seconds: Option<Difference>,
    /// If the bill shows no clear difference, about the value of `--runs` that would show one.
    runs_needed: Option<usize>,
}

/// The results of the first `rounds` rounds, as far as they have finished.
pub fn results(trial: &Trial, record: &RunRecord, rounds: usize) -> Vec<PolicyResult> {
    let result = |(policy, (name, _)): (usize, &(String, _))| {
        let slots = trial.slots(rounds).filter(|slot| slot.policy == policy);
        let runs: Vec<_> = slots.filter_map(|slot| record.finished(slot)).collect();
        let pairs: Vec<_> = runs
            .iter()
            .filter_map(|&run| Some((record.finished(Slot { policy: 0, ..run.slot })?, run)))
            .collect();
        let failures: Vec<_> =
            runs.iter().copied().filter(|run| run.ending != Ending::Passed).cloned().collect();
        PolicyResult {
            policy: name.clone(),
            runs: runs.len() as u64,
            passed: (runs.len() - failures.len()) as u64,
            requests: runs.iter().map(|run| run.requests).sum(),
            usd: runs
                .iter()
                .filter_map(|run| run.usd)
                .reduce(|sum, usd| sum + usd)
                .map(|usd| (usd * 1e6).round() / 1e6),
            seconds: runs.iter().fold(0.0, |sum, run| sum + run.seconds),
            differences: (policy > 0 && !pairs.is_empty())
                .then(|| Differences::of(&pairs, trial.tasks.len())),
            is_partly_priced: runs.iter().any(|run| run.is_partly_priced),
            failures,
        }
    };
    trial.policies.iter().enumerate().map(result).collect()
}

impl Differences {
    fn of(pairs: &[(&Run, &Run)], tasks: usize) -> Self {
        let values = |value: fn(&Run) -> f64| {
            Vec::from_iter(pairs.iter().map(|(base, run)| (value(base), value(run))))
        };
        let passed = values(|run| f64::from(run.ending == Ending::Passed));
        let rate =
            |side: fn(&(f64, f64)) -> f64| (passed.iter().map(side).sum::<f64>() as u64, pairs.len() as u64);
        let bills = values(|run| run.usd.unwrap_or_default());
        let usd = Difference::of_pairs(&bills);
        // Runs that all cost exactly the same have told all that there is to tell.
        let is_open = usd.is_some_and(|usd| !usd.is_clear && usd.interval != Some((0.0, 0.0)));
        Self {
            passed: Difference::of_rates(rate(|pair| pair.0), rate(|pair| pair.1)),
            usd,
            requests: Difference::of_pairs(&values(|run| run.requests as f64)),
            seconds: Difference::of_pairs(&values(|run| run.seconds)),
            runs_needed: is_open.then(|| pairs_needed(&bills).max(pairs.len() + 1).div_ceil(tasks)),
        }
    }
}

/// The results in words.
pub fn summary(results: &[PolicyResult]) -> ComparisonSummary {
    let row = |result: &PolicyResult| {
        let mean = |sum: f64| sum / result.runs.max(1) as f64;
        let mark = if result.is_partly_priced { "+" } else { "" };
        let bill = |usd: Option<f64>| usd.map_or_else(|| "-".to_owned(), |usd| dollars(usd) + mark);
        let cells = [
            result.policy.clone(),
            format!("{} of {}", result.passed, result.runs),
            bill(result.usd),
            bill(result.usd.map(mean)),
            format!("{:.1}", mean(result.requests as f64)),
            format!("{:.0} s", mean(result.seconds)),
        ];
        Row::new(cells, Link::default())
    };
    let columns = ["passed", "bill", "per run", "requests per run", "time per run"];
    let mut notes = vec![LIST_PRICE_NOTE.to_owned()];
    if results.iter().any(|result| result.is_partly_priced) {
        notes.push("Some requests have no price or no usage, so the bills leave them out.".to_owned());
    }
    ComparisonSummary {
        title: format!("Trial of {}", count(results.iter().map(|result| result.runs).sum::<u64>(), "run")),
        table: Table::new("trial", "policy", &columns, results.iter().map(row)),
        difference: results.iter().flat_map(|result| findings(result, &results[0])).collect(),
        notes,
    }
}

fn findings(result: &PolicyResult, baseline: &PolicyResult) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(differences) = &result.differences {
        lines.push(format!("{} against {}, with 95% intervals:", result.policy, baseline.policy));
        lines.push(format!("  passed    {}", describe_change(Some(differences.passed), " points")));
        for (name, difference) in
            [("bill", differences.usd), ("requests", differences.requests), ("time", differences.seconds)]
        {
            lines.push(format!("  {name:<9} {}", describe_change(difference, "%")));
        }
        if differences.passed.change < 0.0 {
            lines.push("  It failed more often. A run that gives up early is cheap, so a lower bill may be no saving.".to_owned());
        }
        lines.extend(differences.runs_needed.map(|runs| format!("  These runs are too few to tell which costs less. About {runs} would do: give --runs {runs}.")));
    }
    for run in result.failures.iter().take(FAILURES_NAMED) {
        let how = if run.ending == Ending::TimedOut { "ran out of time" } else { "failed" };
        let session =
            run.session.as_ref().map(|session| format!("`governor log {session}` and ")).unwrap_or_default();
        lines.push(format!("A run under {} {how}: see {session}{}", result.policy, run.log.display()));
    }
    lines
}
