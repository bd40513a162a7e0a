// Ways in which local proxies are known to go wrong. Those that need a real host are beside that host's tests.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { GOVERNOR, Sandbox } from "../harness/sandbox.ts";
import { Agent, CLIENTS } from "./agent.ts";
import { calls, RunningProxy, send } from "./harness.ts";
import { listen, Upstream } from "./upstream/index.ts";

/** Runs a script under `governor run` as if it were the program with this name. */
function runAs(box: Sandbox, name: string, script: string, ...args: string[]) {
  execFileSync("chmod", ["+x", box.write(`../bin/${name}`, `#!/bin/sh\n${script}\n`)]);
  return box.run(GOVERNOR, ["run", "--", `../bin/${name}`, ...args]);
}

/** Claude Code has asked for its organisation's rules before, and there were none. */
function withoutOrganisation(box: Sandbox): Sandbox {
  box.write(join(box.home, ".claude/remote-settings.json"), "{}");
  return box;
}

test("the proxy adds no tool, and a call of the recall tool goes to the host", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy).say("Recall.");
  proxy.upstream.respond = () => calls("r", "recall", { ref: "0123456789ab" });
  assert.match((await agent.post()).text, /"name":"recall"[\s\S]*message_stop/);
  assert.deepEqual(
    proxy.upstream.requests.map(({ tools }) => tools),
    [agent.tools],
  );
});

test("a block that the proxy does not know keeps its bytes in an edited request", async (t) => {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy);
  await agent.readTwice();
  const unknown = [
    { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "x" } },
    { type: "future_block", text: "It only looks like text." },
  ];
  agent.history.at(-2).content.splice(1, 0, ...unknown);
  const { raw } = await agent.finish();
  assert.ok(raw !== agent.sent && raw.includes(JSON.stringify(unknown).slice(1, -1)));
});

test("connections that the upstream has dropped do not hold up a later request", async (t) => {
  const [upstream, sockets] = [new Upstream(), [] as Socket[]];
  const server = createServer(upstream.serve).on("connection", (socket) => sockets.push(socket));
  const proxy = await RunningProxy.start(
    t,
    "",
    "--upstream",
    `up=http://127.0.0.1:${await listen(t, server)}`,
  );
  const agent = new Agent(proxy).say("Hello.");
  assert.equal((await agent.post()).status, 200);
  // An idle connection is given up by the proxy itself, before a router can lose it without a word.
  server.keepAliveTimeout = 0;
  assert.equal((await agent.post()).status, 200);
  await once(sockets.at(-1) as Socket, "close");
  assert.equal((await agent.post()).status, 200);
  await once(sockets.at(-1)?.resetAndDestroy() as Socket, "close");
  assert.equal((await agent.post()).status, 200);
});

test("an upstream that cannot be reached gives an error in the shape of each API", async (t) => {
  const proxy = await RunningProxy.start(t, "", "--upstream", "up=http://127.0.0.1:1");
  const shapes = [];
  for (const client of Object.values(CLIENTS)) {
    const { status, text } = await new Agent(proxy, client).say("Hello.").post();
    const { type, error } = JSON.parse(text);
    assert.match(error.message, /127.0.0.1:1 cannot be reached: .*refused/);
    shapes.push([status, type, error.type ?? error.status]);
  }
  const openai = [502, undefined, "server_error"];
  assert.deepEqual(shapes, [[502, "error", "api_error"], openai, openai, [502, undefined, "UNAVAILABLE"]]);
  assert.equal((await send(`${proxy.url}/v1/models`)).status, 502);
});

test("an HTTPS upstream is reached through a company's proxy, with the company's certificate authority", async (t) => {
  const [box, upstream, tunnels] = [new Sandbox(t), new Upstream(), [] as string[]];
  const certify = (name: string, ...flags: string[]) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    execFileSync(
      "openssl",
      ["req", "-x509", ...key, "-subj", `/CN=${name}`, "-out", `${name}.pem`, ...flags],
      { cwd: box.root, stdio: "pipe" },
    );
    return ["key", "pem"].map((extension) => readFileSync(join(box.root, `${name}.${extension}`)));
  };
  certify("ca");
  const extensions = ["-addext", "subjectAltName=DNS:provider.test", "-addext", "basicConstraints=CA:FALSE"];
  const [key, cert] = certify("provider", "-CA", "ca.pem", "-CAkey", "ca.key", ...extensions);
  const port = await listen(t, createSecureServer({ key, cert }, upstream.serve));
  const company = createServer().on("connect", (request, socket) => {
    tunnels.push(request.url ?? "");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket
      .on("error", () => {})
      .pipe(connect(port, "127.0.0.1").on("error", () => {}))
      .pipe(socket);
  });
  box.env.HTTPS_PROXY = `http://127.0.0.1:${await listen(t, company)}`;
  const proxy = new RunningProxy(box, upstream);
  const attempt = async (variable: string) => {
    box.env[variable] = join(box.root, "ca.pem");
    await proxy.restart("--upstream", "up=https://provider.test");
    delete box.env[variable];
    return new Agent(proxy).say("Hello.").post();
  };
  assert.match((await attempt("UNUSED")).text, /provider.test cannot be reached: .*certificate/);
  for (const variable of ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
    assert.equal((await attempt(variable)).status, 200);
  assert.deepEqual(tunnels, Array(3).fill("provider.test:443"));
  await proxy.stop();
});

