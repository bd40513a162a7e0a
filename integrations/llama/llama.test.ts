// A real server, with a real tokenizer, chat template and prefix cache, on each of its three APIs.

import assert from "node:assert/strict";
import { createServer } from "node:net";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { GOVERNOR, PYTHON, Sandbox } from "../harness/sandbox.ts";
import { eventually, send } from "../proxy/harness.ts";
import type { Json } from "../proxy/upstream/dialect.ts";
import { listen } from "../proxy/upstream/index.ts";

const LLAMA = process.env.GOVERNOR_LLAMA ?? "";
const POLICY = `[default]
evicting = { minAge = 2, fileAge = 2, minTokens = 300, horizon = 1000, maxLoss = 1000, excerptShare = 0.05 }
condensing = { keepTokens = 200, keepFileTokens = 0, minTokens = 500, excerptTokens = 0, horizon = 1000, maxLoss = 1000 }`;

async function startServer(t: TestContext, box: Sandbox): Promise<string> {
  const placeholder = createServer();
  const port = await listen(t, placeholder);
  placeholder.close();
  const server = box.spawn(join(LLAMA, "bin/llama-server"), [
    ...[
      "--model",
      join(LLAMA, "tiny.gguf"),
      "--alias",
      "tiny",
      "--host",
      "127.0.0.1",
      "--port",
      String(port),
    ],
    ...["--jinja", "--chat-template-file", join(import.meta.dirname, "strict.jinja"), "--log-disable"],
    ...[
      "--ctx-size",
      "32768",
      "--parallel",
      "1",
      "--threads",
      "1",
      "--top-k",
      "0",
      "--seed",
      "-1",
      "--cache-ram",
      "0",
    ],
  ]);
  t.after(() => server.kill());
  const url = `http://127.0.0.1:${port}`;
  await eventually(async () => assert.equal((await send(`${url}/health`)).status, 200));
  return url;
}

for (const api of ["messages", "chat", "responses"]) {
  test(`llama-server, ${api}: every edit is accepted, and the usage and the saving are right`, async (t) => {
    const box = new Sandbox(t);
    const url = await startServer(t, box);
    const twice = { messages: ["One.", "Two."].map((content) => ({ role: "user", content })) };
    assert.match(
      (await send(`${url}/v1/chat/completions`, JSON.stringify(twice))).text,
      /roles must alternate/,
    );
    Object.assign(box.env, {
      ANTHROPIC_BASE_URL: url,
      OPENAI_BASE_URL: `${url}/v1`,
      OPENAI_API_KEY: "dummy",
    });
    box.write(".governor/policy.toml", POLICY);
    box.write(
      join(box.home, ".config/governor/models.toml"),
      "[tiny]\nusdPerMillion = 1\nbindsReasoning = false",
    );
    const converse = async (command: string, ...args: string[]) => {
      const { status, stdout, stderr } = await box.run(command, [
        ...args,
        join(import.meta.dirname, "agent.py"),
        api,
      ]);
      assert.equal(status, 0, stderr);
      return JSON.parse(stdout);
    };
    const [direct, governed] = [await converse(PYTHON), await converse(GOVERNOR, "run", "--", PYTHON)];

    const kinds = new Set((await box.json<Json>("log", "last")).map(({ kind }) => kind));
    assert.deepEqual(
      ["evicted", "condensed", "rejected", "rewind"].map((kind) => kinds.has(kind)),
      [true, true, false, false],
    );
    const [{ usage, saved }] = await box.json<Json>("audit", "last");
    assert.deepEqual(
      { prompt: usage.input + usage.cacheRead, cached: usage.cacheRead, output: usage.output },
      governed,
    );
    const bill = ({ prompt, cached, output }: Json) => prompt - 0.9 * cached + 5 * output;
    const measured = 1 - bill(governed) / bill(direct);
    t.diagnostic(`claimed ${saved}, measured ${measured}`);
    assert.ok(Math.abs(saved - measured) <= 0.05, `claimed ${saved}, measured ${measured}`);
  });
}
