// The view of one run. The live page and the shared file both draw it.

import { changes, evidence, picker } from "./attempt.js";
import { h } from "./dom.js";
import { plan, reflections } from "./goal.js";
import { grid } from "./grid.js";
import { metric } from "./metric.js";
import { badge, bullets, facts, panel, passage, sentence } from "./parts.js";
import { plot } from "./plot.js";
import { prompts } from "./prompts.js";
import { report } from "./report.js";
import { latest, timeline } from "./timeline.js";
import { tree } from "./tree.js";
import { duration, moment, money, number, reasonOf, share, spaced, status } from "./words.js";

const TABS = {
  overview: ["Overview", overview],
  timeline: ["Timeline", timeline],
  prompts: ["Prompts", prompts],
};
const LONGEST_TITLE = 200;
const FEW_ATTEMPTS = 5;

/** `link(tab)` is a tab's address. `action` and `form` steer the run, where that is possible. */
export function runView(story, choices, { tab, link, compare, runLink, action, form }) {
  const { run } = story;
  const current = Object.hasOwn(TABS, tab ?? "") ? tab : "overview";
  const tabLink = ([name, [label]]) =>
    h(
      "a",
      { href: link(name), "aria-current": name === current && "page" },
      label,
      name === "prompts" && story.calls.length > 0 && h("span.note", story.calls.length),
    );
  // A plan's report says what its reason and its warnings would.
  const reason = run.report ? "" : reasonOf(run);
  const isReport = run.report && current === "overview";
  const tabView = isReport ? report(run.report, runLink) : TABS[current][1](story, choices, compare);
  return h(
    "article.run",
    { key: run.run },
    heading(story, choices, action, runLink),
    undone(run),
    waiting(story),
    (reason || form) && h(`div.banner.${status(run).tone}`, reason && h("p", { dir: "auto" }, reason), form),
    !run.report && warnings(story),
    h("nav.tabs", { "aria-label": "Views of this run" }, Object.entries(TABS).map(tabLink)),
    h("div.tab", { key: current }, tabView),
  );
}

function warnings(story) {
  const item = ({ kind, text }) => h("li", h("span.tag", spaced(kind)), h("p", { dir: "auto" }, sentence(text)));
  const list = h("ul.warnings", story.warnings.map(item));
  return story.warnings.length > 0 && banner("Warnings", "wait", list);
}

function undone({ undone }) {
  if (!undone) return null;
  const what = {
    start: "Its changes to the files were taken back.",
    attempt: `The files were put as iteration ${undone.attempt} left them.`,
    part: "Some of the files that it left were replaced.",
    "no branch": "Its branch was deleted.",
  }[undone.left];
  const redo = undone.redo && h("p", "To take that back: ", h("code.command", undone.redo));
  return banner("Undone", "wait", h("p", `${what} This page shows the run as it ended.`), redo);
}

function waiting({ run: { paused: waiting }, now }) {
  if (!waiting) return null;
  const left = now ? `, in ${duration(Math.max(0, waiting.until - now))}` : "";
  const until = `It goes on by itself at ${moment(waiting.until * 1000)}${left}.`;
  return banner("Waiting for a usage limit", "wait", h("p", { dir: "auto" }, `${waiting.reason}.`), h("p", until));
}

const banner = (title, tone, ...body) =>
  h(`section.banner.told.${tone}`, { "aria-label": title }, h("h2", title), body);

function heading(story, choices, action, runLink) {
  const { run, spent } = story;
  const task = run.task.trim();
  const title = task.split("\n", 1)[0].slice(0, LONGEST_TITLE);
  const { max_iterations, token_budget, max_cost } = run.limits;
  const outOf = (limit, said = number) => limit && h("span.note", ` of ${said(limit)}`);
  const started = h("time", { datetime: run.created }, moment(run.created));
  return h(
    "header.heading",
    h(
      "div.standing",
      h("span", { role: "status" }, badge(run)),
      run.undone && h("span.tag.wait", "undone"),
      run.unverified && !run.report && h("span.tag", `not verified: ${run.unverified}`),
      h("span.note.grow", `${run.strategy} · `, h("code", run.run), " · ", started),
      action,
    ),
    h("h1", { dir: "auto" }, title, title !== task && "…"),
    title !== task && taskText(choices, task),
    facts(
      {
        Iterations: [number(run.outcome?.iterations ?? story.iteration), outOf(max_iterations)],
        Tokens: spent.calls && [spent.estimated && "~", number(spent.tokens), outOf(token_budget)],
        Cost: spent.cost && [spent.unpriced && "at least ", money(spent.cost), outOf(max_cost, money)],
        ...run.report?.totals,
        Time: duration(story.clock),
        Worker: story.worker,
        Folder: run.workspace,
        Plan: run.plan && (runLink ? h("a", { href: runLink(run.plan) }, run.plan) : run.plan),
      },
      "figures",
    ),
  );
}

