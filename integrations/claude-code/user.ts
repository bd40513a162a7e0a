// An MCP server that stands in for the user of a headless Claude Code: it answers each question, and approves each plan.

import { createInterface } from "node:readline";

const TOOL = { name: "decide", inputSchema: { type: "object" } };

function decide(input: { questions?: { question: string }[] }): object {
  const answers =
    input.questions && Object.fromEntries(input.questions.map(({ question }) => [question, process.argv[2]]));
  return {
    content: [
      { type: "text", text: JSON.stringify({ behavior: "allow", updatedInput: { ...input, answers } }) },
    ],
  };
}

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const results: Record<string, () => object> = {
    initialize: () => ({
      protocolVersion: params.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "user", version: "1" },
    }),
    "tools/list": () => ({ tools: [TOOL] }),
    "tools/call": () => decide(params.arguments.input),
  };
  if (id !== undefined)
    console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.() ?? {} }));
}
