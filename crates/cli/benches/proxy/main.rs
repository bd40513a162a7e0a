//! The proxy beside nginx and LiteLLM, as ratios in one run. `docs/speed.md` has the figures.
//!
//! `cargo bench -p governor-cli --bench proxy` needs `nginx` and `litellm` on the PATH, and Linux.
//! `GOVERNOR_BIN` names another build to measure.

mod wire;

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::wire::{Client, start_upstream};

/// With this many lines in each of 150 results, a request has 300 messages and 1 MB.
const LINES: usize = 104;
const STEPS: usize = 150;

/// A session in which every request has one more call and one more result than the one before.
struct Conversation {
    name: String,
    messages: String,
    steps: usize,
}

impl Conversation {
    fn new(name: &str, steps: usize) -> Self {
        let mut conversation = Self {
            name: name.into(),
            messages: json!({"role": "user", "content": "Read."}).to_string(),
            steps: 0,
        };
        (0..steps).for_each(|_| conversation.add_step());
        conversation
    }

    fn add_step(&mut self) {
        self.steps += 1;
        let (name, step, id) = (&self.name, self.steps, format!("call-{}", self.steps));
        let line = |n: usize| {
            format!(
                "let {name}_{step:04}_{n:03} = compute(\"made up\", {:016x});\n",
                (step * 1000 + n).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            )
        };
        let call =
            json!({"type": "tool_use", "id": id, "name": "read", "input": {"path": format!("{step}.rs")}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": (0..LINES).map(line).collect::<String>()});
        self.messages += &format!(
            ",{},{}",
            json!({"role": "assistant", "content": [call]}),
            json!({"role": "user", "content": [result]})
        );
    }

    fn next_body(&mut self) -> String {
        self.add_step();
        let tools = ["read", "recall"].map(|name| json!({"name": name, "input_schema": {"type": "object"}}));
        format!(
            r#"{{"model":"made-up","max_tokens":1024,"stream":true,"tools":{},"messages":[{}]}}"#,
            json!(tools),
            self.messages
        )
    }
}

/// A server that is asked to end when it is dropped.
struct Server {
    child: Child,
    port: u16,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::TERM,
        );
        _ = self.child.wait();
    }
}

fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .env_clear()
        .env("HOME", folder)
        .env("PATH", env::var_os("PATH").unwrap_or_default());
    command
}

fn governor_command(folder: &Path) -> Command {
    command(&env::var("GOVERNOR_BIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_governor").into()), folder)
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn governor(folder: &Path, journal: &str, upstream: u16) -> Server {
    let upstream = format!("up=http://127.0.0.1:{upstream}");
    let arguments = ["proxy", "--port", "0", "--json", "--journal", journal, "--upstream", &upstream];
    let mut child = governor_command(folder).args(arguments).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    Server { child, port: line.trim_end_matches(['"', '}']).rsplit(':').next().unwrap().parse().unwrap() }
}

/// It holds a request in memory, keeps its connections alive and passes a reply on at once: its quickest set-up.
fn nginx(folder: &Path, upstream: u16) -> Server {
    let (port, place) = (free_port(), folder.display());
    let paths: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {place}/{kind};"))
        .concat();
    let configuration = format!(
        "daemon off; master_process off; pid {place}/nginx.pid; events {{}} http {{ access_log off; {paths}
         client_max_body_size 64m; client_body_buffer_size 4m; upstream up {{ server 127.0.0.1:{upstream}; keepalive 4; }}
         server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://up; proxy_http_version 1.1;
         proxy_set_header Connection \"\"; proxy_buffering off; }} }} }}"
    );
    fs::write(folder.join("nginx.conf"), configuration).unwrap();
    let child = command("nginx", folder).args(["-e", "stderr", "-c"]).arg(folder.join("nginx.conf")).spawn();
    Server { child: child.expect("nginx must be on the PATH"), port }
}

