// Gemini's generateContent API.

import assert from "node:assert/strict";
import { type Answer, type Block, checkPairs, type Dialect, event, halves, type Json } from "./dialect.ts";
import { checkSignatureChunks } from "./rules.ts";

function blocksOf(role: string, part: Json): Block[] {
  const { text, functionCall: call, functionResponse: result, inlineData, thoughtSignature } = part;
  const signed: Block[] = thoughtSignature ? [{ kind: "reasoning", text: thoughtSignature }] : [];
  if (call)
    return [
      ...signed,
      { kind: "call", id: call.id ?? call.name, text: JSON.stringify([call.name, call.args]) },
    ];
  if (result) {
    const { output = JSON.stringify(result.response) } = result.response;
    return [{ kind: "result", id: result.id ?? result.name, text: output }];
  }
  if (inlineData) return [{ kind: "image", text: inlineData.data }];
  assert.ok(text !== undefined, "a part has no data");
  return [...signed, { kind: role === "model" ? "assistant" : "user", text }];
}

function read(outer: Json): Block[] {
  const body = outer.request ?? outer;
  const contents: Json[] = body.contents;
  const callsOf = (content: Json) => content?.parts.filter((part: Json) => part.functionCall) ?? [];
  const turn = contents.findLastIndex(
    ({ role, parts }) => role !== "model" && parts.some(({ text }: Json) => text),
  );
  for (const [index, content] of contents.entries()) {
    assert.ok(content.parts.length > 0, `contents[${index}].parts must not be empty`);
    const [first] = callsOf(content);
    const results = content.parts.filter((part: Json) => part.functionResponse);
    assert.equal(results.length, callsOf(contents[index - 1]).length, "each call needs one response");
    assert.ok(!first || index > 0, "a function call must come after a user turn");
    assert.ok(!first || index < turn || first.thoughtSignature, "a function call is missing its signature");
  }
  checkSignatureChunks(contents);
  const declarations = (body.tools ?? []).flatMap((tool: Json) => tool.functionDeclarations ?? []);
  const blocks = [
    ...declarations.map(({ name, description }: Json) => ({
      kind: "tool",
      id: name,
      text: description ?? "",
    })),
    ...(body.systemInstruction?.parts ?? []).map(({ text }: Json) => ({ kind: "system", text })),
    ...contents.flatMap(({ role, parts }) => parts.flatMap((part: Json) => blocksOf(role, part))),
  ];
  checkPairs(blocks);
  return blocks;
}

function chunk({ id, model, usage }: Answer, parts: Json[], finishReason?: string): object {
  const promptTokenCount = usage.read + usage.written;
  return {
    candidates: [{ index: 0, content: { role: "model", parts }, finishReason }],
    usageMetadata: {
      promptTokenCount,
      cachedContentTokenCount: usage.read,
      candidatesTokenCount: usage.output,
      totalTokenCount: promptTokenCount + usage.output,
    },
    modelVersion: model,
    responseId: id,
  };
}

function callParts({ calls = [], signature = "unsigned" }: Answer): Json[] {
  return calls.map(({ id, name, input }, index) => ({
    functionCall: { id, name, args: input },
    thoughtSignature: index === 0 ? signature : undefined,
  }));
}

export const gemini: Dialect = {
  name: "gemini",
  serves: (path) => /:(stream)?generateContent$/i.test(path),
  read,
  whole: (answer) =>
    chunk(answer, [...(answer.text ? [{ text: answer.text }] : []), ...callParts(answer)], "STOP"),
  events(answer) {
    const parts = [
      ...(answer.text ? halves(answer.text).map((text) => ({ text })) : []),
      ...callParts(answer),
    ];
    const thought = answer.signature ? [chunk(answer, [{ text: "Let me think.", thought: true }])] : [];
    const chunks = parts.map((part, index) => chunk(answer, [part], parts[index + 1] ? undefined : "STOP"));
    return [...thought, ...chunks].map((data) => event(data, false));
  },
  error: (code, message) => ({ error: { code, message, status: "INVALID_ARGUMENT" } }),
  tooLong: (tokens, window) =>
    gemini.error(
      400,
      `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`,
    ),
};
