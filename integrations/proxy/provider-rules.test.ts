// Histories with the kinds of item that providers have rules for, under a policy that condenses all the time.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Agent, CLIENTS, type Client } from "./agent.ts";
import { CONDENSE_EAGERLY, RunningProxy, send, source } from "./harness.ts";
import type { Json } from "./upstream/dialect.ts";
import { Upstream } from "./upstream/index.ts";

const POLICY = CONDENSE_EAGERLY.replace(
  "{ ",
  "{ turnKeepSteps = 1, turnKeepTokens = 200, turnKeepFileTokens = 0, ",
);

/** Three turns. `change` may add to the history after each step. It gives the proxy, which has stopped. */
async function converse(
  t: TestContext,
  client: Client,
  model: string,
  change: (history: Json[], step: number) => void,
) {
  const proxy = await RunningProxy.start(t, POLICY);
  const agent = Object.assign(new Agent(proxy, client, "s"), { model, stream: false });
  for (let step = 0; step < 12; step++) {
    if (step % 4 === 0) agent.say(`Do part ${step}.`);
    await (step % 4 === 3 ? agent.finish() : agent.read(`c${step}`, `file${step}`));
    change(agent.history, step);
  }
  await agent.say("Finish.").finish();
  assert.deepEqual(proxy.upstream.refusals, []);
  assert.match(proxy.upstream.request(-1).text("user"), /was condensed/);
  await proxy.stop();
  await proxy.box.assertReplays();
  return proxy;
}

test("a server tool's result stays with its call, and what has left can be found", async (t) => {
  const proxy = await converse(t, CLIENTS.anthropic, "claude-sonnet-4-5", (history, step) => {
    const reply = history.findLast(({ role }) => role === "assistant");
    const call = {
      type: "server_tool_use",
      id: `srv${step}`,
      name: "web_fetch",
      input: { url: `page${step}` },
    };
    const content = { text: `${source("top")}The made-up page ${step} is blue.\n${source("bottom")}` };
    if (step % 4 === 0) reply.content.splice(1, 0, call);
    if (step % 4 === 1)
      reply.content.splice(1, 0, { type: "web_fetch_tool_result", tool_use_id: `srv${step - 1}`, content });
  });
  const hits = await proxy.box.json<{ ref: string; visible: boolean }>("search", "page 1 is blue");
  const { ref } = hits.find(({ visible }) => !visible) ?? assert.fail("it has not left");
  assert.ok(proxy.upstream.request(-1).text("user").includes(ref));
  assert.match(await proxy.box.governor("recall", ref), /page 1 is blue/);
});

test("an item of an unknown kind stays", async (t) => {
  const proxy = await converse(t, CLIENTS.responses, "gpt-5.5", (history, step) => {
    if (step === 3) history.push({ type: "made_up_call", id: "mu_1", finding: "The gate is green." });
  });
  assert.match(proxy.upstream.request(-1).raw, /The gate is green/);
});

test("built-in items of the Responses API keep their ids, their approvals and their distance", async (t) => {
  await converse(t, CLIENTS.responses, "gpt-5.5", (history, step) => {
    if (step % 4 !== 3) return;
    const tool = { name: "open", server_label: "tickets", arguments: "{}" };
    history.push(
      { type: "mcp_approval_request", id: `ask${step}`, ...tool },
      { type: "mcp_approval_response", approval_request_id: `ask${step}`, approve: true },
      { type: "mcp_call", id: `mcp${step}`, approval_request_id: `ask${step}`, output: "Opened.", ...tool },
      { type: "configuration_update", reasoning: { effort: step > 3 ? "low" : "high" } },
    );
  });
});

for (const model of ["deepseek-v4-pro", "k3", "mimo-v2", "devstral-2"]) {
  test(`${model} accepts a condensing inside a turn`, async (t) => {
    const proxy = await converse(t, CLIENTS.chat, model, () => {});
    assert.ok(proxy.upstream.requests.some(({ raw }) => raw.includes("This is not a new request")));
  });
}

test("Gemini's signature chunk leaves with its reply", async (t) => {
  await converse(t, CLIENTS.gemini, "gemini-3-pro", (history, step) => {
    if (step % 4 === 3)
      history.push({ role: "model", parts: [{ text: "", thoughtSignature: `end${step}` }] });
  });
});

test("the scripted upstream refuses what breaks those rules", async (t) => {
  const upstream = await Upstream.start(t);
  const user = { role: "user", content: "Hello." };
  const said = (...content: Json[]) => ({ role: "assistant", content });
  const call = { id: "c", type: "function", function: { name: "read", arguments: "{}" } };
  const chat = [
    user,
    { role: "assistant", tool_calls: [call] },
    { role: "tool", tool_call_id: "c", content: "ok" },
  ];
  const cases: [path: string, body: Json, refusal: RegExp][] = [
    ["messages", { messages: [user, said({ type: "server_tool_use", id: "s" }), user] }, /has no result/],
    [
      "messages",
      { messages: [user, said({ type: "advisor_tool_result", tool_use_id: "s" })] },
      /no server_tool_use/,
    ],
    ["responses", { input: [user, { type: "mcp_call" }] }, /input\[1\]\.id/],
    ["responses", { input: [user, ...Array(2).fill({ type: "configuration_update" })] }, /adjacent/],
    ["chat/completions", { model: "k3", messages: chat }, /reasoning_content/],
    ["chat/completions", { model: "devstral-2", messages: [...chat, user] }, /after role 'tool'/],
    ["models/m:generateContent", { contents: [{ role: "model", parts: [{ text: "" }] }] }, /empty text/],
  ];
  for (const [path, body, refusal] of cases) {
    const { text } = await send(`${upstream.url}/v1/${path}`, JSON.stringify({ model: "m", ...body }));
    assert.match(text, refusal);
  }
});