fn litellm(folder: &Path, upstream: u16) -> Server {
    let model = json!({"model": "anthropic/made-up", "api_key": "dummy", "api_base": format!("http://127.0.0.1:{upstream}")});
    fs::write(
        folder.join("litellm.yaml"),
        json!({"model_list": [{"model_name": "made-up", "litellm_params": model}]}).to_string(),
    )
    .unwrap();
    let (port, mut command) = (free_port(), command("litellm", folder));
    command.args(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", &port.to_string()]);
    command
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        .env("LITELLM_MASTER_KEY", "sk-made-up")
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Server { child: command.spawn().expect("litellm must be on the PATH"), port }
}

/// The median times to the first byte and to the last, in milliseconds, of requests around the size of 1 MB.
fn latency(port: u16, prefix: &str, pause: Duration) -> [f64; 2] {
    let (mut client, mut conversation) =
        (Client::connect(port, prefix, &format!("{pause:?}")), Conversation::new("one", STEPS - 30));
    let bodies: Vec<_> = (0..50).map(|_| conversation.next_body()).collect();
    let times: Vec<_> =
        bodies.iter().map(|body| client.post(body)).inspect(|_| thread::sleep(pause)).collect();
    [0, 1].map(|which| {
        let mut measured: Vec<_> = times[10..].iter().map(|times| times[which]).collect();
        measured.sort();
        measured[measured.len() / 2].as_secs_f64() * 1e3
    })
}

fn compare_latency(folder: &Path, upstream: u16) {
    println!(
        "A request of {} bytes and {} messages:",
        Conversation::new("one", STEPS - 1).next_body().len(),
        2 * STEPS + 1
    );
    let (ours, plain, other) =
        (governor(folder, "latency.db", upstream), nginx(folder, upstream), litellm(folder, upstream));
    drop(Client::connect(other.port, "", ""));
    for (pause, how) in [(Duration::ZERO, "back to back"), (Duration::from_millis(20), "20 ms apart")] {
        let [direct, ours, plain, other] =
            [(upstream, ""), (ours.port, "/up"), (plain.port, ""), (other.port, "")]
                .map(|(port, prefix)| latency(port, prefix, pause));
        println!(
            "  {how}: direct {:.2} ms, nginx {:.2}, governor {:.2}, LiteLLM {:.2} to the first byte",
            direct[0], plain[0], ours[0], other[0]
        );
        println!(
            "    added time, of LiteLLM's: {:.3} (at most 0.1)",
            (ours[0] - direct[0]) / (other[0] - direct[0])
        );
        println!("    round trip, of nginx's: {:.2} (at most 4)", ours[1] / plain[1]);
    }
}

fn many_sessions(folder: &Path, upstream: u16) {
    let (server, sessions, requests) = (governor(folder, "many.db", upstream), 50, 20);
    thread::scope(|scope| {
        for name in (0..sessions).map(|index| format!("s{index:02}")) {
            scope.spawn(move || {
                let (mut client, mut conversation) = (
                    Client::connect(server.port, "/up", &name),
                    Conversation::new(&name, STEPS - requests / 2),
                );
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
        "{sessions} such sessions at once: {replies} of {} replies journaled, {:.0} MB at most (limit 300)",
        sessions * requests,
        peak * 1024.0 / 1e6
    );
}

fn growth(folder: &Path, upstream: u16) {
    let [thirty, hundred, three_hundred, thousand] = [30, 100, 300, 1_000].map(|requests| {
        let journal = format!("growth-{requests}.db");
        let server = governor(folder, &journal, upstream);
        let (mut client, mut conversation) =
            (Client::connect(server.port, "/up", "s"), Conversation::new("one", 0));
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
    let (folder, upstream) = (tempfile::tempdir().unwrap(), start_upstream());
    for measure in [compare_latency, many_sessions, growth] {
        measure(folder.path(), upstream);
    }
}
