// The meter, the steer note and compactions.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import {
  blocks,
  call,
  conversation,
  inOrder,
  type Reply,
  type Request,
  type Responder,
  resultOf,
} from "../harness/model.ts";
import { assertExtends, type Options, occurrences, Pi, read, refIn, source } from "./host.ts";

const NOTE = "Write a checkpoint";
const TASK = "Find the made-up bug.";
const NAMES = ["a", "b", "c", "d", "e"];
const isPlanning = (request: Request) => conversation(request).includes("numbered lines");
const agentRequests = (pi: Pi) => pi.model.requests.filter((request) => !isPlanning(request));

/** An agent that reads five files, reports `full` tokens with the last, and then goes on with `after`. */
async function crowded(
  t: TestContext,
  full: number,
  planner: Responder,
  options: Options,
  ...after: (Reply | Responder)[]
) {
  const reads = NAMES.map((name) => ({
    ...read(name, `${name}.rs`),
    usage: name === "e" ? { input: full } : {},
  }));
  const agent = inOrder(...reads, ...after);
  const pi = await Pi.governed(t, (request) => (isPlanning(request) ? planner : agent)(request), options);
  for (const name of NAMES) pi.box.write(`${name}.rs`, source(name, 100));
  return pi;
}

/** What the agent does about the steer note. */
const CHECKPOINT: Reply = {
  ...call("note", "write", { path: "NOTES.md", content: "Half done." }),
  usage: { input: 172_000 },
};

function assertCompacted(request: Request): void {
  assert.equal(occurrences(request, TASK), 1);
  assert.equal(occurrences(request, "compute_a("), 0);
  assert.equal(resultOf(request, "e"), source("e", 100));
  const ids = (field: "id" | "tool_use_id") => blocks(request).flatMap((block) => block[field] ?? []);
  assert.deepEqual(ids("tool_use_id"), ids("id"), "calls and results stay paired");
}

test("the meter shows, and the steer note goes out once, also across a resume", async (t) => {
  const full = (id: string): Reply => ({
    ...call(id, "bash", { command: "true" }),
    usage: { input: 85_000 },
  });
  const policy = "[default]\nsteerThreshold = 0.8\ncompactThreshold = 1.0";
  const script = inOrder(
    call("c0", "bash", { command: "true" }),
    full("c1"),
    full("c2"),
    { text: "." },
    full("c3"),
  );
  const pi = await Pi.governed(t, script, { policy, contextWindow: 116_384 });
  const rpc = pi.rpc();
  await rpc.prompt("go");
  await rpc.send("prompt", { message: "/governor" });
  await rpc.quit();
  await pi.print("go on", "--continue");

  assert.deepEqual(
    pi.model.requests.map((request) => occurrences(request, NOTE)),
    [0, 0, 1, 1, 1, 1],
  );
  assertExtends(pi.model.request(2), pi.model.request(-1));
  assert.equal(rpc.ui("setStatus", "statusText").at(-1), "ctx: 85k / 100k (85%)");
  assert.match(String(rpc.ui("notify", "message")), /Requests +4 +3 tool results/);
  await pi.box.assertReplays();
});

test("at the threshold the note comes first, then a fallback plans the compaction, and the run goes on", async (t) => {
  const planner: Responder = ({ model }) => (model === "main" ? { status: 429 } : { text: "1-99999" });
  const policy = '[default]\nfallbackModels = ["nowhere/model", "mock/spare"]';
  const recall = (request: Request) => call("back", "recall", { ref: refIn(conversation(request)) });
  const pi = await crowded(t, 170_000, planner, { policy }, CHECKPOINT, read("again", "a.rs"), recall);
  pi.box.write("AGENTS.md", "The root rule.");
  const { stdout, stderr } = await pi.print(TASK);

  assert.deepEqual([stdout, stderr], ["Done.\n", ""]);
  assert.deepEqual(
    pi.model.requests.filter(isPlanning).map(({ model }) => model),
    ["main", "spare"],
  );
  const [warned, compacted, , last] = agentRequests(pi).slice(5);
  assert.ok(warned && compacted && last);
  assert.equal(occurrences(warned, NOTE), 1);
  assertExtends(pi.model.request(4), warned);
  assertCompacted(compacted);
  assert.deepEqual([compacted.model, compacted.system], ["main", pi.model.request(0).system]);
  assert.equal(occurrences(last, NOTE), 1);
  assert.equal(resultOf(last, "again"), source("a", 100), "no pointer to what was compacted away");
  assert.ok(resultOf(last, "back").includes(source("b", 100)));
  assertExtends(compacted, last);
  const log = await pi.box.governor("log", "last");
  assert.match(log, /mock\/main:off failed: rate limited.*nowhere\/model: skipped.*planned by mock\/spare/s);
  await pi.box.assertReplays();
});

