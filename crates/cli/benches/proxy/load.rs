//! The proxy under load: a large history, many sessions, a long session, and commands that work on its journal.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::commands::governor_command;
use crate::conversation::{Conversation, STEPS};
use crate::servers::{Server, governor};
use crate::wire::Client;

/// The processor time that a server has used, in milliseconds.
fn processor_time(server: &Server) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", server.child.id())).unwrap();
    // These are its user and system time, in hundredths of a second.
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
}

/// The round trips of a small session that makes a request after each `pause`, for as long as `goes_on`.
fn round_trips(port: u16, name: &str, pause: Duration, goes_on: impl Fn() -> bool) -> Vec<Duration> {
    let mut times = Vec::new();
    for round in (0..).take_while(|_| goes_on()) {
        let name = format!("{name}-{round}");
        let mut client = Client::connect(port, "/up", &name);
        let mut conversation = Conversation::new(&name, 0);
        for _ in (0..40).take_while(|_| goes_on()) {
            times.push(client.post(&conversation.next_body())[1]);
            thread::sleep(pause);
        }
    }
    times
}

pub(crate) fn beside_a_large_history(folder: &Path, upstream: u16) {
    let server = governor(folder, "large.db", upstream);
    let body = Conversation::new("large", 50 * STEPS).next_body();
    thread::scope(|scope| {
        let large = scope.spawn(|| {
            let whole = Client::connect(server.port, "/up", "large").post(&body)[1];
            // Its body is journaled after the reply.
            thread::sleep(whole / 2);
            whole
        });
        let longest = round_trips(server.port, "small", Duration::from_millis(10), || !large.is_finished())
            .into_iter()
            .max();
        let longest = longest.unwrap();
        let whole = large.join().unwrap();
        let megabytes = body.len() / 1_000_000;
        let ratio = longest.div_duration_f64(whole);
        println!(
            "The longest wait beside a history of {megabytes} MB: {longest:.0?} of its {whole:.0?}: {ratio:.3} (at most 0.05)"
        );
    });
}

pub(crate) fn ten_times_the_sessions(folder: &Path, upstream: u16) {
    const REQUESTS: usize = 20;
    let [few, many] = [20, 200].map(|sessions| {
        let server = governor(folder, &format!("{sessions}.db"), upstream);
        thread::scope(|scope| {
            for name in (0..sessions).map(|index| format!("s{index:03}")) {
                scope.spawn(move || {
                    let mut client = Client::connect(server.port, "/up", &name);
                    let mut conversation = Conversation::new(&name, 30);
                    (0..REQUESTS).for_each(|_| _ = client.post(&conversation.next_body()));
                });
            }
        });
        processor_time(&server) / (sessions * REQUESTS) as f64
    });
    println!(
        "Processor time for each request of 200 sessions: {many:.2} ms against {few:.2} for 20: {:.2} (at most 1.3)",
        many / few
    );
}

pub(crate) fn late_in_a_session(folder: &Path, upstream: u16) {
    let server = governor(folder, "long.db", upstream);
    let mut client = Client::connect(server.port, "/up", "long");
    let mut conversation = Conversation::new("long", 0);
    let mut per_megabyte = |requests: usize| {
        let before = processor_time(&server);
        let bodies = (0..requests).map(|_| conversation.next_body());
        let bytes: usize = bodies.inspect(|body| _ = client.post(body)).map(|body| body.len()).sum();
        (processor_time(&server) - before) / (bytes as f64 / 1e6)
    };
    let [_, early, _, late] = [150, 100, 1_700, 100].map(&mut per_megabyte);
    println!(
        "A megabyte around request 2,000: {late:.2} ms against {early:.2} around 200: {:.2} (at most 1)",
        late / early
    );
}

pub(crate) fn during_maintenance(folder: &Path, upstream: u16) {
    let server = governor(folder, "busy.db", upstream);
    for name in (0..150).map(|index| format!("old{index:03}")) {
        Client::connect(server.port, "/up", &name).post(&Conversation::new(&name, STEPS).next_body());
    }
    thread::sleep(Duration::from_secs(2));
    let slowest_percent = |label: &str, command: &(dyn Fn(usize) -> Vec<String> + Sync)| {
        let began = Instant::now();
        let goes_on = || began.elapsed() < Duration::from_secs(8);
        let mut times: Vec<_> = thread::scope(|scope| {
            let session = |index: u64| {
                thread::sleep(Duration::from_millis(7 * index));
                round_trips(server.port, &format!("{label}{index}"), Duration::from_millis(200), goes_on)
            };
            let sessions: Vec<_> = (0..30).map(|index| scope.spawn(move || session(index))).collect();
            for arguments in (0..).map(command).take_while(|arguments| !arguments.is_empty() && goes_on()) {
                let mut command = governor_command(folder);
                assert!(
                    command
                        .args(arguments)
                        .args(["--journal", "busy.db"])
                        .stdout(Stdio::null())
                        .stderr(Stdio::null())
                        .status()
                        .unwrap()
                        .success()
                );
            }
            sessions.into_iter().flat_map(|session| session.join().unwrap()).collect()
        });
        times.sort();
        times[times.len() * 99 / 100]
    };
    let alone = slowest_percent("alone", &|_| Vec::new());
    let forget = slowest_percent("forget", &|run| vec!["forget".into(), format!("old{:03}", run % 150)]);
    let audit = slowest_percent("audit", &|_| vec!["audit".into(), "--findings".into()]);
    for (name, time) in [("forget", forget), ("audit --findings", audit)] {
        let ratio = time.div_duration_f64(alone);
        println!(
            "The 99th percentile of 30 sessions during `{name}`: {time:.1?} against {alone:.1?}: {ratio:.2} (at most 3)"
        );
    }
}
