//! The names that differ between a recording and the present run: folders, the ids that a host makes up, and masked keys.

use std::cmp::Reverse;

/// Characters that a shell takes as they are in a path.
const PLAIN_IN_SHELL: &str = "/._-+,@";
/// What may stand before a path.
const BEFORE_PATH: &str = "\"'`=:(,[{<>|;&";
/// The ways in which a command names the home folder.
const HOME_IN_SHELL: [&str; 3] = ["~", "$HOME", "${HOME}"];

/// Each name as it was recorded, and as it is now.
#[derive(Debug, Clone, Default)]
pub(crate) struct Names(Vec<Name>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Name {
    recorded: String,
    present: String,
}

/// A folder in the recording, and the one that stands for it now.
#[derive(Clone, Copy)]
pub(super) struct Folders<'a> {
    pub recorded: &'a str,
    pub present: &'a str,
}

impl Names {
    /// Adds a name, unless it is known. It may be the same in both, so that a part of it is not renamed. If several have
    /// one present form, that is translated back to the first.
    pub(super) fn add(&mut self, recorded: &str, present: &str) -> bool {
        let is_new =
            recorded.len() > 1 && present.len() > 1 && self.0.iter().all(|name| name.recorded != recorded);
        if is_new {
            self.0.push(Name { recorded: recorded.to_owned(), present: present.to_owned() });
        }
        is_new
    }

    /// Adds an id, unless it would need quotes that the recorded one did not.
    pub(super) fn learn(&mut self, recorded: &str, present: &str) -> bool {
        new_special_character(recorded, present).is_none() && self.add(recorded, present)
    }

    /// Adds a folder, also as a shell spells it. It fails if a recorded command would mean something else with the present
    /// name in it.
    pub(super) fn learn_folder(
        &mut self,
        folder: Folders<'_>,
        home: Option<Folders<'_>>,
    ) -> Result<(), String> {
        let [recorded, present] = [folder.recorded, folder.present].map(|path| path.trim_end_matches('/'));
        if let Some(special) = new_special_character(recorded, present) {
            return Err(format!(
                "the recorded commands may name {recorded} without quotes, so {present} cannot stand for it: \
                 use a folder without {special:?} in its path"
            ));
        }
        self.add(recorded, present);
        // A script that holds a command has each backslash twice.
        for backslash in ["\\", "\\\\"] {
            self.add(&escaped(recorded, backslash), &escaped(present, backslash));
        }
        let Some(home) = home else { return Ok(()) };
        let Some(in_home) = inside(recorded, home.recorded) else { return Ok(()) };
        for spelling in HOME_IN_SHELL {
            let same_way =
                inside(present, home.present).filter(|rest| new_special_character(in_home, rest).is_none());
            let now = same_way.map_or_else(|| escaped(present, "\\"), |rest| [spelling, rest].concat());
            self.add(&[spelling, in_home].concat(), &now);
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|name| name.recorded == name.present)
    }

    /// A text of the present run with the recorded names; `None` if it has none of the names.
    pub(crate) fn to_recorded(&self, text: &str) -> Option<String> {
        renamed(text, self.0.iter().map(|name| (&*name.present, &*name.recorded)))
    }

    /// The reverse.
    pub(crate) fn to_present(&self, text: &str) -> Option<String> {
        renamed(text, self.0.iter().map(|name| (&*name.recorded, &*name.present)))
    }
}

/// The rest of a path that is inside `folder`, from its slash on.
fn inside<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder.trim_end_matches('/')).filter(|rest| rest.starts_with('/'))
}

fn needs_quotes(character: char) -> bool {
    !character.is_alphanumeric() && !PLAIN_IN_SHELL.contains(character)
}

fn escaped(path: &str, backslash: &str) -> String {
    path.chars().map(|c| format!("{}{c}", if needs_quotes(c) { backslash } else { "" })).collect()
}

/// A character that needs quotes in a shell, and that only the present name has.
fn new_special_character(recorded: &str, present: &str) -> Option<char> {
    present.chars().find(|&c| needs_quotes(c) && !recorded.contains(c))
}

