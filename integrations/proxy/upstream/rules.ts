// What providers refuse beyond the pairing of calls and results, as their docs and public reports say.

import assert from "node:assert/strict";
import type { Json } from "./dialect.ts";

const blocksOf = (message: Json): Json[] => (Array.isArray(message?.content) ? message.content : []);

/** A server tool's result follows its call, and until then the user may send only results. */
export function checkServerTools(messages: Json[]): void {
  const waiting = new Set<string>();
  for (const [index, message] of messages.entries()) {
    for (const { type, id, tool_use_id: call } of blocksOf(message)) {
      if (type === "server_tool_use" || type === "mcp_tool_use") waiting.add(id);
      if (message.role === "assistant" && type.endsWith("_tool_result")) {
        assert.ok(waiting.delete(call), `messages.${index}: the result ${call} has no server_tool_use`);
      }
    }
    const hasOnlyResults = blocksOf(message).every(({ type }) => type === "tool_result");
    const endsTurn = message.role === "user" && (typeof message.content === "string" || !hasOnlyResults);
    assert.ok(!endsTurn || waiting.size === 0, `messages.${index}: ${[...waiting]} has no result`);
  }
}

/** A deferred tool is known only after a reference to it. */
export function checkDeferredTools({ tools = [], messages }: Json): void {
  const deferred = new Set(tools.flatMap((tool: Json) => (tool.defer_loading ? tool.name : [])));
  for (const block of messages.flatMap(blocksOf)) {
    for (const [, name] of JSON.stringify(block).matchAll(/"tool_name":"([^"]+)"/g)) deferred.delete(name);
    const isUnknown = block.type === "tool_use" && deferred.has(block.name);
    assert.ok(!isUnknown, `the tool ${block.name} is called, but has not been loaded`);
  }
}

const NEED_AN_ID = /^(code_interpreter|file_search|image_generation|mcp|computer)_call$/;

/** The rules for the built-in items of the Responses API. */
export function checkBuiltInItems(input: Json[]): void {
  const approvals = new Set<string>();
  for (const [index, { type, id, approval_request_id: approval }] of input.entries()) {
    assert.ok(id || !NEED_AN_ID.test(type ?? ""), `Missing required parameter: 'input[${index}].id'.`);
    const isSecondUpdate = type === "configuration_update" && input[index - 1]?.type === type;
    assert.ok(!isSecondUpdate, `input[${index}]: two configuration updates are adjacent`);
    if (type === "mcp_approval_request") approvals.add(id);
    assert.ok(!approval || approvals.has(approval), `input[${index}]: there is no request ${approval}`);
  }
}

/** The rules of the providers that copy Chat Completions. */
export function checkChatProvider({ model, tools, messages }: Json): void {
  for (const [index, message] of messages.entries()) {
    const needsReasoning = /deepseek/.test(model) ? tools : /kimi|^k3|mimo/.test(model) && message.tool_calls;
    if (message.role === "assistant" && needsReasoning) {
      assert.ok("reasoning_content" in message, `messages[${index}]: reasoning_content must be passed back`);
    }
    const followsTool = message.role === "user" && messages[index - 1]?.role === "tool";
    assert.ok(!(followsTool && /mistral|devstral/.test(model)), "Unexpected role 'user' after role 'tool'");
  }
}

/** The chunk that ends a streamed reply holds only its signature, so it cannot stand alone. */
export function checkSignatureChunks(contents: Json[]): void {
  for (const [index, { parts }] of contents.entries()) {
    const isAlone = parts.every(({ text }: Json) => text === "") && contents[index - 1]?.role !== "model";
    assert.ok(!isAlone, `contents[${index}] has an empty text`);
  }
}
