"""A small agent on OpenAI's Python SDK, which answers a question about the files in its folder."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import openai
from openai.types.responses import FunctionToolParam

SYSTEM: str = "You are a careful assistant. Read a file before you say what is in it."
READ: FunctionToolParam = {
    "type": "function",
    "strict": False,
    "name": "read",
    "description": "Read a file in the current folder.",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}
RECALL: FunctionToolParam = {
    "type": "function",
    "strict": False,
    "name": "recall",
    "description": "Get back text that was left out of this conversation, by its ref or by words that it contains.",
    "parameters": {"type": "object", "properties": {"ref": {"type": "string"}, "query": {"type": "string"}}},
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
    client = openai.OpenAI()
    items: list[Any] = [{"role": "user", "content": question}]
    while True:
        # The whole history goes with each request. One that the provider stores cannot be shortened.
        reply = client.responses.create(
            model="gpt-5.5", instructions=SYSTEM, tools=[READ, RECALL], input=items, store=False,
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
