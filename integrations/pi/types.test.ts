// The extension is type-checked against the protocol as it is now.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { generateTypes, TYPES_FILE } from "./generate-types.ts";

test("the generated types are current", async () => {
  const isCurrent = readFileSync(TYPES_FILE, "utf8") === (await generateTypes());
  assert.ok(isCurrent, "the schema has changed: run `node integrations/pi/generate-types.ts`");
});
