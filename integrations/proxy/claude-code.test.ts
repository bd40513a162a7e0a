import assert from "node:assert/strict";
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { GOVERNOR } from "../harness/sandbox.ts";
import { CONDENSE_EAGERLY, calls, RunningProxy, source } from "./harness.ts";
import { CLAUDE, withModel } from "./hosts/claude-code.ts";
import { testContracts } from "./hosts/contracts.ts";
import { assertWhole, Run, SUMMARY, testCondensing, testHost } from "./hosts/host.ts";
import { testLeaving } from "./hosts/leaving.ts";

import { testTrial } from "./hosts/trial.ts";

import { inOrder } from "./upstream/index.ts";

const [claude, signing] = [withModel("claude-sonnet-4-6"), withModel("claude-opus-5-6")];

testHost(claude);
testContracts(claude);
testCondensing(signing);
testLeaving(claude, 200_000);
testTrial(claude, "bash");

test("an answered question and an approved plan outlast a condensing", async (t) => {
  const answer = "Leave the north depot open, and close nothing before I agree.";
  const user = {
    command: process.execPath,
    args: [join(import.meta.dirname, "../claude-code/user.ts"), answer],
  };
  const command = (prompt: string, resume: boolean) => [
    ...signing.command(prompt, resume).map((word) => (word === "default" && !resume ? "plan" : word)),
    ...[
      "--permission-prompt-tool",
      "mcp__user__decide",
      `--mcp-config=${JSON.stringify({ mcpServers: { user } })}`,
    ],
  ];
  const run = await Run.start(t, { ...signing, command }, CONDENSE_EAGERLY);
  const options = ["North", "South"].map((label) => ({ label, description: `The ${label} depot.` }));
  const questions = [{ question: "Which depot may close?", header: "Depot", options, multiSelect: false }];
  run.upstream.respond = inOrder(
    calls("ask", "AskUserQuestion", { questions }),
    (request) => {
      const file_path = /\/[^ ]*governor test[^\n`"]*?\/plans\/[\w-]+\.md/.exec(
        request.text("user", "system"),
      )?.[0];
      return calls("write", "Write", { file_path, content: source("plan") });
    },
    calls("approve", "ExitPlanMode", {}),
    ...[..."abc"].map((name) => run.read(`file_${name}`, name)),
    { thinks: true, text: "That is done." },
  );
  await run.prompt("Plan the closing.");
  await run.prompt("Go on.", true);

  const last = run.upstream.request(-1);
  assert.match(last.text("user"), /was condensed/);
  assert.throws(() => last.result("file_a"));
  assert.ok(last.result("ask").includes(answer), last.result("ask"));
  assertWhole(last.result("approve"), "plan");
});

test("a gateway in the settings stays the upstream, a subscription's token passes, and no file is changed", async (t) => {
  const run = await Run.start(t, signing);
  const settings = JSON.stringify({ env: { ANTHROPIC_BASE_URL: `${run.upstream.url}/team` } });
  const file = run.box.write(join(run.box.home, ".claude/settings.json"), settings);
  delete run.box.env.ANTHROPIC_API_KEY;
  Object.assign(run.box.env, { CLAUDE_CODE_OAUTH_TOKEN: "dummy-login-token", ENABLE_TOOL_SEARCH: "true" });
  run.upstream.respond = inOrder(run.read("first", "a"), run.read("again", "a"));
  await run.prompt("Read it twice.");
  const last = run.upstream.request(-1);
  assert.deepEqual(
    [last.url, last.headers.authorization],
    ["/team/v1/messages?beta=true", "Bearer dummy-login-token"],
  );
  assert.match(String(last.headers["anthropic-beta"]), /oauth/);
  assert.match(last.result("again"), /left out.*recall/);
  assert.ok(last.tools.includes("ToolSearch") && last.tools.includes("mcp__governor__recall"));
  assert.equal(readFileSync(file, "utf8"), settings);
});

test("a session is governed once and counted once, with hooks installed and its transcript audited", async (t) => {
  for (const isLongLived of [false, true]) {
    const run = await Run.start(t, signing);
    await run.box.governor("install", "claude-code");
    run.upstream.respond = inOrder(run.read("first", "a"), run.read("again", "a"));
    if (isLongLived) {
      const proxy = new RunningProxy(run.box, run.upstream);
      await proxy.restart();
      run.box.env.ANTHROPIC_BASE_URL = proxy.url;
      await run.box.run(CLAUDE, signing.command("Read it twice.", false).slice(1));
      await proxy.stop();
    } else {
      await run.prompt("Read it twice.");
    }
    await run.box.governor("import", join(run.box.home, ".claude/projects"));
    assert.deepEqual(
      (await run.sessions()).map(({ host, requests }) => [host, requests]),
      [["claude-code", 3]],
    );
    assert.deepEqual(
      (await run.kinds()).filter((kind) => /start|replaced/.test(kind)),
      ["start", "replaced"],
    );
  }
});

test("a history that has outgrown the window fails without the proxy, until it is compacted through it", async (t) => {
  const run = await Run.start(t, signing, CONDENSE_EAGERLY);
  const { upstream } = run;
  upstream.respond = inOrder(
    run.read("a", "a"),
    run.read("b", "b"),
    { thinks: true, text: "Read." },
    run.read("c", "c"),
  );
  await run.prompt("Read two.");
  await run.prompt("Read a third.", true);

  // From here on, the window is too small for the first two files.
  const summarise = upstream.aside;
  upstream.aside = (request) =>
    request.text("result").includes("a_value_1 ")
      ? { status: 400, text: "prompt is too long: 9 tokens > 8 maximum" }
      : summarise(request);
  const sent = upstream.requests.length;
  const failed = await run.box.run("env", ["DISABLE_AUTO_COMPACT=1", ...signing.command("Go on.", true)]);
  assert.deepEqual(
    [failed.status, /too long/i.test(failed.stdout), upstream.requests.length],
    [1, true, sent],
  );
  upstream.refusals.length = 0;
  await run.prompt("/compact", true);
  upstream.respond = inOrder(run.read("again", "a"));
  upstream.aside = summarise;
  assert.equal((await run.box.run(CLAUDE, signing.command("Go on.", true).slice(1))).status, 0);
  assert.ok(
    upstream
      .request(-1)
      .text("user")
      .includes(SUMMARY.replace(/<.?summary>/g, "")),
  );
  assertWhole(upstream.request(-1).result("again"), "a");
});

test("resumed without the proxy, the host drops the reasoning that was signed over a shortened history", async (t) => {
  const run = await Run.start(t, signing);
  run.upstream.respond = inOrder(run.read("first", "a"), run.read("again", "a"), {
    thinks: true,
    text: "Read.",
  });
  await run.prompt("Read it twice.");
  assert.equal((await run.box.run(CLAUDE, signing.command("Go on.", true).slice(1))).status, 0);
  assert.match(run.upstream.refusals.join(), /bound to a different conversation/);
  assertWhole(run.upstream.request(-1).result("again"), "a");
});

test("a recorded session, with its sub-agent, replays to the same files", async (t) => {
  const run = await Run.start(t, signing);
  const [written, copied] = [join(run.box.project, "note.txt"), join(run.box.project, "copy.rs")];
  run.upstream.respond = inOrder(
    calls("write", "Write", { file_path: written, content: "Written by the agent.\n" }),
    ...signing.delegate("Copy a.rs.").parent,
    calls("copy", "Bash", { command: "cp a.rs copy.rs" }),
  );
  await run.prompt("Write and copy.");
  const files = () => [written, copied].map((file) => readFileSync(file, "utf8"));
  const [recorded, requests, [main]] = [files(), run.upstream.requests.length, await run.sessions()];
  for (const file of [written, copied]) rmSync(file);

  const replay = ["--replay", main?.id ?? "", "--ignore", "(?s)agentId: .*"];
  const unasked = await run.box.run(GOVERNOR, [
    "run",
    ...replay,
    "--",
    ...signing.command("Write and copy.", false),
  ]);
  assert.deepEqual(
    [unasked.status, /really runs the recorded tool calls[\s\S]*--yes/.test(unasked.stderr)],
    [2, true],
  );
  assert.match(
    (await run.prompt("Write and copy.", false, ...replay, "--yes")).stderr,
    /5 requests as recorded\n/,
  );
  assert.deepEqual([files(), run.upstream.requests.length], [recorded, requests]);
});

test("its status line shows the governor's below the user's own, with the subscription's limits", async (t) => {
  const run = await Run.start(t, signing);
  const own = { type: "command", command: `grep -q session_id && echo "the user's own"` };
  run.box.write(join(run.box.home, ".claude/settings.json"), { statusLine: own });
  const limits = {
    "anthropic-ratelimit-unified-5h-utilization": "0.31",
    "anthropic-ratelimit-unified-7d-utilization": "0.12",
  };
  run.upstream.respond = inOrder(run.read("first", "a"), run.read("again", "a"), {
    text: "Done.",
    headers: limits,
  });
  await run.prompt("Read it twice.");
  const line = await run.box.governor("status");
  assert.match(
    line,
    /^context .*31% of the 5-hour limit · 12% of the weekly limit · \$.*last edit: shortened a result/,
  );

  // Only a terminal has a status line, so a stand-in for Claude Code runs the command that `run` gives it.
  const [session] = await run.sessions();
  const script = `#!/usr/bin/env node
    const settings = process.argv.find((word) => word.startsWith("--settings=")).slice("--settings=".length);
    const { statusLine, env } = JSON.parse(require("fs").readFileSync(settings));
    const input = JSON.stringify({ session_id: "${session?.id}" });
    process.stdout.write(require("child_process").execSync(statusLine.command, { input, env: { ...process.env, ...env } }));`;
  chmodSync(run.box.write("../bin/claude", script), 0o755);
  const { stdout, stderr } = await run.box.run(GOVERNOR, ["run", "--", "../bin/claude"]);
  assert.ok(stdout.startsWith("the user's own\n") && stdout.endsWith(line), stdout + stderr);
});
