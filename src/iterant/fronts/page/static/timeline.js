// Every event, in order, by iteration.

import { diagnosis, findings } from "./attempt.js";
import { h } from "./dom.js";
import { judgement, taskList } from "./goal.js";
import { fate } from "./metric.js";
import { bullets, facts, fold, panel, passage, sentence } from "./parts.js";
import { count, duration, iterationName, moment, money, oneLine, share, spaced, status } from "./words.js";

const LATEST = 4;

export function timeline(story, choices) {
  const chapter = (each, index) => {
    const evaluated = each.items.findLast((item) => item.kind === "Evaluated");
    const passed = evaluated?.criteria.filter((result) => result.passed).length;
    const undone = each.items.some((item) => item.kind === "RolledBack");
    const summary = [
      h("strong", index ? `Iteration ${each.iteration}` : "Start"),
      h("span.grow.note", h("span.move", each.move)),
      undone && h("span.tag.wait", "rolled back"),
      spentIn(story, each.iteration),
      evaluated && h("span.note", `${passed} of ${evaluated.criteria.length} passed`),
    ];
    const body = () => h("ol.events", byDraft(paired(each.items)).map((item) => event(choices, item)));
    const open = index >= story.chapters.length - 3;
    return fold(choices, `chapter ${index}`, summary, body, { open, style: "chapter" });
  };
  return h("section.panel.rows", { "aria-label": "Timeline" }, story.chapters.map(chapter));
}

/** A tool's result stands under its call, however calls overlapped. */
function paired(items) {
  const results = new Map(items.filter((item) => item.call).map((item) => [item.call, item]));
  const joined = new Set(items.map((item) => results.get(item)));
  const withResult = (item) => (results.has(item) ? { ...item, returned: results.get(item) } : item);
  return items.filter((item) => !joined.has(item)).map(withResult);
}

/** What an iteration's calls cost, or their tokens where a price is unknown. */
function spentIn(story, iteration) {
  const calls = story.calls.filter((call) => call.iteration === iteration && call.tokens);
  const sum = (of) => calls.reduce((total, call) => total + of(call), 0);
  if (!calls.length) return null;
  const priced = calls.every((call) => call.cost);
  const tokens = sum(({ tokens }) => tokens.input + tokens.output);
  return h("span.note.spent", priced ? money(sum((call) => call.cost)) : count(tokens, "token"));
}

/** Drafts work at once. Each one's events stand together, where the first draft's began. */
function byDraft(items) {
  const first = items.findIndex((item) => item.draft);
  if (first < 0) return items;
  const rest = items.slice(first);
  const drafts = rest.filter((item) => item.draft).sort((a, b) => a.draft - b.draft);
  return [...items.slice(0, first), ...drafts, ...rest.filter((item) => !item.draft)];
}

/** The last few events, which show a run at work between its attempts. */
export function latest(story, choices) {
  const { iteration, move, items } = story.chapters.at(-1);
  const since = story.quiet != null && `${duration(story.quiet)} ago`;
  const notes = [iteration > 0 && `iteration ${iteration}`, move, since];
  const aside = h("span.note", notes.filter(Boolean).join(" · "));
  const shown = paired(items).map((item) => event(choices, item)).filter(Boolean).slice(-LATEST);
  return panel("Latest", aside, shown.length ? h("ol.events", shown) : h("p.empty", "Working…"));
}

/** A tool's arguments. Text stands unquoted, so that code and commands read as they are. */
export function toolArguments(choices, key, given) {
  const shown = Object.entries(given).map(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
    return [name, passage(choices, `${key} ${name}`, text, "code")];
  });
  return facts(Object.fromEntries(shown));
}

