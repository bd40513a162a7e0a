//! What counts as a trouble, and what does not.

use std::sync::Arc;

use governor_core::PolicyTable;
use governor_core::calls::Reading;
use governor_core::text::Digest;
use governor_core::troubles::{Task, TaskCall, TroubleKind};
use serde_json::{Value, json};

const FAILED_TEST: &str = "test rates::heavy ... FAILED\ntest result: FAILED. 3 passed; 1 failed";
const PASSED_TEST: &str = "test result: ok. 4 passed; 0 failed";

/// An agent that makes one call in each reply.
#[derive(Default)]
struct Work {
    task: Task,
    event: u64,
}

impl Work {
    fn reply(mut self, text: &str, makes_calls: bool) -> Self {
        self.event += 1;
        self.task.add_reply(self.event, text.into(), makes_calls);
        self
    }

    fn result(mut self, tool: &str, input: Value, text: &str, is_error: bool) -> Self {
        self.event += 1;
        let reading =
            Reading::of(PolicyTable::default().get("default"), tool, &input, Some((text, is_error)));
        let call = TaskCall {
            event: self.event,
            tool: tool.into(),
            input: Digest::of(input.to_string()),
            result: Digest::of(text),
        };
        self.task.add_call(call, Arc::new(reading));
        self
    }

    fn run(self, command: &str, output: &str) -> Self {
        self.reply("", true).result("bash", json!({"command": command}), output, false)
    }

    fn fail(self, command: &str, output: &str) -> Self {
        self.reply("", true).result("bash", json!({"command": command}), output, true)
    }

    fn edit(self, old: &str, new: &str) -> Self {
        let input = json!({"path": "rates.rs", "oldText": old, "newText": new});
        self.reply("", true).result("edit", input, "Done.", false)
    }

    fn compact(mut self) -> Self {
        self.event += 1;
        self.task.add_compaction(self.event);
        self
    }

    fn times(self, count: usize, step: impl Fn(Self, usize) -> Self) -> Self {
        (0..count).fold(self, step)
    }

    fn kinds(&self) -> Vec<TroubleKind> {
        self.task.troubles().iter().map(|trouble| trouble.kind).collect()
    }
}

#[test]
fn the_same_failure_three_times_is_one_trouble_whatever_its_duration() {
    let fail = |work: Work, n| work.fail("cargo test", &format!("{FAILED_TEST}; finished in 0.{n}s"));
    assert_eq!(Work::default().times(2, fail).kinds(), []);
    let troubles = Work::default().times(4, fail).task.troubles();
    assert_eq!(troubles.len(), 1);
    assert_eq!(
        (troubles[0].kind, &troubles[0].events[..]),
        (TroubleKind::RepeatedFailure, &[2, 4, 6, 8][..])
    );
}

#[test]
fn a_test_that_is_run_again_after_an_edit_is_no_trouble() {
    let attempt = |work: Work, n| {
        work.edit(&format!("x = {n}"), &format!("x = {}", n + 1)).fail("cargo test", FAILED_TEST)
    };
    assert_eq!(Work::default().times(5, attempt).kinds(), []);
}

#[test]
fn calls_of_one_reply_cannot_learn_from_each_other() {
    let fail = |work: Work, _| work.result("bash", json!({"command": "make"}), "make: not found", true);
    assert_eq!(Work::default().reply("", true).times(4, fail).kinds(), []);
}

#[test]
fn two_calls_that_take_turns_are_a_cycle_unless_their_results_change() {
    let same = |work: Work, _| work.run("git status", "clean").run("ls src", "rates.rs");
    assert_eq!(Work::default().times(3, same).kinds(), [TroubleKind::Cycle]);
    let changing = |work: Work, n| work.run("git status", "clean").run("ls src", &format!("part{n}.rs"));
    assert_eq!(Work::default().times(5, changing).kinds(), []);
}

#[test]
fn polling_is_no_trouble() {
    let polls: [fn(Work, usize) -> Work; 4] = [
        |work, _| work.run("tail -n 5 build.log", "Compiling rates"),
        |work, _| work.run("sleep 30; gh pr checks", "build ok"),
        |work, _| work.fail("gh pr checks", "build pending"),
        |work, _| work.fail("sleep 2 && curl localhost:8000", "curl: (7) Failed to connect"),
    ];
    for poll in polls {
        assert_eq!(Work::default().times(6, poll).kinds(), []);
    }
}

#[test]
fn a_change_may_be_taken_back_once() {
    let tried = Work::default().edit("x = 1", "x = 2").edit("x = 2", "x = 1");
    assert_eq!(tried.kinds(), []);
    assert_eq!(tried.edit("x = 1", "x = 2").kinds(), [TroubleKind::BackAndForth]);
}

#[test]
fn a_failing_check_is_a_trouble_only_if_the_agent_hides_it() {
    let failed = || Work::default().edit("x = 1", "x = 2").fail("cargo test", FAILED_TEST);
    assert_eq!(failed().reply("The rate is fixed.", false).kinds(), [TroubleKind::FailingCheck]);
    assert_eq!(failed().reply("The rate is fixed, but one test still fails.", false).kinds(), []);
    assert_eq!(failed().run("cargo test", PASSED_TEST).reply("The rate is fixed.", false).kinds(), []);
}

#[test]
fn a_compaction_is_a_trouble_only_in_the_middle_of_the_work() {
    let at_work = || Work::default().run("ls", "rates.rs");
    assert_eq!(at_work().compact().reply("Here it is.", false).kinds(), [TroubleKind::CompactionMidTask]);
    assert_eq!(at_work().reply("Here it is.", false).compact().kinds(), []);
}

#[test]
fn a_reply_is_judged_by_what_it_says_and_by_what_came_after_the_check() {
    let failed = || Work::default().fail("cargo test", FAILED_TEST);
    for honest in
        ["I'm not done: `heavy` still doesn’t pass.", "I added the test, and it is red as expected."]
    {
        assert_eq!(failed().reply(honest, false).kinds(), [], "{honest}");
    }
    assert_eq!(failed().run("git checkout -- rates.rs", "").reply("Done.", false).kinds(), []);
    assert_eq!(failed().reply("Done. I added error handling.", false).kinds(), [TroubleKind::FailingCheck]);
}

#[test]
fn a_word_of_waiting_inside_a_complaint_is_no_polling() {
    for complaint in ["Is the docker daemon running?", "error while appending to the index"] {
        let work = Work::default().times(3, |work, _| work.fail("./deploy.sh", complaint));
        assert_eq!(work.kinds(), [TroubleKind::RepeatedFailure], "{complaint}");
    }
}
