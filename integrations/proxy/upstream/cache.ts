// A provider's prompt cache, at four bytes a token.

import { createHash } from "node:crypto";
import type { Billed, Block, Caching } from "./dialect.ts";

interface Entry {
  seconds: number;
  expires: number;
}

export class PromptCache {
  private readonly entries = new Map<string, Entry>();
  private skipped = 0;

  /** Lets this many seconds pass. */
  wait(seconds: number): void {
    this.skipped += seconds;
  }

  clear(): void {
    this.entries.clear();
  }

  /** Reads and writes the cache for a prompt. `reported` is the size to bill in place of the real one. */
  bill(model: string, blocks: Block[], caching: Caching, reported?: number): Billed {
    const now = Date.now() / 1000 + this.skipped;
    const hash = createHash("sha256").update(model);
    let size = 0;
    const prefixes = blocks.map((block, index) => {
      size += Math.ceil(block.text.length / 4);
      const key = hash.update(JSON.stringify(block)).copy().digest("hex");
      return { index, key, size, seconds: caching.marks.get(block) };
    });
    const marked = prefixes.filter(({ seconds }) => seconds);
    const isAlive = ({ key }: { key: string }) => (this.entries.get(key)?.expires ?? 0) > now;
    const isNearMark = (at: number) =>
      marked.some(({ index }) => at <= index && index - at <= caching.lookBack);
    const read = prefixes.findLast((prefix) => isAlive(prefix) && isNearMark(prefix.index))?.size ?? 0;

    for (const prefix of prefixes) {
      const kept = isAlive(prefix) && prefix.size <= read ? this.entries.get(prefix.key) : undefined;
      const seconds = kept?.seconds ?? prefix.seconds;
      if (seconds) this.entries.set(prefix.key, { seconds, expires: now + seconds });
    }
    const written = Math.max((reported ?? size) - read, 0);
    const upTo = (mark?: { size: number }) =>
      mark && caching.billsWrites ? Math.max(written - (size - mark.size), 0) : 0;
    const lastLong = marked.findLast(({ seconds = 0 }) => seconds >= 3600);
    return { read, written, stored: upTo(marked.at(-1)), storedLong: upTo(lastLong), output: 20 };
  }
}
