//! The catalogue against the providers' published prices.

use governor_core::input::{Seller, Tier, Usage};
use governor_core::{Decimal, ModelProfile, Timestamp, Tokens};
use governor_models::Catalogue;

/// 29 December 2026, at noon.
const NOW: Timestamp = Timestamp(1_798_545_600_000);

fn usd(catalogue: &Catalogue, model: &str, at: Timestamp, usage: Usage) -> f64 {
    (catalogue.model(model).usd(at, &usage).expect(model) * 1e6).round() / 1e6
}

#[test]
fn current_models_have_their_own_prices_under_every_spelling() {
    for (model, expected) in [
        ("claude-opus-5-6", [0.4, 2.0, 0.02]),
        ("anthropic/Claude-Opus-5.6", [0.4, 2.0, 0.02]),
        ("claude-opus-5-6-20261221[1m]", [0.4, 2.0, 0.02]),
        ("claude-sonnet-5-6", [0.2, 1.0, 0.01]),
        ("claude-fable-5-2", [0.8, 4.0, 0.02]),
        ("claude-mythos-5-1", [1.0, 5.0, 0.025]),
        ("gpt-6.2-sol-2026-11-17", [0.2, 1.0, 0.01]),
        ("gpt-6.3-astra", [0.8, 4.0, 0.04]),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", [0.3, 1.5, 0.03]),
    ] {
        let usages =
            [Usage::new(100_000, 0, 0, 0), Usage::new(0, 100_000, 0, 0), Usage::new(0, 0, 100_000, 0)];
        assert_eq!(usages.map(|usage| usd(&Catalogue::default(), model, NOW, usage)), expected, "{model}");
    }
}

#[test]
fn a_price_depends_on_date_size_tier_region_lifetime_and_searches() {
    let catalogue = Catalogue::default();
    let price = |model, at, change: &dyn Fn(&mut Usage)| {
        let mut usage = Usage::new(100_000, 0, 0, 0);
        change(&mut usage);
        usd(&catalogue, model, at, usage)
    };
    let february = Timestamp(1_770_000_000_000);
    let long = |usage: &mut Usage| usage.input = Tokens(300_000);
    assert_eq!([february, NOW].map(|at| price("claude-opus-4-6", at, &long)), [3.0, 1.5]);
    let tiers = [Tier::Flex, Tier::Fast, Tier::Ultrafast];
    assert_eq!(tiers.map(|tier| price("gpt-6.2-sol", NOW, &|usage| usage.tier = tier)), [0.1, 0.4, 0.6]);
    assert_eq!(price("claude-opus-4-6", NOW, &|usage| usage.tier = Tier::Fast), 3.0);
    assert_eq!(price("claude-opus-5-6", NOW, &|usage| usage.regional = true), 0.44);
    assert_eq!(price("claude-opus-5-6", NOW, &|usage| usage.web_searches = 5), 0.45);
    let long_lived =
        |usage: &mut Usage| (usage.cache_write, usage.cache_write_1h) = (Tokens(100_000), Tokens(100_000));
    assert_eq!(price("gpt-6.2-sol", NOW, &long_lived), 0.6);
}

#[test]
fn reasoning_is_bound_unless_it_is_known_not_to_be() {
    let binds = |model: &str| Catalogue::default().profile(model).binds_reasoning;
    let bound = "claude-opus-5-5 Claude-Fable-5.1 claude-haiku-6 claude-saga-1 opus gpt-6.2-sol gpt-6.10 gpt-7 \
                 gpt-next gemini-4-argon o9 codex-auto-review";
    let free = "claude-opus-5 claude-fable-5-20260601 claude-3-7-sonnet-20250219 gpt-4o gpt-5.5 gpt-6-astra o3 \
                us.anthropic.claude-sonnet-4-5-20250929-v1:0 openai/gpt-6.1-sol gpt-5.3-codex o4-mini qwen3-coder";
    for model in bound.split(' ') {
        assert!(binds(model), "{model}");
    }
    for model in free.split(' ') {
        assert!(!binds(model), "{model}");
    }
}

