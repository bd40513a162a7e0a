// Budgets and the loop guard in pi.

import assert from "node:assert/strict";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { call, inOrder, type Responder } from "../harness/model.ts";
import { GOVERNOR, NODE_MODULES } from "../harness/sandbox.ts";
import { assertExtends, occurrences, PI, Pi } from "./host.ts";

const PRICED = '[default]\nprices."" = { usdPerMillion = 20 }\n';

function endlessWork(): Responder {
  let step = 0;
  return () => call(`c${++step}`, "bash", { command: `echo ${step}` });
}

test("pi is warned, stops at its budget with the message, and goes on after a raise", async (t) => {
  const pi = await Pi.governed(t, endlessWork(), { policy: PRICED });
  const flags = ["run", "--max-usd", "0.3", "--", join(NODE_MODULES, ".bin/pi")];
  const stopped = await pi.box.run(GOVERNOR, [...flags, "-p", "Work."]);
  const [, raise = assert.fail(stopped.stderr)] =
    /refused this request.*`governor (on [^`]+)`/.exec(stopped.stderr) ?? [];
  const spent = (await pi.events("spending")).map(({ sessionUsd }) => Number(sessionUsd));
  assert.deepEqual(
    [spent.filter((usd) => usd >= 0.3).length, spent.length],
    [1, pi.model.requests.length + 1],
  );
  const last = pi.model.request(-1);
  assert.equal(occurrences(last, "nearly spent"), 1);

  await pi.box.governor(...raise.split(" "));
  pi.model.respond = inOrder();
  assert.equal((await pi.box.run(GOVERNOR, [...flags, "--continue", "-p", "Go on."])).stdout, "Done.\n");
  assertExtends(last, pi.model.request(-1));
  await pi.box.assertReplays();
});

test("pi's summaries count against its budget", async (t) => {
  const settings = { compaction: { keepRecentTokens: 1 } };
  const pi = await Pi.governed(t, () => ({ text: "Done.", usage: { input: 10_000 } }), {
    policy: `${PRICED}budget.sessionUsd = 0.5`,
    settings,
  });
  const session = pi.rpc();
  await session.prompt("One.");
  await session.prompt("Two.");
  await session.send("compact", { customInstructions: "Be brief." });
  const made = pi.model.requests.length;
  await session.prompt("Three.");
  await session.quit();
  assert.deepEqual([made > 2, pi.model.requests.length], [true, made]);
});

test("neither a mistake in the policy nor --no-extensions lifts pi's budget", async (t) => {
  const pi = await Pi.governed(t, inOrder());
  const alone = await pi.box.run(GOVERNOR, [
    "run",
    "--max-usd",
    "1",
    "--",
    join(NODE_MODULES, ".bin/pi"),
    "-ne",
    "-p",
    "Go.",
  ]);
  assert.match(alone.stderr, /its budget could not be kept/);
  pi.box.write(".governor/policy.toml", "[default]\nbudget.sessionUsd = 1\nevcit = true");
  assert.match(
    (await pi.box.run(process.execPath, [PI, "-p", "Go."])).stderr,
    /the spending cannot be counted/,
  );
  assert.equal(pi.model.requests.length, 0);
});

test("a locked journal stops pi if it has a budget", async (t) => {
  const pi = await Pi.governed(t, inOrder(), { policy: `${PRICED}budget.dayUsd = 5` });
  await pi.print("Go.");
  const lock = new DatabaseSync(pi.box.journal);
  t.after(() => lock.close());
  lock.exec("BEGIN IMMEDIATE");
  pi.box.env.GOVERNOR_TIMEOUT_MS = "500";
  const { stderr } = await pi.box.run(process.execPath, [PI, "-p", "Again."]);
  assert.match(stderr, /the spending cannot be counted/);
  assert.equal(pi.model.requests.length, 1);
});

test("pi is told once that it repeats a failing call", async (t) => {
  const failing = Array.from({ length: 7 }, (_, n) => call(`c${n}`, "bash", { command: "cat none.txt" }));
  const pi = await Pi.governed(t, inOrder(...failing));
  await pi.print("Go.");
  assert.deepEqual(
    [2, 3, -1].map((n) => occurrences(pi.model.request(n), "3 of your calls")),
    [0, 1, 1],
  );
  await pi.box.assertReplays();
});