function event(choices, item) {
  const key = `event ${item.position}`;
  const quote = (text) => text.trim() && passage(choices, key, text);
  const view = Object.hasOwn(VIEWS, item.kind) ? VIEWS[item.kind] : unknown;
  const [label, body, tone] = view(item, { choices, key, quote });
  return (
    body &&
    h(
      "li",
      { key },
      h("span.when", duration(item.elapsed)),
      h("b", { class: tone }, label),
      h("div", item.draft && h("div.note", `Draft ${item.draft}`), body),
    )
  );
}

// A later release's events still show, plainly.
function unknown({ kind, position, elapsed, at, ...fields }, { choices, key }) {
  return [spaced(kind), toolArguments(choices, key, fields)];
}

function judged(item) {
  const { label, tone, details } = judgement(item);
  return [item.kind === "Reflected" ? "Reflection" : spaced(label), details, tone];
}

// Each gives a label, a body and perhaps a tone.
const VIEWS = {
  guidance: (item, { quote }) => ["Guidance", quote(item.text), "wait"],
  RunStarted: (item) => [item.resumed ? "Resumed" : "Started", `${item.strategy} with ${item.worker}`],
  RunEnded: (item) => ["Ended", `${status(item).label}. ${item.reason}`, status(item).tone],
  Notice: (item) => ["Notice", sentence(item.text)],
  Waiting: (item) => ["Waiting", `${item.reason}. Waiting until ${moment(item.until * 1000)}.`, "wait"],
  CriteriaStated: (item) => [
    item.inferred ? "Inferred" : "Criteria",
    bullets(item.criteria.map(stated)),
  ],
  Replied(item, { choices, key, quote }) {
    if (item.purpose === "work") return ["Reply", quote(item.text)];
    const summary = h("span.grow.note", oneLine(item.text));
    return [spaced(item.purpose), fold(choices, `${key} whole`, summary, () => quote(item.text))];
  },
  ToolCalled: ({ name, arguments: given, returned }, { choices, key, quote }) => [
    returned?.is_error ? "Tool failed" : "Tool call",
    [h("code", name), toolArguments(choices, key, given), returned && (quote(returned.text) || "(nothing)")],
    returned?.is_error ? "bad" : "busy",
  ],
  ToolReturned: (item, { quote }) => [
    item.is_error ? "Tool failed" : "Tool result",
    [h("div", h("code", item.name)), quote(item.text) || "(nothing)"],
    item.is_error && "bad",
  ],
  FilesChanged: (item) => ["Changed", h("code", item.paths.join(", "))],
  FilesPutBack: (item) => ["Put back", ["Protected: ", h("code", item.paths.join(", "))], "bad"],
  Evaluated: (item, { choices }) => ["Evaluated", findings(choices, item)],
  RolledBack: (item) => ["Rolled back", `Worse than ${iterationName(item.to)}, so undone.`, "wait"],
  Measured: (item) => ["Measured", fate(item), item.kept ? "good" : "wait"],
  Diagnosed: (item, { choices }) => ["Diagnosed", diagnosis(choices, item)],
  CheckPrinted: (item, { quote }) => ["Check output", quote(item.text)],
  Planned: (item) => [item.revised ? "New plan" : "Plan", taskList(item.tasks)],
  LessonsRecalled: (item) => ["Recalled", bullets(item.lessons)],
  Reflected: judged,
  CompletionDecided: judged,
  ThresholdLowered: judged,
  PathProposed: (item, { quote }) => [`Path ${item.path}`, quote(item.text)],
  PathScored: (item) => [
    `Scored ${item.path}`,
    facts({
      Score: `${share(item.score)}, by ${item.scored_by}`,
      Outcome: item.outcome,
      Errors: item.errors,
    }),
  ],
  PathReflected: (item, { quote }) => [`Reflected on ${item.path}`, quote(item.feedback)],
  PathDropped: (item) => [`Dropped ${item.path}`, item.reason, "wait"],
};

function stated({ text, basis, meaning, translated }) {
  const how = translated ? `${basis} as the model read it` : basis;
  return [text, h("span.note", ` ${how}${meaning && meaning !== text ? `: ${meaning}` : ""}`)];
}
