// One session: what pi tells the governor, and what it does about the answers.

import { basename } from "node:path";
import type {
  ExtensionAPI,
  ExtensionContext,
  SessionBoundaryDraft,
  ToolResultEvent,
  ToolResultEventResult,
  TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import { Child, INSTALLED } from "./child.ts";
import { Mirror } from "./mirror.ts";
import { type Plan, room, runPlanner } from "./planner.ts";
import { all, type Effect, type Input, notApplied, Refused } from "./protocol.ts";
import { describeResult, INSTRUCTIONS, type Item, STEER, snapshotOf, type View } from "./view.ts";

/** How long the governor is left alone after a failure, so that the agent does not wait at every step. */
const REST_MS = 30_000;

export interface GovernorFactoryOptions {
  /** The key into the policy table, as `persona/phase`. */
  phaseKey?: string;
  /** The project's root, with its policy, its `.forge` store and its AGENTS.md files. */
  cwd?: string;
}

type Snapshot = { customType: string; content: string; display: boolean; details: unknown };

export class Relay {
  readonly mirror = new Mirror((input) => this.send(input));
  /** When the governor may be tried again after a failure. */
  restUntil = 0;
  /** The instruction files in pi's system prompt; undefined if pi was told to leave AGENTS.md out. */
  given?: Record<string, string> = {};
  /** Calls that a script made in this batch. They can bring instructions into scope, but the model sees none. */
  readonly nested: object[] = [];
  /** The context as it was at the first result of this batch. */
  batch?: View;

  private readonly pi: ExtensionAPI;
  private readonly options: GovernorFactoryOptions;
  private child?: Child;
  private started = false;
  private warned = false;
  private queue: Promise<unknown> = Promise.resolve();
  /** Effects that pi can apply only at the end of a turn. */
  private readonly deferred: Effect[] = [];

  constructor(pi: ExtensionAPI, options: GovernorFactoryOptions) {
    this.pi = pi;
    this.options = options;
  }

  /** Runs one job at a time. If it fails, pi carries on as if there were no governor. */
  attempt<T>(ctx: ExtensionContext, job: () => Promise<T>): Promise<T | undefined> {
    const outcome = this.queue.then(async () => {
      if (Date.now() < this.restUntil) return undefined;
      try {
        await this.connect(ctx);
        return await job();
      } catch (error) {
        if (!(error instanceof Refused) || !this.started) this.restUntil = Date.now() + REST_MS;
        const reason = error instanceof Error ? error.message : error;
        this.warnOnce(ctx, `carrying on without it (${reason})`);
        return undefined;
      }
    });
    this.queue = outcome;
    return outcome;
  }

  private warnOnce(ctx: ExtensionContext, problem: string): void {
    if (!this.warned) tell(ctx, `governor: ${problem}. Try \`governor doctor\`.`);
    this.warned = true;
  }

  send(input: Input): Promise<Effect[]> {
    return this.child?.send(input) ?? Promise.reject(new Error("it is not running"));
  }

  async close(): Promise<void> {
    if (this.deferred.length > 0) await this.send(notApplied(this.deferred)).catch(() => {});
    await this.child?.close();
  }

  private async connect(ctx: ExtensionContext): Promise<void> {
    const { phaseKey: phase, cwd = ctx.cwd } = this.options;
    if (this.child?.ended) this.warnOnce(ctx, `starting it again (${this.child.ended.message})`);
    if (!this.child || this.child.ended) {
      this.started = false;
      this.child = new Child(ctx.sessionManager.getSessionId(), cwd);
    }
    if (this.started) return;
    const shadow = INSTALLED.mode === "shadow";
    const can = ["replace", "evict", "steer", "compact"];
    if (shadow || this.pi.getActiveTools().includes("recall")) can.push("recall");
    // pi names a parent by its file, `<time>_<id>.jsonl`.
    const parentFile = ctx.sessionManager.getHeader()?.parentSession;
    const parent = parentFile && basename(parentFile, ".jsonl").replace(/^[^_]*_/, "");
    await this.send({
      type: "start",
      host: "pi",
      can,
      cwd,
      phase,
      parent,
      mode: shadow ? "shadow" : "govern",
    });
    this.started = true;
  }

  async shorten(ctx: ExtensionContext, event: ToolResultEvent): Promise<ToolResultEventResult | undefined> {
    // The other results of a batch join pi's context only at its end, so a second look would drop them.
    this.batch ??= await this.mirror.sync(ctx);
    const call = this.batch.latestCall.get(event.toolCallId) ?? event.toolCallId;
    const [shorter] = all(await this.send(describeResult(call, event.input, event)), "replace");
    return shorter && { content: [{ type: "text", text: shorter.text }] };
  }

  async request(ctx: ExtensionContext): Promise<void> {
    const view = await this.mirror.sync(ctx);
    for (const { call, text } of all(await this.measure(ctx, "request"), "replace")) {
      const item = view.items.find(({ id }) => id === call);
      if (item) this.mirror.evictions.set(item.entry.id, text);
    }
  }

  private async measure(ctx: ExtensionContext, type: "request" | "meter"): Promise<Effect[]> {
    const { tokens, window } = room(this.pi, ctx);
    const model = ctx.model?.id ?? "";
    const effects = await this.send({
      type,
      model,
      contextTokens: tokens,
      contextWindow: window || undefined,
    });
    for (const { text } of all(effects, "status")) ctx.ui.setStatus("governor", text ?? undefined);
    this.deferred.push(...all(effects, "steer"), ...all(effects, "compact"));
    return effects;
  }

  /** The entries with which pi is to end this turn. */
  async endTurn(
    ctx: ExtensionContext,
    { toolResults, outcome }: TurnEndEvent,
  ): Promise<SessionBoundaryDraft[]> {
    const drafts: SessionBoundaryDraft[] = [];
    const goesOn = outcome === "completed" && toolResults.length > 0;
    await this.attempt(ctx, async () => {
      const view = await this.mirror.sync(ctx);
      if (goesOn) await this.measure(ctx, "meter");
      const due = this.deferred.findIndex(({ type }) => type === "compact");
      let kept = view.items;
      if (due >= 0 && outcome === "completed") {
        this.deferred.splice(due, 1);
        const plan = await this.plan(ctx, view, ctx.signal);
        if (plan)
          drafts.push({ type: "compaction", summary: plan.summary, firstKeptEntryId: plan.firstKeptEntryId });
        else await this.send({ type: "effects_failed", compact: true });
        kept = plan?.kept ?? kept;
      }
      if (!goesOn) return;
      // The governor hears of the compaction only later, but must know now that it takes the instructions away.
      const lost = view.items.filter((item) => snapshotOf(item.entry) && !kept.includes(item));
      if (lost.length > 0) await this.send({ type: "dropped", items: lost.map(({ id }) => id) });
      const snapshot = await this.instructions(ctx, kept);
      if (snapshot) drafts.push({ type: "custom_message", ...snapshot });
    });

    for (const { text } of all(this.deferred, "steer")) {
      drafts.push({ type: "custom_message", customType: STEER, content: text, display: true });
    }
    this.deferred.splice(0, Infinity, ...all(this.deferred, "compact"));
    for (const [targetId, text] of this.mirror.evictions) {
      drafts.push({ type: "context_edit", targetId, replacement: { content: [{ type: "text", text }] } });
    }
    this.mirror.evictions.clear();
    return drafts;
  }

  /** The message that brings the model's project instructions up to date, if they are not. */
  async instructions(ctx: ExtensionContext, items: Item[]): Promise<Snapshot | undefined> {
    const nested = this.nested.splice(0);
    if (!this.given) return undefined;
    const stored = items.flatMap(({ entry }) => snapshotOf(entry) ?? []);
    const effects = await this.send({ type: "instructions", given: this.given, stored, nested });
    for (const { text } of all(effects, "notice")) tell(ctx, `governor: ${text}`);
    const [snapshot] = all(effects, "instructions");
    if (!snapshot) return undefined;
    const { item, source, text } = snapshot;
    return { customType: INSTRUCTIONS, content: text, display: false, details: { item, source } };
  }

  plan(ctx: ExtensionContext, view: View, signal?: AbortSignal): Promise<Plan | undefined> {
    return runPlanner(this.pi, (input) => this.send(input), ctx, view, signal);
  }
}

export function tell(ctx: ExtensionContext, text: string, level: "info" | "warning" = "warning"): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else process.stderr.write(`${text}\n`);
}
