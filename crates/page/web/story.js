// A session's story, prompt by prompt. Each line leads to its text.

import { byId, fill, h } from "page/dom.js";
import { clipped, count, dollars } from "page/format.js";
import { link } from "page/place.js";

/**
 * @param {string} label
 * @param {Child} content
 */
function line(label, content, isAlert = false) {
  return [h("dt", { class: isAlert ? "failed" : "" }, label), h("dd", {}, content)];
}

/** @param {PricedTrouble} trouble */
function troubleLine({ session, events, usd, description }) {
  const cost = usd === null ? "" : ` It cost ~${dollars(usd)}.`;
  const [first, ...later] = events;
  const others = later.map((event) => [" ", link({ session, event }, event)]);
  const more = h("small", {}, later.length ? ["It goes on at events", others, "."] : [], cost);
  return line("Trouble", [link({ session, event: first }, description), more], true);
}

/** @param {FailedCall} failure */
function failureLine({ session, event, call, reason, succeededLater }) {
  const remark = [reason, succeededLater && "It succeeded later."].filter(Boolean).join(" · ");
  return line("Failed", [link({ session, event }, call ?? "a call"), h("small", {}, remark)], true);
}

/**
 * @param {ToldPrompt} prompt
 * @param {string | null} folder
 */
function linesOf(prompt, folder) {
  const { session, event, text, files, lastEdits, subAgents, ended, reply, replyEvent } = prompt;
  const changed = lastEdits.map(([session, event], index) => {
    const file = files[index] ?? "";
    const isInside = folder && file.startsWith(`${folder}/`);
    return [index ? ", " : "", link({ session, event }, isInside ? file.slice(folder.length + 1) : file)];
  });
  const helpers = subAgents.map((id, index) => [
    index ? ", " : "",
    link({ session: id }, id.split("/").at(-1) ?? id),
  ]);
  const ending =
    replyEvent === null ? ended : [`${ended}: `, link({ session, event: replyEvent }, reply ?? "the reply")];
  return [
    line("Asked", link({ session, event }, text ?? `event ${event}`)),
    prompt.troubles.map(troubleLine),
    changed.length ? line("Changed", changed) : [],
    helpers.length ? line("Sub-agents", helpers) : [],
    prompt.failures.map(failureLine),
    line("Ended", ending),
  ];
}

/** @param {ToldPrompt} prompt */
function headingOf({ prompt, text, cost, duration, requests, failures, troubles, isDearest }) {
  const alerts = [];
  if (troubles.length) alerts.push(count(troubles.length, "trouble"));
  if (failures.length) alerts.push(`${failures.length} failed`);
  return h(
    "summary",
    {},
    h("b", { class: "number" }, prompt),
    clipped(text ?? `Prompt ${prompt}`),
    isDearest ? h("span", { class: "badge" }, "dearest") : [],
    h("span", { class: "failed" }, alerts.join(", ")),
    h("span", { class: "soft" }, `${count(requests, "request")}, ${duration}`),
    h("b", { class: "cost" }, cost),
  );
}

/**
 * Draws the story. It opens at the prompt that the place names, or else at the dearest. Returns that prompt's heading.
 * @param {Session} session
 * @param {Place} place
 * @param {boolean} isNew Another session was on the page before.
 */
export function showStory({ id, story, listed, isUpdate }, place, isNew) {
  const list = byId("prompts");
  byId("story").hidden = story.length === 0;
  fill(byId("prompt-count"), count(story.length, "prompt"));
  const told = story.map((prompt) => {
    const key = `${id} ${prompt.session} ${prompt.prompt}`;
    return h("details", { "data-key": key }, headingOf(prompt), h("dl", {}, linesOf(prompt, listed.project)));
  });
  fill(list, told);
  if (isUpdate || !(isNew || place.prompt)) return undefined;

  const named = story.findIndex(({ prompt, session }) => session === id && prompt === Number(place.prompt));
  const dearest = story.findIndex(({ isDearest }) => isDearest);
  const opened = list.children[named < 0 ? Math.max(dearest, 0) : named];
  if (!(opened instanceof HTMLDetailsElement)) return undefined;
  opened.open = true;
  list.scrollTop = opened.offsetTop;
  return named < 0 ? undefined : (opened.querySelector("summary") ?? undefined);
}
