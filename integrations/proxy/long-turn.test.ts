// One very long turn under the default policy, in each API, on a model that binds its reasoning.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent, CLIENTS } from "./agent.ts";
import { calls, RunningProxy, source } from "./harness.ts";

const WINDOW = 200_000;

for (const [client, model] of [
  [CLIENTS.anthropic, "claude-opus-5-6"],
  [CLIENTS.responses, "gpt-6.2-sol"],
] as const) {
  test(`${model}: 300 calls in one turn never overflow a 200k window, and are never rejected`, async (t) => {
    const proxy = await RunningProxy.start(t, `default.contextWindow = ${WINDOW}`);
    const agent = Object.assign(new Agent(proxy, client, "s"), { model }).say("Read all the logs.");
    let whole = 0;
    for (let step = 0; step < 300; step++) {
      const text = source(`log${step}`, 100);
      const seen = await agent.step(calls(`c${step}`, "read", { path: `${step}.log` }), { text });
      whole += text.length / 4;
      assert.ok(seen.raw.length / 4 < WINDOW && seen.dropped.length === 0, `request ${step}`);
      if (step >= 10) assert.equal(seen.result(`c${step - 10}`), source(`log${step - 10}`, 100));
      proxy.upstream.requests.length = 0;
    }
    assert.ok(whole > 2 * WINDOW);
    assert.deepEqual(proxy.upstream.refusals, []);
    await proxy.stop();
    await proxy.box.assertReplays();
  });
}
