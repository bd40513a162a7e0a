//! What the usual programs do. A program that is not listed here may do anything.

use super::edits::{EditKind, FileEdit};
use super::files::{FilePath, FileRead, Part};
use super::shell::{self, Operator, SimpleCommand};
use crate::text::LineRange;

/// Words that may stand before a program's name.
const PREFIXES: &[&str] = &[
    "do", "then", "else", "if", "while", "until", "!", "{", "time", "sudo", "env", "nice", "timeout", "npx",
    "bunx", "corepack", "xargs",
];
/// These neither show nor change anything of the project.
const IDLE: &[&str] = &[
    "",
    "cd",
    "set-location",
    "pushd",
    "popd",
    "echo",
    "printf",
    "write-output",
    "write-host",
    "true",
    "set",
    "export",
    "for",
    "done",
    "fi",
    "}",
    "test",
    "[",
    "[[",
    "sleep",
    "start-sleep",
];
const PRINTERS: &[&str] = &["cat", "nl", "head", "tail", "sed", "bat", "get-content"];
const SEARCHERS: &[&str] =
    &["rg", "grep", "egrep", "ag", "find", "fd", "ls", "tree", "wc", "select-string", "get-childitem"];
/// These change nothing, and neither do the next with one of their subcommands.
const LOOKERS: &[&str] = &[
    "pwd",
    "command",
    "which",
    "diff",
    "cmp",
    "stat",
    "file",
    "du",
    "ps",
    "date",
    "jq",
    "sort",
    "uniq",
    "cut",
    "tr",
    "awk",
    "select-object",
    "test-path",
];
const GIT_LOOKS: &[&str] = &[
    "status",
    "diff",
    "log",
    "show",
    "blame",
    "grep",
    "ls-files",
    "ls-tree",
    "rev-parse",
    "rev-list",
    "merge-base",
];
const GH_LOOKS: &[&str] = &["view", "list", "checks", "status", "diff", "watch"];
/// With these, exit status 1 is an answer: nothing was found, or the files differ.
const ANSWERS_BY_STATUS: &[&str] =
    &["rg", "grep", "egrep", "ag", "diff", "cmp", "test", "[", "[[", "which", "pgrep", "select-string"];

const CHECKERS: &[&str] = &[
    "pytest",
    "unittest",
    "tox",
    "mypy",
    "pyright",
    "ruff",
    "flake8",
    "jest",
    "vitest",
    "mocha",
    "tsc",
    "tsgo",
    "eslint",
    "biome",
    "rspec",
    "rubocop",
    "phpunit",
    "ctest",
    "nextest",
    "clippy",
    "vet",
    "actionlint",
    "shellcheck",
    "xcodebuild",
];
/// Programs that run the task or the program that their arguments name.
const RUNNERS: &[&str] = &[
    "cargo", "go", "npm", "pnpm", "yarn", "bun", "deno", "node", "make", "just", "mise", "task", "uv",
    "poetry", "python", "python3", "gradle", "gradlew", "mvn", "dotnet", "swift", "mix", "rake", "bundle",
    "bazel", "zig", "turbo", "nx", "fnm", "cmake", "flutter", "dart", "bash", "sh",
];
const CHECK_TASKS: &[&str] =
    &["test", "tests", "check", "lint", "build", "compile", "typecheck", "verify", "validate"];
/// A package that these take may have any name.
const PACKAGE_TASKS: &[&str] = &["install", "i", "add", "get", "remove", "view", "doc", "list", "ls"];

/// Programs, and their subcommands whose effect would be doubled by running them again.
const LASTING: &[(&[&str], &[&str])] = &[
    (&["git"], &["commit", "push", "merge", "rebase", "cherry-pick", "revert"]),
    (&["gh", "glab"], &["create", "merge", "comment", "close", "review", "reopen"]),
    (&["npm", "pnpm", "yarn", "bun", "cargo", "poetry", "uv", "twine"], &["publish", "upload"]),
    (&["terraform", "kubectl", "helm"], &["apply", "destroy", "delete", "upgrade"]),
    (&["docker"], &["push"]),
];

