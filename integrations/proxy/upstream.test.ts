// The scripted upstream against what the providers document, since the other tests trust it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { send } from "./harness.ts";
import { Upstream } from "./upstream/index.ts";

const text = (letter: string, ttl?: string) => ({
  type: "text",
  text: letter.repeat(400),
  ...(ttl && { cache_control: { type: "ephemeral", ttl } }),
});

test("Anthropic's cache is written only at marks, is found within 20 blocks, and expires", async (t) => {
  const upstream = await Upstream.start(t);
  const bill = async (...content: object[]) => {
    await send(
      `${upstream.url}/v1/messages`,
      JSON.stringify({ model: "m", messages: [{ role: "user", content }] }),
    );
    const { read, stored, storedLong } = upstream.request(-1).usage ?? assert.fail();
    return [read, stored, storedLong];
  };
  assert.deepEqual(await bill(text("a"), text("b")), [0, 0, 0]);
  assert.deepEqual(await bill(text("a", "1h"), text("b"), text("c", "5m")), [0, 300, 100]);
  assert.deepEqual(await bill(text("a"), text("b"), text("d", "5m")), [100, 200, 0]);
  assert.deepEqual(await bill(text("a"), ...Array(20).fill(text("e")), text("f", "5m")), [0, 2200, 0]);
  upstream.cache.wait(301);
  assert.deepEqual(await bill(text("a"), text("b"), text("c", "5m")), [100, 200, 0]);
});

test("from GPT-6.2 on, reasoning behind an edit is dropped with status 200", async (t) => {
  const upstream = await Upstream.start(t);
  upstream.respond = () => ({ thinks: true, text: "Done." });
  const ask = async (model: string, ...input: object[]) =>
    JSON.parse((await send(`${upstream.url}/v1/responses`, JSON.stringify({ model, input }))).text);
  const user = (content: string) => ({ role: "user", content });
  const reasonAfter = async (model: string, first: string) => {
    const { output } = await ask(model, user("One."));
    return (await ask(model, user(first), ...output, user("Two."))).input_transformations?.[0].reason;
  };
  assert.equal(await reasonAfter("gpt-6.2-sol", "One."), undefined);
  assert.equal(await reasonAfter("gpt-6.2-sol", "Edited."), "prefix_mismatch");
  assert.equal(await reasonAfter("gpt-6.1-sol", "Edited."), undefined);
});