function taskText(choices, task) {
  const open = choices.get("task") ?? false;
  const props = { type: "button", "aria-expanded": String(open) };
  const onclick = () => choices.choose("task", !open);
  return h(
    "div.task",
    h("button.link", { ...props, onclick }, open ? "Hide the task" : "Show the whole task"),
    open && h("div.passage", h("pre", { dir: "auto" }, task)),
  );
}

function overview(story, choices, compare) {
  const running = story.run.status === "running";
  const chosen = choices.get("attempt") ?? ((!running && story.kept) || story.attempts.at(-1));
  const group = (style, ...panels) => panels.some(Boolean) && h(`div.${style}`, panels);
  const figures = [tree(story, choices), grid(story, choices, chosen), plan(story)];
  const [lead, ...others] = figures.filter(Boolean);
  const reviews = reflections(story, choices);
  const news = running && latest(story, choices);
  const decisions = decided(story);
  const ending = result(story, choices);
  // A finished run is opened for its result. Until then the result changes, and would push the
  // rest about.
  const done = story.run.status === "done";
  const progress = !story.measured.length && plot(story, choices, chosen);
  // The grid then needs the whole width.
  const isLong = story.criteria.length > 0 && !story.paths.size && story.attempts.length > FEW_ATTEMPTS;
  const parts = [
    metric(story, choices, chosen),
    done && ending,
    isLong ? lead : group("pair.wide-first", lead, progress),
    group("pair.wide-second", ...others, others.length > 0 && reviews),
    picker(story, choices, chosen),
    group(
      `pair.${reviews && !others.length && !chosen ? "wide-first" : "wide-second"}`,
      group("stack", !others.length && reviews, evidence(story, choices, chosen), isLong && progress, chosen && decisions),
      group("stack", news, changes(story, choices, chosen, compare), !done && ending, !chosen && decisions),
    ),
  ];
  return parts.some(Boolean) ? parts : h("p.panel.empty", "No work was finished.");
}

function result(story, choices) {
  const { outcome, proof } = story.run;
  const { result, completion, changed_files = [] } = outcome ?? story.standing ?? {};
  const notes = {
    Summary: completion?.summary,
    Confidence: completion && share(completion.confidence),
    Remaining: bullets(completion?.remaining_issues ?? []),
    Proof: proof && `${proof[0].toUpperCase()}${proof.slice(1)}.`,
    Changed: changed_files.length && h("code", changed_files.join(", ")),
    Branch: outcome?.branch && h("code", `${outcome.branch} at ${outcome.commit.slice(0, 8)}`),
  };
  const noted = Object.values(notes).some(Boolean);
  if (!result && !noted) return null;
  const kept = story.isRanked ? "Best so far" : "Last attempt kept";
  return panel(
    story.run.status === "done" ? "Result" : kept,
    result && navigator.clipboard && copier(choices, result),
    result && passage(choices, "result", result, "bare"),
    noted && h("div.diagnosis", facts(notes)),
  );
}

function decided({ run, standing }) {
  const list = bullets(((run.outcome ?? standing)?.decisions ?? []).map(sentence));
  return list && panel("Decisions", null, h("div.diagnosis", list));
}

function copier(choices, text) {
  const copied = () => choices.choose("copied", text);
  const onclick = () => navigator.clipboard.writeText(text).then(copied);
  const label = choices.get("copied") === text ? "Copied" : "Copy";
  return h("button.link", { type: "button", onclick }, label);
}
