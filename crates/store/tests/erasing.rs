//! The index finds what a full scan finds, and deleted texts leave nothing in the file.

use std::fs;
use std::path::Path;

use governor_store::{Access, Event, Hash, Head, Journal, Probe, Row};
use sha2::{Digest, Sha256};

/// Texts of many sizes. Each begins with a word that no other has, and that compression leaves readable.
fn text(number: usize) -> String {
    let word = hex::encode(Sha256::digest(number.to_le_bytes()));
    format!("{}\n{}", &word[..24], "Ünïcode filler, and Some More. ".repeat(number % 7 * (number % 40)))
}

fn hash(number: usize) -> Hash {
    Sha256::digest(text(number)).into()
}

fn add(journal: &Journal, numbers: std::ops::Range<usize>) {
    let writer = journal.write().unwrap();
    for number in numbers {
        writer.put_text(&hash(number), &journal.pack(&text(number)).unwrap()).unwrap();
    }
    writer.commit().unwrap();
}

/// The texts that hold `literal`, and how many had to be read for that.
fn find(journal: &Journal, literal: &str) -> (Vec<Hash>, usize) {
    let probe = Probe::for_texts(&[literal], true);
    let mut read = 0;
    let mut matches = |text: &[u8]| {
        read += 1;
        String::from_utf8_lossy(text).to_lowercase().contains(&literal.to_lowercase())
    };
    let found = (0..3)
        .flat_map(|index| {
            journal.find_texts(governor_store::Share { index, of: 3 }, Some(&probe), &mut matches).unwrap()
        })
        .collect();
    (found, read)
}

fn erase(journal: &mut Journal, numbers: impl Iterator<Item = usize>) {
    assert!(journal.sweep(&Vec::from_iter(numbers.map(hash)), journal.watermark().unwrap()).unwrap());
    journal.scrub().unwrap();
}

#[test]
fn the_index_skips_most_texts_and_misses_none_after_any_change() {
    let mut journal = Journal::in_memory().unwrap();
    add(&journal, 0..2_100);
    assert!(journal.is_index_due().unwrap());
    journal.update_index().unwrap();
    assert!(!journal.is_index_due().unwrap());
    let (found, read) = find(&journal, &text(700)[..24].to_uppercase());
    assert!(found == [hash(700)] && read < 100, "{read}");
    assert_eq!(
        find(&journal, "üNÏCODE").0.len(),
        (0..2_100).filter(|number| text(*number).contains('Ü')).count()
    );

    // The new texts get the rowids of the deleted ones.
    erase(&mut journal, 2_000..2_100);
    add(&journal, 3_000..3_200);
    for _ in 0..2 {
        for number in [0, 1_999, 3_000, 3_199] {
            assert_eq!(find(&journal, &text(number)[..24]).0, [hash(number)]);
        }
        journal.update_index().unwrap();
    }
}

#[test]
fn erasing_in_several_rounds_leaves_no_copy_and_shrinks_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.db");
    let mut journal = Journal::open(&path, Access::Create).unwrap();
    add(&journal, 0..1_200);
    journal.update_index().unwrap();
    let full = journal.size().unwrap();
    let files = || {
        [path.clone(), Path::new(&path).with_extension("db-wal")].map(|file| fs::read(file).unwrap()).concat()
    };
    let is_in = |bytes: &[u8], number| memchr::memmem::find(bytes, &text(number).as_bytes()[..24]).is_some();
    for round in 0..4 {
        // Each round makes SQLite move the rows that are left to other pages.
        erase(&mut journal, (0..1_200).filter(|number| number % 5 == round));
        let bytes = files();
        assert!((0..1_200).all(|number| number % 5 > round || !is_in(&bytes, number)));
        assert!((0..1_200).filter(|&number| is_in(&bytes, number)).count() > 200);
    }
    assert!((files().len() as u64) < full);
}

#[test]
fn a_text_that_a_session_names_during_an_erasure_stays() {
    let journal = Journal::in_memory().unwrap();
    add(&journal, 0..2);
    let planned = journal.watermark().unwrap();
    let payload = format!(r#"{{"sha256":"{}"}}"#, hex::encode(hash(1)));
    let event = Event { at: 0, kind: "message", cause: None, key: None, payload: &payload };
    let writer = journal.write().unwrap();
    writer.append("s", Row { head: Head::genesis("s").then(&event), event }).unwrap();
    writer.commit().unwrap();
    assert!(journal.sweep(&[hash(0), hash(1)], planned).unwrap());
    assert_eq!([0, 1].map(|number| journal.text(&hash(number)).unwrap().is_some()), [false, true]);
}

#[test]
fn a_title_that_an_import_names_during_an_erasure_stays() {
    let journal = Journal::in_memory().unwrap();
    add(&journal, 0..3);
    let put_title = |number| {
        let writer = journal.write().unwrap();
        let record = format!(r#"{{"title":{{"sha256":"{}"}}}}"#, hex::encode(hash(number)));
        writer.put_counted("s", &record).unwrap();
        writer.commit().unwrap();
    };
    put_title(1);
    let planned = journal.watermark().unwrap();
    put_title(2);
    assert!(journal.sweep(&[0, 1, 2].map(hash), planned).unwrap());
    assert_eq!([0, 1, 2].map(|number| journal.text(&hash(number)).unwrap().is_some()), [false, false, true]);
}

#[test]
fn erasing_a_session_that_the_index_does_not_cover_makes_every_text_a_stray() {
    let journal = Journal::in_memory().unwrap();
    let mut head = Head::genesis("s");
    let mut append = |kind| {
        let event = Event { at: 0, kind, cause: None, key: None, payload: "{}" };
        head = head.then(&event);
        let writer = journal.write().unwrap();
        writer.append("s", Row { head, event }).unwrap();
        writer.commit().unwrap();
    };
    let writer = journal.write().unwrap();
    writer.remove_strays(&journal.strays().unwrap()).unwrap();
    writer.commit().unwrap();
    append("message");
    append("erased");
    assert!(journal.strays().unwrap().keys.is_some());
    // The session goes on before the erasure has indexed it anew.
    append("message");
    append("forgotten");
    assert!(journal.strays().unwrap().keys.is_none());
}
