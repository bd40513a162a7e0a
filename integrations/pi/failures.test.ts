// Whatever happens to the governor, the agent carries on with the original, and the user is told once.

import assert from "node:assert/strict";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inOrder, type Responder, resultOf } from "../harness/model.ts";
import { GOVERNOR } from "../harness/sandbox.ts";
import { Pi, read, refIn, source } from "./host.ts";

const FILE = source("a", 100);

/** pi whose governor is a shell script. `mishap` strikes just before the agent reads a file again. */
async function troubled(t: TestContext, script: string, mishap: (pi: Pi) => void = () => {}): Promise<Pi> {
  const again: Responder = async () => {
    mishap(pi);
    await sleep(300);
    return read("again", "a.rs");
  };
  const pi: Pi = await Pi.bare(t, inOrder(read("first", "a.rs"), again, read("third", "a.rs")));
  pi.box.write("a.rs", FILE);
  pi.box.env.REAL = GOVERNOR;
  const binary = pi.box.write(join(pi.box.root, "governor"), `#!/bin/sh\necho $$ > "$HOME/pid"\n${script}\n`);
  chmodSync(binary, 0o755);
  await pi.installWith(script ? binary : `${binary}-missing`);
  return pi;
}

const REAL = 'exec "$REAL" "$@"';
const signal = (name: string) => (pi: Pi) =>
  process.kill(Number(readFileSync(join(pi.box.home, "pid"), "utf8")), name);

async function assertCarriesOn(pi: Pi, reason: RegExp): Promise<void> {
  const { stdout, stderr } = await pi.print("go");
  assert.equal(stdout, "Done.\n");
  assert.equal(resultOf(pi.model.request(-1), "again"), FILE);
  assert.match(stderr, /^governor: carrying on without it [^\n]*\n$/);
  assert.match(stderr, reason);
}

test("it is missing", async (t) => assertCarriesOn(await troubled(t, ""), /ENOENT/));

test("it talks nonsense", async (t) => assertCarriesOn(await troubled(t, "echo hello; cat"), /not JSON/));

test("it never answers, and leaves a process behind", async (t) => {
  await assertCarriesOn(await troubled(t, "cat > /dev/null; exit"), /no answer within 1500 ms/);
});

test("its policy is broken", async (t) => {
  const pi = await troubled(t, REAL);
  pi.box.write(".governor/policy.toml", "[default]\nsteerTreshold = 0.5");
  await assertCarriesOn(pi, /steerTreshold/);
});

test("it is killed mid-run, and is started again", async (t) => {
  const pi = await troubled(t, REAL, signal("SIGKILL"));
  const { stdout, stderr } = await pi.print("go");
  assert.equal(stdout, "Done.\n");
  assert.match(stderr, /^governor: starting it again \(it ended with SIGKILL\)[^\n]*\n$/);
  assert.ok(refIn(resultOf(pi.model.request(-1), "again")));
  await pi.box.assertReplays();
});

test("it hangs mid-run", async (t) => {
  const pi = await troubled(t, REAL, signal("SIGSTOP"));
  await assertCarriesOn(pi, /no answer/);
  await pi.box.assertReplays();
});

test("its journal is locked mid-run", async (t) => {
  let journal: DatabaseSync | undefined;
  const pi = await troubled(t, REAL, ({ box }) => {
    journal = new DatabaseSync(box.journal);
    journal.exec("BEGIN IMMEDIATE");
  });
  await assertCarriesOn(pi, /no answer|locked/);
  journal?.close();
  await pi.box.assertReplays();
});

test("its journal is full", async (t) => {
  const pi = await troubled(t, `trap '' XFSZ; ulimit -f 1; ${REAL}`);
  await assertCarriesOn(pi, /journal/);
});

for (const [fate, then] of [
  ["comes too late", 'sleep 2; printf "%s\\n" "$line"'],
  ["is lost in a crash", "kill $$; exit"],
]) {
  test(`a replacement that ${fate} is journaled as not applied`, async (t) => {
    const filter = `case $line in *'"replace"'*) ${then};; *) printf "%s\\n" "$line";; esac`;
    const pi = await troubled(t, `"$REAL" "$@" | while IFS= read -r line; do ${filter}; done`);
    pi.model.respond = inOrder(read("first", "a.rs"), read("again", "a.rs"), {
      calls: [{ id: "wait", name: "bash", input: { command: "sleep 1" } }],
    });
    await assertCarriesOn(pi, /./);
    if (fate !== "comes too late") await pi.print("go on", "--continue");
    assert.deepEqual(await pi.events("effects_failed"), [{ calls: ["again"] }]);
    await pi.box.assertReplays();
  });
}
