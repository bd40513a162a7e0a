// The page's terms, each with the sentence that stands beside it.

/**
 * The parts of a prompt, in the order of the data, which is from the bottom of the chart to its top.
 * @type {Record<string, { name: string, about: string }>}
 */
export const KINDS = {
  start: {
    name: "Fixed start",
    about: "system prompt, tools and instruction files that the transcript does not show",
  },
  definitions: { name: "Tool definitions", about: "as the proxy recorded them" },
  instructions: { name: "System, instructions", about: "the recorded text before the first prompt" },
  prompts: { name: "Prompts", about: "with the host's notes and summaries" },
  replies: { name: "Replies and calls", about: "the model's text and its calls' arguments" },
  reasoning: { name: "Carried reasoning", about: "earlier output beyond the visible text" },
  results: { name: "Tool results", about: "what the tools returned" },
  attachments: { name: "Attachments, other", about: "images, and the rest of what the provider counted" },
  governor: { name: "Outlines, notes, recalls", about: "what the governor adds" },
  side: { name: "Side requests", about: "titles, summaries and advisors" },
};

/** @type {Record<Mark, { sign: string, about: string }>} */
export const MARKS = {
  compaction: { sign: "◆", about: "the host compacted" },
  condensing: { sign: "■", about: "old turns became an outline" },
  eviction: { sign: "▼", about: "old results became stubs" },
  steer: { sign: "▲", about: "the agent was asked for a checkpoint" },
  loop: { sign: "↻", about: "the agent was told that it goes in circles" },
  cacheBreak: { sign: "✕", about: "the cache broke" },
  recall: { sign: "●", about: "hidden text came back" },
  off: { sign: "○", about: "the governor was switched off" },
  on: { sign: "◎", about: "it was switched on again" },
};

/**
 * The list that each part of a prompt opens, the largest first, and the kinds of text in it.
 * @type {Record<string, { name: string, kinds: TextKind[] }>}
 */
export const LARGEST = {
  replies: { name: "largest replies and calls", kinds: ["reply", "call"] },
  results: { name: "largest results", kinds: ["result"] },
  prompts: { name: "largest prompts", kinds: ["prompt", "summary"] },
  instructions: { name: "largest system texts", kinds: ["system"] },
  definitions: { name: "largest system texts", kinds: ["system"] },
};

/**
 * What a text is called once a rule has taken it out of the context.
 * @type {Record<string, string>}
 */
export const LEFT = { evict: "evicted", condense: "condensed" };

/**
 * What a file lacks of a session at each level.
 * @type {Record<string, string>}
 */
export const LACKS = {
  decisions: "the texts of its decisions",
  chart: "its decisions",
  tables: "its chart and its decisions",
  listed: "all its details",
};

/**
 * By a table's key, or a headline's name.
 * @type {Record<string, string>}
 */
export const ABOUT = {
  prompts: "A prompt's cost covers its sub-agents. Its first trouble stands below it.",
  troubles: "Where an agent failed again and again, went in circles, or ended on a failing check.",
  kinds: "The tokens of all requests by what they are, estimated from the text.",
  tools: "What it cost to carry each tool's results, and their share of all tokens sent.",
  rules: "Removed: the text that a rule took out. Not sent: the same, counted once for each later request.",
  breaks:
    "Requests that did not find a quarter or more of the previous prompt in the cache, and paid for it again.",
  sessions: "Peak: the largest prompt. Saving: the share of the bill that the policy saves or would save.",
  costliest: "A result is sent again with every later request, so an early one costs most.",
  largest: "The size of a result when it arrived.",
  repeats: "Files that were read, and commands that were run, more than once in a session.",
  Bill: "A cached token costs a fraction of a new one.",
  Requests: "Each counts once, however many files repeat it.",
  "Peak context": "The largest prompt, in tokens.",
  "Cache hits": "A broken cache is written again at full price.",
  Saved: "A recall is a request for hidden text.",
  "Would save": "Missed: replies that needed hidden text. Blind: text that the model never saw.",
  "Cache rule":
    "What the governor saved by turning caching on or choosing its lifetime. A long lifetime is a bet on pauses, so this can be negative.",
  Worst: "The session that gains least from the governor. A negative share means that it costs more.",
  "Asked again": "What the agent really did about hidden text.",
};

/**
 * Whom each kind of text comes from.
 * @type {Record<TextKind, string>}
 */
export const SPEAKERS = {
  prompt: "user",
  reply: "agent",
  call: "call",
  result: "result",
  system: "host",
  summary: "summary",
};
