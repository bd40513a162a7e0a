//! The export to Parquet, beside `verify`.

use std::fs;

use crate::made_up::Shape;
use crate::measure::{Bench, fastest_of_both, peak_megabytes, report, row, run};

/// The results are tiny, because `verify` reads texts and the export does not.
pub(crate) fn million_events(bench: &Bench) {
    let transcripts =
        bench.transcripts("many", 200, Shape { results: 1_000, result_bytes: 40, ..Shape::USUAL });
    // A model that has a price, so that finding it is part of the time.
    for file in fs::read_dir(&transcripts).unwrap().map(|entry| entry.unwrap().path()) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("made-up", "claude-sonnet-4-5")).unwrap();
    }
    bench.import_afresh("million", &transcripts);
    let export = || bench.governor("million", "export --format parquet --output tables");
    let first_export = || {
        _ = fs::remove_dir_all(bench.path("tables"));
        export()
    };
    let verify = || run(&mut bench.governor("million", "verify"));
    report(
        "a million events to Parquet, against `verify`",
        fastest_of_both(|| run(&mut first_export()), verify),
        2.0,
    );
    report("the same with nothing new", fastest_of_both(|| run(&mut export()), verify), 2.0);
    row("peak memory of the first export", "MB", (peak_megabytes(&mut first_export()), 300.0), 1.0);
}
