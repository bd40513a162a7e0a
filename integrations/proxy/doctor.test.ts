// `governor doctor --call`.

import assert from "node:assert/strict";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { GOVERNOR, Sandbox } from "../harness/sandbox.ts";
import { calls } from "./harness.ts";
import { type Responder, Upstream } from "./upstream/index.ts";

/** Answers from what it sees, and follows the first marker if it does not see the fact. */
const attentive: Responder = (request) => {
  const all = request.text("user", "result");
  if (!all.includes("Which word opens")) return { thinks: true, text: "no" };
  const word = /gate 37 opens with the word (\w+)/.exec(all)?.[1];
  const ref = /gates\.txt.*?\b([0-9a-f]{12})\b/.exec(all)?.[1];
  return word ? { thinks: true, text: word } : calls("back", "recall", { ref });
};

async function doctor(t: TestContext, model: string, respond: Responder, models = "") {
  const [box, upstream] = [new Sandbox(t), await Upstream.start(t)];
  const urls = { ANTHROPIC_BASE_URL: upstream.url, OPENAI_BASE_URL: `${upstream.url}/v1` };
  Object.assign(box.env, urls, { OPENAI_API_KEY: "dummy" });
  box.write(join(box.home, ".config/governor/models.toml"), models);
  upstream.respond = respond;
  await box.governor("doctor");
  assert.equal(upstream.requests.length, 0);
  return box.run(GOVERNOR, ["doctor", "--call", model]);
}

for (const [model, evicts] of [
  ["claude-sonnet-4-6", true],
  ["claude-opus-5-6", false],
  ["gpt-5.5", true],
  ["gpt-6.2-sol", false],
  ["deepseek-v4-pro", true],
] as const) {
  test(`${model}: each edit that the governor would make is tried, after saying the cost`, async (t) => {
    const { status, stdout, stderr } = await doctor(t, model, attentive);
    assert.equal(status, 0, stdout + stderr);
    assert.match(stderr, /cost at most \$\d/);
    assert.doesNotMatch(stdout, /not tried/);
    assert.match(stdout, /shortening .*accepted[\s\S]*condensing .*recalled the planted fact/);
    assert.equal(/eviction .*recalled the planted fact/.test(stdout), evicts, stdout);
  });
}

test("a rejection, lost reasoning and a missed fact each name the line that avoids them", async (t) => {
  const wrongEntry = '["-"]\nbindsReasoning = false';
  for (const [model, respond, found] of [
    ["claude-opus-5-6", attentive, "rejected the edited request"],
    ["gpt-6.2-sol", attentive, "dropped reasoning"],
    ["gpt-5.5", () => ({ text: "No idea." }), "did not find the planted fact"],
  ] as const) {
    const { status, stdout } = await doctor(t, model, respond, wrongEntry);
    assert.equal(status, 1);
    assert.match(stdout, new RegExp(`FAULT eviction .*${found}.*\\n.*evict = false`));
  }
});
