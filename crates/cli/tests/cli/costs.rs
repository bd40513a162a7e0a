//! Dollars, `audit --by`, and the filters.

use std::fs;

use serde_json::{Value, json};

use crate::made_up::{Billed, ClaudeCode, Codex};
use crate::support::{Ran, Sandbox};

/// $0.33 on Claude Sonnet 4.5, $0.11 on Haiku 4.5 and $0.145 on GPT-5.
const PLAIN: Billed = [100_000, 0, 0, 2_000];
const DAY: i64 = 24 * 60;

/// Three sessions of two projects in the hosts' usual folders, from Monday 4 May 2026 to 1 June.
pub(crate) fn three_sessions() -> Sandbox {
    let sandbox = Sandbox::new();
    let bread = ClaudeCode::new("bread").turn("Bake the bread.", PLAIN).wait(DAY).turn("Slice it.", PLAIN);
    let cake = ClaudeCode::new("cake")
        .model("claude-haiku-4-5")
        .wait(28 * DAY)
        .turn("<editor>a.rs</editor>\nIce the cake.", PLAIN);
    let grain = Codex::new("grain", 13 * 60, json!({})).turn("Grind the grain.", PLAIN);
    sandbox.write(".claude/projects/bakery/bread.jsonl", bread.to_string());
    sandbox.write(".claude/projects/bakery/cake.jsonl", cake.to_string());
    sandbox.write(".codex/sessions/2026/grain.jsonl", grain.to_string());
    sandbox
}

/// The rows of `audit --by KEYS`, each as its keys, its requests and its dollars.
fn rows(sandbox: &Sandbox, keys: &str, flags: &[&str]) -> Vec<String> {
    let describe = |row: &Value| {
        let keys: Vec<_> = keys.split(',').map(|key| row[key].as_str().unwrap()).collect();
        format!("{} {} {}", keys.join(" "), row["requests"], row["usd"])
    };
    let zone: &[_] = if flags.contains(&"--timezone") { &[] } else { &["--timezone", "UTC"] };
    sandbox.json(&[&["audit", "--by", keys], flags, zone].concat()).iter().map(describe).collect()
}

fn price_of(file: &ClaudeCode, flags: &[&str]) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", file.to_string());
    sandbox.write("prices.toml", "[\"sonnet-4-5\"]\nusdPerMillion = 1\noutput = 10\n");
    sandbox.write("policy.toml", "[default]\nprices.sonnet = { usdPerMillion = 2, output = 10 }\n");
    let usd = sandbox.json(&[&["audit", "s.jsonl", "--by", "host"], flags].concat())[0]["usd"].take();
    assert_eq!(sandbox.json(&[&["audit", "s.jsonl"], flags].concat())[0]["bill"]["total"]["usd"], usd);
    usd
}

#[test]
fn requests_are_grouped_by_any_keys() {
    let sandbox = three_sessions();
    let by = |keys| rows(&sandbox, keys, &[]);
    assert_eq!(by("day"), ["2026-05-04 2 0.475", "2026-05-05 1 0.33", "2026-06-01 1 0.11"]);
    assert_eq!(by("week"), ["2026-05-04 3 0.805", "2026-06-01 1 0.11"]);
    assert_eq!(by("project"), ["/work/bakery 3 0.77", "/work/mill 1 0.145"]);
    assert_eq!(by("model"), ["claude-sonnet-4-5 2 0.66", "gpt-5 1 0.145", "claude-haiku-4-5 1 0.11"]);
    assert_eq!(by("session"), ["bread 2 0.66", "grain 1 0.145", "cake 1 0.11"]);
    assert_eq!(
        by("month,host"),
        ["2026-05 claude-code 2 0.66", "2026-05 codex 1 0.145", "2026-06 claude-code 1 0.11"]
    );
    let usage = &sandbox.json(&["audit", "--by", "host"])[0]["usage"];
    assert_eq!(
        ["input", "output", "cacheRead", "cacheWrite"].map(|kind| &usage[kind]),
        [300_000, 6_000, 0, 0]
    );
    insta::assert_snapshot!(sandbox.ok(&["audit", "--by", "week", "--by", "project", "--timezone", "UTC"]));
}

