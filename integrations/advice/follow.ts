// Follows a piece of advice to the letter, as its reader would with an editor.

import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Sandbox } from "../harness/sandbox.ts";

type Step = (box: Sandbox, ...parts: string[]) => void;

function edit(box: Sandbox, shown: string, change: (text: string) => string): void {
  const file = resolve(box.project, shown.replace(/^~/, box.home));
  box.write(file, change(existsSync(file) ? readFileSync(file, "utf8") : ""));
}

/** Adds a member to the JSON object that opens after `section`. */
function addMember(text: string, member: string, section = ""): string {
  const start = text.indexOf("{", text.indexOf(section)) + 1;
  const comma = /^\s*}/.test(text.slice(start)) ? "" : ",";
  return `${text.slice(0, start)}${member}${comma}${text.slice(start)}`;
}

const STEPS: [RegExp, Step][] = [
  [
    /^Add `export (\w+)=(\w+)` to your shell/,
    (box, name, value) => Object.assign(box.env, { [name]: value }),
  ],
  [/^Remove `(\w+)` from your environment$/, (box, name) => delete box.env[name]],
  [/^Add to (\S+): `(.*)`$/, (box, file, line) => edit(box, file, (text) => `${text}${line}\n`)],
  [/^Put `(.*)` at the top of (.*)$/, (box, line, file) => edit(box, file, (text) => `${line}\n${text}`)],
  [
    /^Add `(.*)` under `(\[.*\])` in (.*)$/,
    (box, line, table, file) => edit(box, file, (text) => text.replace(table, `${table}\n${line}`)),
  ],
  [
    /^Add `(.*)` under `(".*")` in (.*)$/,
    (box, member, section, file) => edit(box, file, (text) => addMember(text, member, section)),
  ],
  [/^Add `(.*)` to (.*)$/, (box, member, file) => edit(box, file, (text) => addMember(text || "{}", member))],
];

export function follow(box: Sandbox, advice: string): void {
  for (const [wording, step] of STEPS) {
    const parts = wording.exec(advice)?.slice(1);
    if (!parts) continue;
    step(box, ...parts);
    return;
  }
  throw new Error(`there is no way to follow this advice: ${advice}`);
}
