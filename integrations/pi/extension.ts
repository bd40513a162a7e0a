// The governor's extension for pi. It relays pi's events to a `governor serve` child and applies the effects
// that come back. It holds no rules, and is one file so that `governor install pi` can write it.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type AssistantMessage,
  contentText,
  getSystemMessageText,
  isContextOverflow,
  type ModelThinkingLevel,
  type ToolCall,
  type ToolResultMessage,
} from "@earendil-works/pi-ai";
import {
  type ContextEvent,
  convertToLlm,
  type ExtensionAPI,
  type ExtensionContext,
  type ExtensionFactory,
  type SessionBoundaryDraft,
  type SessionEntry,
  type ToolResultEvent,
  type TurnEndEvent,
} from "@earendil-works/pi-coding-agent";

const INSTALLED = { binary: "__GOVERNOR_BINARY__", mode: "__GOVERNOR_MODE__" };

const STEER = "governor-steer";
const INSTRUCTIONS = "governor-instructions";
/** How long pi waits for one answer. */
const PATIENCE_MS = Number(process.env.GOVERNOR_TIMEOUT_MS) || 1500;
/** How long the governor is left alone after a failure, so that the agent does not wait at every step. */
const REST_MS = 30_000;

export interface GovernorFactoryOptions {
  /** The key into the policy table, as `persona/phase`. */
  phaseKey?: string;
  /** The project's root, with its policy, its `.forge` store and its AGENTS.md files. */
  cwd?: string;
}

// ── The child process ──

type Input = { type: string; [field: string]: unknown };
type Planner = { provider: string; model: string; level?: ModelThinkingLevel };
type Held = { item: string; sha256: string; shortened?: boolean };
type Effect =
  | { type: "replace"; call: string; text: string }
  | { type: "status"; text: string | null }
  | { type: "steer" | "recalled" | "notice"; text: string }
  | { type: "compact" }
  | { type: "context"; items: Held[] }
  | { type: "instructions"; item: string; text: string; source: unknown }
  | { type: "check_credentials"; planner: Planner }
  | { type: "call_model"; planner: Planner; prompt: string }
  | { type: "planned"; summary: string; firstKept?: string; fits: boolean };
type Answer = { effects: Effect[]; error?: { code: string; message: string } };

/** The governor works, but turned this input down. */
class Refused extends Error {}

function all<T extends Effect["type"]>(effects: Effect[], type: T) {
  return effects.filter((effect): effect is Effect & { type: T } => effect.type === type);
}

/** The input that reports these effects as not applied. */
function notApplied(effects: Effect[]): Input {
  const has = (type: Effect["type"]) => all(effects, type).length > 0;
  const calls = all(effects, "replace").map(({ call }) => call);
  return { type: "effects_failed", calls, steer: has("steer"), compact: has("compact") };
}

function binary(): string {
  return INSTALLED.binary.startsWith("__") ? (process.env.GOVERNOR_BIN ?? "governor") : INSTALLED.binary;
}

/** One `governor serve`, for one session. */
class Child {
  /** Why it can no longer be used. */
  ended?: Error;
  private readonly process: ChildProcessWithoutNullStreams;
  private readonly session: string;
  private readonly waiting: PromiseWithResolvers<Answer>[] = [];
  private overdue = false;

