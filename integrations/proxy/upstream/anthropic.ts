// Anthropic's Messages API.

import assert from "node:assert/strict";
import { type Answer, type Block, checkPairs, type Dialect, event, halves, type Json } from "./dialect.ts";
import { checkDeferredTools, checkServerTools } from "./rules.ts";

const list = (content: Json): Json[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

type Role = "user" | "assistant" | "system";

/** The lifetime that a request asks for at a block. */
const marks = new WeakMap<Block, number>();

function mark(blocks: Block[], control: Json): Block[] {
  const last = blocks.at(-1);
  if (control && last) marks.set(last, control.ttl === "1h" ? 3600 : 300);
  return blocks;
}

const blocksOf = (role: Role, part: Json): Block[] => mark(contentOf(role, part), part.cache_control);

function contentOf(role: Role, part: Json): Block[] {
  switch (part.type) {
    case "text":
      assert.ok(part.text, "text content blocks must be non-empty");
      return [{ kind: role, text: part.text }];
    case "thinking":
      return [{ kind: "reasoning", text: part.signature }];
    case "tool_use":
      return [{ kind: "call", id: part.id, text: JSON.stringify([part.name, part.input]) }];
    case "tool_result": {
      const inner = list(part.content);
      const text = inner.flatMap((block) => block.text ?? []).join("\n");
      const images = inner.filter(({ type }) => type === "image").flatMap((image) => blocksOf(role, image));
      return [{ kind: "result", id: part.tool_use_id, text }, ...images];
    }
    case "image":
      return [{ kind: "image", text: part.source.data }];
    default:
      return [{ kind: role, text: JSON.stringify({ ...part, cache_control: undefined }) }];
  }
}

function read(body: Json): Block[] {
  const { messages } = body;
  assert.equal(messages[0]?.role, "user", "the first message must be the user's");
  for (const [index, { role, content }] of messages.entries()) {
    // A system message may hold only settings.
    assert.ok(role === "system" || list(content).length > 0, `messages.${index}: the content is empty`);
    const around = [messages[index - 1]?.role, messages[index + 1]?.role ?? "assistant"];
    if (role === "system") assert.deepEqual(around, ["user", "assistant"], `messages.${index}: misplaced`);
  }
  assert.ok(JSON.stringify(body).split('"cache_control":').length <= 5, "there are over 4 cache marks");
  const blocks: Block[] = [
    ...(body.tools ?? [])
      .filter((tool: Json) => !tool.defer_loading)
      .flatMap((tool: Json) =>
        mark(
          [{ kind: "tool", id: tool.name, text: JSON.stringify(tool.description ?? "") }],
          tool.cache_control,
        ),
      ),
    ...list(body.system)
      .filter(({ text }) => !text.startsWith("x-anthropic-billing-header"))
      .flatMap((part) => blocksOf("system", part)),
    ...messages.flatMap(({ role, content }: Json) => list(content).flatMap((part) => blocksOf(role, part))),
  ];
  checkPairs(blocks);
  checkServerTools(messages);
  checkDeferredTools(body);
  const lifetimes = mark(blocks, body.cache_control).flatMap((block) => marks.get(block) ?? []);
  assert.deepEqual(
    lifetimes,
    lifetimes.toSorted((a, b) => b - a),
    "a 1-hour cache mark follows a 5-minute one",
  );
  return blocks;
}

function content({ signature, text, calls = [] }: Answer): Json[] {
  return [
    ...(signature ? [{ type: "thinking", thinking: "Let me think.", signature }] : []),
    ...(text ? [{ type: "text", text }] : []),
    ...calls.map(({ id, name, input }) => ({ type: "tool_use", id, name, input })),
  ];
}

function whole(answer: Answer): Json {
  const { id, model, usage, calls } = answer;
  return {
    id: `msg_${id}`,
    type: "message",
    role: "assistant",
    model,
    content: content(answer),
    stop_reason: calls?.length ? "tool_use" : "end_turn",
    stop_sequence: null,
    usage: {
      input_tokens: usage.written - usage.stored,
      cache_read_input_tokens: usage.read,
      cache_creation_input_tokens: usage.stored,
      cache_creation: {
        ephemeral_5m_input_tokens: usage.stored - usage.storedLong,
        ephemeral_1h_input_tokens: usage.storedLong,
      },
      output_tokens: usage.output,
    },
  };
}

function inParts(block: Json): [start: object, deltas: object[]] {
  if (block.type === "text") {
    return [{ ...block, text: "" }, halves(block.text).map((text) => ({ type: "text_delta", text }))];
  }
  if (block.type === "thinking") {
    const { thinking, signature } = block;
    const deltas = [
      { type: "thinking_delta", thinking },
      { type: "signature_delta", signature },
    ];
    return [{ type: "thinking", thinking: "", signature: "" }, deltas];
  }
  const json = halves(JSON.stringify(block.input));
  return [{ ...block, input: {} }, json.map((partial_json) => ({ type: "input_json_delta", partial_json }))];
}

function events(answer: Answer): string[] {
  const { content, stop_reason, usage, ...head } = whole(answer);
  const message = { ...head, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
  const parts = (content as Json[])
    .map(inParts)
    .flatMap(([content_block, deltas], index) => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]);
  return [
    { type: "message_start", message },
    { type: "ping" },
    ...parts,
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } },
    { type: "message_stop" },
  ].map((data) => event(data));
}

export const anthropic: Dialect = {
  name: "anthropic",
  serves: (path) => path.endsWith("/v1/messages"),
  read,
  whole,
  events,
  error: (_, message) => ({ type: "error", error: { type: "invalid_request_error", message } }),
  tooLong: (tokens, window) =>
    anthropic.error(400, `prompt is too long: ${tokens} tokens > ${window} maximum`),
  bindsReasoning: (model) => /-5-[5-9]|(fable|mythos)-5-[1-9]/.test(model),
  caching: () => ({ marks, lookBack: 20, billsWrites: true }),
};
