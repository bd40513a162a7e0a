// The edits that are laid over pi's history in every request: stubs, the outline, and reasoning that is left out.
//
// They are saved in pi's session file, so they hold on a resume and while the governor is not running.

import type { SessionBoundaryDraft } from "@earendil-works/pi-coding-agent";
import type { Edits, EffectsFailed } from "./schema.js";
import { type AgentMessage, type Item, type SavedEdits, STEER, type View } from "./view.ts";

/** The edits to save after this answer to a request, or undefined if the saved ones still hold. */
export function editsToSave(view: View, edits: Edits): SavedEdits | undefined {
  const { saved } = view;
  const wanted = {
    replaced: view.unapplied(edits.replaced),
    outline: edits.outline,
    withoutReasoning: edits.withoutReasoning,
    notes: edits.notes.filter(({ purpose }) => purpose !== "checkpoint"),
  };
  const isSame =
    JSON.stringify([wanted.replaced, wanted.outline?.text]) ===
    JSON.stringify([saved.replaced, saved.outline?.text]);
  // Removing a message breaks the prompt cache, so outdated instructions go only when it is broken anyway.
  const superseded = isSame && !view.isJustCompacted ? [] : view.superseded();
  const hasSameNotes = JSON.stringify(wanted.notes) === JSON.stringify(saved.notes ?? []);
  if (isSame && hasSameNotes && superseded.length === 0) return undefined;
  return { ...saved, ...wanted, removed: [...saved.removed, ...superseded] };
}

/** The edits that the journal has and that pi never applied, because an answer came late or was lost. */
export function missedEdits(view: View, edits: Edits): EffectsFailed | undefined {
  const saved = new Set(view.saved.replaced.map(({ call }) => call));
  const calls = view.unapplied(edits.replaced).flatMap(({ call }) => (saved.has(call) ? [] : call));
  const condense = !!edits.outline && edits.outline.text !== view.saved.outline?.text;
  return calls.length > 0 || condense ? { calls, condense } : undefined;
}

/** The entries that make the stubs part of pi's own history, where they hold even without this extension. */
export function stubEntries({ items, saved }: View): SessionBoundaryDraft[] {
  // After such an entry pi estimates the context's size from its whole history, with all that an outline hides.
  if (saved.outline) return [];
  const entries = new Map(items.map(({ id, entry }) => [id, entry.id]));
  return saved.replaced.flatMap(({ call, text }) => {
    const targetId = entries.get(call);
    return targetId
      ? { type: "context_edit", targetId, replacement: { content: [{ type: "text", text }] } }
      : [];
  });
}

/** The messages of a request, with the saved edits applied. */
export function applyEdits(view: View, messages: AgentMessage[]): AgentMessage[] {
  const { replaced, outline, withoutReasoning, removed, notes = [] } = view.saved;
  const stubs = new Map(replaced.map(({ call, text }) => [call, text]));
  const [hidden, unreasoned] = [new Set([...(outline?.hidden ?? []), ...removed]), new Set(withoutReasoning)];
  const byKey = Map.groupBy([...view.items, ...view.removedItems], ({ message }: Item) => keyOf(message));

  let isAfterHidden = false;
  const edit = (id: string, message: AgentMessage): AgentMessage => {
    const stub = stubs.get(id);
    if (stub !== undefined && message.role === "toolResult") {
      return { ...message, content: [{ type: "text", text: stub }] };
    }
    // pi leaves out the reasoning of another model's reply, with all the signatures and ids that depend on it.
    return unreasoned.has(id) && message.role === "assistant" ? { ...message, model: "condensed" } : message;
  };
  const shown = messages.flatMap((message): AgentMessage[] => {
    // A steer note leaves with the item that it follows.
    if (message.role === "custom" && message.customType === STEER) return isAfterHidden ? [] : [message];
    const id = byKey.get(keyOf(message))?.shift()?.id ?? "";
    isAfterHidden = hidden.has(id);
    if (isAfterHidden) return [];
    return [
      edit(id, message),
      ...notes.flatMap(({ after, text }) => (after === id ? userMessage(text) : [])),
    ];
  });
  if (!outline) return shown;
  const start = shown.findIndex(({ role }) => role !== "system" && role !== "compactionSummary");
  return shown.toSpliced(start < 0 ? shown.length : start, 0, userMessage(outline.text));
}

function userMessage(text: string): AgentMessage {
  return { role: "user", content: [{ type: "text", text }], timestamp: 0 };
}

/** The messages of a request are copies without ids, so they are recognised by these fields and their order. */
function keyOf(message: AgentMessage): string {
  if (message.role === "custom") return `custom ${message.customType} ${JSON.stringify(message.details)}`;
  return `${message.role} ${message.timestamp} ${message.role === "toolResult" ? message.toolCallId : ""}`;
}
