// A strict, scripted provider on loopback. It speaks every API that the governor does, refuses what they would refuse, signs its reasoning
// over the prompt, and bills by a prompt cache that works as each provider documents it.

import { once } from "node:events";
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type RequestListener,
  type ServerResponse,
} from "node:http";
import type { AddressInfo, Server } from "node:net";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";
import * as zlib from "node:zlib";
import { anthropic } from "./anthropic.ts";
import { checkSignature } from "./aws.ts";
import { PromptCache } from "./cache.ts";
import { chat } from "./chat.ts";
import { converse, invokeModel, rawPredict } from "./clouds.ts";
import {
  AUTOMATIC,
  type Billed,
  type Block,
  invalidReasoning,
  type Json,
  type Reply,
  sign,
} from "./dialect.ts";
import { gemini } from "./gemini.ts";
import { responses } from "./responses.ts";

const DIALECTS = [anthropic, responses, chat, gemini, invokeModel, rawPredict, converse];

export const CODECS: Record<string, [pack: (data: Buffer) => Buffer, unpack: (data: Buffer) => Buffer]> = {
  gzip: [zlib.gzipSync, zlib.gunzipSync],
  deflate: [zlib.deflateSync, zlib.inflateSync],
  br: [zlib.brotliCompressSync, zlib.brotliDecompressSync],
  zstd: [zlib.zstdCompressSync, zlib.zstdDecompressSync],
};

/** A request that the upstream has accepted. */
export class Seen {
  usage?: Billed;
  /** The reasoning that the provider left out, because the text before it had changed. */
  dropped: Block[] = [];
  /** Its reply in the form that is not streamed. */
  answered?: Json;
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly raw: string;
  readonly body: Json;
  readonly blocks: Block[];

  constructor(url: string, headers: IncomingHttpHeaders, raw: string, blocks: Block[]) {
    [this.url, this.headers, this.raw, this.body, this.blocks] = [url, headers, raw, JSON.parse(raw), blocks];
  }

  get tools(): string[] {
    return this.blocks.flatMap(({ kind, id }) => (kind === "tool" && id) || []);
  }

  /** All the text of the blocks of these kinds. */
  text(...kinds: Block["kind"][]): string {
    return this.blocks.flatMap(({ kind, text }) => (kinds.includes(kind) ? text : [])).join("\n");
  }

  /** The result of a call, as this request shows it. Some hosts add to the provider's id. */
  result(call: string): string {
    const found = this.blocks.findLast(({ kind, id }) => kind === "result" && id?.endsWith(call));
    if (!found) throw new Error(`the request has no result for ${call}`);
    return found.text;
  }
}

export type Responder = (request: Seen) => Reply | Promise<Reply>;

/** Gives these replies in order, and then says "Done." for ever. */
export function inOrder(...replies: (Reply | Responder)[]): Responder {
  return (request) => {
    const reply = replies.shift() ?? { text: "Done." };
    return typeof reply === "function" ? reply(request) : reply;
  };
}

/** Listens on a free port of loopback until the test ends, and gives the port. */
export async function listen(
  t: TestContext,
  server: Server & { closeAllConnections?(): void },
): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections?.());
  return (server.address() as AddressInfo).port;
}

export class Upstream {
  /** The requests that the script has answered. */
  readonly requests: Seen[] = [];
  /** Why each refused request was refused. */
  readonly refusals: string[] = [];
  respond: Responder = inOrder();
  /** Answers the requests that a host makes for itself, such as for a title, so that they use up no script. */
  aside: (request: Seen) => Reply | undefined = () => undefined;
  /** The largest prompt that it takes, in tokens. */
  window = Infinity;
  /** How many requests have been refused for their size. `refusals` does not have them. */
  overflows = 0;
  /** The `content-encoding` of replies. */
  encoding?: string;
  url = "";
  readonly cache = new PromptCache();
  private replies = 0;

  static async start(t: TestContext): Promise<Upstream> {
    const upstream = new Upstream();
    upstream.url = `http://127.0.0.1:${await listen(t, createServer(upstream.serve))}`;
    return upstream;
  }

