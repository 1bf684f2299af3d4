// The number that optimize works on, against attempts, with its noise as a band.

import { h } from "./dom.js";
import { panel } from "./parts.js";
import { oneLine } from "./words.js";

const LATEST = 5; // of the attempts that are listed, beside those that were kept
const WIDE_RANGE = 20; // the highest over the lowest, from which the scale is logarithmic

const quantity = (value, unit) =>
  value.toLocaleString("en", { maximumSignificantDigits: 4 }) + (/^[%x]?$/.test(unit) ? unit : ` ${unit}`);
const nameOf = (row) => (row.iteration ? `${row.iteration}${row.draft ? `.${row.draft}` : ""}` : "Start");

export function fate(row) {
  const number = row.value == null ? "No number" : quantity(row.value, row.unit);
  return row.iteration ? `${number}; ${row.kept ? "kept" : "dropped"}: ${row.reason}` : `${number} at the start`;
}

export function metric(story, choices, chosen) {
  const rows = story.measured;
  if (!rows.length) return null;
  const { name, unit } = rows[0];
  const result = (story.run.outcome ?? story.standing)?.metric;
  const target = result?.target;
  const values = [...rows.flatMap((row) => [row.value, row.best]), target].filter((v) => v != null);
  const isLog = Math.min(...values) > 0 && Math.max(...values) > WIDE_RANGE * Math.min(...values);
  const edges = isLog ? [] : rows.flatMap((row) => [row.best - row.noise, row.best + row.noise]);
  const [low, high] = [Math.min(...values, ...edges), Math.max(...values, ...edges)];
  const [scale, unscale] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const span = scale(high) - scale(low);
  // In percent. The foot is left to the attempts that gave no number.
  const y = (value) => (span ? 88 - (88 * (scale(Math.max(value, low)) - scale(low))) / span : 44);
  const width = 100 / rows.length;
  const x = (index) => `${(index + 0.5) * width}%`;

  const rule = (value, style) =>
    h(`line.${style}`, { x1: 0, x2: "100%", y1: `${y(value)}%`, y2: `${y(value)}%` });
  const level = (share) => {
    const value = unscale(scale(low) + share * span);
    const label = quantity(+value.toPrecision(3), unit);
    return [rule(value, "rule"), h("text.level", { x: -9, y: `${y(value)}%` }, label)];
  };
  const band = (row, index) => {
    const [top, bottom] = [y(Math.min(high, row.best + row.noise)), y(row.best - row.noise)];
    return h("rect.band", { x: index * width, y: top, width, height: bottom - top });
  };
  const stairs = rows.map((row, index) => `V${y(row.best)}H${(index + 1) * width}`).join("");
  const mark = (row, index) => {
    const onclick = row.attempt && (() => choices.choose("attempt", row.attempt));
    const title = h("title", row.iteration ? `#${nameOf(row)}: ${fate(row)}` : fate(row));
    if (row.value == null) return h("text.failed", { x: x(index), y: "100%", onclick }, "×", title);
    const style = `${row.kept ? "good" : ""} ${chosen && row.attempt === chosen ? "chosen" : ""}`;
    return h("circle", { class: style, cx: x(index), cy: `${y(row.value)}%`, r: 4.5, onclick }, title);
  };
  const every = Math.ceil(rows.length / 10);
  const step = (row, index) =>
    index % every === 0 && h("text.step", { x: x(index), y: "100%", dy: 19 }, nameOf(row));

  const drawing = h(
    "svg.plot",
    { role: "img", "aria-label": `${name} against attempts: best ${quantity(rows.at(-1).best, unit)}` },
    (span ? [0, 0.5, 1] : [0]).map(level),
    rows.map(step),
    target != null && [rule(target, "threshold"), h("text.needed", { x: 2, y: `${y(target)}%`, dy: -5 }, "target")],
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      rows.map(band),
      h("path.best", { d: `M0 ${y(rows[0].best)}${stairs}` }),
    ),
    rows.map(mark),
  );
  const better = result && `${result.goal === "minimize" ? "lower" : "higher"} is better`;
  const aside = h("span.note", [name, better, isLog && "log scale"].filter(Boolean).join(" · "));
  const legend = h("p.note", "Green: kept. Hollow: dropped. ×: no number. Band: the noise of the best.");
  const section = panel("Metric", aside, h("div.figure", drawing), legend, result && h("p", standing(result)));
  return h("div.metric.stack", section, trials(rows, choices, chosen));
}

/** What was tried and what became of it, which the plot tells only to a pointer. */
function trials([, ...rows], choices, chosen) {
  if (!rows.length) return null;
  const all = choices.get("all trials");
  const shown = all ? rows : rows.filter((row, at) => row.kept || at >= rows.length - LATEST);
  const trial = (row) => {
    const { attempt, value, unit, kept, summary, reason } = row;
    const name = `#${nameOf(row)}`;
    const props = { type: "button", "aria-pressed": String(attempt === chosen) };
    return h(
      "li",
      { key: row.position, class: attempt && attempt === chosen && "picked" },
      attempt ? h("button.link", { ...props, onclick: () => choices.choose("attempt", attempt) }, name) : h("span.note", name),
      h("span", value == null ? "–" : quantity(value, unit)),
      h(`span.tag.${kept ? "good" : "quiet"}`, kept ? "kept" : "dropped"),
      h("span.why", { dir: "auto" }, oneLine(summary ?? ""), h("div.note", reason)),
    );
  };
  const onclick = () => choices.choose("all trials", !all);
  const more = h("button.link", { type: "button", onclick }, all ? "Show fewer" : `Show all ${rows.length}`);
  return panel("Attempts", (all || shown.length < rows.length) && more, h("ol.trials", shown.map(trial)));
}

function standing({ start, best, gain, interval, relative_gain, relative_interval, unit }) {
  const change = `From ${quantity(start, unit)} to ${quantity(best, unit)}`;
  if (!interval) return start === best ? "No gain so far." : `${change}, not confirmed.`;
  const said = (value) => (relative_interval ? `${(100 * value).toFixed(1)}%` : quantity(value, unit));
  const [low, high] = (relative_interval ?? interval).map(said);
  const range = low === high ? "" : ` (95% interval ${low} to ${high})`;
  if (gain == null) return `New measurements showed no gain${range}.`;
  return `${change}: a confirmed gain of ${said(relative_gain ?? gain)}${range}.`;
}
