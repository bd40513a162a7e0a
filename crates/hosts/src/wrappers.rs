//! Scripts that come before the hosts on the PATH, and start them under `governor run`.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use governor_core::input::Mode;

use crate::environment::{Environment, Error, read_if_present, replace};
use crate::program::{Program, quote};
use crate::search_path::{MARK, is_wrapper, programs_named, real_program};
use crate::{FileChange, HOSTS, Host};

const SCRIPT: &str = include_str!("wrapper.sh");
/// It ends the line that puts the folder on the PATH.
const COMMENT: &str = " # governor install wrappers";
const SHADOW_OPTION: &str = " --shadow";

/// A user's wrappers, whether or not they are installed.
pub struct Wrappers<'a> {
    environment: &'a Environment,
    /// The folder that holds them.
    pub folder: PathBuf,
}

impl<'a> Wrappers<'a> {
    /// The wrappers of the user of this environment.
    pub fn new(environment: &'a Environment) -> Self {
        Self {
            environment,
            folder: environment.folder_from("XDG_DATA_HOME", ".local/share").join("governor/bin"),
        }
    }

    /// The hosts that can have a wrapper.
    pub fn hosts() -> impl Iterator<Item = &'static dyn Host> {
        HOSTS.into_iter().filter(|host| host.profile().uses_proxy)
    }

    /// The path of a host's wrapper.
    pub fn path(&self, host: &dyn Host) -> PathBuf {
        self.folder.join(host.profile().program)
    }

    /// Whether the host's name starts its wrapper, with the PATH as it is now.
    pub fn comes_first(&self, host: &dyn Host) -> bool {
        programs_named(self.environment, host.profile().program.as_ref())
            .next()
            .is_some_and(|first| is_wrapper(&first))
    }

    /// The command that puts the wrappers on the PATH, in every shell that [`install`](Self::install) knows.
    pub fn path_command(&self) -> String {
        format!("export PATH={}:\"$PATH\"", quote(&self.folder.to_string_lossy()))
    }

    /// The governor that a host's wrapper starts, if it has one.
    pub fn governor_of(&self, host: &dyn Host) -> Option<PathBuf> {
        let script = fs::read_to_string(self.path(host)).ok()?;
        Some(
            crate::program::unquote(script.lines().find_map(|line| line.strip_prefix("governor_program="))?)
                .into(),
        )
    }

    /// The changes that give each host on the PATH a wrapper, and put the wrappers on the PATH of new shells.
    pub fn install(&self, program: &Program, mode: Mode) -> Result<Vec<FileChange>, Error> {
        if self.folder.to_string_lossy().contains([':', '\n']) {
            let folder = &self.folder;
            return Err(Error(format!(
                "{folder:?} cannot go on the PATH, because it has a colon or a line break"
            )));
        }
        let options = program.journal_option() + if mode == Mode::Shadow { SHADOW_OPTION } else { "" };
        let script = |host: &dyn Host| {
            let real =
                std::path::absolute(real_program(self.environment, host.profile().program.as_ref())?).ok()?;
            let own_path = self.path(host);
            let values = [
                ("@NAME@", host.profile().program),
                ("@MARK@", MARK),
                ("@SESSION@", host.profile().wrapping.shell_sign),
                ("@SELF@", &quote(own_path.to_str()?)),
                ("@OPTIONS@", &format!(" --host {}{options}", host.name())),
                ("@GOVERNOR@", &quote(&program.path)),
                ("@FOUND@", &quote(real.to_str()?)),
            ];
            Some(values.iter().fold(SCRIPT.to_owned(), |script, (name, value)| script.replace(name, value)))
        };
        let scripts: Vec<_> = Self::hosts().map(|host| (self.path(host), script(host))).collect();
        if scripts.iter().all(|(_, script)| script.is_none()) {
            let names: Vec<_> = Self::hosts().map(|host| host.profile().program).collect();
            return Err(Error(format!(
                "there is nothing to wrap: none of {} is on the PATH",
                names.join(", ")
            )));
        }
        let line = self.path_command() + COMMENT;
        let mut changes = vec![self.change(self.folder.join(MARK), |_| Some(String::new()))];
        changes.extend(scripts.into_iter().map(|(path, script)| self.change(path, |_| script)));
        changes.extend(
            self.startup_files().into_iter().map(|path| self.change(path, |text| with_line(text, &line))),
        );
        changes.into_iter().filter_map(Result::transpose).collect()
    }

    /// The changes that undo [`install`](Self::install), for whichever shell it was.
    pub fn uninstall(&self) -> Result<Vec<FileChange>, Error> {
        let own = Self::hosts().map(|host| self.path(host)).chain([self.folder.join(MARK)]);
        let startup = self
            .bash_login_files()
            .into_iter()
            .chain(["bash", "zsh", "fish"].map(|shell| self.rc_file(shell)));
        let changes = startup
            .map(|path| self.change(path, |text| without_line(text?)))
            .chain(own.map(|path| self.change(path, |_| None)));
        changes.filter_map(Result::transpose).collect()
    }

    /// Makes a change. The folders that a removed file leaves empty go too.
    pub fn carry_out(&self, FileChange { path, after, .. }: &FileChange) -> Result<(), Error> {
        let write = || -> io::Result<()> {
            replace(path, after.as_deref())?;
            if after.is_none() {
                let mut folders =
                    path.ancestors().skip(1).take_while(|folder| *folder != self.environment.home);
                _ = folders.try_for_each(fs::remove_dir);
            } else if path.starts_with(&self.folder) {
                fs::set_permissions(path, Permissions::from_mode(0o755))?;
            }
            Ok(())
        };
        write().map_err(|error| Error::in_file(path, error))
    }

    fn change(
        &self,
        path: PathBuf,
        edit: impl FnOnce(Option<&str>) -> Option<String>,
    ) -> Result<Option<FileChange>, Error> {
        let is_shared = !path.starts_with(&self.folder);
        let before = read_if_present(&path)?;
        let after = edit(before.as_deref());
        Ok((before != after).then_some(FileChange { path, before, after, is_shared }))
    }

    /// The files that the user's shell reads last when it starts.
    fn startup_files(&self) -> Vec<PathBuf> {
        let shell = self.environment.variable("SHELL").unwrap_or_default();
        let login_files = self.bash_login_files();
        let [.., profile] = &login_files;
        match shell.rsplit('/').next().unwrap_or_default() {
            "bash" => vec![
                self.rc_file("bash"),
                login_files.iter().find(|file| file.exists()).unwrap_or(profile).clone(),
            ],
            shell @ ("zsh" | "fish") => vec![self.rc_file(shell)],
            _ => vec![profile.clone()],
        }
    }

    fn bash_login_files(&self) -> [PathBuf; 3] {
        [".bash_profile", ".bash_login", ".profile"].map(|name| self.environment.home.join(name))
    }

    fn rc_file(&self, shell: &str) -> PathBuf {
        match shell {
            "zsh" => self.environment.folder_from("ZDOTDIR", "").join(".zshrc"),
            "fish" => self.environment.folder_from("XDG_CONFIG_HOME", ".config").join("fish/config.fish"),
            _ => self.environment.home.join(".bashrc"),
        }
    }
}

/// The line goes last, after a line break of its own unless the file is new. That lets [`without_line`] undo it exactly.
fn with_line(text: Option<&str>, line: &str) -> Option<String> {
    Some(match text.and_then(without_line) {
        Some(text) => format!("{text}\n{line}\n"),
        None => format!("{line}\n"),
    })
}

/// `None` if the file was made for the line and holds nothing else.
fn without_line(text: &str) -> Option<String> {
    let Some((start, rest)) = text.split_once(COMMENT) else { return Some(text.to_owned()) };
    let rest = rest.strip_prefix('\n').unwrap_or(rest);
    match start.rsplit_once('\n') {
        None => (!rest.is_empty()).then(|| rest.to_owned()),
        Some((before, _)) if before.ends_with('\n') || rest.is_empty() => Some(format!("{before}{rest}")),
        Some((before, _)) => Some(format!("{before}\n{rest}")),
    }
}
