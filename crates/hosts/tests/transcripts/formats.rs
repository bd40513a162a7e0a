//! What each format is read as.

use std::path::PathBuf;

use governor_core::input::{Ability, Layout, Usage};
use governor_core::{Input, ItemId, Timestamp};
use governor_engine::Recording;
use governor_hosts::{Environment, HOSTS, Transcript, read_file};
use insta::assert_snapshot;

use crate::{LINE_FORMATS, assert_prefix, fixture, read};

/// A file's sessions, with a line for each step.
fn script(name: &str) -> String {
    let transcript = read(fixture(name));
    assert_eq!(transcript.warnings, []);
    script_of(&transcript)
}

fn script_of(transcript: &Transcript) -> String {
    let lines = |Recording { id, start, steps, .. }: &Recording| {
        let parent = start.parent.as_ref().map(|parent| format!(" from {parent}")).unwrap_or_default();
        let steps: String = steps.iter().map(|step| format!("  {}\n", line(&step.1))).collect();
        format!("{} {id}{parent}\n{steps}", start.host)
    };
    transcript.sessions.iter().map(lines).collect()
}

fn line(input: &Input) -> String {
    let list = |items: &[ItemId]| items.iter().map(ItemId::as_str).collect::<Vec<_>>().join(" ");
    let flag = |is_set: bool, name: &str| if is_set { format!(" ({name})") } else { String::new() };
    let bill = |Usage { input, cache_read, cache_write, output, .. }| {
        format!(" {}+{}+{}>{}", input.0, cache_read.0, cache_write.0, output.0)
    };
    match input {
        Input::Message(message) => {
            let item = message.item.as_ref().map(|item| format!(" {item}")).unwrap_or_default();
            let calls: String = message.calls.iter().map(|call| format!(" {}", call.call)).collect();
            let usage = message.usage.map(bill).unwrap_or_default();
            let inherited = flag(message.inherited, "inherited");
            format!("{:?}{item} {:?}{calls}{usage}{inherited}", message.role, message.text)
        }
        Input::ToolResult(result) => {
            let flags = flag(result.is_error, "error")
                + &flag(result.images > 0, "image")
                + &flag(result.layout != Layout::Free, &format!("{:?}", result.layout))
                + &flag(result.inherited, "inherited");
            format!("Result {} {}{} {:?}{flags}", result.call, result.tool, result.input, result.text)
        }
        Input::Request(request) => {
            let size = request.context_tokens.map(|size| format!(" {}", size.0)).unwrap_or_default();
            let window = request.context_window.map(|size| format!(" of {}", size.0)).unwrap_or_default();
            format!("Request {}{size}{window}", request.model)
        }
        Input::Compacted(compacted) => {
            format!("Compacted {:?} [{}]", compacted.summary, list(&compacted.kept))
        }
        Input::Dropped(dropped) => format!("Dropped [{}]", list(&dropped.items)),
        Input::Rewind(rewind) => format!("Rewind [{}]", list(rewind.item.as_slice())),
        Input::SideRequest(side) => format!("SideRequest {}{}", side.model, bill(side.usage)),
        other => panic!("no transcript holds {other:?}"),
    }
}

#[test]
fn pi_edits_branches_and_compactions() {
    assert_snapshot!(script("pi-v3.jsonl"));
}

#[test]
fn gemini_cli_writes_a_message_again_and_it_counts_once() {
    assert_snapshot!(script("gemini-cli.jsonl"));
    assert_eq!(read(fixture("gemini-cli.jsonl")).sessions[0].start.cwd.as_deref(), Some("/work/mill"));
}

#[test]
fn opencode_is_read_in_both_versions_of_its_database() {
    let file = tempfile::NamedTempFile::new().unwrap();
    rusqlite::Connection::open(&file).unwrap().execute_batch(&fixture("opencode.sql")).unwrap();
    let sessions = read_file(file.path(), std::io::BufReader::new(file.as_file())).unwrap();
    let describe = |transcript: Transcript| script_of(&transcript) + &transcript.notes.join("\n") + "\n";
    assert_snapshot!(sessions.map(Result::unwrap).map(describe).collect::<String>());
}

#[test]
fn pi_version_1_keeps_by_position() {
    assert_snapshot!(script("pi-v1.jsonl"));
}

#[test]
fn a_pi_fork_inherits_what_is_older_than_its_header() {
    assert_snapshot!(script("pi-fork.jsonl"));
}

#[test]
fn claude_code_counts_each_reply_once_and_holds_back_an_unfinished_one() {
    assert_snapshot!(script("claude-code.jsonl"));
}

#[test]
fn claude_code_sub_agents_are_linked_sessions() {
    assert_snapshot!(script("claude-code-agents.jsonl"));
}

