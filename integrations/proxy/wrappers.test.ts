// Real hosts behind `governor install wrappers`, started as editors and SDKs start them.

import assert from "node:assert/strict";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { GOVERNOR, Sandbox } from "../harness/sandbox.ts";
import { calls, source } from "./harness.ts";
import { CLAUDE, withModel } from "./hosts/claude-code.ts";
import { CODEX, configure, gateway } from "./hosts/codex.ts";
import { Run } from "./hosts/host.ts";
import type { Json } from "./upstream/dialect.ts";
import { inOrder, Upstream } from "./upstream/index.ts";

const claude = withModel("claude-sonnet-4-6");

/** Puts a host on the PATH, wraps it, and gives the wrapper's path. */
async function wrap(box: Sandbox, program: string): Promise<string> {
  const bin = join(box.root, "bin");
  mkdirSync(bin);
  symlinkSync(program, join(bin, basename(program)));
  box.env.PATH = `${bin}:${dirname(process.execPath)}:/usr/bin:/bin`;
  await box.governor("install", "wrappers");
  const wrappers = join(box.home, ".local/share/governor/bin");
  box.env.PATH = `${wrappers}:${box.env.PATH}`;
  return join(wrappers, basename(program));
}

/** Sends a line of JSON, and reads lines until one `isAnswer`. Any other output fails the test. */
function talkTo(child: ChildProcessWithoutNullStreams) {
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return async (message: Json, isAnswer: (line: Json) => boolean): Promise<Json> => {
    child.stdin.write(`${JSON.stringify(message)}\n`);
    for (;;) {
      const line = JSON.parse((await lines.next()).value ?? assert.fail("the host has ended"));
      if (isAnswer(line)) return line;
    }
  };
}

test("Claude Code is governed over the streams that its SDK and its editor extension use", async (t) => {
  const run = await Run.start(t, claude);
  const wrapper = await wrap(run.box, CLAUDE);
  assert.deepEqual(await run.box.run(wrapper, ["--version"]), await run.box.run(CLAUDE, ["--version"]));

  run.upstream.respond = inOrder(run.read("first", "a"), run.read("again", "a"));
  const streams = ["--output-format", "stream-json", "--verbose", "--input-format", "stream-json"];
  const child = run.box.spawn(wrapper, [CLAUDE, ...streams, "--permission-mode", "default"]);
  const prompt = { type: "user", message: { role: "user", content: "Read it twice." } };
  await talkTo(child)(prompt, ({ type }) => type === "result");
  child.stdin.end();
  assert.deepEqual(await Promise.all([text(child.stderr), once(child, "close")]), ["", [0, null]]);
  assert.match(run.upstream.request(-1).result("again"), /lines left out/);
  await run.box.assertReplays();
});

test("a start inside another is governed once", async (t) => {
  const run = await Run.start(t, claude);
  await wrap(run.box, CLAUDE);
  const inner = inOrder({ text: "The inner one is done." });
  const outer = inOrder(claude.shell("nested", "claude -p 'Be the inner one.' </dev/null"));
  run.upstream.respond = (seen) => (seen.text("user").includes("Be the inner one.") ? inner : outer)(seen);
  const [, ...flags] = claude.command("Start another.", false);
  const viaScript = ["--", "sh", "-c", 'claude "$@"', "sh"];
  const { stderr } = await run.box.run(GOVERNOR, ["run", "--", "claude", ...flags]);
  assert.match(run.upstream.request(-1).result("nested"), /^The inner one is done/, stderr);
  assert.equal((await run.box.run(GOVERNOR, ["run", ...viaScript, "-p", "Hello."])).status, 0);

  const requests = (await run.sessions()).map((session) => session.requests);
  assert.equal(requests.length, 3);
  assert.equal(
    requests.reduce((sum, count) => sum + count),
    run.upstream.requests.length + run.asides.length,
  );
});

test("one Codex app-server governs two projects, each by its own policy", async (t) => {
  const [box, upstream] = [new Sandbox(t), await Upstream.start(t)];
  configure(box, upstream, gateway(upstream.url));
  const child = box.spawn(await wrap(box, CODEX), ["app-server"]);
  const ask = talkTo(child);
  await ask(
    { id: 0, method: "initialize", params: { clientInfo: { name: "editor", version: "1" } } },
    ({ id }) => id === 0,
  );

  const repeats = [];
  for (const [name, policy] of Object.entries({
    bakery: "",
    mill: "[default]\ndedup = false\noverlap = false",
  })) {
    box.write(`../${name}/.governor/policy.toml`, policy);
    const cwd = dirname(box.write(`../${name}/a.rs`, source("a")));
    const read = (id: string) =>
      calls(id, "exec", 'text((await tools.exec_command({ cmd: "cat a.rs" })).output)');
    upstream.respond = inOrder(read("first"), read("again"));
    const { result } = await ask(
      { id: name, method: "thread/start", params: { cwd } },
      ({ id }) => id === name,
    );
    const params = { threadId: result.thread.id, input: [{ type: "text", text: "Read it twice." }] };
    await ask({ id: 1, method: "turn/start", params }, ({ method }) => method === "turn/completed");
    repeats.push(/lines left out/.test(upstream.request(-1).result("again")));
  }
  child.stdin.end();
  await once(child, "close");
  assert.deepEqual(repeats, [true, false]);
  assert.match(await box.governor("sessions"), /bakery[\s\S]*mill|mill[\s\S]*bakery/);
  await box.assertReplays();
});
