"""A conversation of four prompts with four reads each, on an official SDK: `agent.py API`. Prints what the server counted."""

import json
import random
import sys
from typing import Any

import anthropic
import openai

TOOLS: dict[str, dict[str, Any]] = {
    name: {"type": "object", "properties": {argument: {"type": "string"}}}
    for name, argument in [("read", "path"), ("recall", "ref")]
}
history: list[Any] = []
counted: dict[str, int] = {"prompt": 0, "cached": 0, "output": 0}
chance = random.Random(1)


def log() -> str:
    words = ["parcel", "weighed", "depot", "north", "label", "printed", "van", "left", "late", "signed"]
    return "".join(f"{chance.randrange(10**5)} {' '.join(chance.choices(words, k=9))}\n" for _ in range(70))


def count(prompt: int, cached: int, output: int) -> None:
    for name, tokens in zip(counted, (prompt, cached, output)):
        counted[name] += tokens


def messages(limit: int) -> None:
    tools: Any = [{"name": name, "description": name, "input_schema": schema} for name, schema in TOOLS.items()]
    reply = anthropic.Anthropic().messages.create(model="tiny", max_tokens=limit, tools=tools, messages=history)
    cached = reply.usage.cache_read_input_tokens or 0
    count(reply.usage.input_tokens + cached, cached, reply.usage.output_tokens)
    history.append({"role": "assistant", "content": reply.content})
    for call in (block for block in reply.content if block.type == "tool_use"):
        history.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": log()}]})


def chat(limit: int) -> None:
    tools: Any = [{"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in TOOLS.items()]
    reply: Any = openai.OpenAI().chat.completions.create(model="tiny", max_tokens=limit, tools=tools, messages=history)
    count(reply.usage.prompt_tokens, reply.usage.prompt_tokens_details.cached_tokens, reply.usage.completion_tokens)
    history.append(reply.choices[0].message)
    for call in reply.choices[0].message.tool_calls or []:
        history.append({"role": "tool", "tool_call_id": call.id, "content": log()})


def responses(limit: int) -> None:
    tools: Any = [{"type": "function", "name": name, "parameters": schema} for name, schema in TOOLS.items()]
    reply: Any = openai.OpenAI().responses.create(model="tiny", max_output_tokens=limit, tools=tools, input=history)
    count(reply.usage.input_tokens, reply.usage.input_tokens_details.cached_tokens, reply.usage.output_tokens)
    history.extend(reply.output)
    for call in (item for item in reply.output if item.type == "function_call"):
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": log()})


ask = {"messages": messages, "chat": chat, "responses": responses}[sys.argv[1]]
for turn in range(4):
    history.append({"role": "user", "content": f"Read the logs of week {turn}."})
    for limit in (9, 9, 9, 9, 1):
        ask(limit)
print(json.dumps(counted))
