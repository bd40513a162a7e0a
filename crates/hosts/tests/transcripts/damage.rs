//! Files as people really have them, and files that are no transcripts.

use std::io::{self, BufReader, Read};

use governor_core::Input;
use governor_hosts::json::{Lines, MAX_LINE_BYTES, repair};
use governor_hosts::{MAX_FILE_BYTES, ReadError, Transcript, read_transcript};

use crate::{DOCUMENTS, LINE_FORMATS, fixture, read};

const HEADER: &str = "{\"type\":\"session\",\"id\":\"s\"}\n";

fn result_line(text: &str) -> String {
    format!(r#"{{"type":"message","message":{{"role":"toolResult","toolCallId":"c","content":"{text}"}}}}"#)
        + "\n"
}

fn results(transcript: &Transcript) -> Vec<&str> {
    let steps = transcript.sessions.iter().flat_map(|session| &session.steps);
    steps
        .filter_map(|step| if let Input::ToolResult(result) = &step.1 { Some(&*result.text) } else { None })
        .collect()
}

fn warnings(transcript: &Transcript) -> Vec<String> {
    transcript.warnings.iter().map(ToString::to_string).collect()
}

#[test]
fn a_byte_order_mark_carriage_returns_and_blank_lines_change_nothing() {
    for name in LINE_FORMATS.into_iter().chain(DOCUMENTS) {
        let clean = fixture(name);
        let saved = format!("\u{feff}\r\n{}", clean.trim().replace('\n', " \r\n\r\n"));
        assert_eq!(read(saved), read(&clean), "{name}");
    }
}

#[test]
fn a_damaged_line_is_skipped_and_named() {
    let good = result_line("good");
    let wrong_type = good.replace(r#""good""#, "7");
    let file =
        format!("{HEADER}\n{}{wrong_type}[1]\n{}{good}{}", result_line(r"\q"), good.trim(), &good[..30]);
    let transcript = read(file);
    assert_eq!(results(&transcript), ["good", "good"], "two records on one line are both read");
    assert_eq!(
        warnings(&transcript),
        [
            "line 3 skipped: invalid escape at column 79",
            "line 4 skipped: a field is missing or has the wrong type at column 77",
            "line 5 skipped: it is not a JSON object",
            "line 7 skipped: the JSON is cut off at column 30",
        ]
    );
}

#[test]
fn a_damaged_header_costs_only_itself() {
    for name in ["pi-v3.jsonl", "claude-code.jsonl", "codex.jsonl"] {
        let file = fixture(name);
        let transcript = read(&file[5..]);
        assert_eq!(transcript.warnings.iter().map(|warning| warning.line).collect::<Vec<_>>(), [1]);
        assert_eq!(results(&transcript), results(&read(&file)));
    }
}

#[test]
fn only_lone_surrogates_and_invalid_bytes_are_repaired() {
    let text = |json: &[u8]| serde_json::from_str::<String>(&repair(json)).unwrap();
    assert_eq!(text(br#""\ud83d\uDE00 \uD83D \ude00\ud83d""#), "😀 \u{fffd} \u{fffd}\u{fffd}");
    assert_eq!(text(br#""\ud83d\ud83d\ude00""#), "\u{fffd}😀");
    assert_eq!(text(br#""\\ud83d \\\ud83d \\ud83d\ude00""#), "\\ud83d \\\u{fffd} \\ud83d\u{fffd}");
    assert_eq!(text(b"\"caf\xe9\""), "caf\u{fffd}");
    assert_eq!(results(&read(HEADER.to_owned() + &result_line(r"cut \ud83d"))), ["cut \u{fffd}"]);
}

#[test]
fn other_files_are_not_transcripts() {
    let files: [&[u8]; 10] = [
        b"",
        b"# Notes",
        b"\x7fELF\0\0",
        b"[]",
        b"[1, 2]",
        br#"{"name": "app", "type": "module"}"#,
        br#"{"messages": {"hello": "Hallo"}}"#,
        br#"[{"role": "admin"}]"#,
        b"{ // a comment\n}",
        b"{\"level\":\"info\"}\n{\"level\":\"warn\"}",
    ];
    for file in files {
        assert!(
            matches!(read_transcript(file), Err(ReadError::NotATranscript(_))),
            "{}",
            file.escape_ascii()
        );
    }
}

#[test]
fn a_cut_off_document_is_damaged_rather_than_unrelated() {
    for name in DOCUMENTS {
        let file = fixture(name);
        let error = read_transcript(&file.as_bytes()[..file.len() / 2]).unwrap_err();
        assert!(
            error.to_string().starts_with("the transcript is damaged: the JSON is cut off at line "),
            "{error}"
        );
    }
}

#[test]
fn deep_nesting_costs_its_line_only_where_it_is_read() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let in_content = result_line("x").replace(r#""x""#, &deep);
    let in_details = result_line("kept").replace(r#""role""#, &format!(r#""details":{deep},"role""#));
    let transcript = read(format!("{HEADER}{in_content}{in_details}"));
    assert_eq!(results(&transcript), ["kept"]);
    assert!(warnings(&transcript)[0].starts_with("line 2 skipped: recursion limit exceeded"));
}

#[test]
fn a_result_of_20_megabytes_is_read() {
    let text = "0123456789".repeat(2_000_000);
    assert!(results(&read(HEADER.to_owned() + &result_line(&text))) == [text]);
}

fn filler(bytes: usize) -> impl Read {
    io::repeat(b'x').take(bytes as u64)
}

#[test]
fn lines_go_on_after_one_that_is_too_long() {
    let input =
        filler(MAX_LINE_BYTES).chain(&b"\r\n"[..]).chain(filler(MAX_LINE_BYTES + 1)).chain(&b"\n"[..]);
    let mut lines = Lines::new(BufReader::new(input.chain(filler(MAX_LINE_BYTES + 9)).chain(&b"\nend"[..])));
    let mut next = || lines.next_line().unwrap().map(|line| (line.number, line.bytes.ok().map(<[u8]>::len)));
    assert_eq!([next(), next(), next()], [Some((1, Some(MAX_LINE_BYTES))), Some((2, None)), Some((3, None))]);
    assert_eq!([next(), next()], [Some((4, Some(3))), None]);
}

#[test]
fn endless_input_is_refused() {
    let endless = || filler(MAX_FILE_BYTES as usize * 2);
    assert!(matches!(read_transcript(BufReader::new(endless())), Err(ReadError::RecordTooLarge)));
    let after_header = BufReader::new(HEADER.as_bytes().chain(endless()));
    assert!(matches!(read_transcript(after_header), Err(ReadError::FileTooLarge)));
}

#[test]
fn other_spellings_of_roles_and_times_mean_the_same() {
    for (name, usual, other) in [
        ("anthropic.json", r#""user""#, r#""USER""#),
        ("openai.jsonl", r#""user""#, r#"" User""#),
        ("atif.json", r#""agent","#, r#""Agent","#),
        ("atif.json", "01T00:00:01", "01 00:00:01"),
        ("atif.json", "T00:00:01", "T02:00:01+0200"),
    ] {
        let text = fixture(name);
        assert!(text.contains(usual), "{name} has no {usual}");
        assert_eq!(read(text.replace(usual, other)).sessions, read(&text).sessions, "{name} with {other}");
    }
}
