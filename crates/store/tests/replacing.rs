//! Deleting, moving or replacing the journal's file mixes up no two journals, and loses nothing of one that is kept.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Barrier;
use std::{fs, thread};

use governor_store::{Access, Error, Journal, Verifier, beside};
use sha2::{Digest, Sha256};

fn add(journal: &Journal, text: &str) {
    let writer = journal.write().unwrap();
    writer.put_text(&Sha256::digest(text).into(), &journal.pack(text).unwrap()).unwrap();
    writer.commit().unwrap();
}

fn holds(path: &Path, text: &str) -> bool {
    let journal = Journal::open(path, Access::ReadOnly).unwrap();
    Verifier::new(&journal).text(&Sha256::digest(text).into()).unwrap().is_some()
}

fn deleted_but_open(path: &Path) -> Journal {
    let journal = Journal::open(path, Access::Create).unwrap();
    add(&journal, "old");
    fs::remove_file(path).unwrap();
    journal
}

#[test]
fn a_journal_is_created_while_the_deleted_one_is_still_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.db");
    let deleted = deleted_but_open(&path);

    let created = Journal::open(&path, Access::Create).unwrap();
    add(&created, "new");
    add(&deleted, "late");
    drop(deleted);

    assert_eq!(["old", "late", "new"].map(|text| holds(&path, text)), [false, false, true]);
}

#[test]
fn many_create_the_journal_at_once_beside_the_log_of_a_deleted_one() {
    let texts = ["one", "two", "three", "four"];
    for _ in 0..40 {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.db");
        let _deleted = deleted_but_open(&path);
        assert!(beside(&path, "-wal").exists());

        let start = Barrier::new(texts.len());
        let create = |text| {
            start.wait();
            add(&Journal::open(&path, Access::Create).unwrap(), text);
        };
        thread::scope(|scope| {
            for text in texts {
                scope.spawn(move || create(text));
            }
        });

        assert!(texts.iter().all(|text| holds(&path, text)));
        assert!(!holds(&path, "old"));
    }
}

#[test]
fn a_lock_that_another_program_holds_on_the_folder_does_not_stop_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.db");
    let _deleted = deleted_but_open(&path);
    let other_program = fs::File::open(folder.path()).unwrap();
    other_program.lock().unwrap();

    add(&Journal::open(&path, Access::Brief).unwrap(), "new");

    assert_eq!(["old", "new"].map(|text| holds(&path, text)), [false, true]);
}

#[test]
fn a_journal_is_created_through_a_link_and_in_an_empty_file() {
    let through_link = |path: &Path| {
        let link = path.with_file_name("link.db");
        symlink("journal.db", &link).unwrap();
        link
    };
    let in_empty_file = |path: &Path| {
        fs::write(path, "").unwrap();
        path.to_owned()
    };
    for prepare in [through_link, in_empty_file] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.db");
        let _deleted = deleted_but_open(&path);

        add(&Journal::open(&prepare(&path), Access::Create).unwrap(), "new");

        assert_eq!(["old", "new"].map(|text| holds(&path, text)), [false, true]);
    }
}

#[test]
fn nothing_is_created_while_another_process_may_still_remove_the_side_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.db");
    let other_process = fs::File::create(beside(&path, "-create.lock")).unwrap();
    other_process.lock().unwrap();

    assert!(matches!(Journal::open(&path, Access::Brief), Err(Error::Locked)));
    assert!(!path.exists());
}

#[test]
fn a_journal_that_is_moved_away_and_back_takes_nothing_from_the_one_in_between() {
    let folder = tempfile::tempdir().unwrap();
    let [path, moved] = ["journal.db", "moved.db"].map(|name| folder.path().join(name));
    add(&Journal::open(&path, Access::Brief).unwrap(), "old");
    fs::rename(&path, &moved).unwrap();
    add(&Journal::open(&path, Access::Brief).unwrap(), "between");
    fs::rename(&moved, &path).unwrap();

    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(["old", "between"].map(|text| holds(&path, text)), [true, false]);
}

#[test]
fn a_journal_that_is_moved_while_it_is_open_is_whole_once_it_is_closed() {
    let folder = tempfile::tempdir().unwrap();
    let [path, moved] = ["journal.db", "moved.db"].map(|name| folder.path().join(name));
    let journal = Journal::open(&path, Access::Create).unwrap();
    add(&journal, "early");
    fs::rename(&path, &moved).unwrap();
    add(&journal, "late");
    drop(journal);

    assert_eq!(["early", "late"].map(|text| holds(&moved, text)), [true, true]);
}
