// Runs a real host twice in one set-up, alone and under `governor run`, and compares what reaches the internet.

import assert from "node:assert/strict";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { GOVERNOR, REPOSITORY, Sandbox } from "../harness/sandbox.ts";
import type { Json } from "../proxy/upstream/dialect.ts";
import { CODECS } from "../proxy/upstream/index.ts";
import { type Arrival, Internet } from "./internet.ts";
import { SECRET } from "./logins.ts";

const RECALL = "Its tool `recall` gets back text";
export const PROMPT = "Greet_the_depot";

export interface Setup {
  /** The server and the start of the path that the prompt goes to. */
  reaches: string;
  /** Why it starts alone. Without this it must be governed. */
  alone?: RegExp;
  env?: Record<string, string>;
  /** More arguments for the host. */
  flags?: string[];
  prepare?(box: Sandbox, internet: Internet): void;
}

export interface Program {
  command(flags: string[]): string[];
  /** What all of its set-ups have in common. */
  prepare(box: Sandbox, internet: Internet): void;
  /** Words that mark the lines of a request which differ between any two of its runs. */
  varies: string[];
  /** Likewise for those that differ because it is governed. The docs list each of them. */
  differs: string[];
  /** Likewise for those in which it tells the model of the recall tool. */
  announcesRecall: string[];
}

/** These describe the connection or the packing of the body, and not the request. */
const TRANSPORT = [
  "accept-encoding",
  "connection",
  "content-encoding",
  "content-length",
  "transfer-encoding",
];

function text({ headers, body }: Arrival): string {
  return (CODECS[headers["content-encoding"] ?? ""]?.[1](body) ?? body).toString();
}

function credentials({ headers, query }: Arrival): string[] {
  const found = [...Object.entries(headers).map(([name, value]) => `${name}: ${value}`), query];
  // An AWS signature covers the time of the request, and the stand-in checks it.
  return found
    .filter((line) => line.includes(SECRET))
    .map((line) => line.replace(/, ?SignedHeaders=.*/, ""))
    .sort();
}

/** The first request with the prompt. Where there are several, the one that offers tools is the agent's own. */
function mainRequest(arrivals: Arrival[], output: string): Arrival {
  const prompts = arrivals.filter((arrival) => text(arrival).includes(PROMPT));
  const main =
    prompts.find((arrival) => /"(tools|toolConfig)":\s*(\[\s*)?\{/.test(text(arrival))) ?? prompts[0];
  return (
    main ?? assert.fail(`the prompt never came, only ${arrivals.map((it) => it.destination)}\n${output}`)
  );
}

/** Where a request went, and as whom. */
function address(arrival: Arrival) {
  const { destination, query, method, client, isTunnelled } = arrival;
  return { destination, query, method, client, isTunnelled, credentials: credentials(arrival) };
}

/** Each line of each value in a request, with the name of its header or field. The recall tool is left out. */
function lines(arrival: Arrival): Set<string> {
  const found = new Set<string>();
  const visit = (name: string, value: Json): void => {
    if (typeof value !== "object" || value === null) {
      const general = String(value).replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, "ID");
      for (const line of general.split(name === "anthropic-beta" ? "," : "\n")) found.add(`${name}: ${line}`);
    } else if (!/governor/.test(value.name ?? value.function?.name ?? "")) {
      for (const [key, inner] of Object.entries(value)) visit(Array.isArray(value) ? name : key, inner);
    }
  };
  visit(
    "headers",
    Object.fromEntries(Object.entries(arrival.headers).filter(([name]) => !TRANSPORT.includes(name))),
  );
  visit("body", JSON.parse(text(arrival)));
  return found;
}

/** The lines that only one of two requests has, apart from those that hold one of the `expected` words. */
function differences(one: Arrival, other: Arrival, expected: string[]): string[] {
  const [before, after] = [lines(one), lines(other)];
  const changed = [...before, ...after].filter((line) => before.has(line) !== after.has(line));
  return changed.filter((line) => !expected.some((word) => line.includes(word)));
}

export function compare(name: string, program: Program, setups: Record<string, Setup>): void {
  test(`${name}: the docs list all that differs under the governor`, () => {
    const docs = readFileSync(join(REPOSITORY, "docs/hosts.md"), "utf8");
    assert.deepEqual(
      program.differs.filter((part) => !docs.includes(`\`${part}\``)),
      [],
    );
  });

  for (const [title, setup] of Object.entries(setups)) {
    test(`${name}, ${title}: ${setup.alone ? "starts alone" : "is governed"}`, async (t) => {
      const [box, internet] = [new Sandbox(t), await Internet.start(t)];
      delete box.env.ANTHROPIC_API_KEY;
      program.prepare(box, internet);
      Object.assign(box.env, setup.env);
      setup.prepare?.(box, internet);
      const freshHome = join(box.root, "fresh-home");
      cpSync(box.home, freshHome, { recursive: true });

      const run = async (...command: string[]) => {
        rmSync(box.home, { recursive: true, maxRetries: 3 });
        cpSync(freshHome, box.home, { recursive: true });
        const { stdout, stderr } = await box.run("timeout", ["--kill-after=2", "60", ...command]);
        const arrivals = internet.arrivals.splice(0);
        return { stderr, arrivals, main: mainRequest(arrivals, stdout + stderr) };
      };
      const command = program.command(setup.flags ?? []);
      const alone = await run(...command);
      const governed = await run(GOVERNOR, "run", "--", ...command);

      assert.ok(alone.main.destination.startsWith(setup.reaches), alone.main.destination);
      assert.deepEqual(address(governed.main), address(alone.main));
      assert.deepEqual([internet.readByCompanyProxy, internet.model.refusals], [[], []]);
      const trusted = ({ arrivals }: typeof alone) =>
        arrivals.filter((it) => credentials(it).length > 0).map((it) => it.destination.split("/")[0]);
      assert.deepEqual(
        trusted(governed).filter((server) => !trusted(alone).includes(server)),
        [],
      );

      const allowed = [
        ...program.varies,
        ...(setup.alone ? [] : [...program.differs, ...program.announcesRecall, RECALL]),
      ];
      assert.deepEqual(differences(alone.main, governed.main, allowed), []);
      const said = governed.stderr.match(/^governor: .*/gm) ?? [];
      if (setup.alone) {
        assert.equal(said.length, 1, governed.stderr);
        assert.match(said[0], setup.alone);
      } else {
        assert.ok(
          said.some((line) => /^governor: \d+ requests? /.test(line)),
          governed.stderr,
        );
      }
    });
  }
}
