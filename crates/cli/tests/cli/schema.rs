//! The published schema of the protocol.

use std::fs;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/protocol.schema.json");

#[test]
fn the_published_schema_is_that_of_the_types() {
    let mut schema = governor_engine::protocol_schema();
    schema.sort_all_objects();
    let generated = format!("{schema:#}\n");
    if std::env::var_os("GOVERNOR_BLESS").is_some() {
        fs::write(FILE, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(FILE).unwrap() == generated,
        "run this test with GOVERNOR_BLESS=1 to update {FILE}"
    );
}
