use governor_core::Tokens;
use governor_core::input::{Seller, Tier, Usage};
use serde_json::{Value, json};

use crate::Reply;
use crate::api_named;

fn reply(api: &str, documents: impl Into<Vec<Value>>) -> Reply {
    api_named(api).unwrap().read_reply(documents.into())
}

fn anthropic(usage: Value) -> Reply {
    reply("anthropic-messages", [json!({"type": "message", "id": "m", "model": "second", "usage": usage})])
}

#[test]
fn late_zeros_erase_nothing_and_late_figures_count() {
    let streamed = |last: Value| {
        let first = json!({"input_tokens": 20, "cache_read_input_tokens": 500, "output_tokens": 1});
        let start = json!({"type": "message_start", "message": {"usage": first}});
        reply("anthropic-messages", [start, json!({"type": "message_delta", "usage": last})]).usage
    };
    let late = |input: u64| json!({"input_tokens": input, "cache_read_input_tokens": 0, "output_tokens": 30});
    assert_eq!(streamed(late(0)), Some(Usage::new(20, 30, 500, 0)));
    assert_eq!(streamed(late(520)), Some(Usage::new(520, 30, 0, 0)));

    let chunk =
        |prompt: u64, output: u64| json!({"usage": {"prompt_tokens": prompt, "completion_tokens": output}});
    assert_eq!(reply("openai-chat", [chunk(90, 5), chunk(0, 0)]).usage, Some(Usage::new(90, 5, 0, 0)));
    let chunk = |prompt: u64, output: u64| json!({"usageMetadata": {"promptTokenCount": prompt, "candidatesTokenCount": output}});
    assert_eq!(reply("gemini", [chunk(90, 1), chunk(0, 5)]).usage, Some(Usage::new(90, 5, 0, 0)));
}

#[test]
fn every_iteration_is_billed_once_at_the_requests_tier_and_region() {
    let part =
        |kind: &str, model: &str, input: u64| json!({"type": kind, "model": model, "input_tokens": input});
    let served = anthropic(json!({
        "input_tokens": 30, "speed": "fast", "inference_geo": "us", "server_tool_use": {"web_search_requests": 2},
        "iterations": [part("message", "first", 10), part("fallback_message", "second", 20)],
    }));
    let (own, [declined]) = (served.usage.unwrap(), &served.extra_requests[..]) else { panic!("{served:?}") };
    assert_eq!((own.input, own.web_searches, own.tier, own.regional), (Tokens(20), 2, Tier::Fast, true));
    assert_eq!(
        (&*declined.model, declined.usage.input, declined.usage.tier),
        ("first", Tokens(10), Tier::Fast)
    );

    let compacted = anthropic(json!({"input_tokens": 0, "iterations": [part("compaction", "second", 900)]}));
    assert_eq!(
        (compacted.usage, compacted.extra_requests[0].usage.input),
        (Some(Usage::default()), Tokens(900))
    );
}

#[test]
fn openai_bills_its_tier_its_searches_and_its_long_lived_writes() {
    let details = json!({"cached_tokens": 10, "cache_write_tokens": 80, "cache_write_tokens_details": {"ttl_12h_tokens": 60}});
    let search = |action: &str| json!({"type": "web_search_call", "action": {"type": action}});
    let response = json!({
        "service_tier": "flex", "output": [search("search"), search("open_page")],
        "usage": {"input_tokens": 100, "input_tokens_details": details, "output_tokens": 7},
    });
    let mut expected = Usage::new(10, 7, 10, 80);
    expected.cache_write_1h = Tokens(60);
    expected.web_searches = 1;
    expected.tier = Tier::Flex;
    assert_eq!(reply("openai-responses", [response]).usage, Some(expected));
}

#[test]
fn reasoning_is_added_to_the_output_only_if_the_total_shows_it_apart() {
    let output = |total: u64| {
        let details = json!({"reasoning_tokens": 4});
        let usage = json!({"prompt_tokens": 50, "completion_tokens": 10, "completion_tokens_details": details, "total_tokens": total});
        reply("openai-chat", [json!({"usage": usage})]).usage.unwrap().output
    };
    assert_eq!([60, 64].map(output), [Tokens(10), Tokens(14)]);
}

#[test]
fn groq_states_the_usage_of_a_stream_under_its_own_name() {
    let last = json!({"x_groq": {"usage": {"prompt_tokens": 90, "completion_tokens": 5}}});
    let expected = Usage { seller: Some(Seller::Groq), ..Usage::new(90, 5, 0, 0) };
    assert_eq!(reply("openai-chat", [last]).usage, Some(expected));
}

#[test]
fn generated_images_are_billed_apart() {
    let mut response = json!({"id": "r", "output": [{"type": "image_generation_call"}]});
    let billed = |response: &Value| reply("openai-responses", [response.clone()]).extra_requests.remove(0);
    assert_eq!(billed(&response).usage, Usage::default());
    response["tools"] = json!([{"type": "image_generation", "model": "gpt-image-2"}]);
    response["tool_usage"] = json!({"image_gen": {"input_tokens": 50, "output_tokens": 4_000}});
    assert_eq!(billed(&response).model, "gpt-image-2");
    assert_eq!(billed(&response).usage, Usage { image_output: Tokens(4_000), ..Usage::new(50, 4_000, 0, 0) });

    let images = json!([{"modality": "IMAGE", "tokenCount": 1_290}]);
    let counts =
        json!({"promptTokenCount": 9, "candidatesTokenCount": 1_300, "candidatesTokensDetails": images});
    assert_eq!(
        reply("gemini", [json!({"usageMetadata": counts})]).usage.unwrap().image_output,
        Tokens(1_290)
    );
}
