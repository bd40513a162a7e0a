// A scratch home and project, in which a real host runs with nothing of the machine's user.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";

/** The binary under test. */
export const GOVERNOR = resolve(process.env.GOVERNOR_BIN ?? assert.fail("set GOVERNOR_BIN"));
/** Where the pinned hosts are installed. */
export const NODE_MODULES = resolve(import.meta.dirname, "../node_modules");

/** The Python that has the packages of `requirements.txt`. */
export const PYTHON = process.env.GOVERNOR_PYTHON ?? "python3";
export const REPOSITORY = resolve(import.meta.dirname, "../..");

export interface Outcome {
  status: number | null;
  stdout: string;
  stderr: string;
}

export class Sandbox {
  /** Its name has a space, so every test also checks quoting. */
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "governor test-")));
  readonly home = join(this.root, "home");
  readonly project = join(this.root, "project");
  readonly journal = join(this.root, "journal.db");
  /** The whole environment of every process. Tests may add to it. */
  readonly env: Record<string, string> = {
    PATH: `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`,
    HOME: this.home,
    TMPDIR: join(this.root, "tmp"),
    LANG: "C.UTF-8",
    GOVERNOR_JOURNAL: this.journal,
    ANTHROPIC_API_KEY: "dummy",
  };
  private readonly children: ChildProcessWithoutNullStreams[] = [];

  /** Tells the governor that the models with this in their name do not bind their reasoning, so that it may evict. */
  allowEdits(model: string): void {
    mkdirSync(join(this.home, ".config/governor"), { recursive: true });
    writeFileSync(join(this.home, ".config/governor/models.toml"), `["${model}"]\nbindsReasoning = false\n`);
  }

  /** It is removed when the test ends, unless GOVERNOR_KEEP_SANDBOX is set. */
  constructor(t: TestContext) {
    const addresses = Object.values(networkInterfaces()).flat();
    assert.ok(
      addresses.every((address) => address?.internal),
      "live tests run with no network: start them with integrations/run",
    );
    for (const folder of ["home", "project", "tmp"]) mkdirSync(join(this.root, folder));
    t.after(() => {
      for (const child of this.children) child.kill("SIGKILL");
      if (process.env.GOVERNOR_KEEP_SANDBOX) t.diagnostic(this.root);
      else rmSync(this.root, { recursive: true, maxRetries: 3 });
    });
  }

  /** Writes text, or an object as JSON, to a path that is absolute or relative to the project. */
  write(path: string, content: string | object): string {
    const file = resolve(this.project, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
    return file;
  }

  /** Starts a program in the project. */
  spawn(program: string, args: string[]): ChildProcessWithoutNullStreams {
    const child = spawn(program, args, { cwd: this.project, env: this.env });
    this.children.push(child);
    return child;
  }

  /** Runs a program in the project to its end. */
  async run(program: string, args: string[], stdin = ""): Promise<Outcome> {
    const child = this.spawn(program, args);
    // A quick program can end before its input is written.
    child.stdin.on("error", () => {}).end(stdin);
    const [stdout, stderr] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { status: child.exitCode, stdout, stderr };
  }

  /** The output of a `governor` command, which must succeed. */
  async governor(...args: string[]): Promise<string> {
    const { status, stdout, stderr } = await this.run(GOVERNOR, args);
    assert.equal(status, 0, `governor ${args.join(" ")}\n${stdout}${stderr}`);
    return stdout;
  }

  /** The objects that a `governor` command prints under `--json`. */
  async json<T = Record<string, unknown>>(...args: string[]): Promise<T[]> {
    const lines = (await this.governor(...args, "--json")).split("\n");
    return lines.filter(Boolean).map((line) => JSON.parse(line));
  }

  /** The journal has sessions, and each replays with no divergence. */
  async assertReplays(): Promise<void> {
    const sessions = await this.json<{ ok: boolean }>("replay");
    assert.ok(sessions.length > 0 && sessions.every(({ ok }) => ok), JSON.stringify(sessions));
  }
}
