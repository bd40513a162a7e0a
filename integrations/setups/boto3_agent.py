"""Calls tools until the model stops asking, through boto3. The arguments are the operation and the session's options."""

import json
import subprocess
import sys
from pathlib import Path

import boto3

MODEL = "global.anthropic.claude-sonnet-4-5-20250929-v1:0"
SCHEMA = {"type": "object"}
TOOLS = {
    "read": lambda path: Path(path).read_text(),
    "shell": subprocess.getoutput,
    "recall": lambda ref: subprocess.getoutput(f"governor recall {ref}"),
}
client = boto3.Session(**json.loads(sys.argv[2])).client("bedrock-runtime")


def use(call):
    return TOOLS[call["name"]](*call["input"].values()) or "nothing"


def converse(history):
    tools = [{"toolSpec": {"name": name, "inputSchema": {"json": SCHEMA}}} for name in TOOLS]
    message = client.converse(modelId=MODEL, messages=history, toolConfig={"tools": tools})["output"]["message"]
    calls = [block["toolUse"] for block in message["content"] if "toolUse" in block]
    return message, [
        {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": use(call)}]}} for call in calls
    ]


def invoke(history):
    tools = [{"name": name, "input_schema": SCHEMA} for name in TOOLS]
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 1024, "tools": tools, "messages": history}
    content = json.load(client.invoke_model(modelId=MODEL, body=json.dumps(body))["body"])["content"]
    calls = [block for block in content if block["type"] == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call["id"], "content": use(call)} for call in calls]
    return {"role": "assistant", "content": content}, results


step = {"converse": converse, "invoke": invoke}[sys.argv[1]]
history = []
blocks = [{"text": "Read them."} if step is converse else {"type": "text", "text": "Read them."}]
while blocks:
    history.append({"role": "user", "content": blocks})
    message, blocks = step(history)
    history.append(message)
