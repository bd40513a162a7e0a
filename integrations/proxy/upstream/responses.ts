// OpenAI's Responses API.

import assert from "node:assert/strict";
import {
  type Answer,
  AUTOMATIC,
  type Block,
  type Caching,
  checkPairs,
  type Dialect,
  event,
  halves,
  type Json,
} from "./dialect.ts";
import { checkBuiltInItems } from "./rules.ts";

const parts = (content: Json): Json[] => (typeof content === "string" ? [{ text: content }] : content);
const image = (part: Json): Block => ({ kind: "image", text: part.image_url });

const version = (model: string) => Number(/gpt-([\d.]+)/.exec(model)?.[1] ?? 0);

/** The blocks at which a request sets a breakpoint of its own. */
const breakpoints = new WeakSet<Block>();

function withBreakpoint(part: Json, block: Block): Block {
  if (part.prompt_cache_breakpoint) breakpoints.add(block);
  return block;
}

/** From GPT-5.6 on, the cache is written only at breakpoints, and the prompt's end is one unless that is turned off. */
function caching({ model, prompt_cache_options: options }: Json, blocks: Block[]): Caching {
  if (version(model) < 5.6) return AUTOMATIC;
  const isMarked = (block: Block) =>
    breakpoints.has(block) || (block === blocks.at(-1) && options?.mode !== "explicit");
  const seconds = options?.ttl === "12h" ? 43_200 : 1800;
  return {
    marks: { get: (block) => (isMarked(block) ? seconds : undefined) },
    lookBack: Infinity,
    billsWrites: true,
  };
}

function tools(list: Json[] = []): Block[] {
  return list.flatMap((tool) =>
    tool.tools
      ? tools(tool.tools)
      : { kind: "tool", id: tool.name ?? tool.type, text: tool.description ?? "" },
  );
}

function blocksOf(item: Json, index: number, all: Json[]): Block[] {
  switch (item.type ?? "message") {
    case "message": {
      const kind = item.role === "developer" ? "system" : item.role;
      assert.ok(parts(item.content).length > 0, `input[${index}]: the content is empty`);
      return parts(item.content).map((part) =>
        withBreakpoint(part, "text" in part ? { kind, text: part.text } : image(part)),
      );
    }
    case "additional_tools":
      return tools(item.tools);
    case "reasoning": {
      const next = all[index + 1];
      assert.ok(item.encrypted_content, `input[${index}]: reasoning is not stored, so it needs its content`);
      assert.ok(
        next?.role === "assistant" || next?.call_id || /_call$|^mcp_/.test(next?.type ?? ""),
        `input[${index}]: reasoning lacks its next item`,
      );
      return [{ kind: "reasoning", text: item.encrypted_content.replaceAll("~", "") }];
    }
    case "function_call":
    case "custom_tool_call":
      return [
        { kind: "call", id: item.call_id, text: JSON.stringify([item.name, item.arguments ?? item.input]) },
      ];
    case "function_call_output":
    case "custom_tool_call_output": {
      const text = parts(item.output)
        .flatMap((part) => part.text ?? [])
        .join("");
      const images = parts(item.output).filter((part) => part.image_url);
      return [{ kind: "result", id: item.call_id, text }, ...images.map(image)];
    }
    default:
      return [{ kind: "system", text: JSON.stringify(item) }];
  }
}

function read(body: Json): Block[] {
  const input: Json[] = typeof body.input === "string" ? [{ role: "user", content: body.input }] : body.input;
  for (const [index, { id }] of input.entries()) {
    const paired = id?.endsWith("_thought") && input[index - 1]?.type !== "reasoning";
    assert.ok(!paired, `Item '${id}' was provided without its required 'reasoning' item.`);
  }
  checkBuiltInItems(input);
  const instructions: Block[] = body.instructions ? [{ kind: "system", text: body.instructions }] : [];
  const blocks = [...tools(body.tools), ...instructions, ...input.flatMap(blocksOf)];
  if (!body.previous_response_id) checkPairs(blocks);
  return blocks;
}

function whole({ id, model, signature, text, calls = [], usage, dropped, reasoningBytes }: Answer): Json {
  const content = [{ type: "output_text", text, annotations: [] }];
  const said: Json[] = [
    ...(text ? [{ type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content }] : []),
    ...calls.map(({ id, name, input, namespace }) => ({
      ...(typeof input === "string"
        ? { type: "custom_tool_call", id: `ctc_${id}`, input }
        : { type: "function_call", id: `fc_${id}`, arguments: JSON.stringify(input) }),
      call_id: id,
      name,
      namespace,
      status: "completed",
    })),
  ];
  // The id shows which item is paired with reasoning.
  if (signature) said[0].id += "_thought";
  const reasoning = {
    type: "reasoning",
    id: `rs_${id}`,
    summary: [],
    encrypted_content: signature?.padEnd(reasoningBytes ?? 0, "~"),
  };
  const input_tokens = usage.read + usage.written;
  return {
    id: `resp_${id}`,
    object: "response",
    created_at: 0,
    status: "completed",
    model,
    ...(dropped > 0 && { input_transformations: [{ type: "reasoning_dropped", reason: "prefix_mismatch" }] }),
    output: signature ? [reasoning, ...said] : said,
    usage: {
      input_tokens,
      input_tokens_details: {
        cached_tokens: usage.read,
        cache_write_tokens: usage.stored,
        cache_write_tokens_details: {
          ttl_30m_tokens: usage.stored - usage.storedLong,
          ttl_12h_tokens: usage.storedLong,
        },
      },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: input_tokens + usage.output,
    },
  };
}

function events(answer: Answer): string[] {
  const response = whole(answer);
  const items = (response.output as Json[]).flatMap((item, output_index) => {
    const place = { output_index, item_id: item.id, content_index: 0 };
    const part = { type: "output_text", text: "", annotations: [] };
    const texts = (item.content ?? []).flatMap(({ text }: Json) => [
      { type: "response.content_part.added", ...place, part },
      ...halves(text).map((delta) => ({ type: "response.output_text.delta", ...place, delta })),
    ]);
    return [
      { type: "response.output_item.added", output_index, item: { ...item, content: item.content && [] } },
      ...texts,
      { type: "response.output_item.done", output_index, item },
    ];
  });
  return [
    { type: "response.created", response: { ...response, status: "in_progress", output: [], usage: null } },
    ...items,
    { type: "response.completed", response },
  ].map((data, sequence_number) => event({ ...data, sequence_number }));
}

export const responses: Dialect = {
  name: "responses",
  serves: (path) => path.endsWith("/responses"),
  read,
  whole,
  events,
  caching,
  bindsReasoning: (model) => version(model) >= 6.2,
  dropsInvalidReasoning: true,
  error: (_, message) => ({ error: { message, type: "invalid_request_error", param: null, code: null } }),
  tooLong: () => ({
    error: {
      message: "Your input exceeds the context window of this model. Please adjust your input and try again.",
      type: "invalid_request_error",
      code: "context_length_exceeded",
    },
  }),
  failedStream: ({ error }) => [event({ type: "response.failed", response: { status: "failed", error } })],
};
