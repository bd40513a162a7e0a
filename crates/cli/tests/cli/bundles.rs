use crate::support::{EXAMPLE, Sandbox, read, source};
use std::os::unix::fs::PermissionsExt;

fn exported() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.ok(&["import", EXAMPLE]);
    let bundle = sandbox.ok(&["export", "last"]);
    (sandbox, bundle)
}

#[test]
fn a_bundle_carries_a_session_with_the_same_hashes() {
    let (origin, bundle) = exported();
    for saved in [bundle.clone(), format!("\u{feff}\r\n{}", bundle.replace('\n', "\r\n\r\n"))] {
        let elsewhere = Sandbox::new();
        elsewhere.write("b.jsonl", saved);
        assert_eq!(elsewhere.json(&["replay", "b.jsonl"]), origin.json(&["replay"]));
        assert!(!elsewhere.journal().exists());

        elsewhere.ok(&["import", "b.jsonl"]);
        assert_eq!(
            elsewhere
                .json(&["import", "b.jsonl", EXAMPLE])
                .iter()
                .filter(|line| line["appended"] == 0)
                .count(),
            2
        );
        assert_eq!(elsewhere.json(&["sessions"]), origin.json(&["sessions"]));
        assert_eq!(elsewhere.ok(&["export", "last"]), bundle);
    }
    origin.run(&["export", "last", "--output", "journal.db"]).expect(2).says("this is the journal");
}

#[test]
fn a_later_bundle_extends_a_session_and_another_chain_is_refused() {
    let origin = Sandbox::new();
    let other = Sandbox::new();
    let target = Sandbox::new();
    for (sandbox, call, outcome) in [(&origin, "a", "imported"), (&origin, "b", "grown by 2")] {
        sandbox.serve(&[]).effects(&read("s", call, &source(call, 5)));
        target.write("b.jsonl", sandbox.ok(&["export", "s"]));
        target.run(&["import", "b.jsonl"]).expect(0).says(outcome);
    }
    other.serve(&[]).effects(&read("s", "z", "something else"));
    target.write("b.jsonl", other.ok(&["export", "s"]));
    target.run(&["import", "b.jsonl"]).expect(2).says("other events");
    assert_eq!(target.json(&["replay"]), origin.json(&["replay"]));
}

#[test]
fn a_changed_or_cut_bundle_is_refused_whole() {
    let (_, bundle) = exported();
    let lines: Vec<_> = bundle.split_inclusive('\n').collect();
    let without = |gone: usize| [&lines[..gone], &lines[gone + 1..]].concat().concat();
    for (changed, code, cause) in [
        (
            bundle.replacen(r#""role":"user""#, r#""role":"system""#, 1),
            1,
            "event 2: it does not match its hash",
        ),
        (bundle.replacen(r#""text":""#, r#""text":"!"#, 1), 1, "line 2: text"),
        (without(1), 1, "is missing"),
        (without(lines.len() - 1), 1, "the bundle ends here"),
        (bundle[..bundle.len() - 20].to_owned(), 2, &*format!("line {}", lines.len())),
        (bundle.replacen(r#""governorBundle":1"#, r#""governorBundle":2"#, 1), 2, "has format 2"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("b.jsonl", changed);
        sandbox.run(&["import", "b.jsonl"]).expect(code).says(cause);
        sandbox.run(&["replay", "b.jsonl"]).expect(code).says(cause);
        assert!(!sandbox.journal().exists());
    }
}

#[test]
fn an_export_is_private_and_spares_the_journals_files() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve(&[]);
    server.effects(&crate::support::start("s"));
    sandbox.ok(&["export", "s", "-o", "s.jsonl"]);
    assert_eq!(sandbox.path("s.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for file in ["journal.db", "journal.db-wal"] {
        sandbox.run(&["export", "s", "-o", file]).expect(2).says("this is the journal");
    }
}
