// Writes the protocol's TypeScript types from its JSON Schema: node integrations/pi/generate-types.ts

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "json-schema-to-typescript";

export const TYPES_FILE = join(import.meta.dirname, "extension/schema.d.ts");

export function generateTypes(): Promise<string> {
  const schema = JSON.parse(
    readFileSync(join(import.meta.dirname, "../../docs/protocol.schema.json"), "utf8"),
  );
  return compile({ ...schema, title: "Line" }, "Line", {
    additionalProperties: false,
    bannerComment: "// Generated from docs/protocol.schema.json by ../generate-types.ts. Do not edit.",
    style: { printWidth: 110 },
  });
}

if (import.meta.main) writeFileSync(TYPES_FILE, await generateTypes());
