mod agent;
mod caching;
mod contracts;
mod long_turns;
mod overruling;
mod prompt_cache;
mod provider;
mod proxy;
mod safety;
mod simulator;
mod twin;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use governor_core::Timestamp;
use governor_core::input::Mode;
use serde_json::{Value, json};

use governor_engine::{Access, Engine};

use self::provider::Verdict;
use self::proxy::{TestProxy, to_anthropic};
use crate::Settings;

/// Has a request governed in which the agent has read one file several times, and returns its edited body.
fn edited(proxy: &TestProxy, reads: usize, tools: &[&str]) -> Option<Value> {
    let text: String = (0..80).map(|line| format!("let value_{line} = compute({line});\n")).collect();
    let step = |id: usize| {
        let call =
            json!({"type": "tool_use", "id": id.to_string(), "name": "read", "input": {"path": "a.rs"}});
        let result = json!({"type": "tool_result", "tool_use_id": id.to_string(), "content": text});
        [json!({"role": "assistant", "content": [call]}), json!({"role": "user", "content": [result]})]
    };
    let messages: Vec<_> =
        [json!({"role": "user", "content": "Read."})].into_iter().chain((0..reads).flat_map(step)).collect();
    let tools: Vec<_> = tools.iter().map(|name| json!({"name": name})).collect();
    let body = json!({"model": "m", "max_tokens": 100, "tools": tools, "messages": messages}).to_string();
    let mut edited = None;
    proxy.exchange("s", to_anthropic(body.clone(), &[("x-governor-session", "s")]), false, |sent| {
        edited = (sent != body).then(|| serde_json::from_slice(&sent).unwrap());
        provider::response(Verdict::RateLimit, &Value::Null, 0, 0)
    });
    edited
}

#[test]
fn after_a_panic_in_the_engine_a_request_goes_on_with_the_earlier_edits() {
    static PANICS: AtomicBool = AtomicBool::new(false);
    static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let engine = Engine::in_memory().unwrap().with_policy_lookup(|_| {
        assert!(!PANICS.load(Ordering::Relaxed), "a made-up bug");
        Ok(governor_hosts::policies())
    });
    let warn = Arc::new(|warning| WARNINGS.lock().unwrap().push(warning));
    let settings = Settings::new(Mode::Govern, || Timestamp(1), warn);
    let proxy = TestProxy::start(engine, settings);
    assert_eq!(edited(&proxy, 1, &["read"]), None);
    let before = edited(&proxy, 2, &["read"]).expect("the repeated result is shortened");

    // The recall tool gives the session new abilities, so it starts again and looks up its policy.
    PANICS.store(true, Ordering::Relaxed);
    let after = edited(&proxy, 3, &["read", "recall"]).expect("the earlier edit stays");
    assert_eq!(after["messages"][4], before["messages"][4]);
    assert_eq!(after["messages"][6]["content"][0]["content"], after["messages"][2]["content"][0]["content"]);
    assert!(WARNINGS.lock().unwrap().concat().contains("the governor has a bug"));
}

#[test]
fn a_long_first_history_is_journaled_whole_and_only_its_new_result_is_shortened() {
    const READS: usize = 1_100;
    let settings = Settings::new(Mode::Govern, || Timestamp(1), Arc::new(|warning| panic!("{warning}")));
    let folder = tempfile::tempdir().unwrap();
    let open = || Engine::open(folder.path().join("journal.db"), Access::Create).unwrap();
    let proxy = TestProxy::start(open(), settings);
    let sent = edited(&proxy, READS, &["read"]).expect("the repeated result is shortened");
    let result = |read: usize| sent["messages"][2 * read]["content"][0]["content"].as_str().unwrap();
    assert!((1..READS).all(|read| result(read) == result(1)) && result(READS).contains("left out"));
    assert_eq!(open().current(&"s".into()).unwrap().governor().totals().tool_results, READS as u64);
}
