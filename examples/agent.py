"""A small agent on Anthropic's Python SDK, which answers a question about the files in its folder."""

import sys
from pathlib import Path

import anthropic
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam

SYSTEM: str = "You are a careful assistant. Read a file before you say what is in it."
READ: ToolParam = {
    "name": "read",
    "description": "Read a file in the current folder.",
    "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}


def read(name: str) -> str:
    path = Path(Path(name).name)
    return path.read_text(encoding="utf-8") if path.is_file() else f"Error: there is no file {path}"


def answer(question: str) -> str:
    client = anthropic.Anthropic()
    messages: list[MessageParam] = [{"role": "user", "content": question}]
    while True:
        reply = client.messages.create(
            model="claude-sonnet-4-5", max_tokens=1024, system=SYSTEM, tools=[READ], messages=messages
        )
        results: list[ToolResultBlockParam] = [
            {"type": "tool_result", "tool_use_id": block.id, "content": read(str(block.input["path"]))}
            for block in reply.content
            if block.type == "tool_use"
        ]
        if not results:
            return "".join(block.text for block in reply.content if block.type == "text")
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


if __name__ == "__main__":
    print(answer(sys.argv[1]))
