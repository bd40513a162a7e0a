//! Policy files.

use governor_core::PolicyTable;
use governor_core::policy::{Syntax, ToolKind};
use governor_core::testing::{self, seeded};
use proptest::prelude::*;
use proptest::sample::{Index, select};

const TOML: &str = "[default]\nsteerThreshold = 0.5\ncontextWindow = 9000\n\n\
    [default.tools.View]\nkind = \"read\"\nsubject = [\"file\"]\n\n\
    [default.prices.gpt]\ncacheRead = 0.25\ncacheWrite = 2\ncacheSeconds = 60\n\n\
    [\"Engineer/Plan\".toolBudgets]\nBash = 7\n\n[\"my/phase\"]\nevict = false\n";
const JSON: &str = r#"{"default": {"steerThreshold": 0.5, "contextWindow": 9000,
    "tools": {"view": {"kind": "read", "subject": ["file"]}},
    "prices": {"gpt": {"cacheRead": 0.25, "cacheWrite": 2, "cacheSeconds": 60}}},
    "engineer/plan": {"toolBudgets": {"bash": 7}}, "my/phase": {"evict": false}}"#;

#[test]
fn a_file_is_laid_over_the_built_in_table_however_it_was_saved() {
    let table = PolicyTable::parse(TOML, Syntax::Toml).unwrap();
    let budgets = &table.get("engineer/plan").tool_budgets;
    assert_eq!([budgets["bash"].get(), budgets["read"].get()], [7, 3_000]);
    assert_eq!(table.get("my/phase").kind_of("view"), ToolKind::Read);
    assert!(!table.get("my/phase").evict && table.get("other/phase").evict);
    for (text, syntax) in [(TOML, Syntax::Toml), (JSON, Syntax::Json)] {
        let saved = format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n"));
        assert_eq!(PolicyTable::parse(&saved, syntax).as_ref(), Ok(&table));
    }
}

#[test]
fn an_error_names_its_line_and_key() {
    let error = |text, syntax| PolicyTable::parse(text, syntax).unwrap_err().to_string();
    assert!(
        error("[default]\n\nevcit = true", Syntax::Toml).starts_with("line 3: default.evcit: unknown field")
    );
    assert!(
        error("{\"default\":\n{\"steerThreshold\": 80}}", Syntax::Json)
            .starts_with("line 2: default.steerThreshold")
    );
    assert!(
        error("[default.toolBudgets]\nbash = 0", Syntax::Toml)
            .starts_with("line 2: default.toolBudgets.bash")
    );
    assert!(error("evict = false", Syntax::Toml).contains("`evict` is not a phase"));
    assert!(error(&format!("a = {}", "[".repeat(100_000)), Syntax::Toml).starts_with("line 1: "));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn fuzz_a_changed_file_is_refused_with_a_line_or_governs_soundly(
        (text, syntax) in select(&[(TOML, Syntax::Toml), (JSON, Syntax::Json)][..]),
        changes in prop::collection::vec((any::<Index>(), 0..4_usize, select(&[
            "", "0", "9", "99999999", "e9", "-", ".", "nan", "inf", "null", "\"", "[", "]", "{", "}", "=", "\n", "é",
        ][..])), 1..4),
        session in testing::sessions(),
    ) {
        let mut text = text.to_owned();
        for (at, len, new) in changes {
            let at = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(at..text.floor_char_boundary(at + len), new);
        }
        match PolicyTable::parse(&text, syntax) {
            Ok(table) => _ = testing::check(&table, &session)?,
            Err(error) => prop_assert!(error.to_string().starts_with("line "), "{error}"),
        }
    }
}