  constructor(session: string, cwd: string) {
    this.session = session;
    this.process = spawn(binary(), ["serve"], { cwd });
    let complaint = "";
    this.process.stderr.on("data", (text) => {
      complaint = `${complaint}${text}`.slice(-500);
    });
    this.process.stdin.on("error", () => {});
    this.process.on("error", (error) => this.end(error));
    this.process.on("close", (code, signal) => {
      this.end(new Error(complaint.trim() || `it ended with ${signal ?? code}`));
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

  async send(input: Input): Promise<Effect[]> {
    if (this.overdue) throw new Error("it still has not answered");
    const pending = this.write(input);
    const timer = new AbortController();
    const late = sleep(PATIENCE_MS, undefined, { signal: timer.signal });
    const answer = await Promise.race([pending, late]).finally(() => timer.abort());
    if (!answer) {
      this.overdue = true;
      void this.disown(pending).catch(() => {});
      throw new Error(`it gave no answer within ${PATIENCE_MS} ms`);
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
  private async disown(pending: Promise<Answer>): Promise<void> {
    const { effects } = await pending;
    if (effects.some(({ type }) => ["replace", "steer", "compact"].includes(type))) {
      await this.write(notApplied(effects));
    }
    this.overdue = false;
  }

  private write(input: Input): Promise<Answer> {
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

// ── pi's context, as the protocol's items ──

type AgentMessage = ContextEvent["messages"][number];

interface Item {
  id: string;
  entry: SessionEntry;
  message: AgentMessage;
}

/** A snapshot of project instructions has the name that the governor gave it. */
function snapshotOf(entry: SessionEntry): { item: string; source: unknown } | undefined {
  if (entry.type !== "custom_message" || entry.customType !== INSTRUCTIONS) return undefined;
  const { item, source } = Object(entry.details);
  return { item: typeof item === "string" ? item : entry.id, source };
}

function callsOf(message: AgentMessage): ToolCall[] {
  return message.role === "assistant" ? message.content.filter((part) => part.type === "toolCall") : [];
}

function textOf(message: AgentMessage): string {
  if (message.role === "system") return getSystemMessageText(message);
  if (message.role === "compactionSummary") return message.summary;
  return contentText(convertToLlm([message])[0]?.content ?? "");
}

function describeResult(call: string, input: unknown, result: ToolResultEvent | ToolResultMessage): Input {
  const { toolName: tool, content, isError } = result;
  const images = content.filter((part) => part.type === "image").length;
  return { type: "tool_result", call, tool, input, text: contentText(content), isError, images };
}

class View {
  /** What the model sees, in order. */
  readonly items: Item[];
  /** The names of the entries from the root to the leaf, also of those that a compaction has replaced. */
  readonly branch: string[];
  /** The name of the latest call with each id. */
  readonly latestCall = new Map<string, string>();
  private readonly calls = new Map<string, ToolCall>();
  private readonly callNames = new Map<ToolCall, string>();

  constructor(sessions: ExtensionContext["sessionManager"]) {
    const names = new Map<string, string>();
    for (const entry of sessions.getEntries()) {
      const message = entry.type === "message" ? entry.message : undefined;
      for (const call of message ? callsOf(message) : []) {
        // Some providers number their calls afresh in every reply.
        const name = this.calls.has(call.id) ? `${call.id}@${entry.id}` : call.id;
        this.calls.set(name, call);
        this.callNames.set(call, name);
        this.latestCall.set(call.id, name);
      }
      if (message?.role === "toolResult") {
        names.set(entry.id, this.latestCall.get(message.toolCallId) ?? message.toolCallId);
      }
    }
    const name = (entry: SessionEntry) => names.get(entry.id) ?? snapshotOf(entry)?.item ?? entry.id;
    const item = (entry: SessionEntry, message: AgentMessage) => ({ id: name(entry), entry, message });

    // The system prompt outlives a compaction, and the governor keeps track of its steer note itself.
    const branch = sessions.getBranch();
    const prompt = branch.flatMap((entry) =>
      entry.type === "message" && entry.message.role === "system" ? [item(entry, entry.message)] : [],
    );
    const isItem = (message: AgentMessage) =>
      message.role !== "system" &&
      !(message.role === "custom" && message.customType === STEER) &&
      convertToLlm([message]).length > 0;
    const conversation = sessions
      .buildSessionProjection()
      .entries.flatMap(({ sourceEntry, messages }) =>
        messages.filter(isItem).map((m) => item(sourceEntry, m)),
      );
    this.items = [...prompt, ...conversation];
    this.branch = branch.filter((entry) => /message|compaction|summary/.test(entry.type)).map(name);
  }

  /** The input that adds an item which the model has already been given. */
  describe({ id, message }: Item): Input {
    if (message.role === "toolResult") {
      return { ...describeResult(id, this.calls.get(id)?.arguments, message), layout: "fixed" };
    }
    const base = { type: "message", item: id, text: textOf(message) };
    if (message.role !== "assistant") return { ...base, role: message.role === "user" ? "user" : "system" };
    const calls = callsOf(message).map((call) => ({
      call: this.callNames.get(call) ?? call.id,
      tool: call.name,
      input: call.arguments,
    }));
    const usage = message.usage && { ...message.usage, cost: Math.max(message.usage.cost?.total || 0, 0) };
    return { ...base, role: "assistant", calls, model: message.model, usage };
  }
}

// ── One session ──

class Relay {
  /** The leaf may have moved to another branch since the governor last looked. */
  moved = true;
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
  /** Stubs by entry. They are laid over each request until the end of a turn makes them last. */
  private readonly evictions = new Map<string, string>();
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

  /**
   * Makes the governor's context equal to pi's. Comparing the two, in place of following events, covers resumes,
   * forks, branches, compactions, other extensions' edits and the governor's own outages alike.
   */
  async sync(ctx: ExtensionContext): Promise<View> {
    const view = new View(ctx.sessionManager);
    if (this.moved) await this.rewind(view.branch);
    this.moved = false;

    const hashes = new Map<string, string>();
    const mustMatch = ({ entry, message }: Item) => message.role === "toolResult" || snapshotOf(entry);
    for (const { id, entry, message } of view.items.filter(mustMatch)) {
      const text = this.evictions.get(entry.id) ?? textOf(message);
      hashes.set(id, createHash("sha256").update(text).digest("hex"));
    }
    const differs = ({ item, sha256 }: Held) => (hashes.get(item) ?? sha256) !== sha256;
    let held = await this.held();
    for (;;) {
      const calls = held.filter((one) => one.shortened && differs(one)).map(({ item }) => item);
      if (calls.length === 0) break;
      await this.send({ type: "effects_failed", calls });
      held = await this.held();
    }

    const visible = new Set(view.items.map(({ id }) => id));
    const known = new Set(held.map(({ item }) => item));
    const kept = new Set(
      held.filter((one) => visible.has(one.item) && !differs(one)).map(({ item }) => item),
    );
    const summary = view.items.find(({ message }) => message.role === "compactionSummary");
    if (summary && !known.has(summary.id)) {
      await this.send({
        type: "compacted",
        item: summary.id,
        summary: textOf(summary.message),
        kept: [...kept],
      });
    } else if (kept.size < known.size) {
      await this.send({ type: "dropped", items: [...known.difference(kept)] });
    }

    const header = ctx.sessionManager.getHeader();
    for (const item of view.items.filter((item) => item !== summary && !kept.has(item.id))) {
      const { timestamp } = item.entry;
      const inherited = known.has(item.id) || (!!header?.parentSession && timestamp < header.timestamp);
      await this.send({ ...view.describe(item), inherited, at: Date.parse(timestamp) || undefined });
    }
    return view;
  }

  private async held(): Promise<Held[]> {
    return all(await this.send({ type: "context" }), "context").flatMap(({ items }) => items);
  }

  /** Goes back to the last entry of the branch that the governor has ever had. */
  private async rewind(branch: string[]): Promise<void> {
    this.evictions.clear();
    const held = new Set((await this.held()).map(({ item }) => item));
    const onBranch = held.isSubsetOf(new Set(branch));
    for (const item of branch.slice(-100).reverse()) {
      if (onBranch && held.has(item)) return;
      try {
        return void (await this.send({ type: "rewind", item }));
      } catch (error) {
        if (!(error instanceof Refused)) throw error;
      }
    }
  }

  async shorten(ctx: ExtensionContext, event: ToolResultEvent) {
    // The other results of a batch join pi's context only at its end, so a second look would drop them.
    this.batch ??= await this.sync(ctx);
    const call = this.batch.latestCall.get(event.toolCallId) ?? event.toolCallId;
    const [shorter] = all(await this.send(describeResult(call, event.input, event)), "replace");
    return shorter && { content: [{ type: "text" as const, text: shorter.text }] };
  }

  async request(ctx: ExtensionContext): Promise<void> {
    const view = await this.sync(ctx);
    for (const { call, text } of all(await this.measure(ctx, "request"), "replace")) {
      const item = view.items.find(({ id }) => id === call);
      if (item) this.evictions.set(item.entry.id, text);
    }
  }

  /** Edits in place, because a new list would make pi fold its system messages and so lose the cache. */
  applyEvictions(ctx: ExtensionContext, messages: AgentMessage[]): void {
    for (const [id, text] of this.evictions) {
      const entry = ctx.sessionManager.getEntry(id);
      if (entry?.type !== "message" || entry.message.role !== "toolResult") continue;
      const { toolCallId, timestamp } = entry.message;
      const shown = messages.find(
        (m): m is ToolResultMessage =>
          m.role === "toolResult" && m.toolCallId === toolCallId && m.timestamp === timestamp,
      );
      if (shown) shown.content = [{ type: "text", text }];
    }
  }

  private compaction(ctx: ExtensionContext) {
    const { modelOverrides, ...general } = this.pi.getSettings().compaction ?? {};
    const specific = modelOverrides?.[`${ctx.model?.provider}/${ctx.model?.id}`];
    const settings = {
      enabled: true,
      reserveTokens: 16_384,

      ...general,
      ...specific,
    };
    const usage = ctx.getContextUsage();
    const whole = usage?.contextWindow ?? 0;
    const window =
      settings.enabled && whole > settings.reserveTokens ? whole - settings.reserveTokens : whole;
    return { tokens: usage?.tokens, window, keepRecentTokens: settings.keepRecentTokens };
  }

  private async measure(ctx: ExtensionContext, type: "request" | "meter"): Promise<Effect[]> {
    const { tokens, window } = this.compaction(ctx);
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
      const view = await this.sync(ctx);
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
    for (const [targetId, text] of this.evictions) {
      drafts.push({ type: "context_edit", targetId, replacement: { content: [{ type: "text", text }] } });
    }
    this.evictions.clear();
    return drafts;
  }

  /** The message that brings the model's project instructions up to date, if they are not. */
  async instructions(ctx: ExtensionContext, items: Item[]) {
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

  /** Drives a planner run to its end. pi makes each call, so no credential reaches the governor. */
  async plan(ctx: ExtensionContext, view: View, signal?: AbortSignal) {
    const { model, modelRegistry } = ctx;
    if (!model) return undefined;
    const registry = () => ({
      models: modelRegistry.getAll().map(({ provider, id }) => ({ provider, id })),
      configuredProviders: [...new Set(modelRegistry.getAvailable().map(({ provider }) => provider))],
    });
    const { window, keepRecentTokens } = this.compaction(ctx);
    let effects = await this.send({
      type: "plan",
      planner: { provider: model.provider, model: model.id, level: this.pi.getThinkingLevel() },
      registry: registry(),
      standing: view.items.filter(({ message }) => message.role === "system").map(({ id }) => id),
      keepRecentTokens,
      contextWindow: window || undefined,
    });
    for (;;) {
      const [question] = [...all(effects, "check_credentials"), ...all(effects, "call_model")];
      if (!question) break;
      const answer = await this.consult(ctx, question, signal);
      const outcome = signal?.aborted ? { outcome: "cancelled" } : answer;
      effects = await this.send({ type: "plan_answer", ...outcome, registry: registry() });
    }

    const [plan] = all(effects, "planned");
    let first = view.items.findIndex(({ id }) => id === plan?.firstKept);
    while (view.items[first]?.message.role === "toolResult") first--;
    const firstKeptEntryId = view.items[first]?.entry.id;
    if (!plan?.fits || !firstKeptEntryId) return undefined;
    return { summary: plan.summary, firstKeptEntryId, kept: view.items.slice(first) };
  }

  private async consult(
    { modelRegistry }: ExtensionContext,
    question: Extract<Effect, { planner: Planner }>,
    signal?: AbortSignal,
  ): Promise<{ outcome: string; text?: string }> {
    const { provider, model: id, level } = question.planner;
    const model = modelRegistry.find(provider, id);
    if (question.type === "check_credentials") {
      const auth = model && (await modelRegistry.getApiKeyAndHeaders(model).catch(() => undefined));
      return { outcome: auth?.ok ? "credentials" : "no_credentials" };
    }
    if (!model) return { outcome: "provider_error" };
    const messages = [{ role: "user" as const, content: question.prompt, timestamp: Date.now() }];
    const reasoning = level === "off" ? undefined : level;
    try {
      const options = { signal, reasoning, maxRetries: 0, cacheRetention: "none" as const };
      const reply = await modelRegistry.streamSimple(model, { messages }, options).result();
      const { usage } = reply;
      if (usage.totalTokens > 0) this.pi.appendUsage({ kind: "governor_plan", provider, model: id, usage });
      return { outcome: outcomeOf(reply), text: contentText(reply.content) };
    } catch {
      return { outcome: "provider_error" };
    }
  }
}

function outcomeOf(reply: AssistantMessage): string {
  if (isContextOverflow(reply)) return "too_long";
  if (reply.stopReason === "length") return "cut_off";
  if (reply.stopReason !== "error" && reply.stopReason !== "aborted") return "reply";
  const error = reply.errorMessage ?? "";
  if (/quota|billing|balance|usage.?limit/i.test(error)) return "out_of_quota";
  return /\b429\b|rate.?limit|too many requests/i.test(error) ? "rate_limited" : "provider_error";
}

function tell(ctx: ExtensionContext, text: string, level: "info" | "warning" = "warning"): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else process.stderr.write(`${text}\n`);
}

// ── pi's events ──

/** Builds the extension for one session, as a pipeline does for each sub-agent. */
export function buildGovernorFactory(wanted: GovernorFactoryOptions = {}): ExtensionFactory {
  return (pi) => {
    // A session can load this twice, as an installed extension and from a pipeline. The first copy serves both.
    const claim = { options: wanted, taken: false };
    pi.events.emit("governor:claim", claim);
    if (claim.taken) return;
    const options = { ...wanted };
    const stopListening = pi.events.on("governor:claim", (later) => {
      Object.assign(options, Object.assign(later as typeof claim, { taken: true }).options);
    });

    const relay = new Relay(pi, options);
    pi.registerFlag("governor-phase", {
      type: "string",
      description: "The governor's policy, as persona/phase",
    });
    pi.on("session_shutdown", () => {
      stopListening();
      return relay.close();
    });
    followRuns(pi, relay, options);
    followResults(pi, relay);
    followCompactions(pi, relay);
    offerCommands(pi, relay);
  };
}

export default buildGovernorFactory();

function followRuns(pi: ExtensionAPI, relay: Relay, options: GovernorFactoryOptions): void {
  let onDiskAtStart: string | undefined;
  pi.on("session_start", (_event, ctx) => {
    onDiskAtStart = [join(ctx.cwd, "AGENTS.md")].find(existsSync);
  });
  pi.on("session_tree", () => {
    relay.moved = true;
  });
  pi.on("before_agent_start", async ({ systemPromptOptions }, ctx) => {
    options.phaseKey ??=
      String(pi.getFlag("governor-phase") || process.env.GOVERNOR_PHASE || "") || undefined;
    const given = Object.fromEntries(
      systemPromptOptions.contextFiles.map(({ path, content }) => [path, content]),
    );
    relay.given = onDiskAtStart && !(onDiskAtStart in given) ? undefined : given;
    relay.restUntil = 0;
    const message = await relay.attempt(ctx, async () =>
      relay.instructions(ctx, (await relay.sync(ctx)).items),
    );
    return { message };
  });
  pi.on("context", async ({ messages }, ctx) => {
    await relay.attempt(ctx, () => relay.request(ctx));
    relay.applyEvictions(ctx, messages);
  });
  pi.on("turn_end", async (event, ctx) => ({
    entries: [...event.entries, ...(await relay.endTurn(ctx, event))],
  }));
}

/** Parallel calls finish in any order, but are relayed in the order in which the model will read them. */
function followResults(pi: ExtensionAPI, relay: Relay): void {
  const running: string[] = [];
  let progress = Promise.withResolvers<void>();
  pi.on("turn_start", () => {
    running.length = 0;
    relay.batch = undefined;
  });
  pi.on("tool_execution_start", ({ toolCallId, parentToolCallId }) => {
    if (!parentToolCallId) running.push(toolCallId);
  });
  pi.on("tool_execution_end", ({ toolCallId }) => {
    if (running.includes(toolCallId)) running.splice(running.indexOf(toolCallId), 1);
    progress.resolve();
    progress = Promise.withResolvers();
  });
  pi.on("tool_result", async (event, ctx) => {
    const { toolCallId: call, toolName: tool, input, isError, parentToolCallId: parent } = event;
    if (parent) return void (isError || relay.nested.push({ call, tool, input, parent }));
    while (running.indexOf(call) > 0) await progress.promise;
    return relay.attempt(ctx, () => relay.shorten(ctx, event));
  });
}

function followCompactions(pi: ExtensionAPI, relay: Relay): void {
  pi.on("session_before_compact", async ({ customInstructions, preparation, signal }, ctx) => {
    // A planner only deletes lines, so a summary with a focus is left to pi.
    if (customInstructions) return undefined;
    const plan = await relay.attempt(ctx, async () => relay.plan(ctx, await relay.sync(ctx), signal));
    if (!plan) return undefined;
    const { summary, firstKeptEntryId } = plan;
    return { compaction: { summary, firstKeptEntryId, tokensBefore: preparation.tokensBefore } };
  });
  pi.on("session_compact", async ({ willRetry, reason }, ctx) => {
    await relay.attempt(ctx, async () => {
      const { items } = await relay.sync(ctx);
      // Otherwise the run is over, and the next prompt brings the instructions back.
      const goesOn = willRetry || (reason === "threshold" && items.at(-1)?.message.role !== "assistant");
      const snapshot = goesOn && !ctx.isIdle() && (await relay.instructions(ctx, items));
      if (snapshot) pi.sendMessage(snapshot, { deliverAs: "steer" });
    });
  });
}

function offerCommands(pi: ExtensionAPI, relay: Relay): void {
  pi.registerCommand("governor", {
    description: "Show what the governor has done in this session",
    async handler(_args, ctx) {
      const args = ["audit", ctx.sessionManager.getSessionId()];
      const { stdout, stderr } = await pi.exec(binary(), args, { timeout: 20_000 });
      tell(ctx, stdout.trim() || stderr.trim() || `governor: cannot run ${binary()}`, "info");
    },
  });
  // In shadow mode even the list of tools stays as it is.
  if (INSTALLED.mode === "shadow") return;
  pi.registerTool({
    name: "recall",
    label: "Recall",
    description: "Get back text that was left out of the conversation, by the ref in its marker.",
    parameters: {
      type: "object",
      properties: {
        ref: { type: "string" },
        lines: { type: "string", description: "Only these lines, such as 20-80" },
      },
      required: ["ref"],
    },
    async execute(_call, { ref, lines }: { ref: string; lines?: string }, _signal, _update, ctx) {
      relay.restUntil = 0;
      const refused = (error: unknown) => (error instanceof Refused ? error : Promise.reject(error));
      const answer = await relay.attempt(ctx, () =>
        relay.send({ type: "recall", ref, lines }).catch(refused),
      );
      if (!Array.isArray(answer))
        throw answer ?? new Error("The governor is not running. Repeat the call instead.");
      const content = all(answer, "recalled").map(({ text }) => ({ type: "text" as const, text }));
      return { content, details: undefined };
    },
  });
}
