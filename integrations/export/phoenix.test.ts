// `export --format otlp` in its default encoding, received by Phoenix.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Sandbox } from "../harness/sandbox.ts";
import { record, turnsOf } from "./sessions.ts";

const PHOENIX = process.env.GOVERNOR_PHOENIX ?? "phoenix";
// The tests have a network namespace of their own, so this port is free.
const ORIGIN = "http://127.0.0.1:6006";

test("a real receiver shows the trace", async (t) => {
  const box = new Sandbox(t);
  await record(box, turnsOf({ id: "s", turns: 1 }).flat());
  Object.assign(box.env, { PHOENIX_HOST: "127.0.0.1", PHOENIX_ALLOW_EXTERNAL_RESOURCES: "false" });
  box.env.PHOENIX_TELEMETRY_ENABLED = "false";
  const phoenix = box.spawn(PHOENIX, ["serve"]);
  let log = "";
  for (const stream of [phoenix.stdout, phoenix.stderr]) stream.on("data", (text) => (log += text));
  const until = async (attempt) => {
    for (; phoenix.exitCode === null && !t.signal.aborted; await sleep(250)) {
      const answer = await attempt().catch(() => undefined);
      if (answer) return answer;
    }
    assert.fail(log);
  };
  await until(async () => (await fetch(`${ORIGIN}/healthz`)).ok);

  box.env.OTEL_EXPORTER_OTLP_COMPRESSION = "gzip";
  await box.governor("export", "--format", "otlp", "--endpoint", ORIGIN);
  const spans = await until(async () => {
    const { data } = await (await fetch(`${ORIGIN}/v1/projects/default/spans`)).json();
    return data.length >= 6 && data;
  });
  const [root, ...children] = spans.sort((a, b) => a.start_time.localeCompare(b.start_time));
  const [chat, tool] = ["chat claude-sonnet-4-5", "execute_tool read"];
  assert.deepEqual(
    spans.map(({ name }) => name),
    ["invoke_agent test", chat, tool, chat, tool, chat],
  );
  assert.deepEqual(
    spans.map(({ span_kind }) => span_kind),
    ["AGENT", "LLM", "TOOL", "LLM", "TOOL", "LLM"],
  );
  assert.equal(new Set(spans.map(({ context }) => context.trace_id)).size, 1);
  assert.ok(children.every(({ parent_id }) => parent_id === root.context.span_id));
  assert.equal(children[0].attributes["gen_ai.usage.output_tokens"], 50);
  assert.deepEqual(
    children[3].events.map(({ name }) => name),
    ["governor.replaced"],
  );
});
