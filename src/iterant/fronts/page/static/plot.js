// Progress against what it cost: tokens, or time where the work reports none.

import { h } from "./dom.js";
import { panel } from "./parts.js";
import { pathPassed } from "./story.js";
import { attemptName, count, duration, share, short } from "./words.js";

export function plot(story, choices, chosen) {
  const series = ofPaths(story) ?? ofAttempts(story, choices, chosen) ?? ofConfidence(story);
  if (!series || series.points.length < 2) return null;
  const { title, top, points, line } = series;
  const byTokens = story.usage.tokens > 0;
  const spent = (point) => (byTokens ? point.tokens : point.elapsed);
  const total = Math.max(byTokens ? story.usage.tokens : story.elapsed, 0.1);
  const said = (value) => (byTokens ? count(value, "token") : duration(value));
  const [size, unit] = byTokens ? [1] : total > 7200 ? [3600, "h"] : total > 120 ? [60, "min"] : [1, "s"];
  const tick = (value) => (byTokens ? short(value) : `${+(value / size).toFixed(2)} ${unit}`);
  // Percentages let the drawing fill any width while its text and dots keep their size.
  const x = (value) => (100 * value) / total;
  const y = (value) => 100 - (100 * value) / top;

  const rule = (value, style) =>
    h(`line.${style}`, { x1: 0, x2: "100%", y1: `${y(value)}%`, y2: `${y(value)}%` });
  const level = (value) => [
    rule(value, "rule"),
    h("text.level", { x: -9, y: `${y(value)}%` }, value),
  ];
  const step = (value) => h("text.step", { x: `${x(value)}%`, y: "100%", dy: 19 }, tick(value));
  const dot = (point) =>
    h(
      "circle",
      {
        class: point.style,
        cx: `${x(spent(point))}%`,
        cy: `${y(point.value)}%`,
        r: points.length > 40 ? 2.5 : 4,
        onclick: point.onclick,
      },
      h("title", `${point.label}, after ${said(spent(point))}`),
    );

  let best = 0;
  const stairs = points.map((p) => `H${x(spent(p))}V${y((best = Math.max(best, p.value)))}`);
  const path = `M${x(spent(points[0]))} ${y(points[0].value)}${stairs.join("")}H100`;
  const levels = [...ticks(top, 5, 1).filter((value) => value <= top * 0.85), top];
  const drawing = h(
    "svg.plot",
    { role: "img", "aria-label": `${title}: best ${+best.toFixed(2)} of ${top}, after ${said(total)}` },
    (series.shares ? [0, 0.5, 1] : levels).map(level),
    ticks(total / size, 5, byTokens ? 1 : 0.01).map((value) => step(value * size)),
    line != null && [
      rule(line, "threshold"),
      h("text.needed", { x: 2, y: `${y(line)}%`, dy: -5 }, "threshold"),
    ],
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      h("path.area", { d: `${path}V100H${x(spent(points[0]))}z` }),
      h("path.best", { d: path }),
    ),
    points.map(dot),
  );
  const aside = h("span.note", `${title} against ${byTokens ? "tokens" : "time"}`);
  return panel("Progress", aside, h("div.figure", drawing));
}

function ofAttempts(story, choices, chosen) {
  const top = story.criteria.length;
  const partly = (attempt) =>
    [...attempt.results.values()]
      .map((result) => result.tests ?? [0, 1])
      .reduce((sum, [passed, all]) => sum + passed / all, 0);
  const points = story.attempts.map((attempt) => ({
    ...attempt,
    value: attempt.passed + partly(attempt),
    label: `${attempt.passed} of ${top} at ${attemptName(attempt)}`,
    style: `${attempt.passed === top ? "good" : ""} ${attempt === chosen ? "chosen" : ""}`,
    onclick: () => choices.choose("attempt", attempt),
  }));
  return top && points.length ? { title: "criteria passed", top, points } : null;
}

function ofPaths(story) {
  const points = [...story.paths.values()]
    .filter((path) => path.score != null)
    .map((path) => ({
      ...path.spent,
      value: path.score,
      label: `Path ${path.path} scored ${share(path.score)}`,
      style: pathPassed(path) && "good",
    }))
    .sort((a, b) => a.tokens - b.tokens);
  return points.length ? { title: "scores of paths", top: 1, shares: true, points } : null;
}

function ofConfidence(story) {
  const points = story.judgements
    .filter((each) => each.confidence != null)
    .map((each) => ({
      ...each,
      value: each.confidence,
      label: `Confidence ${share(each.confidence)} at ${attemptName(each)}`,
      style: each.accepted && "good",
    }));
  const line = story.judgements.findLast((each) => each.threshold != null)?.threshold;
  return points.length ? { title: "stated confidence", top: 1, shares: true, points, line } : null;
}

/** Round values from zero up to `top`, in at most `most` steps. */
function ticks(top, most, least) {
  const rough = Math.max(top / most, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((times) => times * power).find((size) => size >= rough);
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, index) => index * step);
}
