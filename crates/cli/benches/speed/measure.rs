//! Running the binary, and timing it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;

use crate::commands::{bare_command, governor_command};
use crate::made_up::{Shape, transcript};

const ROUNDS: usize = 5;

/// A scratch folder for journals and transcripts.
pub(crate) struct Bench(TempDir);

impl Bench {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn governor(&self, journal: &str, args: &str) -> Command {
        let mut command = governor_command(self.0.path());
        command.env("GOVERNOR_JOURNAL", self.path(journal)).args(args.split(' '));
        command
    }

    pub(crate) fn peer(&self, program: &str, args: &str) -> Command {
        let mut command = bare_command(program, self.0.path());
        command.args(args.split(' '));
        command
    }

    pub(crate) fn output(&self, journal: &str, args: &str) -> String {
        String::from_utf8(self.governor(journal, args).output().unwrap().stdout).unwrap()
    }

    pub(crate) fn remove(&self, journal: &str) {
        _ = fs::remove_file(self.path(journal));
    }

    pub(crate) fn import_afresh(&self, journal: &str, transcripts: &Path) -> Duration {
        self.remove(journal);
        run(self.governor(journal, "import").arg(transcripts))
    }

    /// A folder of made-up transcripts, in place of any earlier one of that name.
    pub(crate) fn transcripts(&self, name: &str, count: usize, shape: Shape) -> PathBuf {
        let folder = self.path(name);
        _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        for n in 0..count as u64 {
            fs::write(folder.join(format!("{n}.jsonl")), transcript(n, shape)).unwrap();
        }
        folder
    }
}

pub(crate) fn time(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

/// The wall time of a whole process, which must succeed.
pub(crate) fn run(command: &mut Command) -> Duration {
    feed(command, "")
}

pub(crate) fn feed(command: &mut Command, input: &str) -> Duration {
    time(|| {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        assert!(child.wait().unwrap().success(), "{command:?} failed");
    })
}

/// The most resident memory of a process, as Linux last reported it before the process ended.
pub(crate) fn peak_megabytes(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let read = |status: String| status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<f64>().ok();
    let mut kibibytes = f64::NAN;
    while let Some(peak) = fs::read_to_string(format!("/proc/{}/status", child.id())).ok().and_then(read) {
        kibibytes = peak;
        thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    kibibytes * 1024.0 / 1e6
}

pub(crate) fn fastest(work: impl Fn() -> Duration) -> Duration {
    (0..ROUNDS).map(|_| work()).min().unwrap()
}

/// The two take turns, so that a change in the machine's load falls on both.
pub(crate) fn fastest_of_both(
    ours: impl Fn() -> Duration,
    other: impl Fn() -> Duration,
) -> (Duration, Duration) {
    (0..ROUNDS)
        .map(|_| (ours(), other()))
        .reduce(|best, next| (best.0.min(next.0), best.1.min(next.1)))
        .unwrap()
}

pub(crate) fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort();
    times[times.len() / 2]
}

pub(crate) fn report(work: &str, (ours, other): (Duration, Duration), target: f64) {
    row(work, "ms", (ours.as_secs_f64() * 1e3, other.as_secs_f64() * 1e3), target);
}

pub(crate) fn row(work: &str, unit: &str, (ours, other): (f64, f64), target: f64) {
    let ratio = ours / other;
    let verdict = if ratio <= target { "" } else { ", missed" };
    println!("| {work} | {ours:.1} {unit} | {other:.1} {unit} | {ratio:.2} | {target}{verdict} |");
}
