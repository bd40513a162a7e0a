// The real pi in a sandbox, with the scripted model as its provider.

import assert from "node:assert/strict";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { call, conversation, Model, type Reply, type Request, type Responder } from "../harness/model.ts";
import { GOVERNOR, NODE_MODULES, type Outcome, Sandbox } from "../harness/sandbox.ts";

export const PI = join(NODE_MODULES, "@earendil-works/pi-coding-agent/dist/bundle/cli.js");

export interface Options {
  contextWindow?: number;
  /** Laid over pi's `settings.json`. */
  settings?: object;
  /** The project's policy file, in TOML. */
  policy?: string;
}

/** A made-up file of distinct lines, which shares none with a file of another name. */
export function source(name: string, lines: number): string {
  const line = (n: number) => `let ${name}_value_${n} = compute_${name}(${n}); // a made-up line\n`;
  return Array.from({ length: lines }, (_, index) => line(index + 1)).join("");
}

/** A reply that reads a file. */
export function read(id: string, path: string): Reply {
  return call(id, "read", { path });
}

/** The ref in the first marker of a text. */
export function refIn(text: string): string {
  return /recall ([0-9a-f]{12})/.exec(text)?.[1] ?? assert.fail(`no marker in: ${text.slice(0, 300)}`);
}

/** How often a request's messages hold this text. */
export function occurrences(request: Request, text: string): number {
  return conversation(request).split(text).length - 1;
}

/** Asserts that `later` begins with all of `earlier`, so that a prompt cache would serve it. */
export function assertExtends(earlier: Request, later: Request): void {
  // pi moves its cache breakpoint to the last message, and for that wraps a plain text in a block.
  const flat = ({ system, tools, messages }: Request) => [
    JSON.stringify([system, tools]),
    ...messages.flatMap(({ role, content }) =>
      (typeof content === "string" ? [{ type: "text", text: content }] : content).map((block) =>
        JSON.stringify([role, { ...block, cache_control: undefined }]),
      ),
    ),
  ];
  assert.deepEqual(flat(later).slice(0, flat(earlier).length), flat(earlier));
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

  /** pi with the governor installed for the user. */
  static async governed(t: TestContext, respond: Responder, options: Options = {}): Promise<Pi> {
    const pi = await Pi.bare(t, respond, options);
    if (options.policy) pi.box.write(".governor/policy.toml", options.policy);
    await pi.install();
    return pi;
  }

  async install(...flags: string[]): Promise<void> {
    // A debug build on a busy machine can be slower than pi's patience.
    this.box.env.GOVERNOR_TIMEOUT_MS = "30000";
    await this.box.governor("install", "pi", ...flags);
  }

  /** Installs the extension, and points it at another binary. */
  async installWith(binary: string): Promise<void> {
    await this.box.governor("install", "pi");
    const source = readFileSync(this.extension, "utf8");
    assert.ok(source.includes(JSON.stringify(GOVERNOR)));
    this.box.write(this.extension, source.replace(JSON.stringify(GOVERNOR), JSON.stringify(binary)));
  }

  get extension(): string {
    return join(this.box.home, ".pi/agent/extensions/governor.ts");
  }

  /** The payloads of the latest session's events of one kind. */
  async events(kind: string): Promise<Json[]> {
    const events = await this.box.json<{ payload: Json }>("log", "last", "--kind", kind);
    return events.map(({ payload }) => payload);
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
