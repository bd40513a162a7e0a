// Reading what the proxy recorded, and answering an agent from it.

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { GOVERNOR, PYTHON, REPOSITORY, Sandbox } from "../harness/sandbox.ts";
import { Agent, CLIENTS } from "./agent.ts";
import { assertExtends, calls, RunningProxy, source } from "./harness.ts";
import { inOrder, Upstream } from "./upstream/index.ts";

/** The fenced blocks of docs/replay.md that are in this language. */
function blocks(language: string): string[] {
  const page = readFileSync(join(REPOSITORY, "docs/replay.md"), "utf8");
  return [...page.matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, "g"))].map(
    ([, block]) => block ?? "",
  );
}

test("the example agent is recorded, replays without the upstream, and fails after a word changes", async (t) => {
  const [box, upstream] = [new Sandbox(t), await Upstream.start(t)];
  Object.assign(box.env, {
    ANTHROPIC_BASE_URL: upstream.url,
    PATH: `${dirname(GOVERNOR)}:${dirname(PYTHON)}:/usr/bin:/bin`,
  });
  box.write("agent.py", readFileSync(join(REPOSITORY, "examples/agent.py"), "utf8"));
  box.write("notes.txt", source("notes"));
  const read = (id: string) => ({ calls: [{ id, name: "read", input: { path: "notes.txt" } }] });
  upstream.respond = inOrder(read("c1"), read("c2"), { text: "It holds made-up lines." });
  const [compare = ""] = blocks("sh");
  const record = `governor run -- python agent.py "What is in it?"; governor export last --output recorded.jsonl`;
  const replay = `governor run --replay recorded.jsonl --yes -- python agent.py "What is in it?"`;
  const change = `sed -i s/careful/quick/ agent.py; ${replay}`;
  const shell = (script: string) => box.run("sh", ["-ec", script]);
  assert.equal((await shell(record)).stdout, "It holds made-up lines.\n");

  upstream.respond = (request) => ({ text: request.result("c2").includes("left out") ? "Short." : "Long." });
  const compared = await shell(compare);
  assert.match(compared.stdout, /^<.*Short\.[\s\S]*^>.*Long\./m, compared.stderr);

  const requests = upstream.requests.length;
  delete box.env.ANTHROPIC_API_KEY;
  rmSync(box.journal);
  const passed = await shell(replay);
  assert.deepEqual([passed.status, passed.stdout], [0, "It holds made-up lines.\n"]);
  const failed = await shell(change);
  assert.equal(failed.status, 1);
  assert.match(failed.stderr, /system block 1 changed\n- You are a careful.*\n\+ You are a quick/);
  assert.match(failed.stderr, /BadRequestError[\s\S]*0 requests as recorded, 1 different, 2 never came/);
  assert.equal(upstream.requests.length, requests);
});

test("a replay gives the same bytes and errors, to parallel sessions in any order", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agents = ["main", "helper"].map((agent) => {
    const client = new Agent(proxy).say(`You are the ${agent}.`);
    Object.assign(
      client.headers,
      { "x-claude-code-session-id": "s" },
      agent === "helper" && { "x-claude-code-agent-id": "h" },
    );
    return client;
  });
  const ask = async (index: number) => {
    const { status, headers, text } = await (agents[index] as Agent).post();
    return [status, headers["content-type"], headers["retry-after"], text];
  };
  proxy.upstream.respond = inOrder(
    { status: 429, headers: { "retry-after": "3" } },
    { text: "For main." },
    { text: "For the helper." },
  );
  const [limited, main, helper] = [await ask(0), await ask(0), await ask(1)];
  await proxy.restart("--replay", "s");
  assert.deepEqual([await ask(1), await ask(0), await ask(0)], [helper, limited, main]);
  assert.equal(await proxy.stop(), 0);
  assert.equal(proxy.upstream.requests.length, 3);
});

test("a replay fails on a difference or a missing request, unless that is ignored or the replay is loose", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = (date: string) =>
    Object.assign(new Agent(proxy, CLIENTS.chat, "s"), { system: `Today is ${date}.` }).say("Hello.");
  await agent("2026-01-01").finish();
  const replay = async (client: Agent | undefined, ...flags: string[]) => {
    await proxy.restart("--replay", "s", ...flags);
    const reply = await client?.post();
    return [reply?.status, reply?.headers["x-should-retry"], await proxy.stop()];
  };
  assert.deepEqual(await replay(agent("2026-02-02")), [400, "false", 1]);
  assert.deepEqual(await replay(agent("2026-02-02"), "--ignore", "\\d{4}-\\d\\d-\\d\\d"), [
    200,
    undefined,
    0,
  ]);
  assert.deepEqual(await replay(agent("2026-02-02"), "--loose"), [200, undefined, 0]);
  assert.deepEqual(await replay(Object.assign(agent("2026-01-01"), { stream: false })), [400, "false", 1]);
  assert.deepEqual(await replay(undefined), [undefined, undefined, 1]);
  assert.match(proxy.stderr, /system block 1 changed\n- Today is 2026-01-01.\n\+ Today is 2026-02-02./);
  assert.match(
    proxy.stderr,
    /the field `stream` changed[\s\S]*1 never came \(the first is request 1 of session s\)/,
  );
});