/// The tests, builds and linters that a command line runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    /// Those commands alone, without the filters of their output. Two runs of one check have the same.
    pub command: String,
    /// The line's exit status is another program's, as in `make test | tail`. Only the output can show a failure.
    pub hides_status: bool,
}

/// What a command line does.
#[derive(Debug, Default)]
pub(super) struct Effects {
    pub reads: Vec<FileRead>,
    pub edits: Vec<FileEdit>,
    pub check: Option<Check>,
    /// The commands that must not run twice, each with its subcommand.
    pub lasting: Vec<String>,
    pub searches: bool,
    pub searched: Vec<FilePath>,
    /// It runs a program that changes nothing, and is neither a read nor a search.
    pub looks: bool,
    /// It runs a program that may change something.
    pub acts: bool,
    /// Its last program answers a question by its exit status.
    pub answers_by_status: bool,
}

impl Effects {
    pub(super) fn of(line: &str, folder: Option<&str>) -> Self {
        let mut effects = Self::default();
        let mut folder = folder.map(str::to_owned);
        let commands = shell::split(line);
        let pipelines: Vec<_> =
            commands.split_inclusive(|command| command.followed_by != Operator::Pipe).collect();
        for (index, pipeline) in pipelines.iter().enumerate() {
            let programs: Vec<_> = pipeline.iter().map(Program::of).collect();
            let first = &programs[0];
            if matches!(&*first.name, "cd" | "set-location")
                && let Some(target) = first.operands().next()
            {
                folder = Some(FilePath::new(folder.as_deref(), target).to_string());
            }
            effects.add_pipeline(&programs, folder.as_deref());
            if first.is_check() {
                let is_followed =
                    |pipeline: &[SimpleCommand]| pipeline[pipeline.len() - 1].followed_by == Operator::Then;
                let goes_on_after_failure =
                    pipelines[index..pipelines.len() - 1].iter().any(|it| is_followed(it));
                effects.add_check(
                    &line[first.command.span.clone()],
                    programs.len() > 1 || goes_on_after_failure,
                );
            }
        }
        effects.answers_by_status = commands.last().is_some_and(|last| Program::of(last).answers_by_status());
        effects
    }

    fn add_pipeline(&mut self, programs: &[Program<'_>], folder: Option<&str>) {
        let first = &programs[0];
        let edits_before = self.edits.len();
        for program in programs {
            self.edits.extend(program.edits(first.command.here_document.as_deref(), folder));
            self.lasting.extend(program.lasting_effect());
        }
        if self.edits.len() > edits_before || !programs.iter().all(Program::changes_nothing) {
            self.acts = true;
        } else if first.is_one_of(SEARCHERS)
            || programs.iter().any(|it| it.is_one_of(&["rg", "grep"]) && first.is_one_of(PRINTERS))
        {
            self.searches = true;
            self.searched.extend(first.files().map(|path| FilePath::new(folder, path)));
        } else if first.is_one_of(PRINTERS) {
            let part =
                programs.iter().map(Program::part).find(|part| *part != Part::Whole).unwrap_or(Part::Whole);
            self.reads.extend(first.files().map(|path| FileRead { path: FilePath::new(folder, path), part }));
        } else if !first.is_one_of(IDLE) {
            self.looks = true;
        }
    }

    fn add_check(&mut self, command: &str, hides_status: bool) {
        let command = command.trim_end_matches("2>&1").trim_end();
        match &mut self.check {
            Some(check) => {
                check.command.extend([" && ", command]);
                check.hides_status |= hides_status;
            }
            None => self.check = Some(Check { command: command.to_owned(), hides_status }),
        }
    }
}

/// The command line inside `bash -lc '…'`, if that is all that `line` is.
pub(super) fn inner_line(line: &str) -> Option<String> {
    if !line.split_whitespace().next()?.ends_with("sh") {
        return None;
    }
    match &shell::split(line)[..] {
        [command] => inner_line_of_words(&command.words).map(str::to_owned),
        _ => None,
    }
}

pub(super) fn inner_line_of_words<S: AsRef<str>>(words: &[S]) -> Option<&str> {
    let [shell, .., option, line] = words else { return None };
    let is_shell = ["sh", "bash", "zsh", "pwsh", "powershell"].contains(&&*program_name(shell.as_ref()));
    (is_shell && ["-c", "-lc", "-Command"].contains(&option.as_ref())).then(|| line.as_ref())
}

fn program_name(word: &str) -> String {
    word.rsplit(['/', '\\']).next().unwrap_or(word).trim_end_matches(".exe").to_ascii_lowercase()
}

/// A simple command, from its program's name on.
struct Program<'a> {
    /// In lower case, and without its folder.
    name: String,
    arguments: &'a [String],
    command: &'a SimpleCommand,
}

