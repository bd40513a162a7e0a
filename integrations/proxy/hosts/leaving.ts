// A user can always leave, also after the host's own history has outgrown the window.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { source } from "../harness.ts";
import { inOrder } from "../upstream/index.ts";
import { type Host, Run } from "./host.ts";

/** A file of this many lines is about the most that every host passes on whole. */
const LINES = 500;

/** A governed session that has read or written twice the model's window. */
async function outgrown(t: TestContext, host: Host, window: number, turns: number): Promise<Run> {
  const run = await Run.start(t, host);
  run.upstream.window = window;
  const filesPerTurn = Math.ceil((2 * window) / (source("f100", LINES).length / 4) / turns);
  let files = 0;
  for (let turn = 1; turn <= turns; turn++) {
    run.upstream.respond = () => {
      run.upstream.requests.length = 0;
      if (files === turn * filesPerTurn) return { thinks: true, text: `Part ${turn} is done.` };
      const name = `f${++files}`;
      const text = source(name, LINES);
      if (host.write) return host.write(`write_${name}`, `${run.box.project}/${name}.rs`, text);
      run.box.write(`${name}.rs`, text);
      return run.read(`read_${name}`, name);
    };
    await run.prompt(`Do part ${turn}.`, turn > 1);
  }
  assert.deepEqual([files, run.upstream.overflows], [turns * filesPerTurn, 0]);
  run.upstream.respond = inOrder();
  return run;
}

/** The session has so many `turns`, for a host that cannot compact inside one. */
export function testLeaving(host: Host, window: number, turns = 1): void {
  test(`${host.name}: a session that has outgrown the window goes on after \`off\``, async (t) => {
    const run = await outgrown(t, host, window, turns);
    await run.box.governor("off", "last");
    for (const prompt of ["Go on.", "Finish."]) {
      await run.prompt(prompt, true);
      assert.ok(run.upstream.request(-1).text("user").includes(prompt));
    }
    await run.box.assertReplays();
  });

  test(`${host.name}: a session that has outgrown the window goes on without the governor`, async (t) => {
    const run = await outgrown(t, host, window, turns);
    for (const prompt of ["Go on.", "Finish."]) {
      const [program = "", ...flags] = host.command(prompt, true);
      const { stdout, stderr } = await run.box.run(program, flags);
      assert.match(stdout, /Done\./, stderr);
    }
  });
}
