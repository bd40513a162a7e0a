// A real host under `governor run`, and the scenarios that every one of them goes through.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { GOVERNOR, type Outcome, Sandbox } from "../../harness/sandbox.ts";
import { assertExtends, CONDENSE_EAGERLY, EVICT_EAGERLY, refIn, source } from "../harness.ts";
import type { Reply } from "../upstream/dialect.ts";
import { inOrder, type Seen, Upstream } from "../upstream/index.ts";

/** What differs from host to host. */
export interface Host {
  name: string;
  /** Starts its provider, if that is not a server on a port of its own. */
  startUpstream?(t: TestContext): Promise<Upstream>;
  /** Points the host at the scripted upstream, as a user with a gateway would. */
  configure(box: Sandbox, upstream: Upstream): void;
  command(prompt: string, resume: boolean): string[];
  read(id: string, path: string): Reply;
  /** Given for a host that clears old results by itself, so that only its calls can fill its history. */
  write?(id: string, path: string, content: string): Reply;
  recall(id: string, input: object): Reply;
  shell(id: string, command: string): Reply;
  /** The parent's replies that run a sub-agent with this prompt, and the reply with which that ends. */
  delegate(prompt: string): { parent: Reply[]; ending: Reply };
  /** Whether the host made this request to have its history summarised. */
  asksForSummary(request: Seen): boolean;
  /** A prompt size at which it compacts. */
  fullAt: number;
}

export interface Session {
  id: string;
  parent: string | null;
  host: string;
  requests: number;
}

export const SUMMARY = "<summary>The made-up work so far.</summary>";

export class Run {
  readonly box: Sandbox;
  readonly upstream: Upstream;
  /** The requests that the host made for itself, such as for a title or a summary. */
  readonly asides: Seen[] = [];
  private readonly host: Host;

  private constructor(host: Host, box: Sandbox, upstream: Upstream) {
    [this.host, this.box, this.upstream] = [host, box, upstream];
  }

  /** A project with the files `a.rs` to `e.rs`. */
  static async start(t: TestContext, host: Host, policy = ""): Promise<Run> {
    const run = new Run(host, new Sandbox(t), await (host.startUpstream ?? Upstream.start)(t));
    for (const name of "abcde") run.box.write(`${name}.rs`, source(name));
    run.box.write(".governor/policy.toml", policy);
    run.upstream.aside = (request) => {
      if (request.tools.length > 0 && !host.asksForSummary(request)) return undefined;
      run.asides.push(request);
      return { text: host.asksForSummary(request) ? SUMMARY : "A made-up title" };
    };
    host.configure(run.box, run.upstream);
    return run;
  }

  read(id: string, name: string): Reply {
    return this.host.read(id, `${this.box.project}/${name}.rs`);
  }

  /** Runs one prompt, which must succeed with no request refused. */
  async prompt(prompt: string, resume = false, ...flags: string[]): Promise<Outcome> {
    const outcome = await this.box.run(GOVERNOR, [
      "run",
      ...flags,
      "--",
      ...this.host.command(prompt, resume),
    ]);
    assert.equal(outcome.status, 0, outcome.stdout + outcome.stderr);
    assert.deepEqual(this.upstream.refusals, []);
    return outcome;
  }

  /** The same without the governor. */
  async promptAlone(prompt: string, resume = false): Promise<void> {
    const [program = "", ...args] = this.host.command(prompt, resume);
    const { status, stdout, stderr } = await this.box.run(program, args);
    assert.equal(status, 0, stdout + stderr);
  }

  async sessions(): Promise<Session[]> {
    return (await this.box.json<Session>("sessions")).sort((a, b) => Number(!!a.parent) - Number(!!b.parent));
  }

  /** The kinds of the main session's events. */
  async kinds(): Promise<string[]> {
    const [main] = await this.sessions();
    return (await this.box.json<{ kind: string }>("log", main?.id ?? "")).map(({ kind }) => kind);
  }
}

