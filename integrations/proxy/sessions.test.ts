// Which session a request belongs to, and what the journal then holds.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent, CLIENTS } from "./agent.ts";
import { assertExtends, calls, EVICT_EAGERLY, RunningProxy, send, source } from "./harness.ts";

interface Session {
  id: string;
  requests: number;
  usage: { output: number };
}

test("requests without a name are told apart by their history, even if they begin alike", async (t) => {
  const proxy = await RunningProxy.start(t);
  const [one, other] = [new Agent(proxy).say("Read."), new Agent(proxy).say("Read.")];
  await one.read("c1", "a");
  await other.read("d1", "b");
  await one.read("c2", "a");
  await other.read("d2", "a");
  assert.match((await one.finish()).result("c2"), /left out/);
  assert.equal((await other.finish()).result("d2"), source("a"));
  await proxy.stop();
  assert.deepEqual(
    (await proxy.box.json<Session>("sessions")).map(({ requests }) => requests),
    [3, 3],
  );
});

test("a history that the proxy meets in its middle is left as the model has seen it", async (t) => {
  const proxy = await RunningProxy.start(t, "", "--shadow");
  const agent = Object.assign(new Agent(proxy, CLIENTS.anthropic, "first"), { model: "claude-opus-5-5" });
  await agent.readTwice();
  const observed = await agent.read("c3", "a");
  assert.equal(observed.raw, agent.sent);
  await proxy.restart();
  assert.ok((await proxy.kinds()).includes("replaced"));
  agent.headers["x-governor-session"] = "second";
  const governed = await agent.finish();
  assertExtends(observed, governed);
  assert.match(governed.result("c3"), /left out/);
});

test("side requests are billed, carry the session's edits, and do not disturb its context", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy, CLIENTS.anthropic, "s");
  await agent.readTwice();
  const before = await agent.read("c3", "b");
  await Object.assign(new Agent(proxy, CLIENTS.anthropic, "s"), { tools: [] })
    .say("Write a title.")
    .finish();
  await send(`${agent.url}/count_tokens`, agent.body, agent.headers);
  await send(agent.url, agent.body.replace('"max_tokens":1024', '"max_tokens":1'), agent.headers);
  assertExtends(before, proxy.upstream.request(-1));
  assertExtends(before, await agent.finish());
  await proxy.stop();
  assert.deepEqual(
    (await proxy.kinds()).filter((kind) => /dropped|rewind|compacted|side/.test(kind)),
    ["side_request", "side_request"],
  );
  assert.equal((await proxy.box.json<Session>("sessions"))[0]?.usage.output, 6 * 20);
  assert.equal((await proxy.box.json("request", "s")).length, 4);
  assert.equal((await proxy.box.json("request", "s", "--all")).length, 7);
});

test("where the provider keeps the history, only new results are shortened", async (t) => {
  const proxy = await RunningProxy.start(t, EVICT_EAGERLY);
  const agent = new Agent(proxy, CLIENTS.responses);
  const ask = async (call: string, input: object[], previous_response_id?: string) => {
    proxy.upstream.respond = () => calls(call, "read", { path: "a.rs" });
    await send(agent.url, JSON.stringify({ ...JSON.parse(agent.body), input, previous_response_id }));
    return proxy.upstream.request(-1);
  };
  const result = (call_id: string) => [{ type: "function_call_output", call_id, output: source("a") }];
  const first = await ask("c1", [{ role: "user", content: "Read." }]);
  const second = await ask("c2", result("c1"), first.answered.id);
  const third = await ask("c3", result("c2"), second.answered.id);
  assert.deepEqual([second.result("c1") === source("a"), /left out/.test(third.result("c2"))], [true, true]);
  // On another branch, the model has not seen the first result.
  assert.equal((await ask("c4", result("c9"), first.answered.id)).result("c9"), source("a"));
  await proxy.stop();
  assert.ok(!(await proxy.kinds()).some((kind) => /evicted|dropped|compacted/.test(kind)));
});

test("the system prompt and each tool are items of their own, in the context and in the shadow manifests", async (t) => {
  const proxy = await RunningProxy.start(t, "[default]\nshadowBudgetTokens = 5000");
  await new Agent(proxy, CLIENTS.chat, "s").readTwice();
  await proxy.stop();
  const items = await proxy.box.json<{ item: string; text: string }>("context", "s");
  assert.deepEqual(
    items.slice(0, 2).map(({ item }) => item),
    ["tool:read", "tool:recall"],
  );
  assert.deepEqual([items[2]?.item.split(":")[0], items[2]?.text], ["system", "You are a made-up agent."]);
  assert.equal((await proxy.kinds()).filter((kind) => kind === "shadow_compiled").length, 2);
});

test("twenty sessions at once lose nothing", async (t) => {
  const proxy = await RunningProxy.start(t);
  proxy.upstream.respond = (seen) => calls(`c${seen.blocks.length}`, "read", { path: "a.rs" });
  const converse = async (index: number) => {
    const agent = Object.assign(new Agent(proxy, CLIENTS.chat, index % 2 ? `s${index}` : undefined), {
      stream: false,
    }).say("Read.");
    for (let step = 0; step < 5; step++) {
      const [{ message }] = JSON.parse((await agent.post()).text).choices;
      agent.history.push(message, {
        role: "tool",
        tool_call_id: message.tool_calls[0].id,
        content: source(`n${index}`),
      });
    }
  };
  await Promise.all(Array.from({ length: 20 }, (_, index) => converse(index)));
  await proxy.stop();
  const sessions = await proxy.box.json<Session>("sessions");
  assert.deepEqual(
    sessions.map(({ requests, usage }) => [requests, usage.output]),
    Array(20).fill([5, 100]),
  );
  await proxy.box.assertReplays();
});

test("forgetting erases the recorded requests, and the session goes on", async (t) => {
  for (const forget of [["s"], ["--matching", "a_value_17"]]) {
    const proxy = await RunningProxy.start(t);
    const agent = new Agent(proxy, CLIENTS.anthropic, "s");
    await agent.readTwice();
    await agent.finish();
    await proxy.restart();
    await proxy.box.governor("forget", ...forget);
    assert.doesNotMatch(await proxy.box.governor("export", "s"), /a_value_17/);
    await agent.say("Go on.").finish();
    await proxy.stop();
    await proxy.box.governor("verify");
    // The host still sends the erased text, so the later requests are billed but their bodies are not stored.
    assert.equal((await proxy.box.json("request", "s")).length, 4);
    assert.doesNotMatch(await proxy.box.governor("export", "s"), /a_value_17/);
  }
});

test("a request in the envelope of a Google login is shortened like any other", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy, CLIENTS.gemini);
  await agent.readTwice();
  const body = `{"model":"gemini-3-pro","project":"made-up","request":${agent.body}}`;
  await send(`${proxy.url}/v1internal:streamGenerateContent?alt=sse`, body, {
    authorization: "Bearer dummy-login",
  });
  const seen = proxy.upstream.request(-1);
  assert.deepEqual([seen.body.project, seen.headers.authorization], ["made-up", "Bearer dummy-login"]);
  assert.match(seen.result("c2"), /left out/);
});
