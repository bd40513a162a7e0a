"""A small agent on Anthropic's Python SDK, which answers a question about the files in its folder."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam

SYSTEM: str = "You are a careful assistant. Read a file before you say what is in it."
READ: ToolParam = {
    "name": "read",
    "description": "Read a file in the current folder.",
    "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}
RECALL: ToolParam = {
    "name": "recall",
    "description": "Get back text that was left out of this conversation, by its ref or by words that it contains.",
    "input_schema": {"type": "object", "properties": {"ref": {"type": "string"}, "query": {"type": "string"}}},
}


def read(name: str) -> str:
    path = Path(Path(name).name)
    return path.read_text(encoding="utf-8") if path.is_file() else f"Error: there is no file {path}"


def recall(arguments: dict[str, Any]) -> str:
    """With this tool the governor may take old results out of the context, since the model can get them back."""
    wanted = [f"--query={arguments['query']}"] if arguments.get("query") else ["--", str(arguments.get("ref"))]
    done = subprocess.run(["governor", "recall", *wanted], capture_output=True, text=True, check=False)
    return done.stdout if done.returncode == 0 else done.stderr


def call(tool: str, arguments: dict[str, Any]) -> str:
    return recall(arguments) if tool == "recall" else read(str(arguments["path"]))


def answer(question: str) -> str:
    import anthropic  # It is imported here, so that an agent on another SDK can use the tools above.

    client = anthropic.Anthropic()
    messages: list[MessageParam] = [{"role": "user", "content": question}]
    while True:
        reply = client.messages.create(
            model="claude-sonnet-4-5", max_tokens=1024, system=SYSTEM, tools=[READ, RECALL], messages=messages
        )
        results: list[ToolResultBlockParam] = [
            {"type": "tool_result", "tool_use_id": block.id, "content": call(block.name, block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        if not results:
            return "".join(block.text for block in reply.content if block.type == "text")
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


if __name__ == "__main__":
    print(answer(sys.argv[1]))