#[test]
fn days_and_their_filters_follow_the_time_zone() {
    let sandbox = three_sessions();
    let by_host = |flags: &[&str]| rows(&sandbox, "host", flags);
    assert_eq!(by_host(&["--since", "2026-05-05", "--until", "2026-05-05"]), ["claude-code 1 0.33"]);
    // The Codex request is at 23:00 UTC.
    assert_eq!(by_host(&["--until", "2026-05-04", "--timezone", "Asia/Tokyo"]), ["claude-code 1 0.33"]);
    assert_eq!(by_host(&["--project", "MILL"]), ["codex 1 0.145"]);
    assert_eq!(by_host(&["--model", "haiku"]), ["claude-code 1 0.11"]);
    assert_eq!(sandbox.json(&["audit", ".claude", "--until", "2026-05-04"])[0]["bill"]["total"]["usd"], 0.33);

    let mut local = sandbox.command(&["audit", "--by", "day", "--host", "codex"]);
    Ran::of(local.env("TZ", "Asia/Tokyo")).expect(0).says("2026-05-05");
    let refused = |flags: &[&str]| sandbox.run(&[&["audit", "--by", "day"], flags].concat()).expect(2);
    refused(&["--timezone", "Mars/Olympus"]).says("is no time zone");
    refused(&["--since", "05/04/2026"]).says("write it as 2026-01-31");
    refused(&["--since", "2026-05-05", "--until", "2026-05-04"]).says("later than --until");
}

#[test]
fn list_prices_know_caches_tiers_fast_mode_and_dates() {
    let on = |model, billed| ClaudeCode::new("s").model(model).turn("Go.", billed);
    let cached = on("claude-sonnet-4-5", [0, 100_000, 10_000, 0]);
    assert_eq!(price_of(&cached, &[]), 0.0675);
    let for_an_hour = json!({"ephemeral_1h_input_tokens": 10_000});
    assert_eq!(
        price_of(&cached.edit(|row| row["message"]["usage"]["cache_creation"] = for_an_hour), &[]),
        0.09
    );
    assert_eq!(price_of(&on("claude-sonnet-4-5", [300_000, 0, 0, 0]), &[]), 1.8);

    let opus = on("claude-opus-4-6", [100_000, 0, 0, 0]);
    assert_eq!(price_of(&opus, &[]), 0.5);
    assert_eq!(price_of(&opus.edit(|row| row["message"]["usage"]["speed"] = "fast".into()), &[]), 3.0);

    // OpenAI cut this model's price in June 2025.
    let o3 = on("o3", [100_000, 0, 0, 0]);
    assert_eq!(price_of(&o3, &[]), 0.2);
    assert_eq!(price_of(&o3.with_all("timestamp", "2025-05-01T10:00:00Z"), &[]), 1.0);
}

#[test]
fn a_price_file_outranks_the_policy_and_that_the_list() {
    let file = ClaudeCode::new("s").turn("Go.", PLAIN);
    assert_eq!(price_of(&file, &["--policy", "policy.toml"]), 0.24);
    assert_eq!(price_of(&file, &["--policy", "policy.toml", "--prices", "prices.toml"]), 0.12);
}

#[test]
fn a_price_file_is_read_as_users_save_it_or_refused_with_the_cause() {
    let sandbox = three_sessions();
    for prices in [
        "\u{feff}\r\n[\"GPT-5\"]\r\nusdPerMillion = 1\r\noutput = 10\r\n",
        r#"{"prices": {"gpt-5": {"usdPerMillion": 1, "output": 10}}}"#,
    ] {
        sandbox.write("prices", prices);
        assert_eq!(rows(&sandbox, "host", &["--prices", "prices"]), ["claude-code 3 0.77", "codex 1 0.12"]);
    }
    for (prices, cause) in [("[gpt-5.5]\nusdPerMillion = 1", "line 1"), ("", "states no price")] {
        sandbox.write("prices", prices);
        sandbox.run(&["audit", "--by", "day", "--prices", "prices"]).expect(2).says(cause).says("hint:");
    }
}

#[test]
fn prices_stay_out_of_the_chain() {
    let [listed, own] = [three_sessions(), three_sessions()];
    own.write("prices.toml", "[sonnet]\nusdPerMillion = 1\n");
    listed.ok(&["audit", ".claude"]);
    own.ok(&["audit", ".claude", "--prices", "prices.toml"]);
    assert_eq!(listed.json(&["verify"]), own.json(&["verify"]));
}

#[test]
fn a_model_without_a_price_is_named_and_hides_no_other() {
    let sandbox = three_sessions();
    let file = ClaudeCode::new("odd").turn("Go.", PLAIN).model("home-brew").turn("Go on.", PLAIN);
    sandbox.write("odd.jsonl", file.to_string());
    assert_eq!(rows(&sandbox, "model", &["odd.jsonl"]), ["claude-sonnet-4-5 1 0.33", "home-brew 1 null"]);
    assert_eq!(sandbox.json(&["audit", "odd.jsonl", "--by", "day"])[0]["unpriced"], json!({"home-brew": 1}));
    for report in [&["audit", "odd.jsonl"][..], &["audit", "odd.jsonl", "--by", "day"], &["sessions"]] {
        sandbox
            .run(report)
            .expect(0)
            .says("$0.33+")
            .says("No price is known for home-brew")
            .says("subscription");
    }
}

