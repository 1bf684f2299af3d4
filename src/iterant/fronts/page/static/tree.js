// A search's hypotheses, each with its revisions beneath it.

import { h } from "./dom.js";
import { facts, fold, panel, passage } from "./parts.js";
import { pathPassed } from "./story.js";
import { count, oneLine, share } from "./words.js";

export function tree(story, choices) {
  const paths = [...story.paths.values()];
  if (!paths.length) return null;
  const best = Math.max(...paths.map((path) => path.score ?? 0));
  const known = (path) => (story.paths.has(path.parent) ? path.parent : null);
  const children = Map.groupBy(paths, known);
  const branch = (parent) =>
    children.has(parent) &&
    h(
      "ul",
      children
        .get(parent)
        .map((path) => h("li", { key: path.path }, node(choices, path, best), branch(path.path))),
    );
  const dropped = paths.filter((path) => path.reason !== undefined).length;
  const note = count(paths.length, "path") + (dropped ? `, ${dropped} dropped` : "");
  return panel("Hypotheses", h("span.note", note), h("div.tree", branch(null)));
}

function node(choices, path, best) {
  const { text = "", score, reason } = path;
  const standing = pathPassed(path) ? "passed" : score === best && "best";
  const summary = [
    h("span.name", path.path),
    h("span.grow", oneLine(text)),
    reason !== undefined && h("span.tag", { title: reason }, "dropped"),
    path.outcome && h("span.note.outcome", oneLine(path.outcome)),
    h("meter", { value: score ?? 0, class: standing, "aria-hidden": "true" }),
    h("span.score", score == null ? "–" : share(score)),
  ];
  const part = (name) => path[name] && passage(choices, `${name} ${path.path}`, path[name], "plain");
  const body = () =>
    facts({
      Hypothesis: part("text"),
      Outcome: part("outcome"),
      Errors: part("errors"),
      "Scored by": path.scored_by,
      Reflection: part("feedback"),
      Dropped: reason,
    });
  const style = reason !== undefined ? "dropped" : "";
  return fold(choices, `path ${path.path}`, summary, body, { style });
}
