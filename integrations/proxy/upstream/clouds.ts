// Claude on Bedrock and Vertex AI: the Messages API in two envelopes, and Bedrock's Converse.

import assert from "node:assert/strict";
import { anthropic } from "./anthropic.ts";
import { frame } from "./aws.ts";
import { type Answer, type Dialect, halves, type Json } from "./dialect.ts";

const idIn = (path: string) => decodeURIComponent(/\/model\/(.+)\/[\w-]+$/.exec(path)?.[1] ?? "");

/** The name that Anthropic has for one of Bedrock's models. A company's own inference profile leads to Sonnet here. */
const plainName = (id: string) =>
  id.includes("application-inference-profile")
    ? "claude-sonnet-4-6"
    : id.replace(/^.*anthropic\.|-v1(:0)?$/g, "");

const bedrock = {
  ...anthropic,
  model: idIn,
  streamType: "application/vnd.amazon.eventstream",
  error: (_: number, message: string) => ({ message }),
  tooLong: () => ({ message: "Input is too long for requested model." }),
};

function refuseFields(body: Json, names: string[]): void {
  for (const name of names) assert.ok(!(name in body), `${name}: Extra inputs are not permitted`);
}

export const invokeModel: Dialect = {
  ...bedrock,
  name: "invoke-model",
  serves: (path) => /\/model\/.+\/invoke(-with-response-stream)?$/.test(path),
  read(body, model) {
    assert.equal(body.anthropic_version, "bedrock-2023-05-31");
    refuseFields(body, ["model", "stream", "cache_control"]);
    const isOld = /claude-3|-4-2025/.test(model);
    for (const tool of isOld ? (body.tools ?? []) : []) refuseFields(tool, ["eager_input_streaming"]);
    return anthropic.read(body, model);
  },
  whole: (answer) => anthropic.whole({ ...answer, model: plainName(answer.model) }),
  events: (answer) =>
    anthropic.events({ ...answer, model: plainName(answer.model) }).map((event) =>
      frame("chunk", {
        bytes: Buffer.from(String(event).split("data: ")[1]?.trim() ?? "").toString("base64"),
      }),
    ),
};

export const rawPredict: Dialect = {
  ...anthropic,
  name: "raw-predict",
  serves: (path) => /\/publishers\/anthropic\/models\/.+:(streamRawPredict|rawPredict)$/.test(path),
  read(body, model) {
    assert.equal(body.anthropic_version, "vertex-2023-10-16");
    refuseFields(body, ["model"]);
    return anthropic.read(body, model);
  },
};

/** Converse's blocks in the form of the Messages API, whose rules hold for them too. */
function asMessagesBlocks(blocks: Json[], model: string): Json[] {
  const found: Json[] = [];
  for (const block of blocks) {
    assert.equal(Object.keys(block).length, 1, "a block must have exactly one member");
    const { text, json, toolSpec, toolUse, toolResult, reasoningContent, cachePoint } = block;
    if (cachePoint) {
      assert.match(model, /claude|nova/, "your request did not allow prompt caching");
      assert.ok(found.at(-1) && found.at(-1).type !== "thinking", "There is nothing available to cache.");
      found.at(-1).cache_control = cachePoint;
    } else if (toolSpec) {
      found.push(toolSpec);
    } else if (toolUse) {
      found.push({ type: "tool_use", id: toolUse.toolUseId, name: toolUse.name, input: toolUse.input });
    } else if (toolResult) {
      found.push({
        type: "tool_result",
        tool_use_id: toolResult.toolUseId,
        content: asMessagesBlocks(toolResult.content, model),
      });
    } else if (reasoningContent) {
      found.push({ type: "thinking", signature: reasoningContent.reasoningText.signature });
    } else {
      found.push({ type: "text", text: json ? JSON.stringify(json) : text });
    }
  }
  return found;
}

function content({ signature, text, calls = [] }: Answer): Json[] {
  return [
    ...(signature ? [{ reasoningContent: { reasoningText: { text: "Let me think.", signature } } }] : []),
    ...(text ? [{ text }] : []),
    ...calls.map(({ id, name, input }) => ({ toolUse: { toolUseId: id, name, input } })),
  ];
}

function summary({ usage: { read, written, stored, storedLong, output } }: Answer): object {
  const lifetimes = [
    { ttl: "1h", inputTokens: storedLong },
    { ttl: "5m", inputTokens: stored - storedLong },
  ];
  const usage = {
    ...{ inputTokens: written - stored, outputTokens: output, totalTokens: read + written + output },
    ...{ cacheReadInputTokens: read, cacheWriteInputTokens: stored },
    cacheDetails: lifetimes.filter(({ inputTokens }) => inputTokens > 0),
  };
  return { usage, metrics: { latencyMs: 1 } };
}

const stopReason = ({ calls }: Answer) => (calls?.length ? "tool_use" : "end_turn");

function blockFrames({ text, toolUse, reasoningContent }: Json, contentBlockIndex: number): Buffer[] {
  const { input, ...call } = toolUse ?? {};
  const deltas = [
    ...Object.entries(reasoningContent?.reasoningText ?? {}).map(([name, value]) => ({
      reasoningContent: { [name]: value },
    })),
    ...(text ? halves(text).map((text) => ({ text })) : []),
    ...(toolUse ? halves(JSON.stringify(input)).map((input) => ({ toolUse: { input } })) : []),
  ];
  return [
    ...(toolUse ? [frame("contentBlockStart", { contentBlockIndex, start: { toolUse: call } })] : []),
    ...deltas.map((delta) => frame("contentBlockDelta", { contentBlockIndex, delta })),
    frame("contentBlockStop", { contentBlockIndex }),
  ];
}

export const converse: Dialect = {
  ...bedrock,
  name: "converse",
  serves: (path) => /\/model\/.+\/converse(-stream)?$/.test(path),
  read({ toolConfig, system = [], messages }, model) {
    for (const [index, { role, content }] of messages.entries()) {
      assert.equal(
        role,
        index % 2 ? "assistant" : "user",
        "A conversation must alternate between user and assistant roles.",
      );
      const has = (member: string) => content.some((block: Json) => member in block);
      assert.ok(
        toolConfig || !has("toolUse"),
        "The toolConfig field must be defined when using toolUse blocks.",
      );
      const isMixed = has("toolResult") && has("text") && /llama|mistral/.test(model);
      assert.ok(!isMixed, "Conversation blocks and tool result blocks cannot be provided in the same turn.");
    }
    const body = {
      tools: asMessagesBlocks(toolConfig?.tools ?? [], model),
      system: asMessagesBlocks(system, model),
      messages: messages.map(({ role, content }: Json) => ({
        role,
        content: asMessagesBlocks(content, model),
      })),
    };
    return anthropic.read(body, model);
  },
  whole: (answer) => ({
    output: { message: { role: "assistant", content: content(answer) } },
    stopReason: stopReason(answer),
    ...summary(answer),
  }),
  events: (answer) => [
    frame("messageStart", { role: "assistant" }),
    ...content(answer).flatMap(blockFrames),
    frame("messageStop", { stopReason: stopReason(answer) }),
    frame("metadata", summary(answer)),
  ],
};
