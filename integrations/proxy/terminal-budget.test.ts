// Each real host in a terminal: it stops at its budget, shows the whole message, and goes on after a raise.
// It needs tmux. Set GOVERNOR_SHOW_SCREENS to print what the terminal showed.

import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { call } from "../harness/model.ts";
import { GOVERNOR, NODE_MODULES, type Sandbox } from "../harness/sandbox.ts";
import * as pi from "../pi/host.ts";
import { assertExtends } from "./harness.ts";
import * as claudeCode from "./hosts/claude-code.ts";
import * as codex from "./hosts/codex.ts";
import { gemini } from "./hosts/gemini-cli.ts";
import { type Host, Run } from "./hosts/host.ts";
import { OPENCODE, opencode } from "./hosts/opencode.ts";

/** A request of 20,000 tokens costs $0.10, so the fifth passes the budget. */
const POLICY = `[default]
prices."" = { usdPerMillion = 5, cacheRead = 1, cacheWrite = 1, output = 0 }
cache = false
condense = false
evict = false`;
const TOKENS = 20_000;
const MESSAGE =
  /The governor refused this request, because the session has spent \$0\.50 of its budget of \$0\.45\. To go on, raise what the session may spend in all with `?governor (on \S+ --max-usd [\d.]+)`?, and give a new prompt\./;

/** Starts a command under a budget, in a terminal of 80 by 24. */
async function openTerminal(t: TestContext, box: Sandbox, command: string[]) {
  const tmux = (...args: string[]) => box.run("tmux", ["-S", join(box.root, "tmux"), ...args]);
  // The server stays in the foreground, so it ends with the sandbox and hangs up on the host.
  box.spawn("tmux", ["-S", join(box.root, "tmux"), "-f", "/dev/null", "-D"]);
  while ((await tmux("-N", "list-sessions")).status !== 0) await sleep(50);
  await tmux("new-session", "-d", "-x80", "-y24", GOVERNOR, "run", "--max-usd", "0.45", "--", ...command);

  /** Waits for a text on the screen, wherever its lines are broken or boxed. */
  async function see(wanted: RegExp): Promise<RegExpExecArray> {
    for (const end = Date.now() + 40_000; ; await sleep(200)) {
      const { stdout: screen } = await tmux("capture-pane", "-p");
      const found = wanted.exec(screen.replace(/-\s*\n[\s│┃]*/g, "-").replace(/[\s│┃]+/g, " "));
      if (found && process.env.GOVERNOR_SHOW_SCREENS) t.diagnostic(screen.trimEnd());
      if (found) return found;
      assert.ok(Date.now() < end, `${wanted} is not on the screen:\n${screen}`);
    }
  }

  async function type(text: string): Promise<void> {
    await tmux("send-keys", "-l", text);
    await see(new RegExp(text));
    // An Enter that comes at once is taken for part of a paste.
    await sleep(500);
    await tmux("send-keys", "Enter");
  }

  /** Gives a prompt, sees the refusal, runs the command in it, and gives another prompt. */
  return async (ready: RegExp, requests: unknown[]) => {
    await see(ready);
    await type("Work on it");
    const [, raise = ""] = await see(MESSAGE);
    await sleep(3_000);
    // Claude Code follows a refusal with a side request, which is refused too.
    const asked = await box.json<{ payload: { isSideRequest?: boolean } }>(
      "log",
      "last",
      "--kind",
      "spending",
    );
    assert.equal(asked.filter(({ payload }) => !payload.isSideRequest).length, 6, "it tried again");
    assert.equal(requests.length, 5);
    await box.governor(...raise.split(" "));
    await type("Carry on");
    await see(/All finished/);
    assert.equal(requests.length, 6);
    await box.assertReplays();
    // A host that is still ending would write to the sandbox while that is removed.
    const group = Number((await tmux("display-message", "-p", "#{pane_pid}")).stdout);
    assert.ok(group > 1);
    process.kill(-group, "SIGKILL");
  };
}

/** What each host is started with, what spares it the questions of a first start, and how it shows that it is ready. */
const HOSTS: { host: Host; command: string[]; prepare?(box: Sandbox): void; ready: RegExp }[] = [
  {
    host: claudeCode.withModel("claude-opus-5-5"),
    command: [
      claudeCode.CLAUDE,
      "--model",
      "claude-opus-5-5",
      "--permission-mode",
      "default",
      "--allowedTools",
      "Bash",
    ],
    prepare: (box) =>
      box.write(join(box.home, ".claude.json"), {
        hasCompletedOnboarding: true,
        customApiKeyResponses: { approved: ["dummy"], rejected: [] },
        projects: { [box.project]: { hasTrustDialogAccepted: true } },
      }),
    ready: /Claude Code v.*❯/,
  },
  {
    host: codex.codeMode,
    command: [codex.CODEX],
    prepare: (box) =>
      appendFileSync(
        join(box.home, ".codex/config.toml"),
        `\nprojects."${box.project}".trust_level = "trusted"`,
      ),
    ready: /gpt-/i,
  },
  {
    host: gemini,
    command: [join(NODE_MODULES, ".bin/gemini"), "--model", "gemini-2.5-pro", "--yolo"],
    ready: /Type your message/,
  },
  { host: opencode, command: [OPENCODE, "--model", "anthropic/claude-sonnet-4-5"], ready: /Ask anything/ },
];

for (const { host, command, prepare, ready } of HOSTS) {
  test(`${host.name}: in a terminal, it stops at its budget and goes on after a raise`, async (t) => {
    const { box, upstream } = await Run.start(t, host, POLICY);
    prepare?.(box);
    const { aside, requests } = upstream;
    // A title costs next to nothing, so that the sums do not depend on it.
    upstream.aside = (request) => {
      const reply = aside(request);
      return reply && { ...reply, promptTokens: 1 };
    };
    upstream.respond = () => {
      const step = requests.length;
      const reply = step > 5 ? { text: "All finished." } : host.shell(`c${step}`, `echo ${step}`);
      return { ...reply, promptTokens: TOKENS };
    };
    await (await openTerminal(t, box, command))(ready, requests);
    assertExtends(upstream.request(4), upstream.request(5));
  });
}

test("pi: in a terminal, it stops at its budget and goes on after a raise", async (t) => {
  const options = { policy: POLICY, settings: { retry: { enabled: true } } };
  const { box, model } = await pi.Pi.governed(t, () => ({}), options);
  model.respond = () => {
    const step = model.requests.length;
    const reply =
      step > 5 ? { text: "All finished." } : call(`c${step}`, "bash", { command: `echo ${step}` });
    return { ...reply, usage: { input: TOKENS } };
  };
  await (await openTerminal(t, box, [join(NODE_MODULES, ".bin/pi")]))(/200k/, model.requests);
  pi.assertExtends(model.request(4), model.request(5));
});