#[test]
fn a_profile_has_ratios_lifetimes_and_a_window() {
    let profile = Catalogue::default().profile("gpt-6.2-sol");
    assert_eq!((profile.cache_read, profile.window), (Decimal::percent(5), Some(Tokens(1_050_000))));
    assert_eq!((profile.cache_seconds, profile.long_cache_seconds), (Some(1_800), Some(43_200)));
    assert_eq!(Catalogue::default().profile("openai.gpt-5.5").window, Some(Tokens(1_000_000)));
    for unknown in ["made-up", ""] {
        assert_eq!(Catalogue::default().profile(unknown), ModelProfile::default());
    }
}

#[test]
fn a_later_file_wins_and_names_its_tables_that_fit_no_model() {
    let first = "\u{feff}[Opus]\r\nwindow = 9000\r\ncacheRead = 0.5\r\n";
    let second = r#"{"prices": {"opus-5.6": {"cacheRead": 0.25}, "opsu": {"output": 1}}}"#;
    let catalogue = Catalogue::default().with_file(first).unwrap().with_file(second).unwrap();
    assert_eq!(catalogue.profile("claude-opus-5-6").window, Some(Tokens(9_000)));
    assert_eq!(usd(&catalogue, "claude-opus-5-6", NOW, Usage::new(0, 0, 100_000, 0)), 0.1);
    assert_eq!(catalogue.unmatched_tables(["claude-opus-5-6"]), ["opsu"]);
    assert!(Catalogue::default().with_file("[a]\nwindo = 1").unwrap_err().to_string().contains("line 2"));
}

#[test]
fn a_newer_list_of_genai_prices_adds_its_models() {
    let list = r#"[{"id": "p", "models": [{"id": "new-1", "match": {"or": [{"starts_with": "new-1."}, {"regex": "x"}]},
        "context_window": 5000, "prices": {"input_mtok": 7, "output_mtok": 9}}]}]"#;
    let catalogue = Catalogue::default().with_file(list).unwrap();
    assert_eq!(usd(&catalogue, "new-1.5", NOW, Usage::new(1_000_000, 1_000_000, 0, 0)), 16.0);
    assert_eq!(catalogue.profile("new-1").window, Some(Tokens(5_000)));
}

#[test]
fn an_open_model_has_the_price_of_whoever_served_it() {
    let price = |model, seller| {
        Catalogue::default().model_from(model, seller).usd(NOW, &Usage::new(1_000_000, 0, 0, 0))
    };
    assert_eq!(price("openai/gpt-oss-120b", Some(Seller::Groq)), Some(0.33));
    assert_eq!(price("gpt-oss-120b", Some(Seller::Cerebras)), Some(0.35));
    assert_eq!(price("accounts/fireworks/models/gpt-oss-120b", None), Some(0.15));
    for (model, seller) in
        [("gpt-oss-120b", None), ("openai/gpt-oss-120b", None), ("deepseek-chat", Some(Seller::Groq))]
    {
        assert_eq!(price(model, seller), None, "{model}");
    }
    assert_eq!(Catalogue::default().profile("gpt-oss-120b").window, Some(Tokens(131_072)));
    assert_eq!(Seller::at("api.groq.com"), Some(Seller::Groq));
    assert_eq!(Seller::at("notgroq.com"), None);
}

#[test]
fn generated_images_and_a_gateways_order_of_words_are_priced() {
    let catalogue = Catalogue::default();
    let usage = Usage { image_output: Tokens(1_000), ..Usage::new(0, 3_000, 0, 0) };
    assert_eq!(usd(&catalogue, "gemini-2.5-flash-image", NOW, usage), 0.035);
    for (model, expected) in
        [("anthropic/claude-4-6-sonnet", 0.3), ("claude-4.5-opus-20251101", 0.5), ("claude-3-5-haiku", 0.08)]
    {
        assert_eq!(usd(&catalogue, model, NOW, Usage::new(100_000, 0, 0, 0)), expected, "{model}");
    }
}
