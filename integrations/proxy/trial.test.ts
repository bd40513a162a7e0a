// `governor trial` and the holdout, with an agent of one's own.

import assert from "node:assert/strict";
import { once } from "node:events";
import { globSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { GOVERNOR, Sandbox } from "../harness/sandbox.ts";
import { Agent, CLIENTS } from "./agent.ts";
import { eventually, RunningProxy } from "./harness.ts";
import type { Json } from "./upstream/dialect.ts";
import { Upstream } from "./upstream/index.ts";

/** Asks once, and writes the reply to the file `answer`. */
const AGENT = `const messages = [{ role: "user", content: process.argv[2] ?? "Go." }];
const body = JSON.stringify({ model: "claude-sonnet-4-5", messages });
const reply = await fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", body });
(await import("node:fs")).writeFileSync("answer", (await reply.json()).content[0].text);`;

async function start(t: TestContext) {
  const [box, upstream] = [new Sandbox(t), await Upstream.start(t)];
  box.env.ANTHROPIC_BASE_URL = upstream.url;
  box.write("agent.mjs", AGENT);
  upstream.respond = (request) => ({ text: request.text("user"), promptTokens: 100_000 });
  const command = (...flags: string[]) => ["trial", "--json", ...flags, "--", process.execPath, "agent.mjs"];
  const trial = async (...flags: string[]) => {
    const { status, stdout, stderr } = await box.run(GOVERNOR, command(...flags));
    const rows = stdout.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
    return {
      status,
      stderr,
      rows,
      counts: rows.map(({ policy, passed, runs }) => `${policy} ${passed}/${runs}`),
    };
  };
  return { box, upstream, command, trial };
}

test("tasks run in turns, each with its check, and a link cannot reach the original", async (t) => {
  const { box, trial } = await start(t);
  box.write("kept", "mine");
  symlinkSync(join(box.project, "kept"), join(box.project, "answer"));
  box.write("tasks", '\ufeffSay rye.\r\n\r\n{"prompt": "Say oats.", "check": "grep -q barley answer"}\r\n');
  const { rows, counts, stderr } = await trial(
    "--runs",
    "1",
    "--tasks",
    "tasks",
    "--check",
    "grep -q rye answer",
  );
  assert.deepEqual(counts, ["off 1/2", "default 1/2"]);
  assert.deepEqual(stderr.match(/(?<=: )(off|default)/g), ["off", "default", "default", "off"]);
  assert.deepEqual([rows[0].requests, rows[0].usd, rows[1].differences.usd.interval], [2, 0.6006, null]);
  assert.equal(readFileSync(join(box.project, "kept"), "utf8"), "mine");
});

test("a trial stops at its limit on dollars or when interrupted, and goes on from there", async (t) => {
  const { box, upstream, command, trial } = await start(t);
  const flags = ["--runs", "3", "--check", "true"];
  const stopped = await trial(...flags, "--max-usd", "0.5");
  assert.deepEqual([stopped.status, stopped.counts], [1, ["off 1/1", "default 1/1"]]);

  const answer = upstream.respond;
  upstream.respond = () => new Promise(() => {});
  const child = box.spawn(GOVERNOR, command(...flags));
  await eventually(async () => assert.equal(upstream.requests.length, 3));
  child.kill("SIGINT");
  assert.deepEqual(await once(child, "exit"), [1, null]);

  upstream.respond = answer;
  assert.deepEqual((await trial(...flags)).counts, ["off 3/3", "default 3/3"]);
  assert.deepEqual((await trial("--runs", "2", "--check", "true")).counts, ["off 2/2", "default 2/2"]);
  assert.deepEqual((await trial(...flags)).counts, ["off 3/3", "default 3/3"]);
  assert.deepEqual((await trial(...flags, "--policy", "default,off")).counts, ["default 3/3", "off 3/3"]);
  assert.equal(upstream.requests.length, 7);
  await trial(...flags, "--policy", "off,default,lean");
  assert.equal(upstream.requests.length, 10);

  const logs = () => globSync(join(box.root, "trials/*/*.log"));
  assert.deepEqual(new Set(logs().map((log) => statSync(log).mode & 0o777)), new Set([0o600]));
  await box.governor("forget", "--before", "2999-01-01");
  assert.deepEqual(logs(), []);
});

test("a run fails at its time limit, and an agent that makes no request ends the trial", async (t) => {
  const { box, upstream, trial } = await start(t);
  upstream.respond = () => new Promise(() => {});
  assert.deepEqual((await trial("--runs", "1", "--check", "true", "--timeout", "1")).counts, [
    "off 0/1",
    "default 0/1",
  ]);
  box.write("agent.mjs", 'console.log("I have no key.")');
  const { status, stderr } = await trial("--check", "true");
  assert.equal(status, 2);
  assert.match(stderr, /made no request[\s\S]*I have no key/);
});

test("a holdout is only observed, also after a restart, and the audit compares it with the rest", async (t) => {
  const proxy = await RunningProxy.start(t, "[default]\nholdout = 0.4");
  const agents = Array.from({ length: 40 }, (_, n) => new Agent(proxy, CLIENTS.anthropic, `session-${n}`));
  const isShortened = () => /left out/.test(proxy.upstream.request(-1).text("result"));
  const shortened: boolean[] = [];
  for (const [n, agent] of agents.entries()) {
    agent.system = `You are agent ${n}, with a cache of your own.`;
    await agent.readTwice();
    await agent.finish();
    shortened.push(isShortened());
  }
  await proxy.restart();
  for (const [n, agent] of agents.entries()) {
    await agent.say("Go on.").finish();
    assert.equal(isShortened(), shortened[n]);
  }
  await proxy.stop();

  const [holdout, governed] = await proxy.box.json<Json>("audit", "--by", "policy");
  const count = shortened.filter(Boolean).length;
  assert.deepEqual([holdout.policy, holdout.sessions, governed.sessions], ["holdout", 40 - count, count]);
  assert.ok(governed.usdPerPrompt.difference.isClear && governed.usdPerPrompt.difference.change < 0);
  assert.equal(governed.requestsPerPrompt.difference.isClear, false);
  assert.match(await proxy.box.governor("audit", "--by", "policy"), /cost per prompt +-.*: lower/);
});
