import assert from "node:assert/strict";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { GOVERNOR, Sandbox } from "../harness/sandbox.ts";
import { testContracts } from "./hosts/contracts.ts";
import { gemini } from "./hosts/gemini-cli.ts";
import { testCondensing, testHost } from "./hosts/host.ts";
import { testLeaving } from "./hosts/leaving.ts";

testHost(gemini);
testContracts(gemini);
testCondensing(gemini);
testLeaving(gemini, 1_048_576, 6);

/** Runs a script in Gemini CLI's place, with these settings of the user's. */
async function runScript(box: Sandbox, settings: string, script: string) {
  const file = box.write(join(box.home, ".gemini/settings.json"), settings);
  chmodSync(box.write("gemini", `#!/bin/sh\n${script}`), 0o755);
  const outcome = await box.run(GOVERNOR, ["run", "--", "./gemini"]);
  assert.equal(outcome.status, 0, outcome.stderr);
  return { ...outcome, settings: readFileSync(file, "utf8") };
}

test("with a Google login it starts ungoverned, and says why", async (t) => {
  const settings = JSON.stringify({ security: { auth: { selectedType: "oauth-personal" } } });
  const { stdout, stderr } = await runScript(new Sandbox(t), settings, "env");
  assert.doesNotMatch(stdout, /127\.0\.0\.1|GEMINI_CLI_HOME/);
  assert.match(stderr, /not governed.*Google account/);
});

test("a setting that is changed during a run is saved to the user's own file", async (t) => {
  const box = new Sandbox(t);
  box.env.GEMINI_API_KEY = "dummy";
  const own = '{\n  // Easier on the eyes.\n  "ui": { "theme": "Dark" }\n}\n';
  const { settings } = await runScript(
    box,
    own,
    'sed -i s/Dark/Light/ "$GEMINI_CLI_HOME/.gemini/settings.json"',
  );
  assert.equal(settings, own.replace("Dark", "Light"));
});
