// A small agent that speaks any of the four APIs, and keeps its whole history as real ones do.

import assert from "node:assert/strict";
import type { OutgoingHttpHeaders } from "node:http";
import { calls, type RunningProxy, send, source } from "./harness.ts";
import type { Call, Json, Reply } from "./upstream/dialect.ts";
import type { Seen } from "./upstream/index.ts";

export interface Output {
  text: string;
  image?: boolean;
  /** The text comes in two blocks. */
  split?: boolean;
}

/** How a client writes the parts of a request. */
export interface Client {
  model: string;
  path(model: string, stream: boolean): string;
  body(model: string, stream: boolean, system: string, tools: string[], history: Json[]): Json;
  prompt(text: string, image: boolean): Json[];
  reminder(text: string): Json[];
  /** The history's entries for a reply that was not streamed. */
  reply(answered: Json): Json[];
  results(results: [Call, Output][]): Json[];
}

const PIXEL = "iVBORw0KGgoAAAANSUhEUg==";
const DATA_URL = `data:image/png;base64,${PIXEL}`;
const described = (name: string) => ({ name, description: `The tool ${name}.` });
const texts = ({ text, split }: Output) => (split ? ["Output:\n", text] : [text]);
const only = <T>(condition: boolean | undefined, item: T) => (condition ? [item] : []);

const anthropicImage = { type: "image", source: { type: "base64", media_type: "image/png", data: PIXEL } };
const anthropic: Client = {
  model: "claude-sonnet-4-5",
  path: () => "/v1/messages",
  body(model, stream, system, tools, history) {
    // The cache mark moves to the last block of every request.
    const messages = structuredClone(history);
    messages.at(-1).content.at(-1).cache_control = { type: "ephemeral" };
    return { model, max_tokens: 1024, stream, system, tools: tools.map(described), messages };
  },
  prompt: (text, image) => [
    { role: "user", content: [...only(image, anthropicImage), { type: "text", text }] },
  ],
  reminder: (text) => [{ role: "system", content: [{ type: "text", text }] }],
  reply: ({ content }) => [{ role: "assistant", content }],
  results(results) {
    const block = ([{ id }, output]: [Call, Output]) => {
      const parts = [
        ...texts(output).map((text) => ({ type: "text", text })),
        ...only(output.image, anthropicImage),
      ];
      return { type: "tool_result", tool_use_id: id, content: parts.length > 1 ? parts : output.text };
    };
    return [{ role: "user", content: results.map(block) }];
  },
};

const responsesImage = { type: "input_image", image_url: DATA_URL };
const responses: Client = {
  model: "gpt-5.5",
  path: () => "/v1/responses",
  body(model, stream, instructions, names, input) {
    const tools = names.map((name) => ({ type: "function", ...described(name) }));
    return { model, stream, store: false, instructions, tools, input };
  },
  prompt: (text, image) => [
    { role: "user", content: [{ type: "input_text", text }, ...only(image, responsesImage)] },
  ],
  reminder: (content) => [{ role: "developer", content }],
  reply: ({ output }) => output,
  results: (results) =>
    results.map(([{ id }, output]) => {
      const parts = [
        ...texts(output).map((text) => ({ type: "input_text", text })),
        ...only(output.image, responsesImage),
      ];
      return { type: "function_call_output", call_id: id, output: parts.length > 1 ? parts : output.text };
    }),
};

const chat: Client = {
  model: "gpt-5.5",
  path: () => "/v1/chat/completions",
  body(model, stream, content, names, history) {
    const tools = names.map((name) => ({ type: "function", function: described(name) }));
    return { model, stream, tools, messages: [{ role: "system", content }, ...history] };
  },
  prompt(text, image) {
    const parts = [
      { type: "text", text },
      { type: "image_url", image_url: { url: DATA_URL } },
    ];
    return [{ role: "user", content: image ? parts : text }];
  },
  reminder: (content) => [{ role: "system", content }],
  reply: ({ choices }) => [choices[0].message],
  results: (results) =>
    results.map(([{ id }, output]) => {
      const parts = texts(output).map((text) => ({ type: "text", text }));
      return { role: "tool", tool_call_id: id, content: output.split ? parts : output.text };
    }),
};

const geminiImage = { inlineData: { mimeType: "image/png", data: PIXEL } };
const gemini: Client = {
  model: "gemini-3-pro",
  path: (model, stream) =>
    `/v1beta/models/${model}:${stream ? "streamGenerateContent?alt=sse" : "generateContent"}`,
  body: (_model, _stream, text, names, contents) => ({
    contents,
    systemInstruction: { parts: [{ text }] },
    tools: [{ functionDeclarations: names.map(described) }],
  }),
  prompt: (text, image) => [{ role: "user", parts: [{ text }, ...only(image, geminiImage)] }],
  reminder: (text) => [{ role: "user", parts: [{ text: `<system-reminder>${text}</system-reminder>` }] }],
  reply: ({ candidates }) => [candidates[0].content],
  results(results) {
    const part = ([{ id, name }, { text, image, split }]: [Call, Output]) => {
      const response = split ? { output: text, code: 0 } : { output: text };
      return { functionResponse: { id, name, response, parts: image ? [geminiImage] : undefined } };
    };
    return [{ role: "user", parts: results.map(part) }];
  },
};

export const CLIENTS = { anthropic, responses, chat, gemini };

export class Agent {
  history: Json[] = [];
  headers: OutgoingHttpHeaders = { "content-type": "application/json" };
  system = "You are a made-up agent.";
  tools = ["read", "recall"];
  stream = true;
  model: string;
  /** The text of the latest request. */
  sent = "";
  /** The recorded requests whose replies it will get from a replay. */
  replayed: Seen[] = [];
  readonly client: Client;
  private readonly proxy: RunningProxy;

  constructor(proxy: RunningProxy, client = anthropic, session?: string) {
    [this.proxy, this.client, this.model] = [proxy, client, client.model];
    if (session) this.headers["x-governor-session"] = session;
  }

  get url(): string {
    return this.proxy.url + this.client.path(this.model, this.stream);
  }

  get body(): string {
    return JSON.stringify(this.client.body(this.model, this.stream, this.system, this.tools, this.history));
  }

  say(text: string, image = false): this {
    this.history.push(...this.client.prompt(text, image));
    return this;
  }

  post() {
    this.sent = this.body;
    return send(this.url, this.sent, this.headers);
  }

  /** Makes a request that gets `reply`, adds that and the `outputs` of its calls, and gives what the upstream saw. */
  async step(reply: Reply, ...outputs: Output[]): Promise<Seen> {
    this.proxy.upstream.respond = () => reply;
    const { status, text } = await this.post();
    assert.equal(status, 200, text);
    const seen = this.replayed.shift() ?? this.proxy.upstream.request(-1);
    this.history.push(...structuredClone(this.client.reply(seen.answered)));
    const results = (reply.calls ?? []).map((call, index): [Call, Output] => [
      call,
      outputs[index] ?? { text: "ok" },
    ]);
    if (results.length > 0) this.history.push(...this.client.results(results));
    return seen;
  }

  /** A request whose reply reads a made-up file. */
  read(id: string, name: string): Promise<Seen> {
    return this.step(calls(id, "read", { path: `${name}.rs` }), { text: source(name) });
  }

  /** A request whose reply ends the turn. */
  finish(): Promise<Seen> {
    return this.step({ thinks: true, text: "Done." });
  }

  /** A prompt and two reads of one file, so that the next request has something to shorten. */
  async readTwice(): Promise<void> {
    await this.say("Read it twice.").read("c1", "a");
    await this.read("c2", "a");
  }
}
