// The audit's advice, pasted into each real host on two of its models. The hosts run without the governor.

import assert from "node:assert/strict";
import { appendFileSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { inOrder as repliesOf } from "../harness/model.ts";
import { Pi } from "../pi/host.ts";
import { source } from "../proxy/harness.ts";
import * as claudeCode from "../proxy/hosts/claude-code.ts";
import * as codex from "../proxy/hosts/codex.ts";
import * as gemini from "../proxy/hosts/gemini-cli.ts";
import { type Host, Run } from "../proxy/hosts/host.ts";
import * as opencode from "../proxy/hosts/opencode.ts";
import { inOrder } from "../proxy/upstream/index.ts";
import { follow } from "./follow.ts";
import { adviceFor, adviceOn, type PASTS } from "./past.ts";

const SET_UPS: [name: string, model: string, host: Host][] = [
  ["claude-code", "claude-opus-5-6", claudeCode.withModel("claude-opus-5-6")],
  ["claude-code", "claude-haiku-4-5", claudeCode.withModel("claude-haiku-4-5")],
  ["codex", "gpt-5.5", codex.withPlainTools("gpt-5.5")],
  ["codex", "gpt-5.4", codex.withPlainTools("gpt-5.4")],
  ["gemini-cli", "gemini-2.5-pro", gemini.withModel("gemini-2.5-pro")],
  ["gemini-cli", "gemini-2.5-flash", gemini.withModel("gemini-2.5-flash")],
  ["opencode", "claude-sonnet-4-5", opencode.withModel("claude-sonnet-4-5")],
  ["opencode", "claude-haiku-4-5", opencode.withModel("claude-haiku-4-5")],
];

for (const [name, model, host] of SET_UPS) {
  /** Once it has been followed, the advice is no longer given. */
  const takeAdvice = async ({ box }: Run, kind: keyof typeof PASTS, pastModel = model) => {
    follow(box, await adviceFor(box, name, pastModel, kind));
    assert.equal(await adviceOn(box, kind), undefined);
  };

  test(`${name} on ${model}: long output is cut, and a new instruction is read`, async (t) => {
    const run = await Run.start(t, host);
    run.box.write("long.log", source("log", 480));
    const printLog = async () => {
      run.upstream.respond = inOrder(host.shell("log", "cat long.log"));
      await run.promptAlone("Print the log.");
      return run.upstream.request(-1);
    };
    // Codex cuts at 10,000 bytes by itself for a model that is not in its list, and the advice must not raise that.
    const isUnlisted = model === "gpt-5.4";
    const before = (await printLog()).result("log").length;
    assert.ok(isUnlisted || before > 25_000);
    await takeAdvice(run, "huge_results");
    await takeAdvice(run, "repeated_results");
    const request = await printLog();
    const after = request.result("log").length;
    assert.ok(after < Math.min(20_000, before + 100), `${after} characters`);
    assert.match(request.text("system", "user"), /Do not read a file again/);
  });

  if (name !== "opencode") {
    test(`${name} on ${model}: it compacts at the advised size, and not before`, async (t) => {
      const run = await Run.start(t, host);
      await takeAdvice(run, "large_context", SET_UPS.find(([other]) => other === name)?.[1]);
      const summaries = () => run.asides.filter(host.asksForSummary).length;
      const readAt = async (promptTokens: number, resume: boolean) => {
        const reads = [..."abc"].map((file) => ({
          ...run.read(`${file}${promptTokens}`, file),
          promptTokens,
        }));
        run.upstream.respond = inOrder(...reads.slice(resume ? 2 : 0));
        await run.promptAlone("Read on.", resume);
      };
      await readAt(150_000, false);
      assert.equal(summaries(), 0);
      await readAt(175_000, true);
      assert.notEqual(summaries(), 0);
    });
  }

  if (name === "claude-code") {
    test(`${name} on ${model}: caching comes back on, and then lasts an hour`, async (t) => {
      const run = await Run.start(t, host);
      const marks = async () => {
        await run.promptAlone("Hello.");
        return run.upstream.request(-1).raw.match(/"cache_control":{.*?}/g) ?? [];
      };
      run.box.env.DISABLE_PROMPT_CACHING = "1";
      assert.deepEqual(await marks(), []);
      await takeAdvice(run, "caching_off");
      assert.match((await marks()).join(), /^(?!.*1h).+/);
      await takeAdvice(run, "short_cache_lifetime");
      assert.match((await marks()).at(-1) ?? "", /"ttl":"1h"/);
    });
  }

  if (name === "codex") {
    test(`${name} on ${model}: an unused server is no longer started`, async (t) => {
      const run = await Run.start(t, host);
      const started = join(run.box.project, "started");
      const server = `\n[mcp_servers.idle]\ncommand = "touch"\nargs = [${JSON.stringify(started)}]\n`;
      appendFileSync(join(run.box.home, ".codex/config.toml"), server);
      await run.promptAlone("Hello.");
      rmSync(started);
      await takeAdvice(run, "unused_tools");
      await run.promptAlone("Hello.");
      assert.ok(!existsSync(started));
    });
  }
}

for (const model of ["main", "spare"]) {
  test(`pi on ${model}: the cache lasts an hour, and a new instruction is read`, async (t) => {
    const pi = await Pi.bare(t, repliesOf());
    for (const kind of ["short_cache_lifetime", "huge_results"] as const) {
      follow(pi.box, await adviceFor(pi.box, "pi", "claude-sonnet-4-5", kind));
      assert.equal(await adviceOn(pi.box, kind), undefined);
    }
    await pi.print("Hello.", "--model", model);
    const request = JSON.stringify(pi.model.requests.at(-1));
    assert.match(request, /"ttl":"1h"/);
    assert.match(request, /Pipe long output/);
  });
}
