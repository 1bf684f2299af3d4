// A plan's report. The server words it, as it does for the terminal and a pull request.

import { h } from "./dom.js";
import { facts, panel, sentence } from "./parts.js";
import { count } from "./words.js";

const TONES = { done: "good", started: "busy", failed: "bad", stopped: "bad", blocked: "wait", warning: "wait" };
const tag = (word) => h(`span.tag.${TONES[word] ?? "quiet"}`, word);

/** `runLink(id)` is a run's address. A shared file holds one run, and so has none. */
export function report({ summary, needs, tasks, criteria }, runLink) {
  const named = (title, run) =>
    run && runLink ? h("a", { href: runLink(run), dir: "auto" }, title) : h("span", { dir: "auto" }, title);
  const need = ({ kind, task, run, text, commands }) =>
    h(
      "li",
      tag(kind),
      h(
        "div",
        task && h("strong", named(task, run)),
        h("p", { dir: "auto" }, sentence(text)),
        facts(Object.fromEntries(Object.entries(commands).map(([why, line]) => [why, h("code", line)]))),
      ),
    );
  const cells = tasks.map(({ title, status, proof, warnings, cost, commit, run }) => ({
    Task: named(title, run),
    Status: tag(status),
    Proof: proof,
    Warnings: warnings > 0 && h("span.tag.wait", count(warnings, "warning")),
    Cost: cost,
    Commit: commit && h("code", commit),
  }));
  const head = Object.keys(cells[0] ?? {}).filter((name) => cells.some((each) => each[name]));
  const row = (each, at) => h("tr", h("td.note", at + 1), head.map((name) => h("td", each[name])));
  const criterion = ({ text, passed, basis, evidence }) =>
    h(
      "li",
      h(`span.tag.${passed ? "good" : "bad"}`, passed ? "passed" : "failed"),
      h("div", h("strong", text, basis === "judged" && " (judged)"), h("p", evidence)),
    );
  const table = h("table", h("thead", h("tr", ["#", ...head].map((name) => h("th", name)))), h("tbody", cells.map(row)));
  return [
    needs.length > 0 && panel("Needs you", null, h("ul.needs", needs.map(need))),
    criteria.length > 0 && panel("Criteria", null, h("ul.needs", criteria.map(criterion))),
    panel("Tasks", h("span.note", summary), h("div.report", { tabindex: 0 }, table)),
  ];
}
