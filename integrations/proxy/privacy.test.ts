// What is erased stays erased, and one conversation's text never stands in another's session.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent, CLIENTS } from "./agent.ts";
import { calls, eventually, RunningProxy, send, source } from "./harness.ts";

const SECRET = 'gate "7731" für depot';

/** How many stored texts hold the secret, in any spelling. */
async function stored(proxy: RunningProxy): Promise<number | undefined> {
  const [found] = await proxy.box.json<{ texts: number }>("forget", "--matching", "7731", "--dry-run");
  return found?.texts;
}

for (const [api, client] of Object.entries(CLIENTS)) {
  test(`${api}: an erased text is not stored again by its session, by a fork or after a restart`, async (t) => {
    const proxy = await RunningProxy.start(t);
    const agent = new Agent(proxy, client, "one").say("Open the gate.");
    await agent.step(calls("c1", "read", { path: "code" }), { text: source("a") + SECRET });
    await agent.step({ text: `It is ${SECRET}.` });
    await eventually(async () =>
      assert.equal((await proxy.kinds()).filter((it) => it === "exchange").length, 2),
    );
    await proxy.box.governor("forget", "--matching", SECRET);

    await agent.say("Again.").step(calls("c2", "read", { path: SECRET }), { text: SECRET + source("a") });
    const fork = Object.assign(new Agent(proxy, client, "two"), { history: structuredClone(agent.history) });
    await fork.step({ text: `Still ${SECRET}.` });
    await proxy.restart();
    assert.ok((await agent.finish()).result("c2").includes(SECRET + source("a")));
    await proxy.stop();
    assert.equal(await stored(proxy), 0);
    await proxy.box.governor("verify");

    await proxy.box.governor("forget", "--allow-again");
    await proxy.restart();
    await new Agent(proxy, client, "three").say(SECRET).finish();
    await proxy.stop();
    assert.notEqual(await stored(proxy), 0);
  });
}

test("a forgotten session's history is not recorded again with its next request", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy, CLIENTS.anthropic, "one");
  await agent.say(SECRET).finish();
  await proxy.restart();
  await proxy.box.governor("forget", "one");
  await agent.say("Go on.").finish();
  await proxy.stop();
  assert.equal(await stored(proxy), 0);
});

test("a forgotten conversation is not stored again by a later fork, or after --drop", async (t) => {
  for (const [flags, next] of [
    [[], "two"],
    [["--drop"], "one"],
  ] as const) {
    const proxy = await RunningProxy.start(t);
    const agent = new Agent(proxy, CLIENTS.anthropic, "one");
    await agent.say(SECRET).step(calls("c1", "read", { path: "code" }), { text: source("a") + SECRET });
    await agent.finish();
    await proxy.restart();
    await proxy.box.governor("forget", "one", ...flags);
    const copy = Object.assign(new Agent(proxy, CLIENTS.anthropic, next), { history: agent.history });
    await copy.say("A new prompt.").finish();
    await proxy.stop();
    assert.equal(await stored(proxy), 0);
    assert.match(await proxy.box.governor("search", "A new prompt"), /A new prompt/);
    await proxy.box.governor("verify");
  }
});

test("a text that only a streamed side reply holds, in pieces, is erased", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy, CLIENTS.anthropic, "one");
  await agent.say("Open the gate.").finish();
  agent.headers["x-governor-purpose"] = "compaction";
  await agent.say("Summarise.").step({ text: "7731" });
  await proxy.stop();
  assert.notEqual(await stored(proxy), 0);
  await proxy.box.governor("forget", "--matching", "7731");
  assert.equal(await stored(proxy), 0);
});

test("a side request of another conversation is in no bundle but its own, whichever comes first", async (t) => {
  const proxy = await RunningProxy.start(t);
  const count = (content: string) =>
    send(
      `${proxy.url}/v1/messages/count_tokens`,
      JSON.stringify({ model: "m", messages: [{ role: "user", content }] }),
    );
  await count("The first stranger.");
  await new Agent(proxy).readTwice();
  await count("The second stranger.");
  await proxy.stop();
  const sessions = await proxy.box.json<{ id: string; toolResults: number }>("sessions");
  const bundle = await proxy.box.governor("export", sessions.find((it) => it.toolResults > 0)?.id ?? "");
  assert.match(bundle, /Read it twice/);
  assert.doesNotMatch(bundle, /stranger/);
});
