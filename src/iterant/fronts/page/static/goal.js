// A goal's plan, and what the agent made of its own progress.

import { h } from "./dom.js";
import { bullets, facts, fold, mark, panel } from "./parts.js";
import { oneLine, share } from "./words.js";

const SHAPES = { done: "pass", failed: "fail", active: "active", pending: "pending" };
const ACHIEVED = { yes: ["achieved", "good"], partly: ["partly", "wait"], no: ["not yet", "quiet"] };

export function plan(story) {
  if (!story.plan) return null;
  const { tasks } = story.plan;
  const done = tasks.filter((task) => task.state === "done").length;
  const lessons = story.lessons.length > 0 && facts({ Recalled: bullets(story.lessons) });
  return panel(
    "Plan",
    h("span.note", `${done} of ${tasks.length} done`),
    taskList(tasks),
    lessons && h("div.diagnosis", lessons),
  );
}

export function taskList(tasks) {
  const task = ({ text, state }) =>
    h("li", { class: state }, mark(SHAPES[state] ?? "none", state), h("span", text));
  return h("ol.tasks", tasks.map(task));
}

export function reflections(story, choices) {
  if (!story.judgements.length) return null;
  const entry = (each) => {
    const { label, tone, text, details } = judgement(each);
    const summary = [
      h("span.index", each.iteration),
      h(`span.tag.${tone}`, label),
      h("span.grow", oneLine(text)),
      each.confidence != null && h("span.note", { title: "Confidence" }, share(each.confidence)),
    ];
    const open = each === story.judgements.at(-1) && story.run.status !== "running";
    return fold(choices, `judgement ${each.position}`, summary, () => details, { open });
  };
  return panel("Reflections", null, h("div.rows", story.judgements.map(entry)));
}

export function judgement(item) {
  const { reason, confidence } = item;
  if (item.kind === "Reflected") {
    const [label, tone] = ACHIEVED[item.achieved] ?? [item.achieved, "quiet"];
    const details = facts({
      Progress: item.progress,
      Insights: bullets(item.insights),
      Challenges: bullets(item.challenges),
      Confidence: confidence != null && share(confidence),
    });
    return { label, tone, text: item.progress, details };
  }
  if (item.kind === "CompletionDecided") {
    const [label, tone] = item.accepted ? ["accepted", "good"] : ["rejected", "bad"];
    const needed = `${share(confidence)}, where ${share(item.threshold)} is needed`;
    const details = facts({ Reason: reason, Confidence: needed });
    return { label, tone, text: `Claim of completion. ${reason}`, details };
  }
  const text = `Threshold from ${share(item.before)} to ${share(item.after)}`;
  return { label: "lowered", tone: "wait", text, details: facts({ Change: text, Reason: reason }) };
}
