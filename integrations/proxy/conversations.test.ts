// Any generated conversation, after any decisions, is a request that the strict upstream accepts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { Agent, CLIENTS, type Output } from "./agent.ts";
import { assertExtends, RunningProxy, refIn, send, source } from "./harness.ts";
import { CODECS, type Seen } from "./upstream/index.ts";

const POLICY = `[default]
contextWindow = 100000
steerThreshold = 0.03
evicting = { minAge = 1, fileAge = 2, minTokens = 300, horizon = 1000, maxLoss = 1000 }
condensing = { keepTokens = 900, minTokens = 300, excerptTokens = 50, horizon = 1000, maxLoss = 1000 }`;

/** A model of each API whose reasoning the upstream binds to the prompt, where it has one. */
const SIGNING: Record<string, string> = { anthropic: "claude-opus-5-5", chat: "anthropic/claude-opus-5-5" };

const seldom = fc.constantFrom(false, false, false, true);
const read = fc.record({ file: fc.constantFrom("a", "b", "c", "d"), image: seldom, split: seldom });
const step = fc.record({
  reads: fc.array(read, { minLength: 1, maxLength: 3 }),
  thinks: fc.boolean(),
  says: fc.boolean(),
});
const turn = fc.record({
  prompt: fc.string({ unit: "grapheme", maxLength: 12 }),
  image: seldom,
  reminder: fc.boolean(),
  steps: fc.array(step, { maxLength: 5 }),
  retries: seldom,
});
const conversations = fc.record({
  turns: fc.array(turn, { minLength: 2, maxLength: 5 }),
  stream: fc.boolean(),
  signs: seldom,
  named: fc.boolean(),
  encoding: fc.constantFrom(undefined, ...Object.keys(CODECS)),
});

for (const [name, client] of Object.entries(CLIENTS)) {
  test(`${name}: every request is valid, keeps every prompt, and is recorded byte for byte`, async (t) => {
    const proxy = await RunningProxy.start(t, POLICY);
    proxy.box.allowEdits("gemini");
    await proxy.restart();
    let [runs, ids] = [0, 0];
    const property = fc.asyncProperty(conversations, async ({ turns, stream, signs, named, encoding }) => {
      const agent = new Agent(proxy, client, named ? `s${++runs}` : undefined);
      Object.assign(agent, { stream, model: (signs && SIGNING[name]) || client.model });
      proxy.upstream.encoding = encoding;
      const [prompts, originals, seen]: [string[], string[], Seen[]] = [[], [], []];
      const ask = async (...args: Parameters<Agent["step"]>) => {
        seen.push(await agent.step(...args));
        originals.push(agent.sent);
        for (const prompt of prompts)
          assert.ok(seen.at(-1)?.text("user").includes(prompt), `${prompt} is lost`);
      };
      for (const { prompt, image, reminder, steps, retries } of turns) {
        prompts.push(`Task ${++ids}: ${prompt}.`);
        agent.say(prompts.at(-1) ?? "", image);
        if (reminder) agent.history.push(...client.reminder(`Reminder ${ids}.`));
        if (retries) {
          proxy.upstream.respond = () => ({ status: 529 });
          assert.equal((await agent.post()).status, 529);
          seen.push(proxy.upstream.request(-1));
          originals.push(agent.sent);
        }
        for (const { reads, thinks, says } of steps) {
          const calls = reads.map(({ file }) => ({
            id: `c${++ids}`,
            name: "read",
            input: { path: `${file}.rs` },
          }));
          const outputs = reads.map(({ file, ...form }): Output => ({ text: source(file, 40), ...form }));
          await ask({ thinks, text: says ? "Reading." : undefined, calls }, ...outputs);
        }
        await ask({ thinks: true, text: `Finished ${ids}.` });
      }
      assert.deepEqual(proxy.upstream.refusals, []);

      await proxy.restart();
      const events = await proxy.box.json<{ kind: string }>("log", "last");
      const edited = events
        .filter(({ kind }) => /^(evicted|condensed|exchange)$/.test(kind))
        .map(({ kind }) => kind[1]);
      const beforeEach = edited.join("").split("x");
      assert.equal(beforeEach.length - 1, seen.length, "the conversation is one session");
      for (const [index, request] of seen.entries()) {
        if (index > 0 && !beforeEach[index]) assertExtends(seen[index - 1] as Seen, request);
      }
      const number = String(seen.length);
      assert.equal(await proxy.box.governor("request", "last", number), seen.at(-1)?.raw);
      assert.equal(await proxy.box.governor("request", "last", number, "--original"), originals.at(-1));
    });
    await fc.assert(property, {
      seed: Number(process.env.SEED ?? 1),
      numRuns: Number(process.env.RUNS ?? 12),
      endOnFailure: true,
    });

    const all = proxy.upstream.requests.map((seen) => seen.text("result", "user")).join("\n");
    for (const sign of ["left out: ", "[evicted ", "was condensed", "Write a checkpoint"]) {
      assert.ok(all.includes(sign), `no conversation led to "${sign}", so the test says nothing of it`);
    }
    await proxy.box.assertReplays();
  });

  test(`${name}: a compressed request is shortened, and the provider's usage is journaled`, async (t) => {
    const proxy = await RunningProxy.start(t);
    const agent = new Agent(proxy, client, "s");
    await agent.readTwice();
    await send(agent.url, gzipSync(agent.body), { ...agent.headers, "content-encoding": "gzip" });
    await proxy.stop();
    const shortened = proxy.upstream.request(-1).result("c2");
    assert.match(shortened, /^\[80 lines left out: unchanged since the earlier read a.rs/);
    assert.equal(await proxy.box.governor("recall", refIn(shortened)), source("a"));

    const [session] = await proxy.box.json<{ usage: Record<string, number> }>("sessions");
    const { input = 0, cacheWrite = 0, cacheRead, output } = session?.usage ?? {};
    const sum = (part: "read" | "written" | "output") =>
      proxy.upstream.requests.reduce((sum, { usage }) => sum + (usage?.[part] ?? 0), 0);
    assert.deepEqual([input + cacheWrite, cacheRead, output], [sum("written"), sum("read"), sum("output")]);
  });
}
