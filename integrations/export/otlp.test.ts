// `export --format otlp`, against a scripted collector.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { GOVERNOR, Sandbox } from "../harness/sandbox.ts";
import { eventually } from "../proxy/harness.ts";
import { PRIVATE, record, turnsOf } from "./sessions.ts";

/** A collector that takes OTLP's JSON. `answers` are given first, and then it accepts everything. */
async function startCollector(t, answers = []) {
  const collector = { url: "", answers, requests: [], spans: [] };
  const server = createServer(async (request, response) => {
    const bytes = await buffer(request);
    const body = (request.headers["content-encoding"] === "gzip" ? gunzipSync(bytes) : bytes).toString();
    collector.requests.push({ path: request.url, headers: request.headers, body, at: Date.now() });
    const [status, answer, headers] = collector.answers.shift() ?? [200, {}];
    if (status === 200) collector.spans.push(...JSON.parse(body).resourceSpans[0].scopeSpans[0].spans);
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof answer === "string" ? answer : JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(collector, { server, url: `http://127.0.0.1:${server.address().port}` });
}

async function setUp(t, turns, answers = []) {
  const [box, collector] = [new Sandbox(t), await startCollector(t, answers)];
  box.env.OTEL_EXPORTER_OTLP_PROTOCOL = "http/json";
  await record(box, turnsOf({ id: "s", turns }).flat());
  const args = ["export", "--format", "otlp", "--endpoint", collector.url];
  return { box, collector, args, run: (...flags) => box.run(GOVERNOR, [...args, ...flags]) };
}

const attributes = (of) =>
  Object.fromEntries(of.attributes.map((it) => [it.key, Object.values(it.value)[0]]));
const ids = (spans) => spans.map(({ traceId, spanId }) => traceId + spanId);

test("each turn is a trace of model calls and tool calls, with decisions as events", async (t) => {
  const { box, collector, args } = await setUp(t, 2);
  assert.deepEqual(await box.json(...args), [{ spans: 12, rejected: 0 }]);
  const traces = [...Map.groupBy(collector.spans, ({ traceId }) => traceId).values()];
  assert.equal(traces.length, 2);
  for (const trace of traces) {
    const [root, ...children] = trace.sort((a, b) => Number(a.startTimeUnixNano - b.startTimeUnixNano));
    const [chat, tool] = ["chat claude-sonnet-4-5", "execute_tool read"];
    assert.deepEqual(
      trace.map(({ name }) => name),
      ["invoke_agent test", chat, tool, chat, tool, chat],
    );
    assert.ok(!root.parentSpanId && children.every(({ parentSpanId }) => parentSpanId === root.spanId));
    assert.ok(
      children.every((span) => BigInt(span.endTimeUnixNano) - BigInt(span.startTimeUnixNano) === 10n ** 9n),
    );
    assert.equal(root.endTimeUnixNano, children.at(-1).endTimeUnixNano);
    const events = children.map(({ events }) => events.map((event) => attributes(event)["governor.rule"]));
    assert.deepEqual(events, [[], [], [], ["dedup"], []]);
  }
  const [{ usage, usd }] = await box.json("audit", "--by", "session");
  const sum = (key) => collector.spans.reduce((sum, span) => sum + Number(attributes(span)[key] ?? 0), 0);
  assert.equal(sum("gen_ai.usage.input_tokens"), usage.input + usage.cacheRead + usage.cacheWrite);
  assert.equal(sum("governor.usd").toFixed(6), usd.toFixed(6));
  assert.ok(!collector.requests[0].body.includes(PRIVATE));

  // Another collector starts from the beginning, and gets the same ids.
  const other = await startCollector(t);
  await box.governor("export", "--format", "otlp", "--endpoint", `${other.url}/v1/traces`, "--with-text");
  assert.deepEqual([ids(other.spans), other.requests[0].path], [ids(collector.spans), "/v1/traces"]);
  const read = attributes(other.spans.find(({ name }) => name === "execute_tool read"));
  assert.equal(read["gen_ai.tool.call.arguments"], `{"path":"${PRIVATE}/0.rs"}`);
});

test("the standard variables are obeyed", async (t) => {
  const { box, collector } = await setUp(t, 1);
  Object.assign(box.env, {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${collector.url}/base/`,
    OTEL_EXPORTER_OTLP_HEADERS: "Authorization=Bearer%20k=y, x-team = a",
    OTEL_EXPORTER_OTLP_TRACES_COMPRESSION: "GZIP",
    OTEL_RESOURCE_ATTRIBUTES: "service.name=lost,deployment.environment.name=ci",
    OTEL_SERVICE_NAME: "agents",
  });
  await box.governor("export", "--format", "otlp", "--label", "user=user1");
  box.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT = `${collector.url}/exact`;
  await box.governor("export", "--format", "otlp");
  const [{ headers, body }] = collector.requests;
  assert.deepEqual(
    collector.requests.map(({ path }) => path),
    ["/base/v1/traces", "/exact"],
  );
  assert.deepEqual(
    [headers.authorization, headers["x-team"], headers["content-encoding"]],
    ["Bearer k=y", "a", "gzip"],
  );
  const resource = { "deployment.environment.name": "ci", "service.name": "agents", user: "user1" };
  assert.deepEqual(attributes(JSON.parse(body).resourceSpans[0].resource), resource);

  box.env.OTEL_EXPORTER_OTLP_PROTOCOL = "grpc";
  const { stderr } = await box.run(GOVERNOR, ["export", "--format", "otlp"]);
  assert.match(stderr, /OTEL_EXPORTER_OTLP_PROTOCOL: only http\/protobuf and http\/json/);
});

test("a busy collector is tried again, after the time that it asks for", async (t) => {
  const { collector, run } = await setUp(t, 1, [
    [429, {}, { "retry-after": "2" }],
    [503, {}],
  ]);
  assert.equal((await run()).status, 0);
  const [first, second, third] = collector.requests;
  assert.ok(second.at - first.at >= 2000);
  assert.deepEqual([second.body, third.body, collector.spans.length], [first.body, first.body, 6]);
});

test("a refusal is not retried, and the next run goes on where this one stopped", async (t) => {
  const { box, collector, run } = await setUp(t, 200, [
    [200, {}],
    [401, { message: "The token has expired." }],
  ]);
  box.env.OTEL_EXPORTER_OTLP_HEADERS = "authorization=secret-token";
  const { status, stderr } = await run();
  assert.deepEqual([status, collector.requests.length, collector.spans.length], [1, 2, 512]);
  assert.match(stderr, /answered 401 Unauthorized: The token has expired\..*Nothing was skipped/);
  assert.doesNotMatch(stderr, /secret-token/);
  await run();
  assert.deepEqual([collector.spans.length, new Set(ids(collector.spans)).size], [1200, 1200]);
  assert.match((await run()).stdout, /^Nothing is new/);
});

test("a collector that is down, or is none, is named, and nothing is skipped", async (t) => {
  const { collector, run } = await setUp(t, 1, [[202, "<html>"]]);
  assert.match((await run()).stderr, /gave an answer that is not OTLP/);
  const { port } = collector.server.address();
  await once(collector.server.close(), "close");
  const { status, stderr } = await run();
  assert.equal(status, 1);
  assert.match(
    stderr,
    /the collector at http:\/\/127.0.0.1:\d+\/v1\/traces cannot be reached \(Connection refused/,
  );
  await once(collector.server.listen(port, "127.0.0.1"), "listening");
  await run();
  assert.equal(collector.spans.length, 6);
});

test("rejected spans stop the export, unless the user lets them go", async (t) => {
  const partly = [200, { partialSuccess: { rejectedSpans: "2", errorMessage: "too old" } }];
  const { run } = await setUp(t, 1, [partly, partly]);
  assert.match((await run()).stderr, /rejected 2 of 6 spans \(too old\); --skip-rejected/);
  assert.match((await run("--skip-rejected")).stdout, /Sent 4 spans .* rejected 2 more/);
  assert.match((await run()).stdout, /^Nothing is new/);
});

test("--follow sends a live turn as it goes on, and each span once and complete", async (t) => {
  const { box, collector, args } = await setUp(t, 1);
  const [turn] = turnsOf({ id: "live", turns: 1, start: new Date().toISOString() });
  box.spawn(GOVERNOR, [...args, "--follow"]);
  await eventually(async () => assert.equal(collector.spans.length, 6));
  // The last request has no reply yet, so it and its turn wait.
  await record(box, turn.slice(0, -1));
  await eventually(async () => assert.equal(collector.spans.length, 10));
  assert.ok(collector.spans.slice(6).every(({ parentSpanId }) => parentSpanId));
  await record(box, turn.slice(-1));
  await eventually(async () => assert.equal(collector.spans.length, 12));
  assert.equal(new Set(ids(collector.spans)).size, 12);
  assert.equal(attributes(collector.spans[10])["gen_ai.usage.output_tokens"], "50");
});
