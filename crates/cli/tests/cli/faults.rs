//! Killed processes, crowds, and disks that fail.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{
    EXAMPLE, GOVERNOR, Ran, Sandbox, Server, fixture, pi_transcript, read, source, spawn_hook,
};

/// For each of `serve`, `hook` and `import`.
const KILLS: u32 = 70;

/// Moments that cover `span` evenly, in an order that looks random.
fn moments(span: Duration) -> impl Iterator<Item = Duration> {
    (1..=KILLS).map(move |round| span.mul_f64((f64::from(round) * std::f64::consts::GOLDEN_RATIO).fract()))
}

fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

fn count(sandbox: &Sandbox, sql: &str) -> u64 {
    sandbox.sql().query_one(sql, [], |row| row.get(0)).unwrap()
}

/// Asserts that the journal is sound, and that it has each of these calls with the decision about it.
fn assert_holds(sandbox: &Sandbox, answered: &[String]) {
    sandbox.ok(&["verify"]);
    sandbox.ok(&["replay"]);
    assert_eq!(count(sandbox, "SELECT count(*) FROM results WHERE reason IS NULL"), 0);
    for call in answered {
        assert_eq!(
            count(sandbox, &format!("SELECT count(*) FROM results WHERE call = '{call}'")),
            1,
            "{call}"
        );
    }
}

#[test]
fn a_killed_server_has_journaled_all_that_it_answered() {
    let sandbox = Sandbox::new();
    let mut answered = Vec::new();
    let one_input = timed(|| _ = sandbox.serve(&[]).effects(&read("s", "first", &source("first", 50))));
    for (round, moment) in moments(2 * one_input).enumerate() {
        let mut server = sandbox.serve(&[]);
        let mut kill = Command::new("sh");
        kill.args(["-c", &format!("kill -KILL {}", server.child.id())]);
        let killer = thread::spawn(move || {
            thread::sleep(moment);
            assert!(kill.status().unwrap().success());
        });
        let session = format!("s{}", round % 8);
        let is_answered =
            |call: &String| server.send(read(&session, call, &source(call, 50)).to_string()).is_some();
        answered.extend((0..).map(|n| format!("c{round}_{n}")).take_while(is_answered));
        killer.join().unwrap();
    }
    assert!(!answered.is_empty());
    assert_holds(&sandbox, &answered);
}

#[test]
fn a_killed_hook_has_journaled_all_that_it_answered() {
    let sandbox = Sandbox::new();
    let file = source("same", 200);
    let mut answered = Vec::new();
    let hook = |call: &str| spawn_hook(sandbox.program(GOVERNOR), "s", call, &file);
    let whole = timed(|| assert!(hook("first").wait().unwrap().success()));
    for (round, moment) in moments(whole).enumerate() {
        let call = format!("c{round}");
        let mut hook = hook(&call);
        thread::sleep(moment);
        hook.kill().unwrap();
        let output = hook.wait_with_output().unwrap();
        answered.extend((output.status.success() || !output.stdout.is_empty()).then_some(call));
    }
    assert_holds(&sandbox, &answered);
}

#[test]
fn a_killed_import_is_completed_by_the_next() {
    let texts: Vec<_> = (0..450).map(|n| format!("text {n}")).collect();
    let long = pi_transcript("long", &texts.iter().map(String::as_str).collect::<Vec<_>>());
    let undisturbed = Sandbox::new();
    let args = ["import", "long.jsonl", EXAMPLE, "--phase", "off"];
    undisturbed.write("long.jsonl", &long);
    let whole = timed(|| _ = undisturbed.ok(&args));
    let expected = undisturbed.json(&["sessions"]);
    for moment in moments(whole) {
        let sandbox = Sandbox::new();
        sandbox.write("long.jsonl", &long);
        let mut import = sandbox.command(&args).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(moment);
        import.kill().unwrap();
        import.wait().unwrap();
        if sandbox.journal().exists() {
            sandbox.ok(&["verify"]);
        }
        sandbox.ok(&args);
        assert_eq!(sandbox.json(&["sessions"]), expected);
    }
}

