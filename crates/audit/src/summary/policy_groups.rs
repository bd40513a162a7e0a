//! `audit --by policy` in words.

use super::ComparisonSummary;
use super::table::{Link, Row, Table};
use crate::labels::{describe_change, dollars};
use crate::{Measure, PolicyGroup};

type Figure = (&'static str, fn(&PolicyGroup) -> Measure, fn(f64) -> String);

const FIGURES: [Figure; 3] = [
    ("cost per prompt", |group| group.usd_per_prompt, dollars),
    ("requests per prompt", |group| group.requests_per_prompt, |count| format!("{count:.1}")),
    ("repeated reads per prompt", |group| group.repeated_reads_per_prompt, |count| format!("{count:.2}")),
];

impl ComparisonSummary {
    pub fn of_groups(groups: &[PolicyGroup]) -> Self {
        let row = |group: &PolicyGroup| {
            let figures =
                FIGURES.map(|(_, measure, show)| measure(group).value.map_or_else(|| "-".to_owned(), show));
            let counts = [group.policy.clone(), group.sessions.to_string(), group.prompts.to_string()];
            Row::new([counts, figures].concat(), Link::default())
        };
        let columns = [&["sessions", "prompts"][..], &FIGURES.map(|(name, ..)| name)].concat();
        let mut difference = Vec::new();
        for (group, baseline) in groups.iter().filter_map(|group| Some((group, group.baseline.as_ref()?))) {
            difference.push(format!("{} against {baseline}, with 99% intervals:", group.policy));
            difference.extend(FIGURES.map(|(name, measure, _)| {
                format!("  {name:<26} {}", describe_change(measure(group).difference, "%"))
            }));
        }
        let note = match groups.iter().find(|group| group.baseline.is_some()) {
            Some(group) if group.is_randomised => {
                "Chance chose the holdout, so a clear difference is the governor's doing."
            }
            Some(_) => {
                "These groups were not chosen by chance, so their work may differ too. The policy key `holdout` does that."
            }
            None => {
                "There is nothing to compare with. Set `holdout = 0.1` in your policy, and a tenth of sessions are only observed."
            }
        };
        let table = Table::new("groups", "policy", &columns, groups.iter().map(row));
        Self { title: "Live sessions by policy".to_owned(), table, difference, notes: vec![note.to_owned()] }
    }
}
