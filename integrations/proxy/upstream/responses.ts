// OpenAI's Responses API.

import assert from "node:assert/strict";
import { type Answer, type Block, checkPairs, type Dialect, event, halves, type Json } from "./dialect.ts";

const parts = (content: Json): Json[] => (typeof content === "string" ? [{ text: content }] : content);
const image = (part: Json): Block => ({ kind: "image", text: part.image_url });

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
      return parts(item.content).map((part) => ("text" in part ? { kind, text: part.text } : image(part)));
    }
    case "additional_tools":
      return tools(item.tools);
    case "reasoning": {
      const next = all[index + 1];
      assert.ok(item.encrypted_content, `input[${index}]: reasoning is not stored, so it needs its content`);
      assert.ok(
        next?.role === "assistant" || next?.call_id,
        `input[${index}]: reasoning lacks its next item`,
      );
      return [{ kind: "reasoning", text: item.encrypted_content }];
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
  const instructions: Block[] = body.instructions ? [{ kind: "system", text: body.instructions }] : [];
  const blocks = [...tools(body.tools), ...instructions, ...input.flatMap(blocksOf)];
  if (!body.previous_response_id) checkPairs(blocks);
  return blocks;
}

function whole({ id, model, signature, text, calls = [], usage }: Answer): Json {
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
  const reasoning = { type: "reasoning", id: `rs_${id}`, summary: [], encrypted_content: signature };
  const input_tokens = usage.read + usage.written;
  return {
    id: `resp_${id}`,
    object: "response",
    created_at: 0,
    status: "completed",
    model,
    output: signature ? [reasoning, ...said] : said,
    usage: {
      input_tokens,
      input_tokens_details: { cached_tokens: usage.read },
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
  error: (_, message) => ({ error: { message, type: "invalid_request_error", param: null, code: null } }),
};
