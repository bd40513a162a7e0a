// An MCP server whose one tool, `text`, returns the first argument of this process.

import { createInterface } from "node:readline";

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const results: Record<string, object> = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "long", version: "1" },
    },
    "tools/list": { tools: [{ name: "text", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: process.argv[2] }] },
  };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
}
