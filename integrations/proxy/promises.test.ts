// What the proxy promises. docs/proxy.md lists the same seven.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { Agent, CLIENTS } from "./agent.ts";
import {
  assertExtends,
  CONDENSE_EAGERLY,
  calls,
  EVICT_EAGERLY,
  eventually,
  open,
  RunningProxy,
  send,
  source,
} from "./harness.ts";
import { inOrder, listen } from "./upstream/index.ts";

/** The same request with odd spacing, escapes, numbers and fields. */
const oddlySpelt = (body: string) =>
  body
    .replace("{", '{ "zebra" : [1.50, 1e3, 12345678901234567890123],\n\t"\\u0061": "\\/\\ud83d", ')
    .replaceAll('"role":', '"role" : ');

test("1: a request with nothing to change passes byte for byte, and an edit changes nothing else", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy, CLIENTS.anthropic, "s");
  await agent.say("Read.").read("c1", "a");
  const headers = { ...agent.headers, "anthropic-beta": "x,y", "x-unknown": "1" };
  await send(`${agent.url}?beta=true`, oddlySpelt(agent.body), headers);
  const { raw, url, headers: got } = proxy.upstream.request(-1);
  assert.deepEqual(
    [raw, url, got["anthropic-beta"], got["x-unknown"]],
    [oddlySpelt(agent.body), "/v1/messages?beta=true", "x,y", "1"],
  );

  await agent.read("c2", "a");
  const body = oddlySpelt(agent.body);
  await send(agent.url, body, agent.headers);
  const [seen, whole] = [proxy.upstream.request(-1), JSON.stringify(source("a"))];
  const at = body.lastIndexOf(whole);
  assert.equal(
    seen.raw,
    body.slice(0, at) + JSON.stringify(seen.result("c2")) + body.slice(at + whole.length),
  );
  assert.notEqual(seen.raw, body);
});

test("1 and 7: replies, errors and usage pass unchanged, and stream as they come", async (t) => {
  const second = Promise.withResolvers<void>();
  const parts = [
    'event: ping\r\ndata: {"type": "ping"}\r\n\r\n',
    'data: {"usage": {"input_tokens": 1.0e3}}\n\n',
  ];
  const server = createServer(async (request, response) => {
    await buffer(request);
    if (request.url?.includes("fail")) {
      response.writeHead(429, {
        "retry-after": "7",
        "x-should-retry": "true",
        "anthropic-ratelimit-unified-status": "rejected",
      });
      return void response.end("{ not even JSON");
    }
    response.writeHead(200, { "content-type": "text/event-stream" }).write(parts[0]);
    await second.promise;
    response.end(parts[1]);
  });
  const proxy = await RunningProxy.start(
    t,
    "",
    "--upstream",
    `up=http://127.0.0.1:${await listen(t, server)}`,
  );
  const agent = new Agent(proxy).say("Hello.");
  const chunks = (await open(agent.url, agent.body))[Symbol.asyncIterator]();
  assert.equal(String((await chunks.next()).value), parts[0]);
  second.resolve();
  assert.equal(String((await chunks.next()).value), parts[1]);

  const { status, headers, text } = await send(`${agent.url}?fail`, agent.body);
  assert.deepEqual(
    [
      status,
      headers["retry-after"],
      headers["x-should-retry"],
      headers["anthropic-ratelimit-unified-status"],
      text,
    ],
    [429, "7", "true", "rejected", "{ not even JSON"],
  );
});

for (const session of ["named", undefined]) {
  test(`2: the prefix holds across a retry and a killed proxy, with its note (${session ?? "unnamed"})`, async (t) => {
    const proxy = await RunningProxy.start(t, "[default]\ncontextWindow = 2000\ncondense = false");
    const agent = new Agent(proxy, CLIENTS.anthropic, session);
    await agent.readTwice();
    agent.say(source("pasted"));
    proxy.upstream.respond = () => ({ status: 529 });
    await agent.post();
    const failed = proxy.upstream.request(-1);
    assert.match(failed.text("result", "user"), /left out[\s\S]*Write a checkpoint/);
    assert.equal((await agent.read("c3", "b")).raw, failed.raw);

    await proxy.stop("SIGKILL");
    await proxy.restart();
    const resumed = await agent.finish();
    assertExtends(failed, resumed);
    assert.equal(
      resumed.usage?.read,
      proxy.upstream.request(-2).usage?.stored + proxy.upstream.request(-2).usage?.read,
    );
    assert.equal(resumed.body.messages.at(-1).content.at(-1).cache_control.type, "ephemeral");
    assert.equal((await proxy.box.json("sessions")).length, 1);
  });
}

