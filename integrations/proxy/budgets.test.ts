// Budgets and the loop guard, with scripted clients and with each real host.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { GOVERNOR } from "../harness/sandbox.ts";
import { Agent, CLIENTS } from "./agent.ts";
import { assertExtends, calls, RunningProxy, send } from "./harness.ts";
import * as claudeCode from "./hosts/claude-code.ts";
import * as codex from "./hosts/codex.ts";
import { gemini } from "./hosts/gemini-cli.ts";
import { Run } from "./hosts/host.ts";
import { opencode } from "./hosts/opencode.ts";
import { event } from "./upstream/dialect.ts";
import { inOrder } from "./upstream/index.ts";

/** Each request of `spend` costs $0.10 at these prices. */
const PRICES =
  '\nprices."" = { usdPerMillion = 1, cacheRead = 1, cacheWrite = 1, output = 0 }\ncache = false\ncondense = false';
const DIME = { promptTokens: 100_000 };

const budget = (keys: string) => `[default]\nbudget = { ${keys} }${PRICES}`;

/** Makes requests until one is refused. It gives their number and the refusal. */
async function spend(proxy: RunningProxy, agent: Agent, most = 30): Promise<[number, string]> {
  proxy.upstream.respond = () => ({ ...DIME, text: "Done." });
  for (let made = 0; made < most; made++) {
    const { status, text, headers } = await agent.say(`Step ${made}.`).post();
    if (status === 200) continue;
    assert.deepEqual([status, headers["x-should-retry"]], [402, "false"], text);
    return [made, JSON.parse(text).error.message];
  }
  return [most, ""];
}

