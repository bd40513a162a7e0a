// The real pi in a sandbox, with the scripted model as its provider.

import assert from "node:assert/strict";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { Model, type Responder } from "../harness/model.ts";
import { NODE_MODULES, type Outcome, Sandbox } from "../harness/sandbox.ts";

const PI = join(NODE_MODULES, "@earendil-works/pi-coding-agent/dist/bundle/cli.js");

export interface Options {
  contextWindow?: number;
  /** Laid over pi's `settings.json`. */
  settings?: object;
}

export class Pi {
  readonly box: Sandbox;
  readonly model: Model;

  private constructor(box: Sandbox, model: Model) {
    this.box = box;
    this.model = model;
  }

  /** pi without the governor. It knows the models `mock/main` and `mock/spare`. */
  static async bare(t: TestContext, respond: Responder, options: Options = {}): Promise<Pi> {
    const [box, model] = [new Sandbox(t), await Model.start(t, respond)];
    const { contextWindow = 200_000, settings } = options;
    const models = ["main", "spare"].map((id) => ({ id, contextWindow, maxTokens: 4096 }));
    Object.assign(box.env, { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1" });
    box.write(join(box.home, ".pi/agent/models.json"), {
      providers: { mock: { baseUrl: model.url, api: "anthropic-messages", apiKey: "dummy", models } },
    });
    box.write(join(box.home, ".pi/agent/settings.json"), {
      defaultProvider: "mock",
      defaultModel: "main",
      enableAnalytics: false,
      cacheWarming: "off",
      retry: { enabled: false },
      extensions: ["-builtin:mcp", "-builtin:llama.cpp"],
      ...settings,
    });
    return new Pi(box, model);
  }

  /** Runs one prompt in print mode, which must succeed. */
  async print(prompt: string, ...flags: string[]): Promise<Outcome> {
    const outcome = await this.box.run(process.execPath, [PI, ...flags, "-p", prompt]);
    assert.equal(outcome.status, 0, outcome.stderr);
    return outcome;
  }

  /** Starts pi in RPC mode, which can do what a user does in the terminal. */
  rpc(...flags: string[]): Rpc {
    return new Rpc(this.box.spawn(process.execPath, [PI, "--mode", "rpc", ...flags]));
  }
}

type Json = Record<string, unknown>;

export class Rpc {
  /** All that pi has printed so far. */
  readonly events: Json[] = [];
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly lines: AsyncIterator<string>;

  constructor(child: ChildProcessWithoutNullStreams) {
    this.child = child;
    this.lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    child.stderr.pipe(process.stderr);
  }

  /** Sends a command, which must succeed, and gives its data. */
  async send<T = Json>(type: string, fields: object = {}): Promise<T> {
    this.child.stdin.write(`${JSON.stringify({ type, ...fields })}\n`);
    const response = await this.until((event) => event.type === "response" && event.command === type);
    assert.ok(response.success, JSON.stringify(response));
    return response.data as T;
  }

  /** Sends a prompt and waits for the end of its run. */
  async prompt(message: string): Promise<void> {
    await this.send("prompt", { message });
    await this.until((event) => event.type === "agent_settled");
  }

  /** One field of each call that extensions made to this method of the UI. */
  ui(method: string, field: string): unknown[] {
    return this.events.filter((event) => event.method === method).map((event) => event[field]);
  }

  async quit(): Promise<void> {
    this.child.stdin.end();
    await once(this.child, "exit");
  }

  async until(wanted: (event: Json) => boolean): Promise<Json> {
    for (;;) {
      const { value, done } = await this.lines.next();
      assert.ok(!done, "pi ended early");
      const event: Json = JSON.parse(value);
      this.events.push(event);
      assert.notEqual(event.type, "extension_error", value);
      if (wanted(event)) return event;
    }
  }
}
