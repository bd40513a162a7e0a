// The files that real hosts write, read back by `governor audit` and held against what the upstream billed.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { GOVERNOR } from "../harness/sandbox.ts";
import { Agent, CLIENTS } from "./agent.ts";
import { calls, RunningProxy, source } from "./harness.ts";
import { gemini } from "./hosts/gemini-cli.ts";
import { assertWhole, Run } from "./hosts/host.ts";
import { opencode } from "./hosts/opencode.ts";
import { cline, copilot, kilo, qwen } from "./hosts/read-only.ts";
import { inOrder, type Seen } from "./upstream/index.ts";

interface Row {
  requests: number;
  usage: { input: number; output: number; cacheRead: number; cacheWrite: number };
}

const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);

/** The requests of a report, with their prompt, cached and output tokens. */
function reported(rows: Row[]): number[] {
  return [
    rows.map(({ requests }) => requests),
    rows.map(({ usage }) => usage.input + usage.cacheRead + usage.cacheWrite),
    rows.map(({ usage }) => usage.cacheRead),
    rows.map(({ usage }) => usage.output),
  ].map(sum);
}

/** The same figures, as the upstream billed them. */
function billed(requests: Seen[]): number[] {
  const usages = requests.flatMap(({ usage }) => usage ?? []);
  return [
    usages.map(() => 1),
    usages.map(({ read, written }) => read + written),
    usages.map(({ read }) => read),
    usages.map(({ output }) => output),
  ].map(sum);
}

for (const host of [opencode, gemini]) {
  test(`${host.name}: its stored sessions give what was billed, and count once beside the proxy's`, async (t) => {
    const run = await Run.start(t, host, "[default]\nevict = false\ncondense = false");
    const { box, upstream } = run;
    const { parent, ending } = host.delegate("Look as a helper.");
    const forChild = inOrder(run.read("child", "b"), ending);
    const forParent = inOrder(run.read("first", "a"), ...parent, { text: "Both are read." });
    upstream.respond = (request) =>
      (request.text("user", "system").includes("Look as a helper.") ? forChild : forParent)(request);
    await run.prompt("Read two files.");
    upstream.respond = inOrder(
      { ...run.read("third", "c"), promptTokens: host.fullAt },
      run.read("fourth", "d"),
    );
    await run.prompt("Read on.", true);

    // With the proxy's journal, the host's files add nothing.
    const proxied = reported(await box.json<Row>("sessions"));
    assert.deepEqual(reported(await box.json<Row>("audit", "--by", "host")), proxied);
    assert.deepEqual(reported(await box.json<Row>("sessions")), proxied);

    box.env.GOVERNOR_JOURNAL = join(box.root, "files only.db");
    const rows = await box.json<Row & { project: string; usd: number }>("audit", "--by", "project");
    assert.deepEqual(
      rows.map(({ project, usd }) => [project, usd > 0]),
      [[box.project, true]],
    );
    // OpenCode stores the usage of its summary, but neither host that of its other side requests.
    const summaries = host === opencode ? run.asides.filter(host.asksForSummary) : [];
    assert.deepEqual(reported(rows), billed([...upstream.requests, ...summaries]));

    const [main, child, ...others] = await run.sessions();
    assert.deepEqual([child?.parent, child?.requests, others], [main?.id, 2, []]);
    assert.match(await box.governor("sessions"), /Read two files\.|A made-up title/);
    assert.equal((await run.kinds()).filter((kind) => kind === "compacted").length, 1);
    const find = (text: string) => box.json<{ ref: string; visible: boolean }>("search", text);
    const [[early, ...copies], [late]] = [await find("a_value_17 "), await find("d_value_17 ")];
    assert.deepEqual([early?.visible, copies, late?.visible], [false, [], true]);
    // Whether a compaction keeps the latest result is the host's choice, and the last request shows it.
    const wasKept = upstream.request(-1).text("result").includes("c_value_17 ");
    assert.equal((await find("c_value_17 ")).at(-1)?.visible, wasKept);
    assertWhole(await box.governor("recall", early?.ref ?? ""), "a");
    await box.assertReplays();
  });
}