#[test]
fn codex_joins_each_count_to_its_reply() {
    assert_snapshot!(script("codex.jsonl"));
}

#[test]
fn qwen_code_counts_thoughts_once_and_has_side_requests_only_in_its_telemetry() {
    assert_snapshot!(script("qwen-code.jsonl"));
}

#[test]
fn cline_counts_the_cache_as_part_of_the_input() {
    assert_snapshot!(script("cline.messages.json"));
}

#[test]
fn cline_has_a_file_of_compacted_messages_that_is_no_session() {
    let file = r#"{"version":1,"updated_at":"2026-01-01T00:00:00Z","source_message_count":4,"messages":[{"role":"user","content":"A summary."}]}"#;
    assert!(governor_hosts::read_transcript(file.as_bytes()).is_err());
}

#[test]
fn copilot_cli_has_usage_for_each_request_only_in_newer_versions() {
    assert_snapshot!(script("copilot-cli.jsonl"));
}

#[test]
fn amp_joins_its_ledger_to_its_replies() {
    assert_snapshot!(script("amp.json"));
}

#[test]
fn a_file_of_a_host_that_is_not_read_is_refused_by_name() {
    let error =
        governor_hosts::read_transcript(&br#"{"type":"session_start","id":"s","title":"Grind it"}"#[..]);
    assert!(error.unwrap_err().to_string().contains("Droid"));
}

#[test]
fn atif() {
    assert_snapshot!(script("atif.json"));
}

#[test]
fn swe_agent_pairs_a_repeated_id_with_its_latest_call() {
    assert_snapshot!(script("swe-agent.traj"));
}

#[test]
fn mini_swe_agent() {
    assert_snapshot!(script("mini-swe-agent.traj.json"));
}

#[test]
fn openai_messages() {
    assert_snapshot!(script("openai.jsonl"));
}

#[test]
fn anthropic_messages() {
    assert_snapshot!(script("anthropic.json"));
}

#[test]
fn a_list_of_messages_is_the_same_session_however_it_is_wrapped() {
    let lines = fixture("openai.jsonl");
    let list = format!("[\n{}\n]", lines.trim().replace('\n', ",\n"));
    let request = format!(r#"{{"messages":{}}}"#, list.replace('\n', ""));
    assert_eq!(read(list), read(&lines));
    assert_eq!(read(&request), read(&lines));

    let two = read(format!("{request}\n{}", request.replace("Fix it.", "Test it."))).sessions;
    assert_ne!(two[0].id, two[1].id, "a shared system prompt does not make one session");
}

#[test]
fn times_are_read_in_every_spelling() {
    let started = |name| read(fixture(name)).sessions[0].started;
    let new_year = 1_767_225_600_000;
    assert_eq!(started("pi-v3.jsonl"), Timestamp(new_year));
    assert_eq!(started("atif.json"), Timestamp(new_year + 1000));
    assert_eq!(started("mini-swe-agent.traj.json"), Timestamp(new_year));
    assert_eq!(started("anthropic.json"), Timestamp(0));

    let steps = &read(fixture("codex.jsonl")).sessions[0].steps;
    assert!(steps.is_sorted_by_key(|step| step.0), "a reply that waited for its count keeps its own time");
}

#[test]
fn only_pi_can_evict_and_the_others_recall_through_the_shell() {
    for name in LINE_FORMATS {
        let start = &read(fixture(name)).sessions[0].start;
        let is_pi = name.starts_with("pi");
        assert_eq!(start.can.contains(&Ability::Evict), is_pi);
        assert_eq!(start.recall_command.as_deref(), (!is_pi).then_some("governor recall"));
    }
}

#[test]
fn a_file_cut_anywhere_reads_as_a_prefix() {
    for name in LINE_FORMATS {
        let file = fixture(name);
        let whole = read(&file);
        for end in (file.find('\n').unwrap()..file.len())
            .filter(|&end| end % 50 == 0 || file[end..].starts_with('\n'))
        {
            assert_prefix(&read(&file[..end]), &whole);
        }
    }
}

#[test]
fn variables_move_the_usual_folders() {
    let variables = [("PI_CODING_AGENT_DIR", "~/pi"), ("CLAUDE_CONFIG_DIR", ""), ("CODEX_HOME", "/codex")];
    let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
    let environment = Environment { home: "/h".into(), folder: "/".into(), variables };
    let folders: Vec<_> = HOSTS.into_iter().flat_map(|host| host.transcript_paths(&environment)).collect();
    let expected = ["/h/pi/sessions", "/h/.claude/projects", "/codex/sessions", "/codex/archived_sessions"];
    assert_eq!(folders, expected.map(PathBuf::from));
}