test("a company's proxy does not get the command's loopback traffic", async (t) => {
  const box = new Sandbox(t);
  Object.assign(box.env, { HTTPS_PROXY: "http://127.0.0.1:1", NO_PROXY: "intranet.example" });
  const { stdout } = await runAs(box, "agent", 'echo "$HTTPS_PROXY $NO_PROXY $no_proxy"');
  assert.equal(stdout, "http://127.0.0.1:1 intranet.example,127.0.0.1 intranet.example,127.0.0.1\n");
});

test("no base URL outlives the run, and only the host's own is changed", async (t) => {
  for (const [name, own] of [
    ["claude", "ANTHROPIC_BASE_URL"],
    ["gemini", "GOOGLE_GEMINI_BASE_URL"],
    ["codex"],
    ["opencode"],
  ]) {
    const box = withoutOrganisation(new Sandbox(t));
    box.env.GEMINI_API_KEY = "dummy";
    const { stdout, stderr } = await runAs(box, name ?? "", "env");
    assert.deepEqual(stdout.match(/^\w+_BASE_URL/gm) ?? [], own ? [own] : []);
    assert.match(stderr, /no request came through/);
    assert.deepEqual(
      [box.project, box.env.TMPDIR ?? ""].flatMap((folder) => readdirSync(folder)),
      [],
    );
    assert.equal((await box.run("grep", ["-r", "127.0.0.1", box.home])).status, 1);
  }
});

test("Claude Code keeps what it would turn off behind a proxy, and the user is told of the rest", async (t) => {
  const box = withoutOrganisation(new Sandbox(t));
  const script =
    'echo "$ENABLE_TOOL_SEARCH,$CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING,$CLAUDE_CODE_GATEWAY_HINT_HEADERS"';
  const { stdout, stderr } = await runAs(box, "claude", script);
  assert.deepEqual([stdout, /Remote Control/.test(stderr)], ["true,1,1\n", true]);
  box.env.ENABLE_TOOL_SEARCH = "false";
  assert.equal((await runAs(box, "claude", script)).stdout, "false,1,1\n");
});

test("the input, the exit status and the signals are the command's", async (t) => {
  const box = new Sandbox(t);
  const piped = await box.run(GOVERNOR, ["run", "--", "sh", "-c", "cat; exit 7"], "typed");
  assert.deepEqual([piped.status, piped.stdout], [7, "typed"]);
  assert.equal((await box.run(GOVERNOR, ["run", "--", "no-such-program"])).status, 127);
  for (const [script, signal, ending] of [
    ["trap 'exit 42' INT; echo ready; while :; do sleep 0.05; done", "SIGINT", [42, null]],
    ["echo ready; exec sleep 60", "SIGTERM", [null, "SIGTERM"]],
  ] as const) {
    const child = box.spawn(GOVERNOR, ["run", "--", "sh", "-c", script]);
    await once(child.stdout, "data");
    child.kill(signal);
    assert.deepEqual(await once(child, "exit"), ending);
  }
});

test("a journal that cannot be opened does not keep the command from running", async (t) => {
  const [box, upstream] = [new Sandbox(t), await Upstream.start(t)];
  box.write(box.journal, "This is no journal, though it is long enough for a header.");
  box.env.ANTHROPIC_BASE_URL = upstream.url;
  const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "Hello." }] });
  const script = `fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages", { method: "POST", body: '${body}' })`;
  const { status, stderr } = await box.run(GOVERNOR, ["run", "--", process.execPath, "-e", script]);
  assert.deepEqual([status, upstream.request(0).raw], [0, body]);
  assert.match(stderr, /neither governed nor recorded/);
});
