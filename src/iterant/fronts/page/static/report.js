// A plan's report. The server words it, as it does for the terminal and a pull request.

import { h } from "./dom.js";
import { facts, panel } from "./parts.js";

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
        h("p", { dir: "auto" }, text),
        facts(Object.fromEntries(Object.entries(commands).map(([why, line]) => [why, h("code", line)]))),
      ),
    );
  const row = ({ title, status, proof, warnings, cost, commit, run }, at) => {
    const cells = [named(title, run), tag(status), proof, warnings || "", cost, h("code", commit)];
    return h("tr", h("td.note", at + 1), cells.map((cell) => h("td", cell)));
  };
  const criterion = ({ text, passed, basis, evidence }) =>
    h(
      "li",
      h(`span.tag.${passed ? "good" : "bad"}`, passed ? "passed" : "failed"),
      h("div", h("strong", text, basis === "judged" && " (judged)"), h("p", evidence)),
    );
  const head = ["#", "Task", "Status", "Proof", "Warnings", "Cost", "Commit"];
  const table = h("table", h("thead", h("tr", head.map((name) => h("th", name)))), h("tbody", tasks.map(row)));
  return [
    needs.length > 0 && panel("Needs you", null, h("ul.needs", needs.map(need))),
    criteria.length > 0 && panel("Criteria", null, h("ul.needs", criteria.map(criterion))),
    panel("Tasks", h("span.note", summary), h("div.report", { tabindex: 0 }, table)),
  ];
}