#[test]
fn a_repeated_report_follows_files_that_grow_come_and_go() {
    let sandbox = three_sessions();
    let cake = ".claude/projects/bakery/cake.jsonl";
    let total = || rows(&sandbox, "project", &["--project", "bakery"]).concat();
    assert_eq!([total(), total()], ["/work/bakery 3 0.77"; 2]);
    sandbox.write(cake, ClaudeCode::new("cake").turn("Ice.", PLAIN).turn("Serve.", PLAIN).to_string());
    assert_eq!(total(), "/work/bakery 4 1.32");

    // What has been imported outlasts its transcript.
    sandbox.ok(&["import", cake]);
    fs::remove_file(sandbox.path(cake)).unwrap();
    assert_eq!(total(), "/work/bakery 4 1.32");
}

#[test]
fn sessions_are_listed_with_title_and_cost_and_can_be_sorted() {
    let sandbox = three_sessions();
    sandbox.ok(&["audit", "--by", "day"]);
    insta::assert_snapshot!(sandbox.ok(&["sessions", "--sort", "cost", "--timezone", "UTC"]));
    let ids = |flags: &[&str]| -> Vec<_> {
        sandbox.json(&[&["sessions"], flags].concat()).iter().map(|session| session["id"].clone()).collect()
    };
    assert_eq!(ids(&["--sort", "updated"]), ["grain", "bread", "cake"]);
    assert_eq!(ids(&["--project", "bakery", "--sort", "cost", "--limit", "1"]), ["bread"]);
    assert_eq!(ids(&["--since", "2026-05-20"]), ["cake"]);

    sandbox.ok(&["forget", "grain"]);
    let forgotten = &sandbox.json(&["sessions", "--host", "codex"])[0];
    assert_eq!(
        ["title", "project", "usd"].map(|key| forgotten[key].clone()),
        [json!(null), json!(null), json!(0.145)]
    );
}

#[test]
fn the_users_file_of_models_is_read_and_a_table_that_fits_no_model_is_named() {
    let sandbox = three_sessions();
    sandbox.write(".config/governor/models.toml", "[gpt-5]\nusdPerMillion = 1\noutput = 10\n");
    assert_eq!(rows(&sandbox, "host", &["--host", "codex"]), ["codex 1 0.12"]);
    sandbox.write("prices.toml", "[sonet]\nusdPerMillion = 1\n");
    sandbox
        .run(&["audit", "--by", "day", "--prices", "prices.toml"])
        .expect(0)
        .says("\"sonet\" is no part of any");
}

#[test]
fn a_reply_without_usage_is_not_shown_as_free() {
    let sandbox = Sandbox::new();
    let file = ClaudeCode::new("s").turn("Go.", PLAIN).turn("Go on.", [0; 4]);
    sandbox.write("s.jsonl", file.to_string());
    sandbox
        .run(&["audit", "s.jsonl", "--by", "host"])
        .expect(0)
        .says("$0.33+")
        .says("no usage for 1 request");
}

#[test]
fn a_time_filter_limits_every_count_of_a_report() {
    let sandbox = Sandbox::new();
    let monday =
        ClaudeCode::new("s").prompt("Go.").read("a.rs", "a", PLAIN).reply("Read.", PLAIN).compact("So far.");
    let file =
        monday.turn("More.", PLAIN).wait(DAY).prompt("Go on.").read("b.rs", "b", PLAIN).reply("Read.", PLAIN);
    sandbox.write("s.jsonl", file.to_string());
    let counts = |flag, day| {
        let report = &sandbox.json(&["audit", "s.jsonl", flag, day, "--timezone", "UTC"])[0];
        ["/requests", "/toolResults", "/compactions", "/tools/Read/results"]
            .map(|count| report.pointer(count).unwrap().clone())
    };
    assert_eq!(counts("--until", "2026-05-04"), [3, 1, 1, 1]);
    assert_eq!(counts("--since", "2026-05-05"), [2, 1, 0, 1]);
}

#[test]
fn a_dropped_session_is_called_dropped() {
    let sandbox = three_sessions();
    sandbox.ok(&["import", ".codex"]);
    sandbox.ok(&["forget", "--drop", "grain"]);
    sandbox.run(&["audit", "grain"]).expect(2).says("was dropped");
}
