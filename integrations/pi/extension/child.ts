// The `governor serve` process.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { notApplied, Refused } from "./protocol.ts";
import type { Answer, Command, Effect } from "./schema.js";

/** `governor install pi` fills these in. */
export const INSTALLED = {
  binary: "__GOVERNOR_BINARY__",
  mode: "__GOVERNOR_MODE__",
  journal: "__GOVERNOR_JOURNAL__",
};

/** How long pi waits for one answer. */
const TIMEOUT_MS = Number(process.env.GOVERNOR_TIMEOUT_MS) || 1500;

export function binary(): string {
  return INSTALLED.binary.startsWith("__") ? (process.env.GOVERNOR_BIN ?? "governor") : INSTALLED.binary;
}

/** The arguments that name the journal, if the installation chose one. */
export function journalArguments(): string[] {
  return INSTALLED.journal.startsWith("__") ? [] : ["--journal", INSTALLED.journal];
}

/** One `governor serve`, for one session. */
export class Child {
  /** Why it can no longer be used. */
  ended?: Error;
  private readonly process: ChildProcessWithoutNullStreams;
  private readonly session: string;
  private readonly waiting: PromiseWithResolvers<Answer>[] = [];
  private overdue = false;

  constructor(session: string, cwd: string) {
    this.session = session;
    // All sessions of one `governor run --max-usd` share the budget of the first.
    if (process.env.GOVERNOR_MAX_USD) process.env.GOVERNOR_BUDGET_OF ??= session;
    this.process = spawn(binary(), ["serve", ...journalArguments()], { cwd });
    let errorOutput = "";
    this.process.stderr.on("data", (text) => {
      errorOutput = `${errorOutput}${text}`.slice(-500);
    });
    this.process.stdin.on("error", () => {});
    this.process.on("error", (error) => this.end(error));
    this.process.on("close", (code, signal) => {
      this.end(new Error(errorOutput.trim().replaceAll("\n", "; ") || `it ended with ${signal ?? code}`));
    });
    createInterface(this.process.stdout).on("line", (line) => {
      try {
        const answer = JSON.parse(line);
        this.waiting.shift()?.resolve(answer);
      } catch {
        this.end(new Error("its answer is not JSON"));
      }
    });
  }

  async send(input: Command & { key?: string }): Promise<Effect[]> {
    if (this.overdue) throw new Error("it still has not answered");
    const pending = this.write(input);
    const timer = new AbortController();
    const late = sleep(TIMEOUT_MS, undefined, { signal: timer.signal });
    const answer = await Promise.race([pending, late]).finally(() => timer.abort());
    if (!answer) {
      this.overdue = true;
      void this.reportLateAnswer(pending).catch(() => {});
      throw new Error(`it gave no answer within ${TIMEOUT_MS} ms`);
    }
    if (!answer.error) return answer.effects;
    throw new (answer.error.code === "journal" ? Error : Refused)(answer.error.message);
  }

  async close(): Promise<void> {
    this.process.stdin.end();
    for (let waited = 0; !this.ended && waited < 300; waited += 10) await sleep(10);
    this.end(new Error("the session is over"));
  }

  /** pi has gone on without this answer, so the journal must not claim its effects. */
  private async reportLateAnswer(pending: Promise<Answer>): Promise<void> {
    const { effects } = await pending;
    if (effects.some(({ type }) => ["replace", "steer", "compact"].includes(type))) {
      await this.write(notApplied(effects));
    }
    this.overdue = false;
  }

  private write(input: Command): Promise<Answer> {
    if (this.ended) return Promise.reject(this.ended);
    const answer = Promise.withResolvers<Answer>();
    this.waiting.push(answer);
    this.process.stdin.write(`${JSON.stringify({ session: this.session, ...input })}\n`);
    return answer.promise;
  }

  private end(reason: Error): void {
    this.ended ??= reason;
    for (const answer of this.waiting.splice(0)) answer.reject(this.ended);
    this.process.kill("SIGKILL");
    // Whatever a wrapper script left running must not keep pi from exiting.
    for (const stream of this.process.stdio) stream?.destroy();
  }
}
