//! A new journal takes over nothing from a deleted one of the same name.

use std::path::Path;
use std::sync::Barrier;
use std::{fs, thread};

use governor_store::{Access, Journal, Verifier, beside};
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

#[test]
fn a_journal_is_created_while_the_deleted_one_is_still_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.db");
    let deleted = Journal::open(&path, Access::Create).unwrap();
    add(&deleted, "old");
    fs::remove_file(&path).unwrap();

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
        add(&Journal::open(&path, Access::Brief).unwrap(), "old");
        fs::remove_file(&path).unwrap();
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
    add(&Journal::open(&path, Access::Brief).unwrap(), "old");
    fs::remove_file(&path).unwrap();
    let other_program = fs::File::open(folder.path()).unwrap();
    other_program.lock().unwrap();

    add(&Journal::open(&path, Access::Brief).unwrap(), "new");

    assert_eq!(["old", "new"].map(|text| holds(&path, text)), [false, true]);
}
