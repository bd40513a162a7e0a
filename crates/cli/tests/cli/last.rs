//! Which session `last` means.

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const MINUTE: i64 = 60_000;

/// Journals a session in `folder` with a prompt at each of these minutes.
fn session(sandbox: &Sandbox, id: &str, folder: &str, minutes: &[i64], more: Value) {
    let mut server = sandbox.serve(&[]);
    let at = |minute: i64| 1_800_000_000_000 + minute * MINUTE;
    let cwd = sandbox.write(&format!("{folder}/file"), "").parent().unwrap().canonicalize().unwrap();
    let mut start =
        json!({"session": id, "type": "start", "host": "own", "can": [], "cwd": cwd, "at": at(minutes[0])});
    start.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    server.effects(&start);
    for &minute in minutes {
        let text = format!("The task of {id} at minute {minute}.");
        server.effects(
            &json!({"session": id, "type": "message", "role": "user", "text": text, "at": at(minute)}),
        );
    }
}

fn off(sandbox: &Sandbox, folder: &str, variables: &[(&str, &str)]) -> Ran {
    let mut command = sandbox.command(&["off", "last"]);
    Ran::of(command.current_dir(sandbox.path(folder)).envs(variables.iter().copied()))
}

#[test]
fn it_goes_by_the_sessions_own_times_and_prefers_this_folder() {
    let sandbox = Sandbox::new();
    session(&sandbox, "mill", "mill", &[20, 30], Value::Null);
    session(&sandbox, "helper", "mill", &[25, 31], json!({"parent": "mill"}));
    session(&sandbox, "bakery", "bakery", &[0, 10], Value::Null);
    sandbox
        .run(&["forget", "last", "--dry-run"])
        .expect(0)
        .says("would forget mill (own, ")
        .says("would forget helper");
    off(&sandbox, "bakery", &[]).expect(0).says("bakery (own, ").says("The task of bakery at minute 0.");
}

#[test]
fn a_command_that_changes_something_refuses_to_guess() {
    let sandbox = Sandbox::new();
    session(&sandbox, "old", "old", &[-5_000], Value::Null);
    session(&sandbox, "one", "mill", &[0, 10], Value::Null);
    session(&sandbox, "two", "mill", &[5, 12], Value::Null);
    off(&sandbox, "mill", &[]).expect(2).says("it could be two (").says(" or one (");
    off(&sandbox, "old", &[]).expect(2).says("it could be old (");
    off(&sandbox, "mill", &[("CODEX_THREAD_ID", "ungoverned")]).expect(2).says("does not have the session");
    off(&sandbox, "mill", &[("GEMINI_CLI", "1")]).expect(2).says("does not have the session");
    sandbox.run(&["forget", "last"]).expect(2).says("Nothing was changed");
    sandbox.run(&["log", "last"]).expect(0);
}

#[test]
fn a_folder_counts_for_its_whole_repository_and_never_for_another() {
    let sandbox = Sandbox::new();
    session(&sandbox, "mill", "mill", &[0], Value::Null);
    session(&sandbox, "bakery", "bakery", &[100], Value::Null);
    for file in ["mill/.git/HEAD", "mill/src/lib.rs", "dairy/.git/HEAD"] {
        sandbox.write(file, "");
    }
    off(&sandbox, "mill/src", &[]).expect(0).says("mill (own, ");
    off(&sandbox, "dairy", &[]).expect(2).says("is of another project");
}

#[test]
fn inside_an_agent_it_is_that_agents_session() {
    for variable in ["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "PI_SESSION_ID"] {
        let sandbox = Sandbox::new();
        session(&sandbox, "one", "mill", &[0, 10], Value::Null);
        session(&sandbox, "two", "mill", &[5, 12], Value::Null);
        off(&sandbox, "mill", &[(variable, "one")]).expect(0).says("request, one (");
    }
}

#[test]
fn a_fork_is_not_forgotten_with_its_parent() {
    let sandbox = Sandbox::new();
    session(&sandbox, "one", "mill", &[0], Value::Null);
    session(&sandbox, "helper", "mill", &[1], json!({"parent": "one"}));
    session(&sandbox, "its-helper", "mill", &[2], json!({"parent": "helper"}));
    session(&sandbox, "fork", "mill", &[3], json!({"parent": "one", "fork": true}));
    assert_eq!(sandbox.json(&["forget", "one"])[0]["sessions"], json!(["helper", "its-helper", "one"]));
}