test("a difference is reported once, and --recorded-results passes over what the tools print", async (t) => {
  const proxy = await RunningProxy.start(t);
  const job = async (first: string) => {
    const agent = new Agent(proxy, CLIENTS.anthropic, "s").say("Read.");
    agent.replayed = [...proxy.upstream.requests];
    for (const [index, text] of [first, "two", "three", "four"].entries()) {
      await agent.step(calls(`c${index}`, "read", { index }), { text });
    }
    await agent.finish();
    return proxy.stop();
  };
  await job("one");
  await proxy.restart("--replay", "s", "--loose");
  assert.equal(await job("another"), 0);
  assert.deepEqual(proxy.stderr.match(/request \d+ of session s differs/g), [
    "request 2 of session s differs",
  ]);
  assert.match(proxy.stderr, /4 requests as recorded, 1 different\n/);
  await proxy.restart("--replay", "s", "--recorded-results");
  assert.equal(await job("another"), 0);
  assert.match(proxy.stderr, /5 requests as recorded\n/);
});

for (const [name, client] of Object.entries(CLIENTS)) {
  test(`${name}: a second try has the recorded results, and its hint also with the governor off`, async (t) => {
    const proxy = await RunningProxy.start(t);
    const { upstream } = proxy;
    const job = async (session: string, run: string) => {
      const agent = new Agent(proxy, client, session).say("Read.");
      agent.replayed = upstream.requests.slice(0, 2);
      for (const call of ["c1", "c2", "c3"])
        await agent.step(calls(call, "read", { call }), { text: `${call} ${run}` });
      await agent.finish();
      assert.equal(await proxy.stop(), 0, proxy.stderr);
      return upstream.request(-1);
    };
    await job("s", "then");
    const retry = [
      "--upstream",
      `up=${upstream.url}`,
      "--replay",
      "s",
      "--until",
      "2",
      "--note",
      "Be brief.",
    ];
    await proxy.restart(...retry, "--policy", "off");
    const last = await job("again", "now");
    assert.deepEqual(last.text("result").split("\n"), ["c1 then", "c2 now", "c3 now"]);
    assertExtends(upstream.request(1), upstream.request(4));
    assertExtends(upstream.request(4), last);
    assert.deepEqual([upstream.requests.length, last.text("user").match(/Be brief/g)?.length], [6, 1]);

    await proxy.restart(...retry, "--recorded-results");
    assert.deepEqual((await job("third", "now")).text("result").split("\n"), [
      "c1 then",
      "c2 then",
      "c3 now",
    ]);
    assert.deepEqual(upstream.refusals, []);
    await proxy.box.assertReplays();
  });
}

test("--diff names the first difference and its cost, and the audit gives the same cause", async (t) => {
  const proxy = await RunningProxy.start(t, "[default]\nevict = false");
  const agent = new Agent(proxy, CLIENTS.anthropic, "s").say(source("task", 400));
  const changes: [change: () => unknown, words: RegExp][] = [
    [() => {}, /only adds/],
    [() => agent.tools.push("write"), /the tool `write` was added/],
    [() => agent.tools.reverse(), /the tools were reordered/],
    [
      () => Object.assign(agent, { system: "It is 12:01." }),
      /system block 1 changed\n- You are a made-up agent.\n\+ It is 12:01./,
    ],
    [
      () => Object.assign(agent.history[0].content[0], { text: `Now: ${source("task", 400)}` }),
      /message 1 \(user\) changed/,
    ],
  ];
  await agent.read("c", "first");
  for (const [index, [change]] of changes.entries()) {
    change();
    await agent.step(calls(`c${index}`, "read", { index }));
  }
  await proxy.stop();
  for (const [index, [, words]] of changes.entries()) {
    assert.match(await proxy.box.governor("request", "s", String(index + 2), "--diff"), words);
  }
  const [earlier, later] = [proxy.upstream.request(1).usage, proxy.upstream.request(2).usage];
  const [diff] = await proxy.box.json("request", "s", "3", "--diff");
  assert.equal(diff?.tokens, (earlier?.read ?? 0) + (earlier?.written ?? 0) - (later?.read ?? 0));
  const causes = (await proxy.box.governor("audit", "s", "--json")).match(/"cause":"\w+"/g)?.sort();
  assert.deepEqual(
    [...new Set(causes)],
    ['"cause":"messages_changed"', '"cause":"system_changed"', '"cause":"tools_changed"'],
  );
});

test("--policy gives what another policy would have sent", async (t) => {
  const proxy = await RunningProxy.start(t, "", "--shadow");
  const agent = new Agent(proxy, CLIENTS.gemini, "s");
  await agent.readTwice();
  await agent.finish();
  await proxy.restart();
  const governed = new Agent(proxy, CLIENTS.gemini, "governed");
  await governed.readTwice();
  const { raw } = await governed.finish();
  await proxy.stop();
  assert.notEqual(raw, agent.sent);
  assert.equal(await proxy.box.governor("request", "s", "3", "--policy", "default"), raw);
  assert.equal(await proxy.box.governor("request", "governed", "3", "--policy", "off"), governed.sent);
});
