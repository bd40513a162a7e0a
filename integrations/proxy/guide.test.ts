// Follows docs/guide.md from top to bottom, with the real Claude Code and the real Python SDK.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { GOVERNOR, PYTHON, REPOSITORY } from "../harness/sandbox.ts";
import { calls } from "./harness.ts";
import { CLAUDE, withModel } from "./hosts/claude-code.ts";
import { Run } from "./hosts/host.ts";

const GUIDE = readFileSync(join(REPOSITORY, "docs/guide.md"), "utf8");
const blocks = (language: string) =>
  [...GUIDE.matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, "g"))].map(([, block]) => block ?? "");

/** Figures, ids and the width of columns differ from run to run. */
const general = (output: string) =>
  output
    .replace(/\b[0-9a-f]{8}[0-9a-f-]*|\d[\d.,]*/g, "0")
    .replace(/\s+/g, " ")
    .trim();

/** Whether `output` is what the guide shows, in which `…` stands for any text. */
function isShown(output: string, shown: string): boolean {
  const pieces = shown.split("…").map((piece) => general(piece).replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  return new RegExp(`^${pieces.join(".*")}$`).test(general(output));
}

const TOPICS = [
  "weight",
  "zone",
  "fuel",
  "customs",
  "size",
  "speed",
  "value",
  "season",
  "risk",
  "day",
].flatMap((topic) =>
  ["home", "europe", "asia", "africa", "america", "oceania"].map((region) => `${region}_${topic}`),
);

/** A file whose functions differ only in a number, as in a table of rates. */
const rates = (topic: string) =>
  Array.from(
    { length: 100 },
    (_, n) => `fn ${topic}_rate_${n}(parcel: &Parcel) -> Cents { parcel.${topic} * ${n} }\n`,
  ).join("");

test("the guide's commands print what it shows", async (t) => {
  const run = await Run.start(t, withModel("claude-sonnet-4-6"));
  const { box, upstream } = run;
  box.env.ANTHROPIC_MODEL = "claude-sonnet-4-6";
  box.env.PATH = [GOVERNOR, CLAUDE, PYTHON].map(dirname).concat("/usr/bin", "/bin").join(":");
  const transcript = readFileSync(join(REPOSITORY, "examples/made-up-pi-session.jsonl"), "utf8");
  const yesterday = new Date(Date.now() - 86_400_000).toISOString().slice(0, 10);
  box.write(
    join(box.home, ".pi/agent/sessions/postbag.jsonl"),
    transcript.replaceAll("2026-03-02", yesterday),
  );
  box.write("agent.py", blocks("python").join(""));
  for (const topic of TOPICS) box.write(`${topic}.rs`, rates(topic));

  const reads = TOPICS.map((topic, n) => calls(`read_${n}`, "Read", { file_path: `${topic}.rs` }));
  const laterSteps = TOPICS.map((topic, n) => {
    const file_path = box.write(`letter_${topic}.rs`, `const ${topic}: Cents = 85;`);
    return calls(`letter_${n}`, "Read", { file_path });
  });
  upstream.respond = (request) => {
    const last = request.blocks.findLast(({ kind }) => kind === "result")?.id;
    const [prompt, next] = [request.text("user"), last ? Number(last.split("_").at(-1)) + 1 : 0];
    if (prompt.includes("And a letter?")) return laterSteps.shift() ?? { text: "A letter has a flat price." };
    if (prompt.includes("How is a parcel")) return reads[next] ?? { text: "By sixty tables of rates." };
    if (prompt.includes("Check the rates"))
      return next < 3 ? calls(`read_${next}`, "Read", { file_path: "home_zone.rs" }) : { text: "Done." };
    if (!last) return calls("log", "read", { path: "billing.log" });
    const isSeen = request.result("log").includes("weight=0kg");
    return { text: isSeen ? "Yes, order 48441." : "No, every order has a weight." };
  };

  let before = "";
  for (const step of blocks("console").join("").split(/^\$ /m).slice(1)) {
    const [typed = "", ...shown] = step.split("\n");
    // A reader takes the ref or the event from the output before.
    const command = typed
      .replace(/(?<=keep last )\w+/, before.match(/ref (\w+)/)?.[1] ?? "")
      .replace(/(?<=show last )\d+/, before.match(/(\d+) .* replaced/)?.[1] ?? "");
    const { status, stdout } = await box.run("sh", ["-c", `exec 2>&1 </dev/null; ${command}`]);
    before = stdout;
    assert.equal(status, 0, `${command}\n${stdout}`);
    assert.ok(isShown(stdout, shown.join("\n")), `${command} prints:\n${stdout}`);
  }
});
