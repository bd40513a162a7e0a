//! Budgets on past sessions. The live tests have those of running agents.

use crate::made_up::ClaudeCode;
use crate::support::Sandbox;

#[test]
fn whatif_shows_where_the_budgets_of_sessions_and_of_the_day_would_have_stopped() {
    let sandbox = Sandbox::new();
    for (id, minutes) in [("first", 0), ("second", 30)] {
        let session = (0..6)
            .fold(ClaudeCode::new(id).wait(minutes), |session, _| session.turn("Go.", [100_000, 0, 0, 0]));
        sandbox.write(&format!("all/{id}.jsonl"), session.to_string());
    }
    sandbox.ok(&["import", "all"]);
    let stops = |budget: &str| {
        sandbox.write("policy.toml", format!("[default]\nbudget.{budget}"));
        let sessions = sandbox.json(&["whatif", "first", "second", "--policy", "policy.toml"]);
        Vec::from_iter(sessions.iter().map(|session| session["policies"][1]["stopped"]["request"].as_u64()))
    };
    assert_eq!(stops("sessionUsd = 1"), [Some(5), Some(5)]);
    assert_eq!(stops("dayUsd = 2.4"), [None, Some(3)]);
    sandbox
        .run(&["whatif", "--policy", "off", "--max-usd", "1"])
        .says("at request 5 ($1.20 of the session's budget of $1.00)");
}