/// Where two names begin at one place, the longer counts.
fn renamed<'a>(text: &str, names: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let mut found = Vec::new();
    for (from, to) in names {
        let starts = text.match_indices(from).map(|(start, _)| start);
        found.extend(starts.filter(|&start| stands_alone(text, start, from)).map(|start| (start, from, to)));
    }
    if found.iter().all(|(_, from, to)| from == to) {
        return None;
    }
    found.sort_by_key(|&(start, from, _)| (start, Reverse(from.len())));
    let mut changed = String::with_capacity(text.len());
    let mut done = 0;
    for (start, from, to) in found {
        if start >= done {
            changed.extend([&text[done..start], to]);
            done = start + from.len();
        }
    }
    Some(changed + &text[done..])
}

/// Whether the name at `start` is no part of a longer word, as `/app` is in `src/app` and in `/app.old`.
fn stands_alone(text: &str, start: usize, name: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let before = &text[..start];
    let after = &text[start + name.len()..];
    let follows_escape = ["\\n", "\\t", "\\r"].iter().any(|escape| before.ends_with(escape));
    if !name.starts_with(['/', '~', '$']) {
        return (follows_escape || !before.ends_with(is_in_word)) && !after.starts_with(is_in_word);
    }
    // A path of one name, such as `/app`, is also the end of `@/app` and of `**/app`. A longer one can only be itself.
    let is_distinct = name.matches('/').count() > 1;
    let may_begin = before.chars().next_back().is_none_or(|c| c.is_whitespace() || BEFORE_PATH.contains(c));
    let begins = is_distinct || may_begin || follows_escape || before.ends_with("://");
    begins && !after.trim_start_matches(['.', '-']).starts_with(is_in_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(folder: [&str; 2], home: [&str; 2]) -> Result<Names, String> {
        let [folder, home] = [folder, home].map(|[recorded, present]| Folders { recorded, present });
        let mut names = Names::default();
        names.learn_folder(folder, Some(home))?;
        names.learn_folder(home, None).map(|()| names)
    }

    #[test]
    fn only_whole_names_change_and_the_longest_counts() {
        let mut names = names(["/home/a/app", "/clone"], ["/home/a", "/tmp/h"]).unwrap();
        names.learn("4711", "12");
        for (recorded, present) in [
            ("cd /home/a/app; cc -I/home/a/app/x /home/a/.rc", "cd /clone; cc -I/clone/x /tmp/h/.rc"),
            ("/home/a/app2 /home/a/app.old, in /home/a/app.", "/tmp/h/app2 /tmp/h/app.old, in /clone."),
            (r#"{"cmd":"ls\n/home/a/app","id":4711}"#, r#"{"cmd":"ls\n/clone","id":12}"#),
        ] {
            assert_eq!(names.to_present(recorded).as_deref(), Some(present));
        }
        assert_eq!(names.to_recorded("/clone/x 12 /tmp/h").as_deref(), Some("/home/a/app/x 4711 /home/a"));
        assert_eq!(names.to_present("/home/ab 47110"), None);
    }

    #[test]
    fn a_short_path_is_not_taken_for_the_end_of_another() {
        let names = names(["/app", "/clone"], ["/root", "/root"]).unwrap();
        assert_eq!(names.to_present("@/app/page ${OUT}/app **/app src/app ./app"), None);
        assert_eq!(names.to_present("x=/app file:///app").as_deref(), Some("x=/clone file:///clone"));
    }

    #[test]
    fn no_spelling_of_the_recorded_folder_is_left() {
        let beside = names(["/my home/app", "/my home/app2"], ["/my home", "/my home"]).unwrap();
        let command = r#"cd ~/app "$HOME/app/x" /my\ home/app ~/other"#;
        assert_eq!(beside.to_present(command).unwrap(), r#"cd ~/app2 "$HOME/app2/x" /my\ home/app2 ~/other"#);
        let outside = names(["/home/a/app", "/ci"], ["/home/a", "/ci"]).unwrap();
        assert_eq!(outside.to_present("~/app/x /home/a/y").unwrap(), "/ci/x /ci/y");
    }

    #[test]
    fn a_folder_that_stays_keeps_its_name_inside_a_home_that_does_not() {
        let names = names(["/home/a/app", "/home/a/app"], ["/home/a", "/tmp/h"]).unwrap();
        assert_eq!(names.to_present("/home/a/app/x /home/a/y").as_deref(), Some("/home/a/app/x /tmp/h/y"));
    }

    #[test]
    fn a_folder_that_would_split_a_command_is_refused() {
        assert!(names(["/work/app", "/my files/app"], ["/h", "/h"]).unwrap_err().contains("' '"));
        assert!(names(["/old files/app", "/my files/app"], ["/h", "/h"]).is_ok());
    }
}
