// pi's context, as the protocol's items.

import {
  contentText,
  getSystemMessageText,
  type Usage as PiUsage,
  type ToolCall,
  type ToolResultMessage,
} from "@earendil-works/pi-ai";
import {
  type ContextEvent,
  convertToLlm,
  type ExtensionContext,
  type SessionEntry,
  type ToolResultEvent,
} from "@earendil-works/pi-coding-agent";
import type { Edits, HistoryItem, ShortenedResult, ToolResult, Usage } from "./schema.js";

export const STEER = "governor-steer";
export const INSTRUCTIONS = "governor-instructions";
export const EDITS = "governor-edits";

export type AgentMessage = ContextEvent["messages"][number];

export interface Item {
  id: string;
  entry: SessionEntry;
  message: AgentMessage;
  text: string;
}

/** The data of a session entry that says how the history is shown from there on. */
export interface SavedEdits extends Omit<Edits, "notes"> {
  /** The governor's notes, but for the steer note, which pi stores as a message. */
  notes?: Edits["notes"];
  /** The project instructions that later ones have superseded, and that are no longer shown. */
  removed: string[];
}

/** A snapshot of project instructions has the name that the governor gave it. */
export function snapshotOf(
  entry: SessionEntry,
): { item: string; source: unknown; supersedes: unknown } | undefined {
  if (entry.type !== "custom_message" || entry.customType !== INSTRUCTIONS) return undefined;
  const { item, source, supersedes } = Object(entry.details);
  return { item: typeof item === "string" ? item : entry.id, source, supersedes };
}

function callsOf(message: AgentMessage): ToolCall[] {
  return message.role === "assistant" ? message.content.filter((part) => part.type === "toolCall") : [];
}

export function textOf(message: AgentMessage): string {
  if (message.role === "system") return getSystemMessageText(message);
  if (message.role === "compactionSummary") return message.summary;
  return contentText(convertToLlm([message])[0]?.content ?? "");
}

export function describeResult(
  call: string,
  input: unknown,
  result: ToolResultEvent | ToolResultMessage,
): ToolResult & { type: "tool_result" } {
  const { toolName: tool, content, isError } = result;
  return {
    type: "tool_result",
    call,
    tool,
    input,
    text: contentText(content),
    isError,
    images: countImages(content),
  };
}

function countImages(content: string | { type: string }[]): number {
  return typeof content === "string" ? 0 : content.filter((part) => part.type === "image").length;
}

export class View {
  /** The history, in order, before the saved edits are applied. */
  readonly items: Item[];
  /** The superseded instructions. pi still has them, but to the governor they have left the history. */
  readonly removedItems: Item[];
  /** The edits that are in force on this branch. */
  readonly saved: SavedEdits;
  /** The text of the steer notes that pi has stored on this branch. */
  readonly notes: unknown[];
  /** No reply has followed the latest compaction. */
  readonly isJustCompacted: boolean;
  /** When this session was forked from another, if it was. */
  private readonly forkedAt?: string;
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
    const item = (entry: SessionEntry, message: AgentMessage) => ({
      id: name(entry),
      entry,
      message,
      text: textOf(message),
    });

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

    const compactedAt = branch.findLastIndex(({ type }) => type === "compaction");
    // A fork begins with the edits of its parent, as it does in the governor.
    const savedAt = branch.findLastIndex(editsIn);
    const saved = editsIn(branch[savedAt]) ?? { replaced: [], withoutReasoning: [], removed: [] };
    this.items = [...prompt, ...conversation.filter(({ id }) => !saved.removed.includes(id))];
    this.removedItems = conversation.filter(({ id }) => saved.removed.includes(id));
    // A compaction's summary takes the place of the outline too.
    const outline = savedAt > compactedAt ? saved.outline : undefined;
    this.saved = { ...saved, outline, replaced: this.unapplied(saved.replaced) };
    this.notes = branch.flatMap((entry) =>
      entry.type === "custom_message" && entry.customType === STEER ? [entry.content] : [],
    );
    this.isJustCompacted =
      compactedAt >
      branch.findLastIndex((entry) => entry.type === "message" && entry.message.role === "assistant");
    const header = sessions.getHeader();
    this.forkedAt = header?.parentSession && header.timestamp;
  }

  /** The replacements for whose results pi has another text. */
  unapplied(replaced: ShortenedResult[]): ShortenedResult[] {
    const texts = new Map(this.items.map(({ id, text }) => [id, text]));
    return replaced.filter(({ call, text }) => (texts.get(call) ?? text) !== text);
  }

  /** The project instructions in the history that later ones supersede. */
  superseded(): string[] {
    const names = new Set(this.items.flatMap(({ entry }) => snapshotOf(entry)?.supersedes ?? []));
    return this.items.flatMap(({ id, entry }) => (snapshotOf(entry) && names.has(id) ? id : []));
  }

  /** An item as `sync` takes it. */
  describe({ id, entry, message, text }: Item): HistoryItem {
    const at = Date.parse(entry.timestamp) || undefined;
    if (message.role === "compactionSummary") return { type: "summary", item: id, text, at };
    const inherited = !!this.forkedAt && entry.timestamp < this.forkedAt;
    if (message.role === "toolResult") {
      // It is too late to shorten a result that the governor first hears of here.
      return {
        ...describeResult(id, this.calls.get(id)?.arguments, message),
        layout: "fixed",
        inherited,
        at,
      };
    }
    const base = { type: "message" as const, item: id, text, inherited, at };
    if (message.role === "user") return { ...base, role: "user", images: countImages(message.content) };
    if (message.role !== "assistant") return { ...base, role: "system" };
    const calls = callsOf(message).map((call) => ({
      call: this.callNames.get(call) ?? call.id,
      tool: call.name,
      input: call.arguments,
    }));
    const usage = message.usage && describeUsage(message.usage);
    return { ...base, role: "assistant", calls, model: message.model, usage, responseId: message.responseId };
  }
}

function editsIn(entry?: SessionEntry): SavedEdits | undefined {
  return entry?.type === "custom" && entry.customType === EDITS ? (entry.data as SavedEdits) : undefined;
}

/** pi's usage in the governor's form. */
export function describeUsage(usage: PiUsage): Usage {
  return { ...usage, cost: Math.max(usage.cost?.total || 0, 0) };
}
