// OpenAI's Chat Completions API, with the signed reasoning that some gateways add to it.

import assert from "node:assert/strict";
import { type Answer, type Block, checkPairs, type Dialect, event, halves, type Json } from "./dialect.ts";
import { responses } from "./responses.ts";
import { checkChatProvider } from "./rules.ts";

const parts = (content: Json): Json[] =>
  typeof content === "string" ? (content ? [{ text: content }] : []) : (content ?? []);

function blocksOf(message: Json, index: number): Block[] {
  const { role, content, tool_calls, tool_call_id, reasoning_details } = message;
  if (role === "tool") {
    const texts = parts(content).map(({ text }) => text);
    return [{ kind: "result", id: tool_call_id, text: texts.join("\n") }];
  }
  assert.ok(parts(content).length > 0 || tool_calls?.length, `messages[${index}]: the content is empty`);
  const kind = role === "developer" ? "system" : role;
  return [
    ...(reasoning_details ?? []).map(({ data }: Json) => ({ kind: "reasoning", text: data })),
    ...parts(content).map(({ text, image_url }) =>
      text ? { kind, text } : { kind: "image", text: image_url.url },
    ),
    ...(tool_calls ?? []).map(({ id, function: call }: Json) => ({
      kind: "call",
      id,
      text: JSON.stringify([call.name, call.arguments]),
    })),
  ];
}

function read(body: Json): Block[] {
  const blocks = [
    ...(body.tools ?? []).map(({ function: tool }: Json) => ({
      kind: "tool",
      id: tool.name,
      text: tool.description ?? "",
    })),
    ...body.messages.flatMap(blocksOf),
  ];
  checkPairs(blocks);
  checkChatProvider(body);
  return blocks;
}

function whole({ id, model, signature, text, calls, usage }: Answer): Json {
  const message = {
    role: "assistant",
    content: text ?? null,
    reasoning_details: signature && [{ type: "reasoning.encrypted", data: signature }],
    reasoning_content: signature && /deepseek|kimi|^k3|mimo/.test(model) ? "Let me think." : undefined,
    tool_calls: calls?.map(({ id, name, input }) => ({
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    })),
  };
  const prompt_tokens = usage.read + usage.written;
  return {
    id: `chatcmpl-${id}`,
    object: "chat.completion",
    created: 0,
    model,
    choices: [{ index: 0, message, finish_reason: calls?.length ? "tool_calls" : "stop" }],
    usage: {
      prompt_tokens,
      prompt_tokens_details: { cached_tokens: usage.read },
      completion_tokens: usage.output,
      total_tokens: prompt_tokens + usage.output,
    },
  };
}

function events(answer: Answer): string[] {
  const { choices, usage, ...head } = whole(answer);
  const [{ message, finish_reason }] = choices;
  const calls = (message.tool_calls ?? []).flatMap(({ function: call, ...rest }: Json, index: number) => [
    { index, ...rest, function: { name: call.name, arguments: "" } },
    ...halves(call.arguments).map((part) => ({ index, function: { arguments: part } })),
  ]);
  const deltas = [
    { role: "assistant", reasoning_details: message.reasoning_details },
    ...(message.content ? halves(message.content).map((content) => ({ content })) : []),
    ...calls.map((call: Json) => ({ tool_calls: [call] })),
  ];
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    { choices: [], usage },
  ];
  const events = chunks.map((chunk) => event({ ...head, object: "chat.completion.chunk", ...chunk }, false));
  return [...events, "data: [DONE]\n\n"];
}

export const chat: Dialect = {
  name: "chat",
  serves: (path) => path.endsWith("/chat/completions"),
  read,
  whole,
  events,
  error: responses.error,
  tooLong: responses.tooLong,
  bindsReasoning: (model) => model.includes("claude"),
};
