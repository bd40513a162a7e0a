// pi's context, as the protocol's items.

import {
  contentText,
  getSystemMessageText,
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
import type { Input } from "./protocol.ts";

export const STEER = "governor-steer";
export const INSTRUCTIONS = "governor-instructions";

export type AgentMessage = ContextEvent["messages"][number];

export interface Item {
  id: string;
  entry: SessionEntry;
  message: AgentMessage;
}

/** A snapshot of project instructions has the name that the governor gave it. */
export function snapshotOf(entry: SessionEntry): { item: string; source: unknown } | undefined {
  if (entry.type !== "custom_message" || entry.customType !== INSTRUCTIONS) return undefined;
  const { item, source } = Object(entry.details);
  return { item: typeof item === "string" ? item : entry.id, source };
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
): Input {
  const { toolName: tool, content, isError } = result;
  const images = content.filter((part) => part.type === "image").length;
  return { type: "tool_result", call, tool, input, text: contentText(content), isError, images };
}

export class View {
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
