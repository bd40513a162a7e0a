// Sends pi's history to the governor, which works out what has changed.

import { all, Refused, type Send } from "./protocol.ts";
import type { Edits, Effect, Request } from "./schema.js";
import type { Item, View } from "./view.ts";

export class HistorySender {
  private readonly send: Send;
  /** The items of the last `sync`. */
  private sent: Item[] = [];
  /** The first items, up to a reply that the governor got as new. It has them all before any later item. */
  private settled: Item[] = [];

  constructor(send: Send) {
    this.send = send;
  }

  /** Sends only what follows the settled items, unless one of those has changed. */
  async sync(view: View, request?: Request): Promise<{ edits: Edits; effects: Effect[] }> {
    const { items } = view;
    const isUnchanged = ({ id, text }: Item, index: number) =>
      items[index]?.id === id && items[index].text === text;
    if (!this.settled.every(isUnchanged)) this.settled = [];
    const history = items.slice(this.settled.length).map((item) => view.describe(item));
    let effects: Effect[];
    try {
      effects = await this.send({ type: "sync", after: this.settled.at(-1)?.id, history, request });
    } catch (error) {
      // After a refusal the governor may no longer have the settled items, so it gets the whole history.
      const canRetry = error instanceof Refused && this.settled.length > 0;
      [this.sent, this.settled] = [[], []];
      if (canRetry) return this.sync(view, request);
      throw error;
    }
    const last = items.findLastIndex(({ message }) => message.role === "assistant");
    if (this.sent.length > 0 && last >= this.sent.length && this.sent.every(isUnchanged)) {
      this.settled = items.slice(0, last + 1);
    }
    this.sent = items;
    const [edits] = all(effects, "show");
    if (!edits) throw new Error("its answer to `sync` has no `show`");
    return { edits, effects };
  }
}
