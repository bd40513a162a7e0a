#!/usr/bin/env python3
"""Writes list.tsv from pydantic's genai-prices (MIT, see LICENSE): `pip install -U genai-prices && ./update.py`.

A line has three columns: the seller if the price is its own, the model's names, and the model in the JSON format of
genai-prices. The names stand apart so that looking up one model parses one line.
"""

import json
from pathlib import Path
from typing import Any

import genai_prices
from genai_prices.data import providers

# The first provider that knows a name prices it, so the makers come before the clouds.
MAKERS = "anthropic openai deepseek x-ai zhipuai zai moonshotai minimax mistral meta cohere cursor aws google".split()
# These are the variants of `Seller` in the core.
SELLERS = "fireworks openrouter baseten cerebras cloudflare databricks groq novita ovhcloud together".split()
PROVIDERS = MAKERS + SELLERS
PRICES = """input_mtok cache_read_mtok cache_write_mtok cache_write_1h_mtok output_mtok output_image_mtok
web_searches_kcount""".split()
# Models that the list lacks, and a listed one that has the same prices.
PRICED_ALIKE = {"claude-fable-5-1": ["claude-mythos-5-1"]}
GLOBS = {"equals": "{}", "starts_with": "{}*", "ends_with": "*{}", "contains": "*{}*"}


def names(clause: Any) -> list[str]:
    """Regular expressions are left out. They match dated names, which the catalogue finds without their date."""
    ((kind, value),) = vars(clause).items()
    if kind == "or_":
        return [name for part in value for name in names(part)]
    if kind == "and_":
        return names(value[0])
    return [GLOBS[kind].format(value)] if kind in GLOBS else []


def amount(price: Any) -> Any:
    if not hasattr(price, "tiers"):
        return float(price)
    return {"base": float(price.base), "tiers": [{"start": t.start, "price": float(t.price)} for t in price.tiers]}


def amounts(prices: Any) -> dict[str, Any]:
    return {key: amount(price) for key in PRICES if (price := vars(prices).get(key)) is not None}


def constrained(entry: Any, prices: dict[str, Any]) -> dict[str, Any]:
    if entry.constraint is None:
        return {"prices": prices}
    constraint = {key: value.isoformat().replace("+00:00", "Z") for key, value in vars(entry.constraint).items()}
    return {"constraint": constraint, "prices": prices}


def listing(model: Any) -> dict[str, Any] | None:
    is_dated = isinstance(model.prices, list)
    first = amounts(model.prices[0].prices if is_dated else model.prices)
    if "input_mtok" not in first or "output_mtok" not in first:
        return None
    variants = [
        {"when": variant.when} | constrained(variant, {"input_mtok": getattr(price, "base", price)})
        for variant in model.price_variants or []
        if (price := vars(variant.prices).get("input_mtok")) and variant.when.keys() <= {"service_tier", "speed"}
    ]
    fields = {
        "context_window": model.context_window,
        "prices": [constrained(entry, amounts(entry.prices)) for entry in model.prices] if is_dated else first,
        "price_variants": variants,
    }
    return {key: value for key, value in fields.items() if value}


lines = [f"# From genai-prices {genai_prices.__version__}, written by update.py."]
for provider in sorted((p for p in providers if p.id in PROVIDERS), key=lambda p: PROVIDERS.index(p.id)):
    for model in provider.models:
        if fields := listing(model):
            all_names = [model.id, *names(model.match), *PRICED_ALIKE.get(model.id, [])]
            spellings = dict.fromkeys(name.lower().replace(".", "-") for name in all_names)
            seller = provider.id if provider.id in SELLERS else ""
            lines.append("\t".join([seller, " ".join(spellings), json.dumps(fields, separators=(",", ":"), default=float)]))
Path(__file__).with_name("list.tsv").write_text("\n".join(lines) + "\n")
