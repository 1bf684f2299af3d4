// One attempt: the evidence for each criterion, the diagnosis, and what changed.

import { diff } from "./diff.js";
import { h } from "./dom.js";
import { facts, panel, passage, switcher, verdict } from "./parts.js";
import { attemptName, iterationName, spaced } from "./words.js";

export function evidence(story, choices, attempt) {
  if (!attempt?.results.size) return null;
  const picked = story.criteria[choices.get("criterion")]?.text;
  const chapter = story.chapters.findLast((each) => each.iteration === attempt.iteration);
  const notes = [
    chapter?.move,
    attempt.rolledBackTo !== undefined && `rolled back to ${iterationName(attempt.rolledBackTo)}`,
    attempt === story.kept && "kept",
  ];
  return panel(
    `Evidence at ${attemptName(attempt)}`,
    h("span.note", notes.filter(Boolean).join(" · ")),
    [
      chapter?.diagnosis && h("div.diagnosis", diagnosis(choices, chapter.diagnosis)),
      findings(choices, attempt, picked),
    ],
  );
}

export function findings(choices, { criteria, position, diagnoses = [] }, picked) {
  const advice = (text) => {
    const found = diagnoses.find((each) => each.criterion === text);
    if (!found) return null;
    const { source, cause = "", fix, at_risk = [] } = found;
    const detail = found.text ?? found.detail;
    const lines = { Cause: source === "judge" && cause, Fix: fix, "At risk": at_risk.join("; ") };
    return [
      detail && passage(choices, `cause ${found.position}`, detail, "detail"),
      Object.entries(lines).map(([label, line]) => line && h("p.fix", h("b", `${label} `), line)),
    ];
  };
  const finding = ({ text, passed, basis, evidence }, index) =>
    h(
      "li",
      { class: text === picked && "picked" },
      verdict(passed),
      h("div.text", text, basis === "judged" && h("span.tag", "judged")),
      passage(choices, `evidence ${position} ${index}`, evidence, "plain"),
      advice(text),
    );
  return h("ul.findings", criteria.map(finding));
}

export function diagnosis(choices, { criterion, cause, fix, at_risk, source, position }) {
  const why = cause.includes("\n") ? passage(choices, `cause ${position}`, cause) : cause;
  const about = source === "worker" ? "Had failed" : "Diagnosis";
  return facts({ [about]: criterion, Cause: why, Fix: fix, "At risk": at_risk.join("; ") });
}

/** `compare(position, against)` gives a comparison, or nothing while it is on its way. */
export function changes(story, choices, attempt, compare) {
  if (!attempt?.iteration) return null;
  const first = story.attempts.find((each) => each.iteration) === attempt;
  const sides = [
    (attempt.snapshot || !first) && ["previous", "Changes"],
    attempt.snapshot && !first && ["start", "Since the start"],
    attempt.result !== undefined && ["text", "Text"],
  ].filter(Boolean);
  // A run is opened for all that it changed. And a goal's last attempt often only claims completion.
  const before = story.attempts[story.attempts.indexOf(attempt) - 1];
  const opening = !choices.has("attempt") && story.run.status !== "running";
  const whole = attempt === story.kept && !attempt.path && (opening || attempt.snapshot === before?.snapshot);
  const wanted = choices.get("side") ?? (whole && "start");
  const side = (sides.find(([name]) => name === wanted) ?? sides[0])[0];
  const key = `${side} ${attempt.position}`;
  const comparison = side === "text" ? null : compare(attempt.position, side);
  const base = story.attempts.find((each) => each.position === comparison?.base);
  const against = comparison && `against ${base ? attemptName(base) : "the start"}`;
  const text = attempt.result
    ? passage(choices, key, attempt.result, "bare")
    : h("p.empty", "This attempt has no text.");
  return panel(
    spaced(attemptName(attempt)),
    [
      h("span.note.grow", against),
      sides.length > 1 && switcher("Show", sides, side, (name) => choices.choose("side", name)),
    ],
    side === "text" ? text : diff(choices, key, comparison),
  );
}

/** Without criteria there is no grid to choose an attempt from. */
export function picker(story, choices, chosen) {
  if (story.criteria.length || story.attempts.length < 2) return null;
  const options = story.attempts.map((attempt) => [attempt, attempt.iteration]);
  const choose = (attempt) => choices.choose("attempt", attempt);
  return h("div.picker", "Files at iteration", switcher("Iteration", options, chosen, choose));
}
