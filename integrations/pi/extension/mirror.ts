// Keeps the governor's copy of the context equal to pi's.

import { createHash } from "node:crypto";
import type { ToolResultMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { all, type Held, Refused, type Send } from "./protocol.ts";
import { type AgentMessage, type Item, snapshotOf, textOf, View } from "./view.ts";

export class Mirror {
  /** The leaf may have moved to another branch since the governor last looked. */
  moved = true;
  /** Stubs by entry. They are laid over each request until the end of a turn makes them last. */
  readonly evictions = new Map<string, string>();
  private readonly send: Send;

  constructor(send: Send) {
    this.send = send;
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
}
