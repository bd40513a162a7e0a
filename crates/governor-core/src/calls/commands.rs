//! What a shell's command line does as a whole.

use super::edits::{Certainty, FileEdit};
use super::files::{FilePath, FileRead, Part};
use super::programs::{IDLE, PRINTERS, Program, SEARCHERS, program_name};
use super::shell::{self, Operator, SimpleCommand};

/// The tests, builds and linters that a command line runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    /// Those commands alone, without the filters of their output.
    pub commands: Vec<String>,
    /// The folder in which the first one runs, if the call names one.
    pub folder: Option<String>,
}

impl Check {
    /// Whether it runs all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let is_elsewhere =
            self.folder.as_ref().zip(other.folder.as_ref()).is_some_and(|(own, other)| {
                !FilePath::new(None, own).is_same_file(&FilePath::new(None, other))
            });
        !is_elsewhere && other.commands.iter().all(|command| self.commands.contains(command))
    }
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
    pub inspects: bool,
    /// It runs a program that may change something.
    pub may_change_something: bool,
    /// It runs a program that may change the files which it names, in a way that is not known.
    pub may_change_named_files: bool,
    pub may_change_any_file: bool,
    /// The exit status of a check or of a lasting effect is replaced by that of a later program.
    pub hides_status: bool,
    /// Only a program that answers a question by its exit status can have given the line's status.
    pub answers_by_status: bool,
    /// How many of its programs change something.
    pub steps: usize,
}

impl Effects {
    pub(super) fn of(line: &str, folder: Option<&str>) -> Self {
        let commands = shell::split(line);
        let pipelines: Vec<_> =
            commands.split_inclusive(|command| command.followed_by != Operator::Pipe).collect();
        let operator_after = |pipeline: &[SimpleCommand]| pipeline[pipeline.len() - 1].followed_by;
        // From here on, only `&&` joins the pipelines, so the first that fails gives the line its status.
        let not_chained = pipelines.iter().rev().skip(1).position(|it| operator_after(it) != Operator::And);
        let last_chain = not_chained.map_or(0, |from_end| pipelines.len() - 1 - from_end);

        let mut effects = Self::default();
        let mut folders = vec![folder.map(str::to_owned)];
        let mut is_conditional = false;
        let mut others_give_status = false;
        for (index, pipeline) in pipelines.iter().enumerate() {
            let programs: Vec<_> = pipeline.iter().map(Program::of).collect();
            let first = &programs[0];
            // A subshell has a folder of its own.
            folders.resize(first.command.depth + 1, folders.last().cloned().flatten());
            let folder = &mut folders[first.command.depth];
            if first.is_one_of(&["cd", "set-location"])
                && let Some(target) = first.operands().next()
            {
                *folder = Some(FilePath::new(folder.as_deref(), target).to_string());
            }
            let certainty = match (is_conditional, index >= last_chain) {
                (false, _) if first.command.here_document.is_some() => Certainty::OnceRun,
                (true, false) => Certainty::Unknown,
                _ => Certainty::OnSuccess,
            };
            let edits_files = effects.add_pipeline(&programs, folder.as_deref(), certainty);
            if first.is_check() {
                let command = line[first.command.span.clone()].trim_end_matches("2>&1").trim_end();
                let check = effects
                    .check
                    .get_or_insert_with(|| Check { commands: Vec::new(), folder: folder.clone() });
                check.commands.push(command.to_owned());
            }
            if first.is_check() || first.lasting_effect().is_some() {
                effects.hides_status |= programs.len() > 1 || index < last_chain;
            }
            let last = &programs[programs.len() - 1];
            others_give_status |= index >= last_chain && !last.changes_nothing();
            effects.answers_by_status = last.answers_by_status() && !others_give_status;
            let hardly_fails = edits_files || first.is_one_of(&["cd", "mkdir", "set", "export"]);
            is_conditional = match operator_after(pipeline) {
                Operator::And => is_conditional || !hardly_fails,
                Operator::Or => true,
                Operator::Then | Operator::Pipe => false,
            };
        }
        effects
    }

    /// Returns whether it edits files.
    fn add_pipeline(&mut self, programs: &[Program<'_>], folder: Option<&str>, certainty: Certainty) -> bool {
        let first = &programs[0];
        let mut edits_files = false;
        for program in programs {
            let edits = program.edits(first.command.here_document.as_deref(), folder);
            edits_files |= !edits.is_empty();
            self.may_change_named_files |= edits.is_empty() && !program.keeps_files();
            self.may_change_any_file |= program.changes_any_file();
            self.edits.extend(edits.into_iter().map(|edit| FileEdit { certainty, ..edit }));
            self.lasting.extend(program.lasting_effect());
        }
        let filters_a_file =
            first.is_one_of(PRINTERS) && programs.iter().any(|it| it.is_one_of(&["rg", "grep"]));
        if edits_files || !programs.iter().all(Program::changes_nothing) {
            self.may_change_something = true;
            self.steps += 1;
        } else if first.is_one_of(SEARCHERS) || filters_a_file {
            self.searches = true;
            self.searched.extend(first.files().map(|path| FilePath::new(folder, path)));
        } else if first.is_one_of(PRINTERS) {
            let part =
                programs.iter().map(Program::part).find(|part| *part != Part::Whole).unwrap_or(Part::Whole);
            self.reads.extend(first.files().map(|path| FileRead { path: FilePath::new(folder, path), part }));
        } else if !first.is_one_of(IDLE) {
            self.inspects = true;
        }
        edits_files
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
