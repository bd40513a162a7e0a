// Old results leave in a batch, and stay away.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { call, inOrder, type Reply, type Request, type Responder, resultOf } from "../harness/model.ts";
import { assertExtends, Pi, read, refIn, source } from "./host.ts";

const NAMES = ["a", "b", "c", "d"];
const size = (request: Request) => JSON.stringify(request.messages).length;
const idle = (count: number, name: string): Reply[] =>
  Array.from({ length: count }, (_, index) => call(`${name}${index}`, "bash", { command: `echo ${index}` }));

/** An agent that reads four large files, and then works on other things for a long time. */
async function longSession(t: TestContext, policy: string, rules = ""): Promise<Pi> {
  const reads = { calls: NAMES.flatMap((name) => read(name, `${name}.rs`).calls ?? []) };
  const pi = await Pi.governed(t, inOrder(reads, read("rules", "docs/CLAUDE.md"), ...idle(23, "idle")), {
    policy,
  });
  pi.box.allowEdits("main");
  pi.box.write("docs/CLAUDE.md", rules);
  for (const name of NAMES) pi.box.write(`${name}.rs`, source(name, 500));
  return pi;
}

/** The index of the one request that is smaller than the one before. Every other extends its predecessor. */
function onlyShrink(requests: Request[]): number {
  const shrinks: number[] = [];
  requests.reduce((earlier, later, index) => {
    if (size(later) < size(earlier)) shrinks.push(index);
    else assertExtends(earlier, later);
    return later;
  });
  assert.equal(shrinks.length, 1, `the requests shrank at ${shrinks}`);
  return shrinks[0] ?? 0;
}

const recallA: Responder = (request) => call("back", "recall", { ref: refIn(resultOf(request, "a")) });

test("the request shrinks once, later ones keep its prefix, and so does a resume", async (t) => {
  const pi = await longSession(t, "default.condense = false");
  await pi.print("go");
  pi.model.respond = inOrder(recallA);
  await pi.print("go on", "--continue");

  assert.ok(onlyShrink(pi.model.requests) < 25);
  assert.equal(resultOf(pi.model.request(-1), "back"), source("a", 500));
  assert.deepEqual(
    (await pi.events("evicted")).map(({ reason }) => reason),
    ["pays_back"],
  );
  assert.deepEqual(await pi.events("effects_failed"), []);
  await pi.box.assertReplays();
});

test("after a pause the very next request is smaller, and pi keeps the edit without the governor", async (t) => {
  // The rules never leave, and rewriting them in this cache is so dear that only its expiry makes an eviction pay.
  const prices = (seconds: number) =>
    `[default]\ncondense = false\n[default.prices.main]\ncacheWrite = 10\ncacheSeconds = ${seconds}`;
  const pi = await longSession(t, prices(3600), source("rules", 800));
  await pi.print("go");
  const beforePause = pi.model.requests.length;
  pi.box.write(".governor/policy.toml", prices(1));
  await sleep(2100);
  pi.model.respond = inOrder(...idle(2, "later"));
  await pi.print("go on", "--continue");
  await pi.print("and on", "--continue");

  assert.equal(onlyShrink(pi.model.requests), beforePause);
  assert.deepEqual(
    (await pi.events("evicted")).map(({ reason }) => reason),
    ["cache_cold"],
  );
  const stub = resultOf(pi.model.request(beforePause), "a");
  await pi.print("alone", "--continue", "--no-extensions");
  assert.equal(resultOf(pi.model.request(-1), "a"), stub);
  await pi.box.assertReplays();
});