impl<'a> Program<'a> {
    fn of(command: &'a SimpleCommand) -> Self {
        let is_prefix = |word: &&String| {
            PREFIXES.contains(&word.as_str())
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let skipped = command.words.iter().take_while(is_prefix).count();
        match command.words[skipped..].split_first() {
            Some((name, arguments)) => Self { name: program_name(name), arguments, command },
            None => Self { name: String::new(), arguments: &[], command },
        }
    }

    fn is_one_of(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }

    fn has_option(&self, options: &[&str]) -> bool {
        self.arguments.iter().any(|word| options.contains(&word.as_str()))
    }

    /// The arguments that are no options.
    fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.arguments.iter().map(String::as_str).filter(|word| !word.is_empty() && !word.starts_with('-'))
    }

    /// The words that say what a program such as `git` is to do.
    fn subcommands(&self) -> Vec<&'a str> {
        if self.name != "git" {
            return self.operands().take(2).collect();
        }
        let options_with_values =
            self.arguments.chunks(2).take_while(|pair| pair[0] == "-C" || pair[0] == "-c");
        self.operands().skip(options_with_values.count()).take(1).collect()
    }

    /// The operands that are files. The first operand of `sed` is its script.
    fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_path = |word: &&str| {
            !word.contains(['$', '*', '\n'])
                && !word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'+')
        };
        let scripts = self.arguments.iter().filter(|word| *word == "-e").count().max(1);
        self.operands().skip(if self.name == "sed" { scripts } else { 0 }).filter(is_path)
    }

    fn edits_in_place(&self) -> bool {
        self.name == "sed" && self.arguments.iter().any(|word| word.starts_with("-i") || word == "--in-place")
    }

    fn changes_nothing(&self) -> bool {
        let has_subcommand = |names: &[&str]| self.subcommands().iter().any(|word| names.contains(word));
        match &*self.name {
            "git" => has_subcommand(GIT_LOOKS) || self.has_option(&["--show-current"]),
            "gh" => has_subcommand(GH_LOOKS),
            "find" => !self.has_option(&["-delete", "-exec"]),
            _ => {
                [IDLE, PRINTERS, SEARCHERS, LOOKERS].iter().any(|names| self.is_one_of(names))
                    && !self.edits_in_place()
            }
        }
    }

    fn answers_by_status(&self) -> bool {
        let is_git_question = self.subcommands() == ["grep"]
            || self.has_option(&["--quiet", "--exit-code", "--no-index", "--is-ancestor"]);
        self.is_one_of(ANSWERS_BY_STATUS) || (self.name == "git" && is_git_question)
    }

    /// The lines of its input that it lets through.
    fn part(&self) -> Part {
        let lines = match &*self.name {
            "cat" | "nl" | "bat" => return Part::Whole,
            "get-content" if self.operands().count() == 1 => return Part::Whole,
            "head" if !self.has_option(&["-c"]) => {
                let count =
                    self.arguments.iter().find_map(|word| word.trim_start_matches(['-', 'n']).parse().ok());
                Some(LineRange(1, count.unwrap_or(10)))
            }
            "sed" => self.operands().next().and_then(|script| {
                let (first, last) = script.strip_suffix('p')?.split_once(',')?;
                Some(LineRange(first.parse().ok()?, last.parse().ok()?))
            }),
            _ => None,
        };
        lines.map_or(Part::Unknown, Part::Lines)
    }

    /// The files that it changes. `input` is the here-document at the start of its pipeline.
    fn edits(&self, input: Option<&str>, folder: Option<&str>) -> Vec<FileEdit> {
        let unseen = |path: &str, kind: EditKind| FileEdit::unseen(FilePath::new(folder, path), kind);
        let written = |path: &str, appends: bool| {
            let kind = if appends { EditKind::Change } else { EditKind::Write };
            input.map_or_else(
                || unseen(path, kind),
                |text| FileEdit::adding(FilePath::new(folder, path), kind, text),
            )
        };
        match (&*self.name, &self.command.redirection) {
            ("apply_patch", _) => {
                FileEdit::from_patch(folder, input.or(self.operands().next()).unwrap_or_default())
            }
            ("cat" | "echo" | "printf", Some(to)) if !to.path.starts_with("/dev/") => {
                vec![written(&to.path, to.appends)]
            }
            ("tee", _) if input.is_some() => {
                self.files().map(|path| written(path, self.has_option(&["-a"]))).collect()
            }
            ("sed", _) if self.edits_in_place() => {
                self.files().map(|path| unseen(path, EditKind::Change)).collect()
            }
            ("rm", _) => self.files().map(|path| unseen(path, EditKind::Delete)).collect(),
            ("mv", _) => match self.files().collect::<Vec<_>>()[..] {
                [from, to] => vec![unseen(from, EditKind::Delete), unseen(to, EditKind::Write)],
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    fn is_check(&self) -> bool {
        // A name such as `test:unit`, `golangci-lint` or `run_tests.sh` is read by its parts.
        let names_a_check = |word: &str| {
            let name = program_name(word);
            !word.contains(char::is_whitespace)
                && name
                    .split([':', '-', '_', '.'])
                    .any(|part| CHECK_TASKS.contains(&part) || CHECKERS.contains(&part))
        };
        if self.has_option(&["--version", "--help"]) || self.changes_nothing() {
            return false;
        }
        if !self.is_one_of(RUNNERS) {
            return names_a_check(&self.name);
        }
        let handles_packages = self.operands().next().is_some_and(|task| PACKAGE_TASKS.contains(&task));
        !handles_packages && (self.operands().take(6).any(names_a_check) || self.has_option(&["--test"]))
    }

    fn lasting_effect(&self) -> Option<String> {
        if self.has_option(&["--dry-run", "--abort", "--help"]) {
            return None;
        }
        let (_, lasting) = LASTING.iter().find(|(programs, _)| self.is_one_of(programs))?;
        let subcommands = self.subcommands();
        let last = subcommands.iter().position(|word| lasting.contains(word))?;
        let name = format!("{} {}", self.name, subcommands[..=last].join(" "));
        Some(match self.title() {
            Some(title) => format!("{name} \"{title}\""),
            None => self
                .operands()
                .skip_while(|word| *word != subcommands[last])
                .skip(1)
                .take(2)
                .fold(name, |name, word| name + " " + word),
        })
    }

    /// The first line of a commit's message, or the title of a pull request.
    fn title(&self) -> Option<&'a str> {
        let names_title = |option: &str| ["-m", "-am", "-qm", "--message", "--title"].contains(&option);
        let given =
            self.arguments.array_windows().find(|[option, _]| names_title(option)).map(|[_, text]| text);
        given.or(self.command.here_document.as_ref())?.lines().find(|line| !line.starts_with("$("))
    }
}