/** Runs the command that a refusal names. */
async function raise({ box }: Pick<Run, "box">, message: string): Promise<void> {
  const [, args = assert.fail(message)] = /`governor (on [^`]+)`/.exec(message) ?? [];
  await box.governor(...args.split(" "));
}

test("a session's budget covers its sub-agents and side requests, holds after a restart and while off, and is raised", async (t) => {
  const proxy = await RunningProxy.start(t, budget("sessionUsd = 0.5"));
  const client = (headers: object, tools = ["read"]) => {
    const agent = Object.assign(new Agent(proxy), { tools });
    Object.assign(agent.headers, { "x-claude-code-session-id": "s", ...headers });
    return agent;
  };
  const main = client({});
  await spend(proxy, main, 2);
  await spend(proxy, client({ "x-claude-code-agent-id": "h" }), 1);
  await spend(proxy, client({}, []), 1);
  await proxy.restart();
  assert.match(await proxy.box.governor("status", "s"), /\$0\.10 left/);
  await proxy.box.governor("off", "s");
  const [made, message] = await spend(proxy, main);
  assert.equal(made, 1);
  assert.match(
    message,
    /governor refused.*spent \$0\.50 of its budget of \$0\.50.*`governor on s --max-usd 1`/,
  );
  assert.equal((await spend(proxy, client({ "x-claude-code-agent-id": "other" })))[0], 0);
  assert.equal((await spend(proxy, client({}, [])))[0], 0);
  assert.equal((await send(`${main.url}/count_tokens`, main.body, main.headers)).status, 200);
  assert.match(await proxy.box.governor("status", "s"), /stopped: \$0\.50 of the session's budget/);

  await raise(proxy, message);
  assert.equal((await spend(proxy, main))[0], 5);
  assert.equal((await spend(proxy, new Agent(proxy, CLIENTS.chat, "another")))[0], 5);
  await proxy.stop();
  await proxy.box.assertReplays();
});

test("twenty sessions in two processes hold one day's budget, and a raise lets only one go on", async (t) => {
  const first = await RunningProxy.start(t, budget("dayUsd = 10"));
  const second = new RunningProxy(first.box, first.upstream);
  await second.restart();
  const agents = Array.from(
    { length: 20 },
    (_, n) => new Agent(n % 2 ? first : second, CLIENTS.responses, `s${n}`),
  );
  const ends = await Promise.all(agents.map((agent) => spend(first, agent, 200)));
  const made = first.upstream.requests.length;
  assert.ok(made >= 100 && made < 100 + 20, `${made} requests`);
  const [[, message] = [0, ""]] = ends;
  assert.match(message, /of today's budget of \$10\.00 is spent/);
  await raise(first, message);
  const later = await Promise.all(agents.slice(0, 2).map((agent) => spend(first, agent, 3)));
  assert.deepEqual(
    later.map(([made]) => made),
    [3, 0],
  );
  await Promise.all([first.stop(), second.stop()]);
  await first.box.assertReplays();
});

test("a locked journal lifts no budget, not even that of a session which it lacks", async (t) => {
  const proxy = await RunningProxy.start(t, budget("sessionUsd = 0.5"));
  const known = new Agent(proxy, CLIENTS.anthropic, "known");
  await spend(proxy, known, 2);
  await proxy.restart();
  const lock = new DatabaseSync(proxy.box.journal);
  lock.exec("BEGIN IMMEDIATE");
  assert.equal((await spend(proxy, known))[0], 3);
  await proxy.restart();
  assert.equal((await spend(proxy, new Agent(proxy, CLIENTS.anthropic, "new")))[0], 5);
  lock.close();
  assert.equal((await spend(proxy, known))[0], 0);
});

test("during a lock, each session pays for its own requests, at the policy's prices", async (t) => {
  const proxy = await RunningProxy.start(t, budget("sessionUsd = 0.5"));
  const [first, second] = ["first", "second"].map((name) => new Agent(proxy, CLIENTS.anthropic, name));
  assert.ok(first && second);
  await spend(proxy, first, 2);
  await proxy.restart();
  const lock = new DatabaseSync(proxy.box.journal);
  lock.exec("BEGIN IMMEDIATE");
  await spend(proxy, second, 4);
  assert.equal((await spend(proxy, first, 1))[0], 1);
  await proxy.stop();
  lock.close();
  await proxy.restart();
  assert.deepEqual([(await spend(proxy, first))[0], (await spend(proxy, second))[0]], [2, 1]);
});

test("naming another policy keeps the project's budget, and a batch is refused", async (t) => {
  const proxy = await RunningProxy.start(t, "[default]\nbudget.dayUsd = 0.5", "--policy", "off");
  const agent = new Agent(proxy);
  assert.match((await spend(proxy, agent))[1], /today's budget of \$0\.50/);
  assert.equal((await send(`${agent.url}/batches`, "{}", agent.headers)).status, 402);
});

test("a reply that breaks off counts by what has come of it", async (t) => {
  const proxy = await RunningProxy.start(t, "[default]\nbudget.sessionUsd = 1");
  proxy.upstream.answer = async (_request, _body, response) => {
    const start = { type: "message_start", message: { usage: { input_tokens: 9, output_tokens: 1 } } };
    const block = {
      type: "content_block_start",
      index: 0,
      content_block: { type: "text", text: "word ".repeat(40_000) },
    };
    response.end(event(start) + event(block));
  };
  const agent = Object.assign(new Agent(proxy, CLIENTS.anthropic, "cut"), { model: "claude-sonnet-4-6" }).say(
    "Go.",
  );
  const statuses = [];
  for (let n = 0; n < 3; n++) {
    statuses.push((await send(agent.url, agent.body, agent.headers)).status);
    await proxy.restart();
  }
  assert.deepEqual(statuses, [200, 200, 402]);
});

test("neither a model without a price nor a reply without usage is free", async (t) => {
  const proxy = await RunningProxy.start(t, "[default]\nbudget.sessionUsd = 0.01");
  const unknown = Object.assign(new Agent(proxy, CLIENTS.chat, "unknown"), { model: "made-up-9" });
  const [made, message] = await spend(proxy, unknown);
  assert.deepEqual([made, /made-up-9 has no price.*models\.toml/.test(message)], [0, true]);

  proxy.upstream.answer = async (_request, _body, response) =>
    void response.end(JSON.stringify({ choices: [{ message: { role: "assistant", content: "Done." } }] }));
  const silent = Object.assign(new Agent(proxy, CLIENTS.chat, "silent"), { model: "gpt-5", stream: false });
  assert.equal((await spend(proxy, silent.say("word ".repeat(2_500))))[0], 3);
});

test("a share of a subscription stops a session until its limit is reset", async (t) => {
  const proxy = await RunningProxy.start(t, budget("limitShare = 0.8"));
  const statusAfter = async (session: string, used: number, resetsIn: number) => {
    const headers = {
      "anthropic-ratelimit-unified-7d-utilization": String(used),
      "anthropic-ratelimit-unified-7d-reset": String(Math.round(Date.now() / 1000) + resetsIn),
    };
    const agent = new Agent(proxy, CLIENTS.anthropic, session).say("Go.");
    await agent.step({ text: "Done.", headers });
    await proxy.restart();
    return (await spend(proxy, agent, 1))[1];
  };
  assert.equal(await statusAfter("below", 0.79, 600), "");
  assert.match(
    await statusAfter("above", 0.81, 600),
    /81% of the subscription's limit is used, and the budget is 80%/,
  );
  assert.equal(await statusAfter("reset", 0.81, -5), "");
});

test("all conversations of one command share its --max-usd, and a command that cannot keep it is not started", async (t) => {
  const { box, upstream } = await RunningProxy.start(t, `[default]${PRICES}`);
  box.env.ANTHROPIC_BASE_URL = upstream.url;
  upstream.respond = () => ({ ...DIME, text: "Done." });
  const body =
    '{"model":"claude-sonnet-4-6","max_tokens":9,"messages":[{"role":"user","content":"Number \'$n\'."}]}';
  const script = `for n in 1 2 3 4 5 6; do curl -s -o /dev/null -w '%{http_code} ' $ANTHROPIC_BASE_URL/v1/messages -d '${body}'; sleep 0.1; done`;
  const { stdout, stderr } = await box.run(GOVERNOR, ["run", "--max-usd", "$0.30", "--", "sh", "-c", script]);
  assert.equal(stdout, "200 200 200 402 402 402 ", stderr);
  const alone = await box.run(GOVERNOR, ["run", "--max-usd", "1", "--", "pi"]);
  assert.deepEqual([alone.status, /its budget could not be kept/.test(alone.stderr)], [2, true]);
});

test("sessions that have shared a budget still share it when they are resumed in another order", async (t) => {
  const { box, upstream } = await RunningProxy.start(t, `[default]${PRICES}`);
  box.env.ANTHROPIC_BASE_URL = upstream.url;
  upstream.respond = () => ({ ...DIME, text: "Done." });
  const body = '{"model":"claude-sonnet-4-6","max_tokens":9,"messages":[{"role":"user","content":"Go."}]}';
  const statuses = async (sessions: string) => {
    const script = `for s in ${sessions}; do curl -s -o /dev/null -w '%{http_code} ' -H "x-governor-session: $s" $ANTHROPIC_BASE_URL/v1/messages -d '${body}'; sleep 0.1; done`;
    return (await box.run(GOVERNOR, ["run", "--max-usd", "0.3", "--", "sh", "-c", script])).stdout;
  };
  assert.deepEqual([await statuses("a b"), await statuses("b a b")], ["200 200 ", "200 402 402 "]);
  assert.equal(await statuses("c a"), "200 402 ");
  await box.governor("on", "b", "--max-usd", "5");
  assert.equal(await statuses("a b"), "200 200 ");
});

test("a raise reaches a conversation that names no session, and whose first prompt was refused", async (t) => {
  const { box, upstream } = await RunningProxy.start(t, budget("dayUsd = 0"));
  box.env.ANTHROPIC_BASE_URL = upstream.url;
  const post = (text: string) =>
    `curl -s $ANTHROPIC_BASE_URL/v1/messages -d '{"model":"claude-sonnet-4-6","max_tokens":9,"messages":[{"role":"user","content":"${text}"}]}'`;
  const script = `'${GOVERNOR}' $(${post("Go.")} | grep -o 'on proxy[^\`]*') && ${post("Go.")}`;
  assert.match((await box.run(GOVERNOR, ["run", "--", "sh", "-c", script])).stdout, /Done\./);
});

test("loops = stop refuses an agent of any kind, until a new prompt or `governor on`", async (t) => {
  const proxy = await RunningProxy.start(t, budget('loops = "stop"'));
  const agent = new Agent(proxy, CLIENTS.anthropic, "s").say("Go.");
  let made = 0;
  const loop = async () => {
    for (let round = 0; round < 5; round++)
      await agent.step(calls(`c${made++}`, "read", { path: "a" }), { text: "same" });
    const { status, text } = await agent.post();
    assert.equal(status, 402);
    return text;
  };
  await raise(proxy, await loop());
  await loop();
  agent.say("Try again.");
  await agent.finish();
  await proxy.stop();
  await proxy.box.assertReplays();
});

for (const host of [claudeCode.withModel("claude-opus-5-5"), codex.codeMode, gemini, opencode]) {
  test(`${host.name}: it is warned once, stops at its budget with the message, and goes on after a raise`, async (t) => {
    const run = await Run.start(t, host, `[default]\nevict = false${PRICES}`);
    const { upstream, box } = run;
    let step = 0;
    upstream.respond = () => ({ ...host.shell(`c${++step}`, `echo ${step}`), ...DIME });
    const flags = ["--max-usd", "0.95"];
    const stopped = await box.run(GOVERNOR, ["run", ...flags, "--", ...host.command("Work.", false)]);
    const byHost = (stopped.stdout + stopped.stderr).replace(
      /^(governor: |The governor refused.*\n(?=governor: )).*/gm,
      "",
    );
    assert.match(byHost, /The governor refused this request/);
    assert.equal(upstream.requests.length, 10);
    const last = upstream.request(-1);
    assert.equal(last.text("user", "result").match(/budget for this session is nearly spent/g)?.length, 1);
    assert.doesNotMatch(upstream.request(6).raw, /nearly spent/);
    assert.ok((await run.kinds()).filter((kind) => kind === "refused").length <= 2);

    assert.match(await box.governor("show", "last"), /stopped by the governor/);

    await raise(run, stopped.stderr);
    upstream.respond = inOrder({ text: "Done." });
    await run.prompt("Go on.", true, ...flags);
    // Gemini CLI does not keep signatures over a resume.
    if (host !== gemini) assertExtends(last, upstream.request(-1));
    assert.match(await box.governor("status"), /\$0\.9\d left/);
    await box.assertReplays();

    const replayed = await box.run(GOVERNOR, [
      "run",
      "--yes",
      "--replay",
      "last",
      "--",
      ...host.command("Work.", false),
    ]);
    assert.match(replayed.stderr, /governor: \d+ requests as recorded(?!, \d+ different)/);
  });

  test(`${host.name}: a failing call that is repeated gets one note, and a test after an edit gets none`, async (t) => {
    const run = await Run.start(t, host);
    const { upstream } = run;
    const failing = "sh -c 'echo error: no such target; exit 2'";
    const mended = [1, 2, 3, 4].flatMap((n) => [
      host.shell(`t${n}`, failing),
      host.shell(`e${n}`, `echo ${n} > a.rs`),
    ]);
    upstream.respond = inOrder(
      ...mended,
      ...[1, 2, 3].map((n) =>
        host.shell(`v${n}`, `test ${n} = 0 || sh -c 'echo error: wrong version; exit 2'`),
      ),
      ...[1, 2, 3].flatMap((n) => [host.shell(`h${n}`, "cat ready.txt"), host.shell(`s${n}`, "sleep 0.1")]),
      host.shell("e5", "echo 5 > a.rs"),
      ...Array.from({ length: 11 }, (_, n) => host.shell(`c${n}`, failing)),
    );
    await run.prompt("Build.");
    assert.doesNotMatch(upstream.request(20).raw, /of your calls/);
    const notes = upstream
      .request(-1)
      .text("user", "result")
      .match(/\[governor\] \d of your calls.*/g);
    assert.equal(notes?.length, 1);
    assert.match(notes?.[0] ?? "", /no such target/);
    assert.match(await run.box.governor("status"), /1 loop pointed out/);
    await run.box.assertReplays();
  });
}