test("3: under signed reasoning nothing is evicted, and a condensing removes all earlier reasoning", async (t) => {
  const proxy = await RunningProxy.start(
    t,
    CONDENSE_EAGERLY.replace("evict = false", EVICT_EAGERLY.split("\n")[2] ?? ""),
  );
  const agent = Object.assign(new Agent(proxy), { model: "claude-opus-5-5" }).say("Read four.");
  for (const name of "abcd") await agent.read(name, name);
  assert.equal((await agent.finish()).raw, agent.sent);
  const condensed = await agent.say("Go on.").read("e", "e");
  assert.match(condensed.text("user"), /was condensed[\s\S]*Read four\./);
  assert.equal(condensed.text("reasoning"), "");
  const next = await agent.finish();
  assertExtends(condensed, next);
  assert.notEqual(next.text("reasoning"), "");
  assert.deepEqual(proxy.upstream.refusals, []);

  // The upstream does refuse an edit before signed reasoning.
  const forged = next.raw.replace("Go on.", "Go on!");
  assert.match(
    (await send(`${proxy.upstream.url}/v1/messages`, forged)).text,
    /bound to a different conversation/,
  );
});

test("3: nothing leaves the context of a model that has no way to recall it", async (t) => {
  for (const [tools, evicts] of [
    [["read"], false],
    [["read", "mcp__notes__recall"], false],
    [["read", "mcp__governor__recall"], true],
  ] as const) {
    const proxy = await RunningProxy.start(t, EVICT_EAGERLY);
    const agent = Object.assign(new Agent(proxy, CLIENTS.chat), { tools }).say("Read four.");
    for (const name of "abcd") await agent.read(name, name);
    assert.equal((await agent.finish()).result("a").startsWith("[evicted"), evicts);
  }
});

test("4: a body that cannot be read is forwarded untouched, and noted", async (t) => {
  const got: Buffer[] = [];
  const server = createServer(async (request, response) => {
    got.push(await buffer(request));
    response.end("fine");
  });
  const proxy = await RunningProxy.start(
    t,
    "",
    "--upstream",
    `up=http://127.0.0.1:${await listen(t, server)}`,
  );
  const deep = `{"messages":[{"role":"user","content":[{"a":${"[".repeat(100_000)}${"]".repeat(100_000)}}]}]}`;
  const bodies = [
    "",
    "{",
    "[]",
    '{"messages": 5}',
    '{"messages":[{"role":"user","content":[7]}]}',
    deep,
    "\ufeff{}",
  ];
  const all = [
    ...bodies.map((body) => Buffer.from(body)),
    Buffer.from([0xff, 0]),
    Buffer.alloc((64 << 20) + 1, "x"),
  ];
  for (const body of all) assert.equal((await send(`${proxy.url}/v1/messages`, body)).text, "fine");
  assert.ok(got.length === all.length && got.every((body, index) => body.equals(all[index] as Buffer)));
  await proxy.stop();
  assert.match(
    proxy.stderr,
    /forwarded ungoverned, because it is not valid JSON[\s\S]*because it is too large/,
  );
  // Nothing shows that two of them belong to one conversation, so each has a session of its own.
  const purposes = [];
  for (const { id } of await proxy.box.json<{ id: string }>("sessions"))
    purposes.push((await proxy.box.json<{ purpose: string }>("request", id)).map(({ purpose }) => purpose));
  assert.deepEqual(
    purposes,
    all.map(() => ["ungoverned"]),
  );
});

test("4: while the journal is locked, requests go on with what was decided, and are recorded later", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy, CLIENTS.anthropic, "s");
  await agent.readTwice();
  const before = await agent.read("c3", "a");
  await proxy.restart();
  const database = new DatabaseSync(proxy.box.journal, { timeout: 5000 });
  database.exec("BEGIN IMMEDIATE");
  const during = await agent.read("c4", "b");
  assertExtends(before, during);
  assert.deepEqual([during.result("c2") === source("a"), during.result("c3") === source("a")], [false, true]);
  database.close();
  await proxy.restart();
  assertExtends(during, await agent.finish());
  await proxy.stop();
  assert.match(proxy.stderr, /the journal is locked/);
  assert.equal((await proxy.box.json("request", "s")).length, 5);
  await proxy.box.assertReplays();
});

test("4: a rejected edit is withdrawn once and for good, and nothing else is retried", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy, CLIENTS.responses, "s");
  await agent.readTwice();
  proxy.upstream.respond = inOrder(
    { status: 500 },
    { status: 400, text: "prompt is too long" },
    { status: 400 },
  );
  assert.deepEqual(
    [(await agent.post()).status, (await agent.post()).status, (await agent.post()).status],
    [500, 400, 200],
  );
  assert.deepEqual(
    proxy.upstream.requests.slice(2).map(({ raw }) => raw === agent.sent),
    [false, false, false, true],
  );

  await proxy.restart();
  await agent.read("c3", "a");
  assert.equal((await agent.finish()).raw, agent.sent);
  proxy.upstream.respond = () => ({ status: 400 });
  const count = proxy.upstream.requests.length;
  await agent.say("Again.").post();
  assert.equal(proxy.upstream.requests.length, count + 1);
  assert.ok((await proxy.kinds()).includes("withdrawn"));
  await proxy.box.assertReplays();
});

