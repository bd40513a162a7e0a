"""Reads files until the model stops asking, through the official SDK and API that the first argument names."""

import json
import sys
from pathlib import Path

import anthropic
import openai

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
history = [{"role": "user", "content": "Read it twice."}]


def read(arguments):
    return Path(arguments["path"]).read_text()


def messages():
    tools = [{"name": "read", "input_schema": SCHEMA}]
    with anthropic.Anthropic().messages.stream(
        model="claude-opus-5-5", max_tokens=1024, tools=tools, messages=history
    ) as stream:
        reply = stream.get_final_message()
    calls = [block for block in reply.content if block.type == "tool_use"]
    history.append({"role": "assistant", "content": reply.content})
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": read(call.input)} for call in calls]
    return results and [{"role": "user", "content": results}]


def responses():
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]
    reply = openai.OpenAI().responses.create(model="gpt-5.5", store=False, tools=tools, input=history)
    history.extend(reply.output)
    calls = [item for item in reply.output if item.type == "function_call"]
    return [
        {"type": "function_call_output", "call_id": call.call_id, "output": read(json.loads(call.arguments))}
        for call in calls
    ]


def chat():
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    reply = openai.OpenAI().chat.completions.create(model="gpt-5.5", tools=tools, messages=history)
    message = reply.choices[0].message
    history.append(message)
    return [
        {"role": "tool", "tool_call_id": call.id, "content": read(json.loads(call.function.arguments))}
        for call in message.tool_calls or []
    ]


while results := globals()[sys.argv[1]]():
    history.extend(results)
