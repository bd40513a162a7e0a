// What the scripted upstream needs to know of each API, and the rules that they all share.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";

// biome-ignore lint/suspicious/noExplicitAny: Request bodies come from other programs, and are checked as they are read.
export type Json = any;

/** One piece of a prompt, in the order in which the model reads them. */
export interface Block {
  kind: "tool" | "system" | "user" | "image" | "reasoning" | "assistant" | "call" | "result";
  /** For reasoning, its signature. For a call, its arguments. */
  text: string;
  /** A tool's name, or the id of a call. */
  id?: string;
}

export interface Call {
  id: string;
  name: string;
  /** A string is the input of a free-form tool. */
  input: object | string;
  namespace?: string;
}

export interface Reply {
  text?: string;
  calls?: Call[];
  /** The reply begins with signed reasoning. */
  thinks?: boolean;
  /** The size of that reasoning, where the API sends it encrypted. */
  reasoningBytes?: number;
  /** The prompt's size to report, in place of the real one. */
  promptTokens?: number;
  /** An HTTP error in place of a reply, with `text` as its message. */
  status?: number;
  headers?: Record<string, string>;
}

export interface Billed {
  read: number;
  /** The rest of the prompt. */
  written: number;
  /** The part of `written` that is billed as a cache write, and the part of that with the long lifetime. */
  stored: number;
  storedLong: number;
  output: number;
}

/** Where a request writes to the cache, and where it looks for an entry. */
export interface Caching {
  /** The blocks after which an entry is written, with its lifetime in seconds. */
  marks: Pick<Map<Block, number>, "get">;
  /** How many blocks before a mark an entry is still found. */
  lookBack: number;
  billsWrites: boolean;
}

/** A cache that keeps every prefix for five minutes, at no charge. */
export const AUTOMATIC: Caching = { marks: { get: () => 300 }, lookBack: 0, billsWrites: false };

export interface Answer extends Reply {
  id: string;
  model: string;
  signature?: string;
  usage: Billed;
  /** How many pieces of reasoning the provider left out of the prompt. */
  dropped: number;
}

export interface Dialect {
  name: string;
  serves(path: string): boolean;
  /** The prompt of a request. It throws if the API would refuse the request. */
  read(body: Json, model: string): Block[];
  /** The model in a path, if the API has a spelling of its own for that. */
  model?(path: string): string;
  whole(answer: Answer): object;
  events(answer: Answer): (string | Buffer)[];
  /** The content type of those, unless they are server-sent events. */
  streamType?: string;
  error(status: number, message: string): object;
  /** The error for a prompt that does not fit the window. */
  tooLong(tokens: number, window: number): object;
  /** That error as the events of a stream, if the API sends it so. */
  failedStream?(error: Json): string[];
  /** Whether reasoning is valid only after the very prompt that it was written for. */
  bindsReasoning?: (model: string) => boolean;
  /** It answers a request with invalid reasoning, and leaves that reasoning out. */
  dropsInvalidReasoning?: boolean;
  caching?(body: Json, blocks: Block[]): Caching;
}

export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 24);
}

export function event(data: Json, named = true): string {
  return `${named ? `event: ${data.type}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
}

/** A text in two parts, so that whoever reads a stream has to join them. */
export function halves(text: string): string[] {
  const characters = [...text];
  const middle = characters.length >> 1;
  return [characters.slice(0, middle).join(""), characters.slice(middle).join("")];
}

/** Every call has its result before anything else is said, and no result lacks its call. */
export function checkPairs(blocks: Block[]): void {
  let open: (string | undefined)[] = [];
  let answering = false;
  for (const { kind, id } of blocks) {
    if (kind === "result") {
      assert.ok(open.includes(id), `the result ${id} has no call just before it`);
      open = open.toSpliced(open.indexOf(id), 1);
    } else if (kind !== "image" && (answering || kind === "user" || kind === "system")) {
      assert.deepEqual(open, [], `the calls ${open} have no result`);
    }
    if (kind !== "image") answering = kind === "result";
    if (kind === "call") open.push(id);
  }
  assert.deepEqual(open, [], `the calls ${open} have no result`);
}

/** A signature covers all that precedes it but reasoning, and names the reasoning before it. */
export function sign(prompt: Block[]): string {
  const earlier = prompt.findLast(({ kind }) => kind === "reasoning");
  return `${digest(prompt.filter(({ kind }) => kind !== "reasoning"))}.${earlier?.text.slice(0, 24) ?? ""}`;
}

/** The reasoning from the first invalid piece on. The oldest may be missing, but not a piece in between. */
export function invalidReasoning(blocks: Block[]): Block[] {
  const first = blocks.findIndex(({ kind }) => kind === "reasoning");
  const invalid = blocks.findIndex(({ kind, text }, index) => {
    const length = index === first ? 24 : undefined;
    return kind === "reasoning" && text.slice(0, length) !== sign(blocks.slice(0, index)).slice(0, length);
  });
  return invalid < 0 ? [] : blocks.slice(invalid).filter(({ kind }) => kind === "reasoning");
}
