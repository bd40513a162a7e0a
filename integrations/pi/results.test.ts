// What the model sees of new results.

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, inOrder, type Reply, type Request, resultOf } from "../harness/model.ts";
import { assertExtends, occurrences, Pi, read, refIn, source } from "./host.ts";

const FILE = source("a", 100);
const COUNT = { command: "seq 1 1900" };
const NUMBERS = Array.from({ length: 1900 }, (_, index) => `${index + 1}\n`).join("");
const recall = (id: string, of: string, lines?: string) => (request: Request) =>
  call(id, "recall", { ref: refIn(resultOf(request, of)), lines });

test("a repeated read is a pointer, long output is clamped, and recall gives the originals", async (t) => {
  const script = inOrder(
    read("first", "a.rs"),
    read("again", "a.rs"),
    call("long", "bash", COUNT),
    recall("whole", "long"),
    recall("some", "again", "2-3"),
    call("unknown", "recall", { ref: "0123456789ab" }),
  );
  const pi = await Pi.governed(t, script);
  pi.box.write("a.rs", FILE);
  const { stderr } = await pi.print("go", "--governor-phase", "engineer/implement");

  const last = pi.model.request(-1);
  assert.equal(resultOf(last, "first"), FILE);
  assert.match(resultOf(last, "again"), /^\[[^\n]*recall [0-9a-f]{12}[^\n]*\]$/);
  assert.match(resultOf(last, "long"), /^1\n2\n.*lines left out.*\n1900\n$/s);
  assert.equal(resultOf(last, "whole"), NUMBERS);
  assert.equal(resultOf(last, "some"), source("a", 3).slice(source("a", 1).length));
  assert.match(resultOf(last, "unknown"), /no text with the ref/);
  assert.equal(stderr, "");
  assertExtends(pi.model.request(3), last);
  await pi.box.assertReplays();
});

test("parallel results are relayed in the model's order, whichever finishes first", async (t) => {
  const calls = [
    { id: "slow", name: "bash", input: { command: "sleep 0.5; cat a.rs" } },
    { id: "invalid", name: "read", input: {} },
    { id: "quick", name: "read", input: { path: "a.rs" } },
    { id: "other", name: "read", input: { path: "b.rs" } },
  ];
  const pi = await Pi.governed(t, inOrder({ calls }));
  pi.box.write("a.rs", FILE);
  pi.box.write("b.rs", source("b", 100));
  await pi.print("go");

  const [slow, quick, other] = ["slow", "quick", "other"].map((id) => resultOf(pi.model.request(1), id));
  assert.deepEqual([slow, other], [FILE, source("b", 100)]);
  assert.ok(refIn(quick ?? ""));
  const journaled = (await pi.events("tool_result")).map((result) => result.call);
  assert.deepEqual(journaled, ["slow", "quick", "other", "invalid"]);
  await pi.box.assertReplays();
});

test("a provider that reuses a call id confuses nothing", async (t) => {
  const pi = await Pi.governed(t, inOrder(read("c", "a.rs"), read("c", "b.rs"), read("last", "a.rs")));
  pi.box.write("a.rs", FILE);
  pi.box.write("b.rs", source("b", 100));
  await pi.print("go");
  assert.ok(refIn(resultOf(pi.model.request(-1), "last")));
  assert.deepEqual(await pi.events("dropped,effects_failed"), []);
});

test("a script gets the whole of a result that the model never sees", async (t) => {
  const script = inOrder(read("first", "a.rs"), call("script", "measure", {}));
  const pi = await Pi.governed(t, script);
  pi.box.write("a.rs", FILE);
  const measure = pi.box.write(
    "measure.ts",
    `export default (pi) => pi.registerTool({
      name: "measure", label: "", description: "", parameters: { type: "object", properties: {} },
      async execute(_id, _input, _signal, _update, ctx) {
        const { result } = await ctx.executeTool("read", { path: "a.rs" });
        await ctx.executeTool("read", { path: "api/x.rs" });
        return { content: [{ type: "text", text: String(result.content[0].text.length) }] };
      },
    });`,
  );
  pi.box.write("api/x.rs", "x");
  pi.box.write("api/AGENTS.md", "The nested rule.");
  await pi.print("go", "-e", measure);
  assert.equal(resultOf(pi.model.request(-1), "script"), String(FILE.length));
  assert.equal(occurrences(pi.model.request(-1), "The nested rule."), 1);
});

test("without the recall tool, no marker names it", async (t) => {
  const pi = await Pi.governed(t, inOrder(read("first", "a.rs"), read("again", "a.rs")));
  pi.box.write("a.rs", FILE);
  await pi.print("go", "--tools", "read");
  assert.match(resultOf(pi.model.request(-1), "again"), /; ref [0-9a-f]{12}/);
});

test("a pipeline's factory gives the phase and the store, also beside an installed copy", async (t) => {
  const task = (id: string): Reply => call(id, "forge_store", { command: "read", args: ["task", id] });
  const pi = await Pi.governed(t, inOrder(task("T1"), task("T2")));
  const notes = source("notes", 20);
  pi.box.write("root/.forge/store/tasks/T1.json", { summaries: { plan: "Planned." } });
  const pipeline = pi.box.write(
    "pipeline.ts",
    `import { buildGovernorFactory } from ${JSON.stringify(pi.extension)};
    export default (pi) => {
      pi.registerTool({
        name: "forge_store", label: "", description: "", parameters: { type: "object", properties: {} },
        async execute(_id, { args }) {
          const record = { taskId: args[1], status: "open", notes: ${JSON.stringify(notes)} };
          return { content: [{ type: "text", text: JSON.stringify(record) }] };
        },
      });
      return buildGovernorFactory({ phaseKey: "engineer/plan", cwd: ${JSON.stringify(`${pi.box.project}/root`)} })(pi);
    };`,
  );
  await pi.print("go", "-e", pipeline);

  const last = pi.model.request(-1);
  assert.match(resultOf(last, "T1"), /PLAN-SUMMARY\.json/);
  assert.match(resultOf(last, "T2"), /"status":"open"/);
  assert.equal(occurrences(last, "compute_notes"), 0);
  assert.equal((await pi.events("tool_result")).length, 2);
});

test("in shadow mode the requests equal those without the governor", async (t) => {
  const script = () =>
    inOrder(
      read("first", "a.rs"),
      call("edit", "write", { path: "AGENTS.md", content: "An edited rule." }),
      { ...read("again", "a.rs"), usage: { input: 170_000 } },
      call("long", "bash", COUNT),
    );
  const pi = await Pi.bare(t, script());
  const run = async () => {
    pi.model.respond = script();
    pi.box.write("AGENTS.md", "A rule.");
    await pi.print("go");
    return pi.model.requests.splice(0);
  };
  pi.box.write("a.rs", FILE);
  pi.box.write(".governor/policy.toml", "[default]\nshadowBudgetTokens = 1000\ntoolBudgets.bash = 500");
  const without = await run();
  await pi.install("--shadow");

  assert.deepEqual(await run(), without);
  assert.deepEqual(
    (await pi.events("replaced")).map(({ rule }) => rule),
    ["dedup", "clamp"],
  );
  assert.equal((await pi.events("steered")).length, 1);
  const manifests = pi.box.write("all.jsonl", await pi.box.governor("shadow", "show", "last", "--json"));
  assert.equal((await pi.box.json("shadow", "verify", manifests)).length, without.length);
  await pi.box.assertReplays();
});
