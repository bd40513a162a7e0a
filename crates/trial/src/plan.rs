//! What a trial runs, and in which order.

use std::path::PathBuf;

use governor_core::text::Digest;
use serde::{Deserialize, Serialize};

use crate::Task;

/// The place in the agent's arguments where a task's prompt goes.
const PROMPT: &str = "{prompt}";

/// What is compared. Two trials that are equal in all of this share their finished runs.
#[derive(Debug, Clone)]
pub struct Trial {
    /// The folder of which each run gets a copy.
    pub folder: PathBuf,
    /// The agent's command and its arguments.
    pub agent: Vec<String>,
    /// The shell command that says whether a job succeeded.
    pub check: Option<String>,
    /// The jobs. There is at least one.
    pub tasks: Vec<Task>,
    /// Each policy's name or file, and a hash of what it says. The first is the baseline.
    pub policies: Vec<(String, Digest)>,
}

/// One run's place in a trial. All three count from zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    /// The repetition.
    pub round: usize,
    /// The position of its task.
    pub task: usize,
    /// The position of its policy.
    pub policy: usize,
}

impl Trial {
    /// A name that only an equal trial has.
    pub fn id(&self) -> String {
        Digest::of(format!("{self:?}")).short()
    }

    /// A name for all that decides what a run does. A trial with other tasks or policies can have the same run.
    pub(crate) fn key_of(&self, slot: Slot) -> Digest {
        let task = &self.tasks[slot.task];
        let policy = self.policies[slot.policy].1;
        // A task or a policy that is given twice is meant to run twice.
        let equal_tasks = self.tasks[..slot.task].iter().filter(|other| *other == task).count();
        let equal_policies =
            self.policies[..slot.policy].iter().filter(|(_, other)| *other == policy).count();
        let check = task.check.as_ref().or(self.check.as_ref());
        let job = (&self.folder, self.command_for(task), check);
        Digest::of(format!("{job:?} {policy} {} {equal_tasks} {equal_policies}", slot.round))
    }

    /// The runs in order. The policies take turns, so that none always runs first or at a quieter time.
    pub fn slots(&self, rounds: usize) -> impl Iterator<Item = Slot> {
        let tasks = self.tasks.len();
        let policies = self.policies.len();
        let jobs = (0..rounds).flat_map(move |round| (0..tasks).map(move |task| (round, task)));
        jobs.flat_map(move |(round, task)| {
            (0..policies).map(move |turn| Slot { round, task, policy: (round + task + turn) % policies })
        })
    }

    /// The agent's command for a task. The prompt replaces `{prompt}`, or else becomes the last argument.
    pub(crate) fn command_for(&self, task: &Task) -> Vec<String> {
        match &task.prompt {
            Some(prompt) if self.agent.iter().any(|word| word.contains(PROMPT)) => {
                self.agent.iter().map(|word| word.replace(PROMPT, prompt)).collect()
            }
            prompt => self.agent.iter().chain(prompt).cloned().collect(),
        }
    }
}