  /** The request at this index; a negative one counts from the end. */
  request(index: number): Seen {
    const request = this.requests.at(index);
    if (!request) throw new Error(`no request ${index} among ${this.requests.length}: ${this.refusals}`);
    return request;
  }

  readonly serve: RequestListener = async (incoming, response) =>
    this.answer(incoming, await buffer(incoming), response);

  /** Answers a request whose body has been read. */
  async answer(incoming: IncomingMessage, bytes: Buffer, response: ServerResponse): Promise<void> {
    const send = (status: number, type: string, parts: (string | Buffer)[], headers = {}) => {
      const pack = CODECS[this.encoding ?? ""]?.[0];
      response.writeHead(status, {
        "content-type": type,
        ...(pack && { "content-encoding": this.encoding }),
        ...headers,
      });
      for (const part of pack ? [pack(Buffer.concat(parts.map((part) => Buffer.from(part))))] : parts)
        response.write(part);
      response.end();
    };
    const json = (status: number, body: object, headers = {}) =>
      send(status, "application/json", [JSON.stringify(body)], headers);

    const { url = "", headers } = incoming;
    const path = url.split("?")[0] ?? "";
    const raw = (CODECS[headers["content-encoding"] ?? ""]?.[1](bytes) ?? bytes).toString();
    const tokens = Math.ceil(raw.length / 4);
    try {
      await checkSignature(incoming, bytes);
    } catch (error) {
      this.refusals.push(String(error));
      return json(403, { message: String(error) });
    }
    if (/count.?tokens(:rawPredict)?$/i.test(path))
      return json(200, { input_tokens: tokens, inputTokens: tokens, totalTokens: tokens });
    const dialect = DIALECTS.find(({ serves }) => serves(path));
    if (!dialect || incoming.method !== "POST") return json(404, {});

    let seen: Seen;
    let model: string;
    try {
      const body = JSON.parse(raw);
      model = dialect.model?.(path) ?? body.model ?? /models\/([^:]+)/.exec(path)?.[1];
      seen = new Seen(url, headers, raw, dialect.read(body, model));
      if (dialect.bindsReasoning?.(model)) seen.dropped = invalidReasoning(seen.blocks);
      if (seen.dropped.length > 0 && !dialect.dropsInvalidReasoning) {
        throw new Error(
          "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
        );
      }
    } catch (error) {
      const { message } = error as Error;
      this.refusals.push(message);
      return json(400, dialect.error(400, message));
    }

    const size = seen.blocks.reduce((sum, { text }) => sum + Math.ceil(text.length / 4), 0);
    if (size > this.window) {
      this.overflows++;
      const error = dialect.tooLong(size, this.window);
      if (!seen.body.stream || !dialect.failedStream) return json(400, error);
      return send(200, "text/event-stream", dialect.failedStream(error));
    }

    let reply = this.aside(seen);
    if (!reply) {
      this.requests.push(seen);
      reply = await this.respond(seen);
    }
    // Azure names the model behind a deployment only in a header.
    if (model === "depot-large") reply = { ...reply, headers: { "x-ms-served-model": "gpt-5.5" } };
    if (reply.status) return json(reply.status, dialect.error(reply.status, reply.text ?? ""), reply.headers);
    const caching = dialect.caching?.(seen.body, seen.blocks) ?? AUTOMATIC;
    const prompt = seen.blocks.filter((block) => !seen.dropped.includes(block));
    seen.usage = this.cache.bill(model, prompt, caching, reply.promptTokens);
    const signature = reply.thinks ? sign(seen.blocks) : undefined;
    const answer = {
      ...reply,
      id: `${++this.replies}x${this.url.split(":")[2]}`,
      model,
      signature,
      usage: seen.usage,
      dropped: seen.dropped.length,
    };
    seen.answered = dialect.whole(answer);
    if (!seen.body.stream && !/:stream|-stream$/.test(path)) return json(200, seen.answered, reply.headers);
    send(200, dialect.streamType ?? "text/event-stream", dialect.events(answer), reply.headers);
  }
}
