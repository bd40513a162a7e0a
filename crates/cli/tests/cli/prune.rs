//! `governor prune`, and the journal pruning itself.

use std::fs::File;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use chrono::{TimeDelta, Utc};
use governor_store::{Access, Journal};

use crate::made_up::ClaudeCode;
use crate::support::{GOVERNOR, Ran, Sandbox, source};

fn import(sandbox: &Sandbox, id: &str, days_ago: i64) {
    let session = ClaudeCode::new(id).prompt("Go.").read(
        "a.rs",
        &source(id, 20_000),
        [1_000 + days_ago as u64, 0, 0, 10],
    );
    sandbox.write(
        "s.jsonl",
        session.with_all("timestamp", (Utc::now() - TimeDelta::days(days_ago)).to_rfc3339()).to_string(),
    );
    sandbox.ok(&["import", "s.jsonl"]);
}

fn forgotten(sandbox: &Sandbox) -> Vec<String> {
    let sessions = sandbox.json(&["sessions", "--sort", "started"]).into_iter();
    sessions
        .filter(|session| session["forgotten"] == true)
        .map(|session| session["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_oldest_texts_go_first_and_the_costs_stay() {
    let sandbox = Sandbox::new();
    [("middle", 20), ("old", 40), ("new", 2), ("active", 0)]
        .into_iter()
        .for_each(|(id, age)| import(&sandbox, id, age));
    let costs = sandbox.json(&["audit", "--by", "session"]);
    sandbox.run(&["doctor"]).says("all texts are kept");
    assert_eq!(sandbox.json(&["prune"])[0]["sessions"], 0);

    let size = sandbox.json(&["prune", "--keep-days", "30"])[0]["bytes"].as_u64().unwrap();
    assert_eq!(forgotten(&sandbox), ["old"]);
    sandbox.ok(&["prune", "--max-size", &format!("{}B", size - 1)]);
    assert_eq!(forgotten(&sandbox), ["old", "middle"]);
    sandbox.run(&["prune", "--max-size", "1 kb"]).expect(0).says("cannot get smaller than about");
    sandbox
        .run(&["prune", "--keep-days", "1", "--dry-run"])
        .expect(0)
        .says("Would forget the texts of 1 session");
    assert_eq!(forgotten(&sandbox), ["old", "middle"]);

    assert_eq!(sandbox.json(&["audit", "--by", "session"]), costs);
    sandbox.ok(&["verify"]);
    sandbox.run(&["doctor"]).says("texts are kept for 30 days and up to a size of 1.0 KB");
    sandbox.run(&["prune", "--max-size", "500"]).expect(2).says("with its unit");
}

#[test]
fn limits_that_cannot_be_written_leave_the_earlier_ones_whole() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["prune", "--keep-days", "90"]);
    let without_room = r#"trap "" XFSZ; ulimit -f 0; exec "$0" prune --max-size 1GB"#;
    Ran::of(sandbox.program("sh").args(["-c", without_room, GOVERNOR])).expect(2);
    sandbox.run(&["prune"]).expect(0).says("kept for 90 days.");
}

#[test]
fn a_journal_with_a_limit_prunes_itself_when_it_is_used() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["prune", "--keep-days", "30"]);
    import(&sandbox, "old", 40);
    let limits = File::open(format!("{}-retention.json", sandbox.journal().display())).unwrap();
    limits.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    import(&sandbox, "new", 2);
    let is_pruned = |_| {
        sleep(Duration::from_millis(50));
        forgotten(&sandbox) == ["old"]
    };
    assert!((0..600).any(is_pruned));
}

#[test]
fn the_search_index_goes_with_the_texts_and_counts_towards_what_is_freed() {
    let sandbox = Sandbox::new();
    import(&sandbox, "old", 40);
    let freed = || {
        let left =
            |days| sandbox.json(&["prune", "--dry-run", "--keep-days", days])[0]["bytes"].as_u64().unwrap();
        left("90") - left("1")
    };
    let without_index = freed();
    Journal::open(&sandbox.journal(), Access::Existing).unwrap().update_index().unwrap();
    assert!(freed() > without_index + 1_000);
}
