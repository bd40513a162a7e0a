//! The proxy beside nginx and LiteLLM, as ratios in one run. `docs/speed.md` has the figures.
//!
//! `cargo bench -p governor-cli --bench proxy` needs `nginx` and `litellm` on the PATH, and Linux.
//! `GOVERNOR_BIN` names another build to measure. After `--`, names choose among the groups in `main`.

#![expect(clippy::print_stdout, reason = "it reports to whoever runs it")]

#[path = "../shared/commands.rs"]
mod commands;
mod conversation;
mod load;
mod servers;
mod wire;

use std::io::BufRead;
use std::path::Path;
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::Value;

use crate::commands::governor_command;
use crate::conversation::{Conversation, STEPS};
use crate::servers::{governor, litellm, nginx};
use crate::wire::{Client, start_upstream};

/// The median times to the first byte and to the last, in milliseconds, of requests around the size of 1 MB.
fn latency(port: u16, prefix: &str, pause: Duration) -> [f64; 2] {
    // With the history of another session, it would count as a fork of that.
    let name = format!("p{:02}", pause.as_millis());
    let mut client = Client::connect(port, prefix, &name);
    let mut conversation = Conversation::new(&name, STEPS - 30);
    let bodies: Vec<_> = (0..50).map(|_| conversation.next_body()).collect();
    let times: Vec<_> =
        bodies.iter().map(|body| client.post(body)).inspect(|_| thread::sleep(pause)).collect();
    [0, 1].map(|which| {
        let mut measured: Vec<_> = times[10..].iter().map(|times| times[which]).collect();
        measured.sort();
        measured[measured.len() / 2].as_secs_f64() * 1e3
    })
}

const PAUSES: [(Duration, &str); 2] =
    [(Duration::ZERO, "back to back"), (Duration::from_millis(20), "20 ms apart")];

fn beside_nginx(folder: &Path, upstream: u16) {
    let ours = governor(folder, "nginx.db", upstream);
    let plain = nginx(folder, upstream);
    for (pause, how) in PAUSES {
        let [ours, plain] =
            [(ours.port, "/up"), (plain.port, "")].map(|(port, prefix)| latency(port, prefix, pause)[1]);
        println!(
            "The round trip of 1 MB, {how}: {ours:.2} ms against nginx's {plain:.2}: {:.2} (at most 2.2)",
            ours / plain
        );
    }
}

fn beside_litellm(folder: &Path, upstream: u16) {
    let ours = governor(folder, "litellm.db", upstream);
    let other = litellm(folder, upstream);
    drop(Client::connect(other.port, "", ""));
    for (pause, how) in PAUSES {
        let [direct, ours, other] = [(upstream, ""), (ours.port, "/up"), (other.port, "")]
            .map(|(port, prefix)| latency(port, prefix, pause)[0]);
        let ours = ours - direct;
        let other = other - direct;
        println!(
            "Added before the first byte, {how}: {ours:.2} ms against LiteLLM's {other:.2}: {:.3} (at most 0.1)",
            ours / other
        );
    }
}

fn many_sessions(folder: &Path, upstream: u16) {
    let server = governor(folder, "many.db", upstream);
    let sessions = 50;
    let requests = 20;
    thread::scope(|scope| {
        for name in (0..sessions).map(|index| format!("s{index:02}")) {
            scope.spawn(move || {
                let mut client = Client::connect(server.port, "/up", &name);
                let mut conversation = Conversation::new(&name, STEPS - requests / 2);
                (0..requests).for_each(|_| _ = client.post(&conversation.next_body()));
            });
        }
    });
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let peak: f64 = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok())
        .unwrap();
    drop(server);
    let listed = governor_command(folder)
        .args(["sessions", "--json", "--journal", "many.db"])
        .output()
        .unwrap()
        .stdout;
    let output_tokens = |line: String| line.parse::<Value>().unwrap()["usage"]["output"].as_u64().unwrap();
    let replies = listed.lines().map(Result::unwrap).map(output_tokens).sum::<u64>() / 20;
    println!(
        "{sessions} such sessions at once: {replies} of {} replies journaled, {:.0} MB at most (limit 250)",
        sessions * requests,
        peak * 1024.0 / 1e6
    );
}

fn growth(folder: &Path, upstream: u16) {
    let [thirty, hundred, three_hundred, thousand] = [30, 100, 300, 1_000].map(|requests| {
        let journal = format!("growth-{requests}.db");
        let server = governor(folder, &journal, upstream);
        let mut client = Client::connect(server.port, "/up", "s");
        let mut conversation = Conversation::new("one", 0);
        (0..requests).for_each(|_| _ = client.post(&conversation.next_body()));
        drop(server);
        let database = rusqlite::Connection::open(folder.join(journal)).unwrap();
        // The pages of an empty journal are left out, because they would flatter the ratio.
        let used = "SELECT (SELECT sum(length(payload)) FROM events) + (SELECT sum(length(zstd)) FROM texts)";
        database.query_row(used, [], |row| row.get::<_, f64>(0)).unwrap()
    });
    // The shortest session ends before its first eviction, so it stores no stubs.
    for (requests, short, long) in [(300, thirty, three_hundred), (1_000, hundred, thousand)] {
        println!(
            "{requests} requests take {:.1} times the journal of a tenth of them (at most 12): {:.0} bytes a request",
            long / short,
            long / f64::from(requests)
        );
    }
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let upstream = start_upstream();
    type Measure = fn(&Path, u16);
    let groups: [(&str, Measure); 8] = [
        ("nginx", beside_nginx),
        ("litellm", beside_litellm),
        ("memory", many_sessions),
        ("growth", growth),
        ("large", load::beside_a_large_history),
        ("sessions", load::ten_times_the_sessions),
        ("long", load::late_in_a_session),
        ("maintenance", load::during_maintenance),
    ];
    let wanted: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (_, measure) in
        groups.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        measure(folder.path(), upstream);
    }
}
