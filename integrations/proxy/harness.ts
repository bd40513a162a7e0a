// A proxy under test, and what its tests share.

import assert from "node:assert/strict";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { GOVERNOR, Sandbox } from "../harness/sandbox.ts";
import type { Reply } from "./upstream/dialect.ts";
import { type Seen, Upstream } from "./upstream/index.ts";

/** Evicts whatever has been in the context for two requests, and never condenses. */
export const EVICT_EAGERLY = `[default]
condense = false
evicting = { minAge = 2, fileAge = 2, minTokens = 300, horizon = 1000, maxLoss = 1000, excerptShare = 0.05 }`;

/** Condenses at every prompt that leaves anything to gain, and never evicts. */
export const CONDENSE_EAGERLY = `[default]
evict = false
condensing = { keepTokens = 200, keepFileTokens = 0, minTokens = 500, excerptTokens = 0, horizon = 1000, maxLoss = 1000 }`;

/** The same inside a turn too. */
export const CONDENSE_IN_TURN = CONDENSE_EAGERLY.replace(
  "keepTokens",
  "turnKeepTokens = 200, turnKeepSteps = 1, turnKeepFileTokens = 0, keepTokens",
);

/** A made-up file of distinct lines, which shares none with a file of another name. */
export function source(name: string, lines = 80): string {
  const line = (n: number) => `let ${name}_value_${n} = compute_${name}(${n}); // a made-up line\n`;
  return Array.from({ length: lines }, (_, index) => line(index + 1)).join("");
}

/** A reply that thinks, and makes one call. */
export function calls(id: string, name: string, input: object | string, namespace?: string): Reply {
  return { thinks: true, calls: [{ id, name, input, namespace }] };
}

/** The ref of the first result that a marker or an outline names. */
export function refIn(text: string): string {
  const [, marked, outlined] = /(?:recall|ref) ([0-9a-f]{12})|^- .*?\[([0-9a-f]{12})\]/m.exec(text) ?? [];
  return marked ?? outlined ?? assert.fail(`no ref in: ${text.slice(0, 300)}`);
}

/** Asserts that `later` begins with all of `earlier`, so that a prompt cache serves it. */
export function assertExtends(earlier: Seen, later: Seen): void {
  assert.deepEqual(later.blocks.slice(0, earlier.blocks.length), earlier.blocks);
}

/** Waits for something that another process is about to do. */
export async function eventually<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 0; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (tries === 200) throw error;
      await sleep(50);
    }
  }
}

/** Sends a request, and gives its reply as soon as that begins. */
export async function open(
  url: string,
  body?: string | Buffer,
  headers: OutgoingHttpHeaders = {},
): Promise<IncomingMessage> {
  const sent = request(url, { method: body === undefined ? "GET" : "POST", headers, agent: false });
  const [response] = await once(sent.end(body), "response");
  return response;
}

export async function send(url: string, body?: string | Buffer, headers: OutgoingHttpHeaders = {}) {
  const response = await open(url, body, headers);
  const bytes = await buffer(response);
  return { status: response.statusCode, headers: response.headers, bytes, text: bytes.toString() };
}

/** A running `governor proxy`, whose upstream `up` is the scripted one unless a test names another. */
export class RunningProxy {
  readonly box: Sandbox;
  readonly upstream: Upstream;
  origin = "";
  stderr = "";
  private child?: ChildProcessWithoutNullStreams;

  constructor(box: Sandbox, upstream: Upstream) {
    [this.box, this.upstream] = [box, upstream];
  }

  static async start(t: TestContext, policy = "", ...flags: string[]): Promise<RunningProxy> {
    const proxy = new RunningProxy(new Sandbox(t), await Upstream.start(t));
    proxy.box.write(".governor/policy.toml", policy);
    await proxy.restart(...flags);
    return proxy;
  }

  get url(): string {
    return `${this.origin}/up`;
  }

  async restart(...flags: string[]): Promise<void> {
    await this.stop();
    const upstream = flags.includes("--replay") ? [] : ["--upstream", `up=${this.upstream.url}`];
    this.child = this.box.spawn(GOVERNOR, ["proxy", "--port", "0", "--json", ...upstream, ...flags]);
    this.child.stderr.on("data", (text) => {
      this.stderr += text;
    });
    const { value } = await createInterface(this.child.stdout)[Symbol.asyncIterator]().next();
    this.origin = JSON.parse(value ?? assert.fail(this.stderr)).listening;
  }

  /** Ends it, and gives its exit status. By then it has journaled everything. */
  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    const child = this.child;
    this.child = undefined;
    if (!child?.kill(signal)) return null;
    await once(child, "close");
    return child.exitCode;
  }

  /** The kinds of a session's events. */
  async kinds(session = "last"): Promise<string[]> {
    return (await this.box.json<{ kind: string }>("log", session)).map(({ kind }) => kind);
  }
}
