// One session: what pi tells the governor, and what it does about the answers.

import { basename } from "node:path";
import type {
  ExtensionAPI,
  ExtensionContext,
  SessionBoundaryDraft,
  SessionEntry,
  ToolResultEvent,
  ToolResultEventResult,
  TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import { Child, INSTALLED } from "./child.ts";
import { editsToSave, missedEdits, stubEntries } from "./edits.ts";
import { HistorySender } from "./history.ts";
import { contextSize, type Plan, runPlanner } from "./planner.ts";
import { all, Refused } from "./protocol.ts";
import type { Ability, Admit, Command, Effect, Nested, Request } from "./schema.js";
import {
  describeResult,
  describeUsage,
  EDITS,
  INSTRUCTIONS,
  type Item,
  STEER,
  snapshotOf,
  View,
} from "./view.ts";

/** How long the governor is left alone after a failure, so that the agent does not wait at every step. */
const PAUSE_MS = 30_000;

export interface GovernorFactoryOptions {
  /** The key into the policy table, as `persona/phase`. */
  phaseKey?: string;
  /** The project's root, with its policy, its `.forge` store and its AGENTS.md files. */
  cwd?: string;
}

type Snapshot = { customType: string; content: string; display: boolean; details: unknown };

export class Relay {
  /** When the governor may be tried again after a failure. */
  pausedUntil = 0;
  /** The instruction files in pi's system prompt; undefined if pi was told to leave AGENTS.md out. */
  given?: Record<string, string> = {};
  /** Calls that a script made in this batch. They can bring instructions into scope, but the model sees none. */
  readonly nested: Nested[] = [];
  /** The context as it was at the first result of this batch. */
  batch?: View;
  /** The planner found no plan, so pi is to write a summary of its own when the run is over. */
  needsHostSummary = false;

  private readonly pi: ExtensionAPI;
  readonly options: GovernorFactoryOptions;
  private readonly history = new HistorySender((input) => this.send(input));
  private child?: Child;
  private started = false;
  private warned = false;
  private entriesReported = 0;
  private queue: Promise<unknown> = Promise.resolve();
  /** After a start or a failure, the journal may hold edits that pi never applied. */
  private mayHaveMissedEdits = true;
  /** The steer note and the compaction wait for the end of a turn, where pi can apply them. */
  private pendingNote?: string;
  private pendingCompaction = false;

  constructor(pi: ExtensionAPI, options: GovernorFactoryOptions) {
    this.pi = pi;
    this.options = options;
  }

  /** Runs one job at a time. If it fails, pi carries on as if there were no governor. */
  attempt<T>(ctx: ExtensionContext, job: () => Promise<T>): Promise<T | undefined> {
    const outcome = this.queue.then(async () => {
      if (Date.now() < this.pausedUntil) return undefined;
      try {
        await this.connect(ctx);
        return await job();
      } catch (error) {
        this.mayHaveMissedEdits = true;
        if (!(error instanceof Refused) || !this.started) this.pausedUntil = Date.now() + PAUSE_MS;
        const reason = error instanceof Error ? error.message : error;
        this.warnOnce(ctx, `carrying on without it (${reason})`);
        return undefined;
      }
    });
    this.queue = outcome;
    return outcome;
  }

  private warnOnce(ctx: ExtensionContext, problem: string): void {
    if (!this.warned) notifyUser(ctx, `governor: ${problem}. Try \`governor doctor\`.`);
    this.warned = true;
  }

  send(input: Command & { key?: string }): Promise<Effect[]> {
    return this.child?.send(input) ?? Promise.reject(new Error("it is not running"));
  }

  async close(): Promise<void> {
    const [steer, compact] = [!!this.pendingNote, this.pendingCompaction || this.needsHostSummary];
    if (steer || compact) await this.send({ type: "effects_failed", steer, compact }).catch(() => {});
    await this.child?.close();
  }

  private async connect(ctx: ExtensionContext): Promise<void> {
    const { phaseKey: phase, cwd = ctx.cwd } = this.options;
    if (this.child?.ended) this.warnOnce(ctx, `starting it again (${this.child.ended.message})`);
    if (!this.child || this.child.ended) {
      [this.started, this.mayHaveMissedEdits] = [false, true];
      this.child = new Child(ctx.sessionManager.getSessionId(), cwd);
    }
    if (this.started) return;
    const shadow = INSTALLED.mode === "shadow";
    const can: Ability[] = ["replace", "evict", "steer", "compact", "restore_condensed", "loop_note"];
    if (shadow || this.pi.getActiveTools().includes("recall"))
      can.push("recall", "condense", "condense_in_turn");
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
      fork: true,
      mode: shadow ? "shadow" : "govern",
    });
    this.started = true;
  }

  /** Tells the governor pi's history, and which of its edits pi never applied. */
  async sync(ctx: ExtensionContext): Promise<View> {
    const view = new View(ctx.sessionManager);
    // Taking back a stub can uncover an earlier replacement of the same result, so there are two rounds.
    for (let round = 0; round < 2; round++) {
      const missed = missedEdits(view, (await this.history.sync(view)).edits);
      if (!missed) break;
      await this.send({ type: "effects_failed", ...missed });
    }
    this.mayHaveMissedEdits = false;
    return view;
  }

  async shorten(ctx: ExtensionContext, event: ToolResultEvent): Promise<ToolResultEventResult | undefined> {
    // The other results of a batch join pi's context only at its end, so a second look would drop them.
    this.batch ??= await this.sync(ctx);
    const call = this.batch.latestCall.get(event.toolCallId) ?? event.toolCallId;
    const [shorter] = all(await this.send(describeResult(call, event.input, event)), "replace");
    return shorter && { content: [{ type: "text", text: shorter.text }] };
  }

  /** Asks whether the budgets allow a request. */
  async admit(ctx: ExtensionContext, request: Admit, hasNewPrompt: boolean): Promise<Effect[]> {
    // The replies of a run that the governor has missed count too, and a new prompt ends a loop.
    if (this.mayHaveMissedEdits || hasNewPrompt) await this.sync(ctx);
    await this.reportSideRequests(ctx);
    return this.send({ type: "admit", ...request });
  }

  /** Tells the governor what pi has paid for summaries, plans and keeping the cache warm. */
  async reportSideRequests({ sessionManager }: ExtensionContext): Promise<void> {
    const entries = sessionManager.getEntries();
    const started = sessionManager.getHeader()?.timestamp ?? "";
    for (const entry of entries.slice(this.entriesReported)) {
      // A fork begins with copies of its parent's entries, which keep their times.
      if (!("usage" in entry) || !entry.usage || entry.timestamp < started) continue;
      const model = entry.type === "usage" ? entry.model : modelBefore(entries, entry);
      await this.send({ type: "side_request", key: entry.id, model, usage: describeUsage(entry.usage) });
    }
    this.entriesReported = entries.length;
  }

  /** Announces a request, and saves the edits with which it is to be sent. */
  async request(ctx: ExtensionContext): Promise<void> {
    const view = this.mayHaveMissedEdits ? await this.sync(ctx) : new View(ctx.sessionManager);
    const { edits, effects } = await this.history.sync(view, this.describeRequest(ctx));
    this.takeMeterEffects(ctx, effects);
    this.pendingNote ??= edits.notes.find(
      ({ text, purpose }) => purpose === "checkpoint" && !view.notes.includes(text),
    )?.text;
    const changed = editsToSave(view, edits);
    if (changed) this.pi.appendEntry(EDITS, changed);
  }

  private describeRequest(ctx: ExtensionContext): Request {
    const { tokens, window } = contextSize(this.pi, ctx);
    return { model: ctx.model?.id ?? null, contextTokens: tokens, contextWindow: window || undefined };
  }

  private takeMeterEffects(ctx: ExtensionContext, effects: Effect[]): void {
    for (const { text } of all(effects, "status")) ctx.ui.setStatus("governor", text ?? undefined);
    this.pendingNote ??= all(effects, "steer")[0]?.text;
    this.pendingCompaction ||= all(effects, "compact").length > 0;
  }

  /** pi has compacted, so a note that warns of that and a request for it come too late. */
  async compacted(): Promise<void> {
    const steer = !!this.pendingNote;
    [this.pendingNote, this.pendingCompaction, this.needsHostSummary] = [undefined, false, false];
    if (steer) await this.send({ type: "effects_failed", steer });
  }

  /** The entries with which pi is to end this turn. */
  async endTurn(
    ctx: ExtensionContext,
    { toolResults, outcome }: TurnEndEvent,
  ): Promise<SessionBoundaryDraft[]> {
    const drafts: SessionBoundaryDraft[] = [];
    const goesOn = outcome === "completed" && toolResults.length > 0;
    const { tokens, window } = contextSize(this.pi, ctx);
    // Above this size pi compacts before the next request, so there is no time for a checkpoint.
    const isOverfull = window > 0 && (tokens ?? 0) > window;
    await this.attempt(ctx, async () => {
      const view = await this.sync(ctx);
      if (goesOn)
        this.takeMeterEffects(ctx, await this.send({ type: "meter", ...this.describeRequest(ctx) }));
      // The model gets one request in which to act on the note, before the compaction that it warns of.
      const isDue = this.pendingCompaction && outcome === "completed" && (isOverfull || !this.pendingNote);
      const plan = isDue ? await this.planCompaction(ctx, view) : undefined;
      if (plan)
        drafts.push({ type: "compaction", summary: plan.summary, firstKeptEntryId: plan.firstKeptEntryId });
      if (!goesOn) return;
      // The governor hears of the compaction only later, but must know now that it takes the instructions away.
      const kept = plan?.kept ?? view.items;
      const lost = view.items.filter((item) => snapshotOf(item.entry) && !kept.includes(item));
      if (lost.length > 0) await this.send({ type: "dropped", items: lost.map(({ id }) => id) });
      const snapshot = await this.instructions(ctx, kept);
      if (snapshot) drafts.push({ type: "custom_message", ...snapshot });
    });
    if (this.pendingNote && !isOverfull) {
      drafts.push({ type: "custom_message", customType: STEER, content: this.pendingNote, display: true });
      this.pendingNote = undefined;
    }
    return [...drafts, ...stubEntries(new View(ctx.sessionManager))];
  }

  private async planCompaction(ctx: ExtensionContext, view: View): Promise<Plan | undefined> {
    const { signal } = ctx;
    this.pendingCompaction = false;
    const answer = await this.admit(ctx, { hasPrice: true, isSideRequest: true }, false);
    const plan = all(answer, "refuse").length > 0 ? undefined : await this.plan(ctx, view, signal);
    if (plan) await this.compacted();
    else if (signal?.aborted) await this.send({ type: "effects_failed", compact: true });
    else this.needsHostSummary = true;
    return plan;
  }

  /** The message that brings the model's project instructions up to date, if they are not. */
  async instructions(ctx: ExtensionContext, items: Item[]): Promise<Snapshot | undefined> {
    const nested = this.nested.splice(0);
    if (!this.given) return undefined;
    const stored = items
      .flatMap(({ entry }) => snapshotOf(entry) ?? [])
      .map(({ item, source }) => ({ item, source }));
    const effects = await this.send({ type: "instructions", given: this.given, stored, nested });
    for (const { text } of all(effects, "notice")) notifyUser(ctx, `governor: ${text}`);
    const [snapshot] = all(effects, "instructions");
    if (!snapshot) return undefined;
    const { item, source, supersedes, text } = snapshot;
    return { customType: INSTRUCTIONS, content: text, display: false, details: { item, source, supersedes } };
  }

  plan(ctx: ExtensionContext, view: View, signal?: AbortSignal): Promise<Plan | undefined> {
    return runPlanner(this.pi, (input) => this.send(input), ctx, view, signal);
  }
}

/** The model that gave the last reply before this entry. */
function modelBefore(entries: SessionEntry[], entry: SessionEntry): string {
  for (const earlier of entries.slice(0, entries.indexOf(entry)).reverse()) {
    if (earlier.type === "message" && earlier.message.role === "assistant") return earlier.message.model;
  }
  return "";
}

export function notifyUser(ctx: ExtensionContext, text: string, level: "info" | "warning" = "warning"): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else process.stderr.write(`${text}\n`);
}
