"""The agent of `agent.py` on OpenAI's Python SDK. It takes its tools from that file, so keep the two together."""

import json
import sys
from typing import Any

import openai
from openai.types.responses import FunctionToolParam

from agent import READ, RECALL, SYSTEM, call

TOOLS: list[FunctionToolParam] = [
    {
        "type": "function",
        "strict": False,
        "name": tool["name"],
        "description": tool["description"],
        "parameters": dict(tool["input_schema"]),
    }
    for tool in (READ, RECALL)
]


def answer(question: str) -> str:
    client = openai.OpenAI()
    items: list[Any] = [{"role": "user", "content": question}]
    while True:
        # The whole history goes with each request. One that the provider stores cannot be shortened.
        reply = client.responses.create(
            model="gpt-5.5", instructions=SYSTEM, tools=TOOLS, input=items, store=False,
            include=["reasoning.encrypted_content"],
        )
        results = [
            {"type": "function_call_output", "call_id": item.call_id, "output": call(item.name, json.loads(item.arguments))}
            for item in reply.output
            if item.type == "function_call"
        ]
        if not results:
            return reply.output_text
        items += [*reply.output, *results]


if __name__ == "__main__":
    print(answer(sys.argv[1]))
