//! The names that differ between a recording and the present run: folders, and the ids that a host makes up.

use std::cmp::Reverse;

/// Characters that a shell takes as they are in a path.
const PLAIN_IN_SHELL: &str = "/._-+,@";

/// Each name as it was recorded, and as it is now.
#[derive(Debug, Clone, Default)]
pub(crate) struct Names(Vec<Name>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Name {
    recorded: String,
    present: String,
}

impl Names {
    /// Adds a name, unless one of its two forms is known. It may be the same in both, so that a part of it is not renamed.
    pub(super) fn learn(&mut self, recorded: &str, present: &str) -> bool {
        let is_known = self.0.iter().any(|name| name.recorded == recorded || name.present == present);
        let is_usable =
            recorded.len() > 1 && present.len() > 1 && new_special_character(recorded, present).is_none();
        if is_usable && !is_known {
            self.0.push(Name { recorded: recorded.to_owned(), present: present.to_owned() });
        }
        is_usable && !is_known
    }

    /// Adds a folder. It fails if a recorded command would mean something else with the present name in it.
    pub(super) fn learn_folder(&mut self, recorded: &str, present: &str) -> Result<(), String> {
        if let Some(special) = new_special_character(recorded, present) {
            return Err(format!(
                "the recorded commands may name {recorded} without quotes, so {present} cannot stand for it: \
                 use a folder without {special:?} in its path"
            ));
        }
        self.learn(recorded.trim_end_matches('/'), present.trim_end_matches('/'));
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

/// A character that needs quotes in a shell, and that only the present name has.
fn new_special_character(recorded: &str, present: &str) -> Option<char> {
    present.chars().find(|&c| !c.is_alphanumeric() && !PLAIN_IN_SHELL.contains(c) && !recorded.contains(c))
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
    let (before, after) = (&text[..start], &text[start + name.len()..]);
    let follows_escape = ["\\n", "\\t", "\\r"].iter().any(|escape| before.ends_with(escape));
    let is_path = name.starts_with('/');
    let continues_word =
        before.ends_with(|c| is_in_word(c) || (is_path && ".~".contains(c))) && !follows_escape;
    let after = if is_path { after.trim_start_matches(['.', '-']) } else { after };
    !continues_word && !after.starts_with(is_in_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_change_and_the_longest_counts() {
        let mut names = Names::default();
        names.learn_folder("/home/a", "/tmp/h").unwrap();
        names.learn_folder("/home/a/app", "/clone").unwrap();
        names.learn("4711", "12");
        for (recorded, present) in [
            ("cd /home/a/app; cat '/home/a/app/x' /home/a/.rc", "cd /clone; cat '/clone/x' /tmp/h/.rc"),
            ("/home/a/app2 /home/a/app.old, in /home/a/app.", "/tmp/h/app2 /tmp/h/app.old, in /clone."),
            (r#"{"cmd":"ls\n/home/a/app","id":4711}"#, r#"{"cmd":"ls\n/clone","id":12}"#),
        ] {
            assert_eq!(names.to_present(recorded).as_deref(), Some(present));
            assert_eq!(names.to_recorded(present).as_deref(), Some(recorded));
        }
        assert_eq!(names.to_present("src/home/a ./home/a /home/ab 47110"), None);
    }

    #[test]
    fn a_folder_that_stays_keeps_its_name_inside_a_home_that_does_not() {
        let mut names = Names::default();
        names.learn_folder("/home/a/app", "/home/a/app").unwrap();
        names.learn_folder("/home/a", "/tmp/h").unwrap();
        assert_eq!(names.to_present("/home/a/app/x /home/a/y").as_deref(), Some("/home/a/app/x /tmp/h/y"));
    }

    #[test]
    fn a_folder_that_would_split_a_command_is_refused() {
        assert!(Names::default().learn_folder("/work/app", "/my files/app").unwrap_err().contains("' '"));
        assert_eq!(Names::default().learn_folder("/old files/app", "/my files/app"), Ok(()));
    }
}
