// A comparison of two attempts, as the server worked it out.

import { h } from "./dom.js";
import { fold } from "./parts.js";

const OPEN_FILES = 5;

export function diff(choices, key, comparison) {
  if (!comparison) return h("p.empty", "Comparing…");
  const { error, files, lines, cut } = comparison;
  if (error) return h("p.empty", error);
  if (!(files ?? lines).length) return h("p.empty", files ? "No file changed." : "Nothing changed.");
  return [
    files ? files.map((each, index) => file(choices, key, each, index)) : drawn(lines),
    cut && h("p.empty", "The rest is too long to show here."),
  ];
}

function file(choices, key, { path, state, binary, added, removed, lines }, index) {
  const summary = [
    h("code.grow", path),
    state && h("span.tag", state),
    added > 0 && h("span.added", `+${added}`),
    removed > 0 && h("span.removed", `−${removed}`),
  ];
  const nothing = h("p.empty", binary ? "This file is not text." : "No lines to show.");
  const body = () => (lines.length ? drawn(lines) : nothing);
  const options = { open: index < OPEN_FILES, style: "file" };
  return fold(choices, `${key} ${index}`, summary, body, options);
}

const drawn = (lines) => h("div.diff", lines.map(line));

function line({ sign, number, parts }, index) {
  if (sign === "@") return (index > 0 || number > 1) && h("div.line.hunk", h("span.text", parts));
  const text = parts.map((part, at) => (at % 2 ? h("mark", part) : part));
  return h(
    "div.line",
    { class: { "+": "plus", "-": "minus" }[sign] },
    h("span.number", number),
    h("span.sign", sign),
    h({ "+": "ins.text", "-": "del.text" }[sign] ?? "span.text", text),
  );
}
