// Small pieces that several views use.

import { h } from "./dom.js";
import { count, status } from "./words.js";

const FIRST_LINES = 24;
const FIRST_CHARACTERS = 2400;
const SHAPES = {
  pass: "M3.5 8.5l3 3 6-7",
  fail: "M4.5 4.5l7 7m0-7l-7 7",
  none: "M6 8h4",
  undone: "M6 3L3 6l3 3M3.5 6H10a3.5 3.5 0 0 1 0 7H7",
  active: "M6 4l5 4-5 4z",
  pending: "M8 4.5a3.5 3.5 0 1 0 .01 0",
};

/** What the reader has opened and chosen. It outlasts updates and changes of tab. */
export class Choices extends Map {
  constructor(redraw) {
    super();
    this.redraw = redraw;
  }

  choose(name, value) {
    this.set(name, value);
    this.redraw();
  }
}

export function mark(shape, label) {
  const named = label ? { role: "img", "aria-label": label } : { "aria-hidden": "true" };
  return h(`svg.mark.${shape}`, { viewBox: "0 0 16 16", ...named }, h("path", { d: SHAPES[shape] }));
}

export const verdict = (passed) => (passed ? mark("pass", "Passed") : mark("fail", "Failed"));

export function badge(run) {
  const { label, tone } = status(run);
  const unproven = run.status === "done" && !run.verified;
  return h(`span.badge.${tone}`, h("span.dot", { class: unproven && "hollow" }), label);
}

export function panel(title, aside, ...body) {
  return h("section.panel", { "aria-label": title }, h("header", h("h2", title), aside), body);
}

/** A section that opens. `body` is called only while it is open, which keeps long runs quick. */
export function fold(choices, key, summary, body, { open = false, style = "" } = {}) {
  if (!choices.has(key)) choices.set(key, open);
  const ontoggle = ({ target }) => {
    if (target.open !== choices.get(key)) choices.choose(key, target.open);
  };
  const props = { key, class: style, open: choices.get(key), ontoggle };
  return h("details", props, h("summary", summary), choices.get(key) && h("div.inside", body()));
}

/** Text as it was written. A long one shows its start until the rest is asked for. */
export function passage(choices, key, text, style = "") {
  const start = text.slice(0, FIRST_CHARACTERS).split("\n", FIRST_LINES).join("\n");
  const long = text.length - start.length > 200;
  const whole = !long || choices.get(key);
  const more = `Show all ${count(text.length, "character")}`;
  const onclick = () => choices.choose(key, !whole);
  return h(
    "div.passage",
    { class: style },
    h("pre", { dir: "auto" }, whole ? text : `${start}…`),
    long && h("button.link", { type: "button", onclick }, whole ? "Show less" : more),
  );
}

/** Named values. Those with nothing in them are left out. */
export function facts(pairs, style = "facts") {
  const filled = Object.entries(pairs).filter(([, value]) => value && value.length !== 0);
  const rows = filled.map(([key, value]) => h("div", { key }, h("dt", key), h("dd", value)));
  return h("dl", { class: style }, rows);
}

/** One of iterant's sentences. A command that it gives can be selected with one click. */
export const sentence = (text) =>
  text.split(/`((?:iterant|git|cp) [^`\n]+)`/).map((part, at) => (at % 2 ? h("code.command", part) : part));

export const bullets = (texts) => texts.length > 0 && h("ul.bullets", texts.map((t) => h("li", t)));

export function switcher(label, options, chosen, choose) {
  const button = ([value, text]) => {
    const props = { type: "button", "aria-pressed": String(value === chosen) };
    return h("button", { ...props, onclick: () => choose(value) }, text);
  };
  return h("div.switcher", { role: "group", "aria-label": label }, options.map(button));
}
