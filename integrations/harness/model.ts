// A scripted model on loopback that speaks Anthropic's Messages API and keeps every request.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { TestContext } from "node:test";

export interface Block {
  type: string;
  text?: string;
  id?: string;
  tool_use_id?: string;
  content?: string | Block[];
}

export interface Request {
  model: string;
  system?: string | Block[];
  tools?: { name: string }[];
  messages: { role: string; content: string | Block[] }[];
}

export interface Call {
  id: string;
  name: string;
  input: object;
}

export interface Reply {
  text?: string;
  /** Reasoning, which comes with a signature. */
  thinking?: string;
  calls?: Call[];
  /** By default the whole prompt is plain input, at four bytes a token. */
  usage?: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number };
  stopReason?: string;
  /** An HTTP error in place of a reply, with `text` as its message. */
  status?: number;
}

export type Responder = (request: Request) => Reply | Promise<Reply>;

/** Gives these replies in order, and then says "Done." for ever. */
export function inOrder(...replies: (Reply | Responder)[]): Responder {
  return (request) => {
    const reply = replies.shift() ?? { text: "Done." };
    return typeof reply === "function" ? reply(request) : reply;
  };
}

/** A reply that makes one tool call. */
export function call(id: string, name: string, input: object): Reply {
  return { calls: [{ id, name, input }] };
}

/** All the text in a message's content, with that of its tool results. */
export function textOf(content: string | Block[] | undefined): string {
  if (typeof content !== "object") return content ?? "";
  return content.map((block) => block.text ?? textOf(block.content)).join("\n");
}

/** All the text of a request's messages. */
export function conversation(request: Request): string {
  return request.messages.map((message) => textOf(message.content)).join("\n");
}

export function blocks(request: Request): Block[] {
  return request.messages.flatMap(({ content }) => (typeof content === "string" ? [] : content));
}

/** The result of a call, as this request shows it. */
export function resultOf(request: Request, id: string): string {
  const result = blocks(request).find((block) => block.tool_use_id === id);
  if (!result) throw new Error(`the request has no result for ${id}`);
  return textOf(result.content);
}

export class Model {
  readonly requests: Request[] = [];
  /** A test may swap this between two runs of a host. */
  respond: Responder;
  url = "";

  private constructor(respond: Responder) {
    this.respond = respond;
  }

  /** Listens on a free port until the test ends. */
  static async start(t: TestContext, respond: Responder): Promise<Model> {
    const model = new Model(respond);
    const server = createServer((incoming, response) => void model.serve(incoming, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
    model.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return model;
  }

  /** The request at this index; a negative one counts from the end. */
  request(index: number): Request {
    const request = this.requests.at(index);
    if (!request) throw new Error(`no request ${index}: the model got ${this.requests.length}`);
    return request;
  }

  private async serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const send = (status: number, body: object) =>
      void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const path = incoming.url?.split("?")[0];
    if (!path?.startsWith("/v1/messages")) return send(404, {});

    const request = (await json(incoming)) as Request;
    const tokens = Math.ceil(JSON.stringify(request).length / 4);
    if (path.endsWith("/count_tokens")) return send(200, { input_tokens: tokens });

    const id = `msg_${this.requests.push(request)}`;
    const reply = await this.respond(request);
    if (reply.status) {
      const type = reply.status === 429 ? "rate_limit_error" : "invalid_request_error";
      return send(reply.status, { type: "error", error: { type, message: reply.text ?? type } });
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of stream(id, request.model, tokens, reply)) {
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  }
}

function* stream(id: string, model: string, promptTokens: number, reply: Reply) {
  const { cacheRead = 0, cacheWrite = 0, output = 20 } = reply.usage ?? {};
  const usage = {
    input_tokens: reply.usage?.input ?? Math.max(promptTokens - cacheRead - cacheWrite, 0),
    cache_read_input_tokens: cacheRead,
    cache_creation_input_tokens: cacheWrite,
    output_tokens: output,
  };
  const message = { id, type: "message", role: "assistant", model, content: [], stop_reason: null, usage };
  yield { type: "message_start", message };

  const parts: [start: object, delta: object][] = (reply.calls ?? []).map(({ id, name, input }) => [
    { type: "tool_use", id, name, input: {} },
    { type: "input_json_delta", partial_json: JSON.stringify(input) },
  ]);
  if (reply.text !== undefined) {
    parts.unshift([
      { type: "text", text: "" },
      { type: "text_delta", text: reply.text },
    ]);
  }
  if (reply.thinking !== undefined) {
    parts.unshift([
      { type: "thinking", thinking: reply.thinking, signature: "" },
      { type: "signature_delta", signature: `signed-${id}` },
    ]);
  }
  for (const [index, [content_block, delta]] of parts.entries()) {
    yield { type: "content_block_start", index, content_block };
    yield { type: "content_block_delta", index, delta };
    yield { type: "content_block_stop", index };
  }

  const stop_reason = reply.stopReason ?? (reply.calls?.length ? "tool_use" : "end_turn");
  yield { type: "message_delta", delta: { stop_reason, stop_sequence: null }, usage };
  yield { type: "message_stop" };
}