test("4: a client that hangs up ends the upstream call, and the reply is journaled as cut", async (t) => {
  const closed = Promise.withResolvers<void>();
  const server = createServer((_, response) => {
    const message = { id: "m", content: [], usage: { input_tokens: 77 } };
    response
      .on("close", closed.resolve)
      .write(`data: ${JSON.stringify({ type: "message_start", message })}\n\n`);
  });
  const proxy = await RunningProxy.start(
    t,
    "",
    "--upstream",
    `up=http://127.0.0.1:${await listen(t, server)}`,
  );
  const agent = new Agent(proxy).say("Hello.");
  const response = await open(agent.url, agent.body);
  await once(response, "data");
  response.destroy();
  await closed.promise;
  const [exchange] = await eventually(() => proxy.box.json("request", "last"));
  const [session] = await proxy.box.json<{ usage: { input: number } }>("sessions");
  assert.deepEqual([exchange?.cut, session?.usage.input], [true, 77]);
});

test("5: no credential reaches the journal, a bundle, a log or an error, and no redirect is followed", async (t) => {
  const secret = (place: string) => `sk-made-up-${place}-0123456789`;
  const proxy = await RunningProxy.start(t);
  const withLogin = proxy.upstream.url.replace("//", `//user:${secret("url")}@`);
  await proxy.restart(
    "--upstream",
    `up=${withLogin}`,
    "--upstream",
    `down=http://user:${secret("url")}@127.0.0.1:1/?key=${secret("base")}`,
  );
  const agent = new Agent(proxy, CLIENTS.gemini, "s").say("Hello.");
  const headers = {
    ...agent.headers,
    authorization: `Bearer ${secret("bearer")}`,
    "x-api-key": secret("key"),
    cookie: `id=${secret("cookie")}`,
  };
  const url = `${agent.url}&key=${secret("query")}`;
  const quoting = {
    status: 401,
    text: `Bad key: ${secret("bearer")} ${secret("query")}`,
    headers: { "set-cookie": secret("new") },
  };
  proxy.upstream.respond = inOrder(quoting, {
    status: 307,
    headers: { location: `${proxy.upstream.url}/v1/messages` },
  });
  assert.ok((await send(url, agent.body, headers)).text.includes(secret("bearer")));
  const { headers: got, url: gotUrl } = proxy.upstream.request(0);
  assert.deepEqual(
    [got.authorization, got["x-api-key"], gotUrl.endsWith(secret("query"))],
    [headers.authorization, secret("key"), true],
  );
  assert.equal((await send(url, agent.body, headers)).status, 307);
  assert.equal(proxy.upstream.requests.length + proxy.upstream.refusals.length, 2);
  const failure = await send(url.replace("/up/", "/down/"), agent.body, headers);
  await send(url, "{", headers);
  await proxy.stop();

  const files = readdirSync(proxy.box.root).filter((name) => name.startsWith("journal.db"));
  const bundle = await proxy.box.governor("export", "s");
  assert.match(bundle, /Bad key: \[credential\]/);
  for (const text of [
    bundle,
    proxy.stderr,
    failure.text,
    ...files.map((name) => readFileSync(join(proxy.box.root, name), "latin1")),
  ]) {
    assert.doesNotMatch(text, /sk-made-up/);
  }
});

test("6: it listens on loopback only, refuses web pages, and goes only where it was told", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy).say("Hello.");
  const port = Number(new URL(proxy.origin).port).toString(16).toUpperCase().padStart(4, "0");
  assert.match(readFileSync("/proc/net/tcp", "utf8"), new RegExp(`0100007F:${port} 00000000:0000 0A`));
  for (const headers of [
    { host: "rebound.example" },
    { host: "127.0.0.1.example:1" },
    { origin: proxy.origin },
    { origin: "null" },
  ]) {
    assert.equal((await send(agent.url, agent.body, headers)).status, 403);
  }
  for (const path of [
    "/",
    "/journal.db",
    `/${proxy.upstream.url}/v1/messages`,
    `//${new URL(proxy.upstream.url).host}/v1/messages`,
  ]) {
    assert.equal((await send(proxy.origin + path, agent.body)).status, 404);
  }
  assert.deepEqual(proxy.upstream.requests, []);
});

test("7: the client gets the usage of the shortened request, as the provider reported it", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = Object.assign(new Agent(proxy), { stream: false });
  await agent.readTwice();
  proxy.upstream.respond = () => calls("c3", "read", {});
  const { text } = await agent.post();
  assert.notEqual(proxy.upstream.request(-1).raw, agent.sent);
  assert.equal(text, JSON.stringify(proxy.upstream.request(-1).answered));
});
