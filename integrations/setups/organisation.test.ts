// What an organisation has forbidden in Claude Code stays forbidden under the governor.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { GOVERNOR, Sandbox } from "../harness/sandbox.ts";
import { calls } from "../proxy/harness.ts";
import { CLAUDE } from "../proxy/hosts/claude-code.ts";
import { inOrder } from "../proxy/upstream/index.ts";
import { Internet } from "./internet.ts";

const API = "api.anthropic.com/api/claude_code";
const FLAGS = ["-p", "Make the file.", "--permission-mode", "default", "--allowedTools", "Bash"];

async function start(t: TestContext) {
  const [box, internet] = [new Sandbox(t), await Internet.start(t)];
  Object.assign(box.env, { NODE_EXTRA_CA_CERTS: internet.authority, DISABLE_AUTOUPDATER: "1" });
  mkdirSync(join(box.root, "bin"));
  symlinkSync(CLAUDE, join(box.root, "bin/claude"));
  box.env.PATH = `${box.root}/bin:/usr/bin:/bin`;
  return {
    box,
    internet,
    /** Has the organisation deny `touch`. Its server is slow, as a real one can be. */
    deny() {
      const settings = { permissions: { deny: ["Bash(touch *)"] } };
      internet.routes.set(`${API}/settings`, () =>
        sleep(700, [200, { uuid: "one", checksum: "one", settings }]),
      );
    },
    /** Has the model try to make a file, and says whether it could. */
    async touch(name: string, ...command: string[]) {
      internet.model.respond = inOrder(calls("touch", "Bash", { command: `touch ${name}` }));
      const [program = GOVERNOR, ...rest] = command.length > 0 ? command : [GOVERNOR, "run", "--", "claude"];
      const outcome = await box.run(program, [...rest, ...FLAGS]);
      return { ...outcome, isMade: existsSync(join(box.project, name)) };
    },
  };
}

for (const way of ["run", "run --shadow", "a wrapper"]) {
  test(`a denied command is denied on a fresh machine, under ${way}`, async (t) => {
    const { box, internet, deny, touch } = await start(t);
    deny();
    await box.governor("install", "wrappers");
    const wrapper = join(box.home, ".local/share/governor/bin/claude");
    const command = way === "a wrapper" ? [wrapper] : [GOVERNOR, ...way.split(" "), "--", "claude"];
    const { status, stderr, isMade } = await touch("file", ...command);
    assert.deepEqual([status, isMade], [0, false], stderr);
    assert.match(internet.model.request(-1).result("touch"), /denied/);
    assert.match(stderr, /^governor: this run is not governed: your organisation has rules.*\n$/);
  });
}

test("rules that are added later hold at the very next start, and it is governed again when they have gone", async (t) => {
  const { box, internet, deny, touch } = await start(t);
  assert.deepEqual([(await touch("first")).isMade, (await box.json("sessions")).length], [true, 1]);

  deny();
  const requests = internet.model.requests.length;
  const refused = await touch("second");
  assert.deepEqual([refused.isMade, internet.model.requests.length], [false, requests]);
  assert.match(refused.stdout, /now has rules.*Start `claude` again/);
  const alone = await touch("third");
  assert.deepEqual([alone.status, alone.isMade], [0, false]);

  internet.routes.delete(`${API}/settings`);
  await touch("fourth");
  assert.match((await touch("fifth")).stderr, /^governor: 2 requests/m);
});

test("a policy limit counts as a rule", async (t) => {
  const { internet, touch } = await start(t);
  internet.routes.set(`${API}/policy_limits`, () => [
    200,
    { restrictions: { allow_web_fetch: { allowed: false } } },
  ]);
  assert.match((await touch("file")).stderr, /not governed: your organisation has rules/);
});

test("the rules hold when another program starts Claude Code", async (t) => {
  const { deny, touch } = await start(t);
  deny();
  const { stdout, isMade } = await touch("file", GOVERNOR, "run", "--", "sh", "-c", 'claude "$@"', "sh");
  assert.equal(isMade, false);
  assert.match(stdout, /has rules/);
});

test("the rules hold when a script chooses another login than the user's own", async (t) => {
  const { box, deny, touch } = await start(t);
  deny();
  const script = `ANTHROPIC_API_KEY=${box.env.ANTHROPIC_API_KEY} exec claude "$@"`;
  delete box.env.ANTHROPIC_API_KEY;
  const login = { claudeAiOauth: { accessToken: "made-up", subscriptionType: "max" } };
  box.write(join(box.home, ".claude/.credentials.json"), JSON.stringify(login));
  const { stdout, isMade } = await touch("file", GOVERNOR, "run", "--", "sh", "-c", script, "sh");
  assert.equal(isMade, false);
  assert.match(stdout, /this login's organisation has rules/);
});

test("the rules hold however Anthropic's address is spelt, and behind `env`", async (t) => {
  const { box, deny, touch } = await start(t);
  deny();
  assert.equal((await touch("file", GOVERNOR, "run", "--", "env", "claude")).isMade, false);
  box.env.ANTHROPIC_BASE_URL = "https://API.anthropic.com:443";
  assert.match((await touch("file")).stderr, /not governed: your organisation has rules/);
});

test("a trial does not start an agent that would run alone", async (t) => {
  const { box, internet, deny } = await start(t);
  deny();
  const { stderr } = await box.run(GOVERNOR, ["trial", "--check", "true", "--", "claude", ...FLAGS]);
  assert.match(stderr, /was not started, because it would not be governed/);
  assert.equal(internet.model.requests.length, 0);
});

test("if the rules cannot be fetched on a fresh machine, it starts alone", async (t) => {
  const { internet, touch } = await start(t);
  internet.routes.set(`${API}/settings`, () => [403, {}]);
  assert.match((await touch("file")).stderr, /not governed: `claude doctor` could not say/);
});
