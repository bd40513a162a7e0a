//! Live sessions by policy, beside those that were held out and only observed.

use std::collections::{BTreeMap, HashMap};

use governor_core::SessionId;
use serde::Serialize;

use crate::statistics::Difference;
use crate::{Ledger, SessionReport, Total};

/// The groups that can stand for sessions without the governor, the best first.
const BASELINES: [&str; 3] = ["holdout", "off", "shadow"];

/// The sessions of one policy. This is a line of `audit --by policy --json`.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyGroup {
    /// The policy's key, or `holdout`, or `shadow`.
    pub policy: String,
    /// How many sessions it has, each with its sub-agents.
    pub sessions: u64,
    /// The prompts that users wrote in them.
    pub prompts: u64,
    /// Their requests and dollars.
    #[serde(flatten)]
    pub total: Total,
    /// Dollars for each prompt.
    pub usd_per_prompt: Measure,
    /// Requests for each prompt.
    pub requests_per_prompt: Measure,
    /// Reads of a file that had been read before, for each prompt.
    pub repeated_reads_per_prompt: Measure,
    /// The group that it is compared with, if there is one.
    pub baseline: Option<String>,
    /// Chance alone chose between this group and its baseline.
    pub is_randomised: bool,
}

/// A figure of a [`PolicyGroup`].
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Measure {
    /// Its value; `None` if the group has no prompt.
    pub value: Option<f64>,
    /// How it differs from the baseline's.
    pub difference: Option<Difference>,
}

/// A session with its sub-agents and forks, which share its group and are not independent of it.
#[derive(Default)]
struct Family {
    prompts: u64,
    repeated_reads: u64,
    total: Total,
}

/// Groups the live sessions among `reports`. The baseline comes first.
pub fn policy_groups(ledger: &Ledger, reports: &[SessionReport]) -> Vec<PolicyGroup> {
    let bills: HashMap<_, _> = ledger.sessions().iter().map(|bill| (&bill.id, bill)).collect();
    let has_holdout = ledger.sessions().iter().any(|bill| bill.held_out == Some(true));
    let mut groups = BTreeMap::<String, BTreeMap<&SessionId, Family>>::new();
    for report in reports {
        let ancestors =
            std::iter::successors(bills.get(&report.session), |bill| bills.get(bill.parent.as_ref()?));
        // A chain of parents can be a circle.
        let Some((root, group)) =
            ancestors.take(bills.len()).last().and_then(|root| Some((root, root.group.clone()?)))
        else {
            continue;
        };
        // Sessions from before the holdout began had no chance to be in it.
        let group =
            if has_holdout && root.held_out.is_none() { format!("{group} (no holdout)") } else { group };
        let family = groups.entry(group).or_default().entry(&root.id).or_default();
        family.prompts += report.profile.prompts;
        family.repeated_reads += report.profile.repeats.reads;
        family.total += &report.total;
    }
    let baseline = BASELINES.into_iter().find(|name| groups.contains_key(*name));
    let describe = |(policy, families): (&String, &BTreeMap<_, Family>)| {
        let baseline = baseline.filter(|name| name != policy && !policy.ends_with("(no holdout)"));
        let measure = |amount: fn(&Family) -> f64| {
            let per_prompt = |families: &BTreeMap<_, Family>| {
                Vec::from_iter(families.values().map(|it| (amount(it), it.prompts as f64)))
            };
            let (sum, prompts) =
                per_prompt(families).iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
            Measure {
                value: (prompts > 0.0).then(|| sum / prompts),
                difference: baseline.and_then(|name| {
                    Difference::of_ratios(&per_prompt(&groups[name]), &per_prompt(families))
                }),
            }
        };
        let mut total = Total::default();
        for family in families.values() {
            total += &family.total;
        }
        PolicyGroup {
            policy: policy.clone(),
            sessions: families.len() as u64,
            prompts: families.values().map(|family| family.prompts).sum(),
            usd_per_prompt: total
                .usd
                .map(|_| measure(|family| family.total.usd.unwrap_or_default().into()))
                .unwrap_or_default(),
            requests_per_prompt: measure(|family| family.total.requests as f64),
            repeated_reads_per_prompt: measure(|family| family.repeated_reads as f64),
            total,
            baseline: baseline.map(str::to_owned),
            is_randomised: has_holdout && baseline.is_some(),
        }
    };
    let mut groups: Vec<_> = groups.iter().map(describe).collect();
    groups.sort_by_key(|group| Some(&*group.policy) != baseline);
    groups
}
