//! A scratch home with a journal, and made-up sessions to put in it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const GOVERNOR: &str = env!("CARGO_BIN_EXE_governor");
pub(crate) const EXAMPLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/made-up-pi-session.jsonl");

/// Evicts whatever has been in the context for two requests.
pub(crate) const EVICT_EAGERLY: &str =
    "[default]\nevicting = { minAge = 2, fileAge = 2, minTokens = 300, horizon = 1000, maxLoss = 1000 }\n";

/// The folder of real transcripts. A test that needs it is ignored unless it is asked for.
pub(crate) fn corpus() -> PathBuf {
    std::env::var_os("GOVERNOR_CORPUS").expect("GOVERNOR_CORPUS must name a folder of transcripts").into()
}

pub(crate) fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A folder that is the home, the project and the place of the journal.
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        // On macOS, the path of the temporary folder goes through a link.
        let temporary = std::env::temp_dir().canonicalize().unwrap();
        Self(tempfile::Builder::new().prefix("governor тест ").tempdir_in(temporary).unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.path("journal.db")
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// `program`, in this folder and with none of the caller's environment.
    pub(crate) fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).env_clear().env("PATH", "/usr/bin:/bin");
        command.env("HOME", self.0.path()).env("GOVERNOR_JOURNAL", self.journal());
        command
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(GOVERNOR);
        command.args(args);
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> String {
        self.run(args).expect(0).stdout
    }

    /// The lines of a command that must succeed, run with `--json`.
    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Vec<Value> {
        self.ok(&[args, &["--json"]].concat()).lines().map(|line| line.parse().unwrap()).collect()
    }

    pub(crate) fn serve(&self, args: &[&str]) -> Server {
        Server::start(&mut self.command(&[&["serve"], args].concat()))
    }

    pub(crate) fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.journal()).unwrap()
    }

    /// Runs SQL as someone who does not mind the triggers.
    pub(crate) fn tamper(&self, sql: &str) {
        let db = self.sql();
        db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false).unwrap();
        assert!(db.execute(sql, []).unwrap() > 0, "{sql} changed nothing");
    }
}

/// A process that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub(crate) fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Asserts that `words` are on standard output or standard error.
    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.stdout.contains(words) || self.stderr.contains(words), "no {words:?} in {self:#?}");
        self
    }
}

/// A running `governor serve`.
pub(crate) struct Server {
    pub child: Child,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
}

impl Server {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { stdin: child.stdin.take(), stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// The answer to a line; `None` if the process has died.
    pub(crate) fn send(&mut self, line: impl AsRef<[u8]>) -> Option<Value> {
        self.stdin.as_ref()?.write_all(&[line.as_ref(), b"\n"].concat()).ok()?;
        let mut answer = String::new();
        self.stdout.read_line(&mut answer).ok()?;
        answer.parse().ok()
    }

    /// The effects of an input that must be accepted.
    #[track_caller]
    pub(crate) fn effects(&mut self, input: &Value) -> Vec<Value> {
        let answer = self.send(input.to_string()).expect("the server has died");
        assert!(answer["error"].is_null(), "{answer}");
        answer["effects"].as_array().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stdin = None;
        _ = self.child.wait();
    }
}

/// Starts Claude Code's hook on the output of a shell command.
pub(crate) fn spawn_hook(mut command: Command, session: &str, call: &str, output: &str) -> Child {
    let event = json!({
        "hook_event_name": "PostToolUse", "session_id": session, "cwd": "/project", "tool_use_id": call,
        "transcript_path": "/nowhere.jsonl", "tool_name": "Bash", "tool_input": {"command": format!("cat {call}")},
        "tool_response": {"stdout": output, "stderr": "", "interrupted": false, "isImage": false},
    });
    let mut hook =
        command.args(["hook", "claude-code"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    hook.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
    hook
}

/// A file of `lines` distinct lines, which shares none with a file of another name.
pub(crate) fn source(name: &str, lines: usize) -> String {
    (1..=lines).map(|n| format!("let {name}_value_{n} = compute_{name}({n}); // a made-up line\n")).collect()
}

pub(crate) fn start(session: &str) -> Value {
    let can = ["replace", "evict", "steer", "compact", "recall"];
    json!({"session": session, "at": 1_780_000_000_000_i64, "type": "start", "host": "test", "can": can})
}

pub(crate) fn read(session: &str, call: &str, text: &str) -> Value {
    json!({
        "session": session, "at": 1_780_000_001_000_i64, "type": "tool_result", "call": call, "tool": "read",
        "input": {"path": "src/lib.rs"}, "text": text, "isError": false,
    })
}

/// A made-up pi transcript in which the agent reads these texts, one per reply.
pub(crate) fn pi_transcript(id: &str, texts: &[&str]) -> String {
    let time = "2026-03-01T10:00:00.000Z";
    let mut messages = vec![json!({"role": "user", "content": "Look at the files."})];
    for (n, text) in texts.iter().enumerate() {
        let call = format!("call-{n}");
        let content = json!([{"type": "toolCall", "id": call, "name": "read", "arguments": {"path": format!("f{n}.rs")}}]);
        let usage = json!({"input": 1_000 * (n + 1), "output": 10, "cacheRead": 0, "cacheWrite": 0});
        messages.push(json!({"role": "assistant", "model": "made-up", "content": content, "usage": usage}));
        let content = json!([{"type": "text", "text": text}]);
        messages
            .push(json!({"role": "toolResult", "toolCallId": call, "toolName": "read", "content": content}));
    }
    let entries = messages.into_iter().enumerate().map(|(n, message)| {
        let parent = n.checked_sub(1).map(|parent| format!("e{parent}"));
        json!({"type": "message", "id": format!("e{n}"), "parentId": parent, "timestamp": time, "message": message})
    });
    let header = json!({"type": "session", "version": 3, "id": id, "timestamp": time, "cwd": "/project"});
    std::iter::once(header).chain(entries).map(|line| format!("{line}\n")).collect()
}