test("with every model failing, the plan that needs none keeps the task and the instructions", async (t) => {
  const pi = await crowded(t, 170_000, () => ({ status: 400, text: "no" }), {}, CHECKPOINT);
  pi.box.write("AGENTS.md", "The first rule.");
  const agent = pi.model.respond;
  pi.model.respond = (request) => {
    pi.box.write("AGENTS.md", "The edited rule.");
    return agent(request);
  };
  await pi.print(TASK);
  assertCompacted(pi.model.request(-1));
  assert.equal(occurrences(pi.model.request(-1), "The edited rule."), 1);
  assert.match(await pi.box.governor("log", "last"), /provider error.*planned by no model/s);
  await pi.box.assertReplays();
});

test("pi's own compaction at its threshold is planned too, and the instructions come back", async (t) => {
  const options = {
    policy: "[default]\ncontextWindow = 900000",
    settings: { compaction: { keepRecentTokens: 1000 } },
  };
  const pi = await crowded(t, 190_000, () => ({ text: "1-99999" }), options, read("again", "a.rs"));
  const agent = pi.model.respond;
  pi.model.respond = (request) => {
    pi.box.write("AGENTS.md", "The new rule.");
    return agent(request);
  };
  await pi.print(TASK);

  const [compacted, last] = agentRequests(pi).slice(5);
  assert.ok(compacted && last);
  assertCompacted(compacted);
  assert.deepEqual(
    [compacted, last].map((request) => occurrences(request, "The new rule.")),
    [1, 1],
  );
  assert.equal(resultOf(last, "again"), source("a", 100));
  assert.deepEqual(await pi.events("compaction_requested"), []);
  await pi.box.assertReplays();
});

test("no note warns of a compaction that comes before the next request", async (t) => {
  const pi = await crowded(t, 190_000, () => ({ text: "1-99999" }), {});
  await pi.print(TASK);
  assertCompacted(pi.model.request(-1));
  assert.equal(occurrences(pi.model.request(-1), NOTE), 0);
  assert.deepEqual(await pi.events("effects_failed"), [{ steer: true }]);
  await pi.box.assertReplays();
});

test("when no plan fits, pi writes its own summary once the run is over", async (t) => {
  const options = {
    contextWindow: 36_384,
    settings: { compaction: { keepRecentTokens: 1000 } },
  };
  const pi = await crowded(t, 18_000, () => ({ text: "1-99999" }), options, { ...CHECKPOINT, usage: {} });
  const agent = pi.model.respond;
  pi.model.respond = (request) =>
    request.tools?.length || isPlanning(request) ? agent(request) : { text: "A summary in pi's own way." };
  // A planner keeps every prompt, and this one fills more than a third of the window.
  const { stdout } = await pi.print(`${TASK}\n${source("task", 500)}`);
  assert.equal(stdout, "Done.\n");
  await pi.print("go on", "--continue");

  assert.ok(occurrences(pi.model.request(-1), "A summary in pi's own way.") > 0);
  assert.equal(occurrences(pi.model.request(-1), "compute_a("), 0);
  assert.equal((await pi.events("compacted")).length, 1);
  assert.deepEqual(await pi.events("effects_failed"), []);
  await pi.box.assertReplays();
});

test("a compaction with a focus is pi's to write, and no pointer outlives it", async (t) => {
  const pi = await crowded(t, 9000, () => assert.fail(), {
    settings: { compaction: { keepRecentTokens: 2500 } },
  });
  const rpc = pi.rpc();
  await rpc.prompt(TASK);
  pi.model.respond = () => ({ text: "A summary in pi's own way." });
  await rpc.send("compact", { customInstructions: "Mind the bug." });
  pi.model.respond = inOrder(read("gone", "a.rs"), read("kept", "e.rs"));
  await rpc.prompt("go on");
  await rpc.quit();

  const last = pi.model.request(-1);
  assert.ok(occurrences(last, "A summary in pi's own way.") > 0);
  assert.equal(resultOf(last, "gone"), source("a", 100));
  assert.ok(refIn(resultOf(last, "kept")));
  await pi.box.assertReplays();
});

test("aborting during a planner's call cancels the run and changes nothing", async (t) => {
  const called = Promise.withResolvers<void>();
  const hang = () => new Promise<Reply>(() => called.resolve());
  const pi = await crowded(t, 170_000, hang, {}, CHECKPOINT);
  const rpc = pi.rpc();
  await rpc.send("prompt", { message: TASK });
  await called.promise;
  await rpc.send("abort");
  await rpc.prompt("go on");
  await rpc.quit();

  assert.equal(resultOf(pi.model.request(-1), "a"), source("a", 100));
  assert.deepEqual((await pi.events("plan_step")).at(-1), { step: "cancelled" });
  await pi.box.assertReplays();
});
