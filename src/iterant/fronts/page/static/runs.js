// The list of runs: one page of it at a time, so that its cost does not grow with the store.

import { ask } from "./client.js";
import { h } from "./dom.js";
import { badge, switcher } from "./parts.js";
import { ago, count, moment } from "./words.js";

const FILTERS = [
  ["all", "All"],
  ["open", "Open"],
  ["done", "Done"],
  ["short", "Stopped"],
];

export class RunList {
  runs = null; // until the first answer
  more = false;
  #text = sessionStorage.getItem("iterant search") ?? "";
  #show = sessionStorage.getItem("iterant filter") ?? "all";
  #pages = []; // for each page before this one, its last run

  constructor(refresh) {
    this.refresh = refresh;
  }

  get narrowed() {
    return this.#text !== "" || this.#show !== "all" || this.#pages.length > 0;
  }

  async load() {
    const query = { text: this.#text, show: this.#show, before: this.#pages.at(-1) ?? "" };
    Object.assign(this, await ask(`runs?${new URLSearchParams(query)}`));
  }

  view(current) {
    const narrow = (text, show) => {
      [this.#text, this.#show] = [text.trim().slice(0, 200), show];
      sessionStorage.setItem("iterant search", this.#text);
      sessionStorage.setItem("iterant filter", show);
      turn([]);
    };
    const turn = (pages) => {
      this.#pages = pages;
      this.refresh();
    };
    const pager = (label, pages) =>
      h("button.link", { type: "button", onclick: () => turn(pages()) }, label);
    const search = {
      type: "search",
      placeholder: "Search tasks and ids",
      "aria-label": "Search tasks and ids",
      drawn: (input, isNew) => isNew && (input.value = this.#text),
      oninput: (event) => narrow(event.target.value, this.#show),
    };
    // The list is one stop of the Tab key, and the arrows move within it.
    const stop = this.runs?.find(({ run }) => run === current) ?? this.runs?.[0];
    return [
      h(
        "search",
        h("input", search),
        switcher("Show", FILTERS, this.#show, (show) => narrow(this.#text, show)),
      ),
      h(
        "div.listed",
        { key: `after ${this.runs && this.#pages.at(-1)}` },
        h("ul", { onkeydown }, this.runs?.map((run) => row(run, current, run === stop))),
        this.runs?.length === 0 && h("p.empty", this.narrowed ? "No run matches." : "No runs yet."),
      ),
      (this.more || this.#pages.length > 0) &&
        h(
          "div.pager",
          this.#pages.length > 0 && pager("Newer", () => this.#pages.slice(0, -1)),
          h("span.grow"),
          this.more && pager("Older", () => [...this.#pages, this.runs.at(-1).run]),
        ),
    ];
  }
}

function row(run, current, isStop) {
  const about = [run.label, run.plan ? "task of a plan" : run.strategy, run.iterations > 0 && count(run.iterations, "iteration")];
  return h(
    "li",
    { key: run.run },
    h(
      "a",
      { href: `#/runs/${run.run}`, "aria-current": run.run === current && "true", tabindex: isStop ? 0 : -1 },
      h("span.title", { dir: "auto" }, run.task || run.run),
      h(
        "span.about",
        badge(run),
        run.undone && h("span.tag.wait", "undone"),
        run.warnings > 0 && h("span.tag.wait", count(run.warnings, "warning")),
        h("span.grow", about.filter(Boolean).join(" · ")),
        h("time", { datetime: run.created, title: moment(run.created) }, ago(run.created)),
      ),
    ),
  );
}

function onkeydown(event) {
  const item = event.target.closest("li");
  if (event.key === "Tab") {
    // From wherever the arrows have led, it leaves the list.
    const stop = item.parentNode.querySelector('[tabindex="0"]');
    return stop.focus({ preventScroll: true });
  }
  const { firstChild: Home, lastChild: End } = item.parentNode;
  const to = { ArrowDown: item.nextSibling, ArrowUp: item.previousSibling, Home, End }[event.key];
  if (!to) return;
  event.preventDefault();
  to.firstChild.focus();
}