/** Some hosts number or wrap a file's lines, so a whole file is told by all of them being there. */
export function assertWhole(text: string, name: string): void {
  for (const line of source(name).trimEnd().split("\n"))
    assert.ok(text.includes(line), `${line} is not in: ${text}`);
}

export function testHost(host: Host): void {
  test(`${host.name}: a repeat is shortened, an old result is evicted and recalled, and a resume keeps the prefix`, async (t) => {
    const run = await Run.start(t, host, `${EVICT_EAGERLY}\neditSignedThinking = true`);
    const { upstream } = run;
    upstream.respond = inOrder(
      ...[
        run.read("first", "a"),
        run.read("again", "a"),
        ...[..."bcde"].map((name) => run.read(`file_${name}`, name)),
      ],
      (request) => host.recall("recall", { ref: refIn(request.result("first")) }),
      host.recall("search", { query: "compute_b(17)" }),
    );
    const { stderr } = await run.prompt("Read the files.");
    assert.match(stderr, /^governor: \d+ requests/m);
    assert.match(stderr, /^governor: resume with `governor run -- \w+ \S+ \S+`/m);
    assert.match(upstream.request(2).result("again"), /lines left out/);
    assert.ok(upstream.request(2).result("again").length < 400);
    assert.match(upstream.request(6).result("first"), /^\[evicted/);
    const [original = ""] = upstream.request(1).result("first").split("\n\n<system-reminder>");
    assert.ok(
      upstream.request(7).result("recall").includes(original.trimEnd()),
      original + upstream.request(7).result("recall"),
    );
    assertWhole(upstream.request(7).result("recall"), "a");
    assert.match(upstream.request(8).result("search"), /ref [0-9a-f]{12}.*\n {2}line \d+: .*b_value_17 /);

    const before = upstream.request(-1);
    run.box.write(".governor/policy.toml", "[default]\nevict = false\ncondense = false");
    await run.prompt("Go on.", true);
    // Gemini CLI does not keep signatures over a resume.
    const unsigned = (seen: Seen) =>
      Object.assign(seen, { blocks: seen.blocks.filter(({ kind }) => kind !== "reasoning") });
    assertExtends(unsigned(before), unsigned(upstream.request(-1)));

    const [session, ...others] = await run.sessions();
    assert.deepEqual([session?.requests, others], [upstream.requests.length + run.asides.length, []]);
    assert.deepEqual(
      (await run.kinds()).filter((kind) => /dropped|rewind|compacted/.test(kind)),
      [],
    );
    await run.box.assertReplays();
  });

  test(`${host.name}: its shell does not inherit the proxy`, async (t) => {
    const run = await Run.start(t, host);
    run.upstream.respond = inOrder(host.shell("env", "env"));
    await run.prompt("Print the environment.");
    const variables = run.upstream.request(1).result("env");
    assert.match(variables, /HOME=/);
    assert.doesNotMatch(variables.replaceAll(run.upstream.url, ""), /127\.0\.0\.1:/);
  });

  test(`${host.name}: in its shell, \`last\` is its own session`, async (t) => {
    const run = await Run.start(t, host);
    const other = { session: "other", type: "start", host: "own", can: [], cwd: run.box.project, at: 4e12 };
    await run.box.run(GOVERNOR, ["serve"], JSON.stringify(other));
    run.upstream.respond = inOrder(host.shell("off", `'${GOVERNOR}' off last --json`));
    await run.prompt("Switch it off.");
    const own = (await run.sessions()).find(({ id }) => id !== "other");
    assert.ok(run.upstream.request(1).result("off").includes(`"session":"${own?.id}"`));
  });

  test(`${host.name}: a sub-agent has a session of its own`, async (t) => {
    const run = await Run.start(t, host);
    const { parent, ending } = host.delegate("Look as a helper.");
    const forParent = inOrder(run.read("parent", "a"), ...parent);
    const forChild = inOrder(run.read("child", "a"), run.read("child_again", "a"), ending);
    const isChild = (request: Seen) => request.text("user", "system").includes("Look as a helper.");
    run.upstream.respond = (request) => (isChild(request) ? forChild : forParent)(request);
    await run.prompt("Delegate.");

    const last = run.upstream.requests.findLast(isChild) ?? assert.fail("the sub-agent made no request");
    assertWhole(last.result("child"), "a");
    assert.match(last.result("child_again"), /lines left out/);
    const [main, child, ...others] = await run.sessions();
    assert.deepEqual([child?.parent, child?.requests, others], [main?.id, 3, []]);
    const [forgotten] = await run.box.json<{ sessions: string[] }>("forget", "last");
    assert.deepEqual(forgotten?.sessions.sort(), [main?.id, child?.id].sort());
  });

  test(`${host.name}: a forgotten session does not come back from its transcript`, async (t) => {
    for (const flags of [[], ["--drop"]]) {
      const run = await Run.start(t, host, "");
      await run.prompt("The gate code is plumbus.");
      const readTranscripts = async () => {
        await run.box.run(GOVERNOR, ["audit"]);
        await run.box.run(GOVERNOR, ["search", "plumbus"]);
      };
      if (flags.length === 0) await readTranscripts();
      await run.box.governor("forget", "last", ...flags);
      await readTranscripts();
      assert.doesNotMatch((await run.box.run(GOVERNOR, ["search", "plumbus"])).stdout, /gate code/);
    }
  });

  test(`${host.name}: its own compaction is followed, and no pointer outlives it`, async (t) => {
    const run = await Run.start(t, host, "[default]\nevict = false\ncondense = false");
    run.upstream.respond = inOrder(run.read("before", "a"), run.read("b", "b"), run.read("c", "c"));
    await run.prompt("Read three.");
    run.upstream.respond = inOrder(
      { ...run.read("d", "d"), promptTokens: host.fullAt },
      run.read("after", "a"),
    );
    await run.prompt("Read on.", true);

    const last = run.upstream.request(-1);
    assert.match(last.text("user", "assistant", "system"), /The made-up work so far/);
    assert.throws(() => last.result("before"));
    assertWhole(last.result("after"), "a");
    assert.equal((await run.sessions()).length, 1);
    assert.equal((await run.kinds()).filter((kind) => kind === "compacted").length, 1);
    await run.box.assertReplays();
  });
}

/** On a model with signed reasoning, where the host has one. */
export function testCondensing(host: Host): void {
  test(`${host.name}: every request before, at and after a condensing is accepted`, async (t) => {
    const run = await Run.start(t, host, CONDENSE_EAGERLY);
    const { upstream } = run;
    upstream.respond = inOrder(run.read("first", "a"), run.read("second", "b"), {
      thinks: true,
      text: "Both are read.",
    });
    await run.prompt("Read two files.");
    upstream.respond = inOrder(
      (request) => host.recall("recall", { ref: refIn(request.text("user")) }),
      run.read("third", "c"),
      { thinks: true, text: "So is the third." },
    );
    await run.prompt("Read a third.", true);
    const [at, after] = [upstream.request(3), upstream.request(5)];
    assert.match(at.text("user"), /was condensed[\s\S]*Read two files\.[\s\S]*Read a third\./);
    assert.deepEqual([at.text("reasoning"), at.text("result")], ["", ""]);
    assertExtends(at, after);
    assert.notEqual(after.text("reasoning"), "");
    assertWhole(after.result("recall"), "a");

    await run.prompt("Finish.", true);
    assert.match(upstream.request(-1).text("user"), /Read two files\.[\s\S]*Read a third\.[\s\S]*Finish\./);
    assert.equal((await run.kinds()).filter((kind) => kind === "condensed").length, 2);
    await run.box.assertReplays();
  });
}