#[test]
fn a_killed_upgrade_is_completed_by_the_next_command() {
    const COPIES: u64 = 3_000;
    let old = Sandbox::new();
    old.write("journal.db", fs::read(fixture("format-2.db")).unwrap());
    // Many roll-ups make the upgrade last long enough to be interrupted.
    let copy =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO rollups
                SELECT 'copy' || i, seq, hash, rollup FROM n, rollups WHERE session = 'unfinished'";
    old.sql().execute(copy, [COPIES]).unwrap();
    let stored = fs::read(old.journal()).unwrap();
    let args = ["import", EXAMPLE];
    let whole = timed(|| _ = old.run(&args).expect(0).says("upgrading the journal"));
    for moment in moments(whole).take(8) {
        let sandbox = Sandbox::new();
        sandbox.write("journal.db", &stored);
        let mut import = sandbox.command(&args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        thread::sleep(moment);
        import.kill().unwrap();
        import.wait().unwrap();
        sandbox.ok(&args);
        sandbox.ok(&["verify"]);
        assert_eq!(count(&sandbox, "SELECT count(*) FROM counted WHERE session LIKE 'copy%'"), COPIES);
        assert_eq!(sandbox.json(&["sessions"]), old.json(&["sessions"]));
    }
}

#[test]
fn sixteen_processes_create_and_share_one_journal() {
    let sandbox = Sandbox::new();
    let calls = |process: usize| (0..12).map(move |n| format!("p{process}_{n}"));
    let govern = |process: usize| {
        let mut server = sandbox.serve(&[]);
        for (n, call) in calls(process).enumerate() {
            server.effects(&read(&format!("s{}", process % 3), &call, &source(&format!("f{}", n % 5), 30)));
        }
    };
    thread::scope(|scope| {
        (0..12).for_each(|process| _ = scope.spawn(move || govern(process)));
        (0..4).for_each(|_| _ = scope.spawn(|| sandbox.ok(&["import", EXAMPLE])));
    });
    assert_holds(&sandbox, &(0..12).flat_map(calls).collect::<Vec<_>>());
    assert_eq!(count(&sandbox, "SELECT count(*) FROM sessions"), 4);
    assert_eq!(count(&sandbox, "SELECT count(*) FROM events WHERE kind = 'start'"), 4);
}

#[test]
fn a_long_import_lets_a_live_hook_in() {
    let sandbox = Sandbox::new();
    sandbox.write("long.jsonl", pi_transcript("long", &["text"; 6_000]));
    let mut import = sandbox.command(&["import", "long.jsonl"]).stdout(Stdio::null()).spawn().unwrap();
    let mut answered = Vec::new();
    while import.try_wait().unwrap().is_none() {
        let call = format!("c{}", answered.len());
        assert!(spawn_hook(sandbox.program(GOVERNOR), "live", &call, "output").wait().unwrap().success());
        answered.push(call);
    }
    assert_holds(&sandbox, &answered);
    let amid = "SELECT count(*) FROM events, (SELECT min(id) AS first, max(id) AS last FROM events WHERE session = 'long')
                WHERE session = 'live' AND id BETWEEN first AND last";
    assert!(count(&sandbox, amid) > 0);
}

/// Text that does not compress.
fn noise(lines: u32) -> String {
    (0..lines).map(|n| format!("{}\n", governor_core::text::Digest::of(n.to_be_bytes()))).collect()
}

/// Asserts that a live host gets the originals, and is told why.
fn assert_passes_through(governor: impl Fn() -> Command, text: &str) {
    for call in ["one", "two"] {
        let output = spawn_hook(governor(), "s", call, text).wait_with_output().unwrap();
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        assert!(output.status.success() && answer["hookSpecificOutput"].is_null(), "{output:?}");
        assert_eq!(answer["systemMessage"].is_string(), call == "one", "{output:?}");
    }
}

#[test]
fn a_disk_that_takes_no_more_loses_nothing_and_shortens_nothing() {
    let sandbox = Sandbox::new();
    let text = noise(12_000);
    sandbox.ok(&["import", EXAMPLE]);
    let before = sandbox.json(&["sessions"]);
    let limited = || {
        let mut shell = sandbox.program("sh");
        shell
            .args(["-c", r#"trap "" XFSZ; ulimit -f 400; exec "$0" "$@""#, GOVERNOR])
            .env("TMPDIR", sandbox.path(""));
        shell
    };
    sandbox.write("big.jsonl", pi_transcript("big", &[&text]));
    Ran::of(limited().args(["import", "big.jsonl"])).expect(2).says("journal.db").says("disk");

    let mut server = Server::start(limited().args(["serve", "--phase", "engineer/implement"]));
    let answer = server.send(read("s", "big", &text).to_string()).unwrap();
    assert_eq!((&answer["effects"], &answer["error"]["code"]), (&json!([]), &json!("journal")));
    assert_eq!(sandbox.json(&["sessions"]), before);
    server.effects(&read("small", "c", "this fits"));
    assert_passes_through(limited, &text);
    sandbox.ok(&["verify"]);
}

#[test]
fn a_read_only_folder_gets_a_message_and_shortens_nothing() {
    const NOBODY: u32 = 65_534;
    let sandbox = Sandbox::new();
    let folder = sandbox.path("locked");
    let copy = sandbox.path("governor");
    fs::create_dir(&folder).unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o555)).unwrap();
    fs::set_permissions(sandbox.path(""), Permissions::from_mode(0o777)).unwrap();
    // Root may write anywhere, and another user may not reach the build folder.
    let is_root = fs::metadata(&folder).unwrap().uid() == 0;
    assert!(Command::new("cp").arg(GOVERNOR).arg(&copy).status().unwrap().success());
    let governor = || {
        let mut command = sandbox.program(&copy);
        command.env("GOVERNOR_JOURNAL", folder.join("journal.db")).env("TMPDIR", sandbox.path(""));
        if is_root {
            command.uid(NOBODY);
        }
        command
    };
    Ran::of(governor().arg("serve")).expect(2).says("permissions of its folder");
    assert_passes_through(governor, &source("a", 100));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
