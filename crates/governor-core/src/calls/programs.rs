//! What the usual programs do. A program that is not listed here may do anything.

use super::edits::{EditKind, FileEdit};
use super::files::{FilePath, Part};
use super::shell::SimpleCommand;
use crate::text::LineRange;

/// Words that may stand before a program's name.
const PREFIXES: &[&str] = &[
    "do", "then", "else", "if", "while", "until", "!", "{", "time", "sudo", "env", "nice", "timeout", "npx",
    "bunx", "corepack", "xargs",
];
/// These neither show nor change anything of the project.
pub(super) const IDLE: &[&str] = &[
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
pub(super) const PRINTERS: &[&str] = &["cat", "nl", "head", "tail", "sed", "bat", "get-content"];
pub(super) const SEARCHERS: &[&str] =
    &["rg", "grep", "egrep", "ag", "find", "fd", "ls", "tree", "wc", "select-string", "get-childitem"];
/// These change nothing, and neither do the next with one of their subcommands.
const INSPECTORS: &[&str] = &[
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
const GIT_CHANGES: &[&str] = &[
    "checkout",
    "switch",
    "restore",
    "reset",
    "stash",
    "rebase",
    "merge",
    "pull",
    "cherry-pick",
    "revert",
    "apply",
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

pub(super) fn program_name(word: &str) -> String {
    word.rsplit(['/', '\\']).next().unwrap_or(word).trim_end_matches(".exe").to_ascii_lowercase()
}

/// A simple command, from its program's name on.
pub(super) struct Program<'a> {
    /// In lower case, and without its folder.
    pub name: String,
    arguments: &'a [String],
    pub command: &'a SimpleCommand,
}

impl<'a> Program<'a> {
    pub(super) fn of(command: &'a SimpleCommand) -> Self {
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

    pub(super) fn is_one_of(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }

    fn has_option(&self, options: &[&str]) -> bool {
        self.arguments.iter().any(|word| options.contains(&word.as_str()))
    }

    /// The arguments that are no options.
    pub(super) fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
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
    pub(super) fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_path = |word: &&str| {
            !word.contains(['$', '*', '\n'])
                && !word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'+')
        };
        let scripts = self.arguments.iter().filter(|word| *word == "-e").count().max(1);
        self.operands().skip(if self.name == "sed" { scripts } else { 0 }).filter(is_path)
    }

    /// Whether it may change any file of the project, without naming it.
    pub(super) fn changes_any_file(&self) -> bool {
        let moves_tree =
            self.name == "git" && self.subcommands().iter().any(|word| GIT_CHANGES.contains(word));
        moves_tree && !self.has_option(&["-b", "-c", "--soft", "--staged", "list"])
    }

    /// Whether it is known to leave the text of the files as it is, although it changes other things.
    pub(super) fn keeps_files(&self) -> bool {
        let is_harmless_check = self.is_check() && !self.has_option(&["--fix", "--write"]);
        self.changes_nothing() || is_harmless_check || self.is_one_of(&["git", "gh", "mkdir", "chmod"])
    }

    fn edits_in_place(&self) -> bool {
        self.name == "sed" && self.arguments.iter().any(|word| word.starts_with("-i") || word == "--in-place")
    }

    pub(super) fn changes_nothing(&self) -> bool {
        let has_subcommand = |names: &[&str]| self.subcommands().iter().any(|word| names.contains(word));
        match &*self.name {
            "git" => has_subcommand(GIT_LOOKS) || self.has_option(&["--show-current"]),
            "gh" => has_subcommand(GH_LOOKS),
            "find" => !self.has_option(&["-delete", "-exec"]),
            _ => {
                [IDLE, PRINTERS, SEARCHERS, INSPECTORS].iter().any(|names| self.is_one_of(names))
                    && !self.edits_in_place()
            }
        }
    }

    pub(super) fn answers_by_status(&self) -> bool {
        let is_git_question = self.subcommands() == ["grep"]
            || self.has_option(&["--quiet", "--exit-code", "--no-index", "--is-ancestor"]);
        self.is_one_of(ANSWERS_BY_STATUS) || (self.name == "git" && is_git_question)
    }

    /// The lines of its input that it lets through.
    pub(super) fn part(&self) -> Part {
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
    pub(super) fn edits(&self, input: Option<&str>, folder: Option<&str>) -> Vec<FileEdit> {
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
            ("mv" | "cp", _) => {
                let [from, to] = self.files().collect::<Vec<_>>()[..] else { return Vec::new() };
                let into_folder =
                    format!("{}/{}", to.trim_end_matches('/'), FilePath::new(None, from).name());
                let is_folder = to.ends_with('/')
                    || to == "."
                    || (from.contains('.') && !FilePath::new(None, to).name().contains('.'));
                let mut edits = vec![unseen(if is_folder { &into_folder } else { to }, EditKind::Write)];
                edits.extend((self.name == "mv").then(|| unseen(from, EditKind::Delete)));
                edits
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn is_check(&self) -> bool {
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

    pub(super) fn lasting_effect(&self) -> Option<String> {
        if self.has_option(&["--dry-run", "--abort", "--help"]) {
            return None;
        }
        let (_, lasting) = LASTING.iter().find(|(programs, _)| self.is_one_of(programs))?;
        let subcommands = self.subcommands();
        let last = subcommands.iter().position(|word| lasting.contains(word))?;
        let mut name = format!("{} {}", self.name, subcommands[..=last].join(" "));
        for option in self
            .arguments
            .iter()
            .filter(|word| *word == "--amend" || *word == "-f" || word.starts_with("--force"))
        {
            name.extend([" ", option]);
        }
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
        let names_title =
            |option: &str| ["-m", "-am", "-qm", "-qam", "--message", "--title"].contains(&option);
        let given =
            self.arguments.array_windows().find(|[option, _]| names_title(option)).map(|[_, text]| text);
        given.or(self.command.here_document.as_ref())?.lines().find(|line| !line.starts_with("$("))
    }
}