for (const host of [copilot, qwen, cline, kilo]) {
  test(`${host.name}: the files in its usual folder give what was billed, its story and its texts`, async (t) => {
    const run = await Run.start(t, host);
    const { box, upstream } = run;
    const { parent, ending } = host.delegate("Look as a helper.");
    const forChild = inOrder(run.read("child", "b"), ending);
    const forParent = inOrder(run.read("first", "a"), ...parent, { text: "Both are read." });
    upstream.respond = (request) =>
      (request.text("user").includes("Look as a helper.") ? forChild : forParent)(request);
    await run.promptAlone("Read two files.");
    await box.governor("audit");
    const full = { ...run.read("fourth", "d"), promptTokens: host.fullAt };
    upstream.respond = inOrder(
      run.read("third", "c"),
      full,
      run.read("fifth", "e"),
      run.read("sixth", "missing"),
    );
    await run.promptAlone("Read on.", true);

    const { stdout, stderr } = await box.run(GOVERNOR, ["audit", "--by", "project", "--json"]);
    const { project, usd, ...row } = JSON.parse(stdout);
    assert.doesNotMatch(stderr, /warning/);
    assert.deepEqual([project, usd > 0], [box.project, true]);
    // Kilo stores no usage for a title.
    const asides = host === kilo ? run.asides.filter(host.asksForSummary) : run.asides;
    assert.deepEqual(reported([row]), billed([...upstream.requests, ...asides]));

    // Cline cannot resume without a terminal, so its second prompt begins a session.
    const sessions = await run.sessions();
    const child = sessions.at(-1);
    assert.deepEqual([sessions.length, child?.requests], [host === cline ? 3 : 2, 2]);
    assert.match(await box.governor("show", child?.parent ?? ""), /Read two files\./);
    const [early] = await box.json<{ ref: string; visible: boolean }>("search", "a_value_17 ");
    assert.equal(early?.visible, host === cline);
    assertWhole(await box.governor("recall", early?.ref ?? ""), "a");
    await box.assertReplays();
  });
}

test("a recall that really happened is not offered as a saving of the proxy", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = Object.assign(new Agent(proxy, CLIENTS.anthropic, "s"), { tools: ["read"] });
  await agent.readTwice();
  await agent.read("c3", "a");
  await agent.finish();
  await proxy.stop();
  const screen = await proxy.box.governor("audit", "s");
  assert.match(screen, /net of 1 recall/);
  assert.doesNotMatch(screen, /would have saved|With `run`/);
});

test("in a proxied session the fixed start is measured, and tools that were never called are named", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy, CLIENTS.anthropic, "s");
  agent.system = source("rule", 100);
  agent.tools.push(...Array.from({ length: 60 }, (_, n) => `mcp__idle__tool_${n}`));
  await agent.readTwice();
  await agent.step(calls("search", "recall", { query: "a_value_17" }));
  await agent.finish();
  await proxy.stop();

  const screen = await proxy.box.governor("audit", "s");
  const share = (part: string) => Number(new RegExp(`^${part} +\\S+ +(\\d+)%`, "m").exec(screen)?.[1] ?? 0);
  const { requests } = proxy.upstream;
  const start = sum(requests.map((seen) => seen.text("system", "tool").length / 4));
  const [system, tools] = [share("system, instructions"), share("tool definitions")];
  assert.ok(Math.abs(system + tools - (100 * start) / (billed(requests)[1] ?? 0)) < 10, screen);
  assert.ok(system > 10 && tools > 10 && share("fixed start") < 5, screen);
  const findings = await proxy.box.json<{ kind: string; evidence: string }>("audit", "s", "--findings");
  assert.match(
    findings.find(({ kind }) => kind === "unused_tools")?.evidence ?? "",
    /^The MCP server idle adds 60 tools/,
  );

  const [exchange] = await proxy.box.json<{ seq: number }>("log", "s", "--kind", "exchange");
  const shown = await proxy.box.governor("show", "s", String(exchange?.seq));
  assert.match(shown, /exchange +anthropic-messages, turn, status 200[\s\S]*governor request s 1/);
});
