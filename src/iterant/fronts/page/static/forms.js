// Starting and steering runs, and giving a key.

import { ask } from "./client.js";
import { h } from "./dom.js";
import { spaced } from "./words.js";

const STRATEGIES = {
  iterate: "Work, check every criterion, and try again until all pass.",
  goal: "Plan, act with tools, and reflect until the goal is reached.",
  explore: "Try several hypotheses, revise them, and join the best.",
  ask: "One request, with tools if it needs them.",
};
const LIMITS = {
  max_iterations: ["Iterations", { type: "number", min: 1 }],
  token_budget: ["Tokens", { type: "number", min: 1 }],
  max_cost: ["Dollars", { type: "number", min: 0, step: "any" }],
  timeout: ["Time", { size: 8 }],
};
const ENDED_BY = {
  max_iterations: ["max_iterations"],
  budget: ["token_budget", "max_cost"],
  timeout: ["timeout"],
};
const focused = { drawn: (node, isNew) => isNew && node.focus() };

export function startForm(choices, started) {
  const strategy = ([value, text]) =>
    h(
      "label",
      h("input", { type: "radio", name: "strategy", value, checked: value === "iterate" }),
      h("strong", value),
      h("span.note", text),
    );
  const send = async ({ criteria = "", ...values }) => {
    const lines = criteria.split("\n").map((line) => line.trim());
    started((await ask("runs", { ...values, criteria: lines.filter(Boolean) })).run);
  };
  const examples = 'under 12 words\ncontains "bread"\nsounds warm';
  return h(
    "article.sheet",
    h("h1", "Start a run"),
    form(choices, "start", "Start", send, [
      field("Task", h("textarea", { name: "text", rows: 5, required: true, ...focused })),
      field(
        ["Done means ", h("span.note", "one criterion a line; optional")],
        h("textarea", { name: "criteria", rows: 4, placeholder: examples }),
      ),
      h("fieldset.strategies", h("legend", "Strategy"), Object.entries(STRATEGIES).map(strategy)),
      field(
        "Most iterations",
        h("input", { name: "max_iterations", type: "number", min: 1, placeholder: "default" }),
      ),
    ]),
  );
}

/** What the user can say to a run as it stands, under any guidance that it has not taken. */
export function guidanceForms(run, choices, changed) {
  const waiting = run.waiting.map((text) => h("p.note", { dir: "auto" }, `Not taken: ${text}`));
  if (run.status === "done") return waiting.length > 0 && waiting;
  const atWork = ["running", "waiting"].includes(run.status);
  // A plan goes on only from a terminal, with the commands in its report.
  if (!atWork && (run.report || run.plan)) return waiting.length > 0 && waiting;
  return [waiting, (atWork ? steerForm : resumeForm)(run, choices, changed)];
}

function steerForm(run, choices, changed) {
  const text = h("textarea", { name: "text", rows: 1, required: true });
  const send = async (values, sent) => {
    await ask(`runs/${run.run}/steer`, values);
    sent.reset();
    changed();
  };
  const label = ["Steer ", h("span.note", "reaches the next iteration")];
  return h("div.steering", form(choices, "steer", "Send", send, [field(label, text, "grow")]));
}

function resumeForm(run, choices, changed) {
  const asked = run.status === "needs_input";
  const limit = (name) => {
    const doubled = run.limits[name] * 2;
    const time = doubled % 60 ? `${doubled}s` : `${doubled / 60}m`;
    const value = name === "timeout" ? time : doubled;
    return doubled > 0 && field(LIMITS[name][0], h("input", { name, value, ...LIMITS[name][1] }));
  };
  const send = (values) => ask(`runs/${run.run}/resume`, values).then(changed);
  const answer = h("textarea", { name: "answer", rows: 1, required: asked });
  const typed = form(choices, `resume ${run.updated}`, asked ? "Answer" : "Resume", send, [
    field(asked ? "Your answer" : ["Guidance ", h("span.note", "optional")], answer, "grow"),
    (ENDED_BY[run.status] ?? []).map(limit),
  ]);
  const offered = (answer) =>
    form(choices, `${answer} ${run.updated}`, spaced(answer), () => send({ answer }), []);
  return h("div.steering", (run.outcome?.stop?.answers ?? []).map(offered), typed);
}

export function cancelForm(run, choices, changed) {
  if (!["queued", "running", "waiting", "needs_input", "interrupted"].includes(run.status)) return null;
  const send = () => ask(`runs/${run.run}/cancel`, {}).then(changed);
  return form(choices, "cancel", "Cancel run", send, []);
}

export function keyForm(choices, refused, given) {
  // A header can hold nothing else.
  const ascii = { pattern: "[ -~]+", title: "A key has only ASCII letters, digits and signs." };
  const input = h("input", { name: "key", type: "password", required: true, ...ascii, ...focused });
  return h(
    "main.alone",
    h(
      "article.sheet.narrow",
      h("h1", "This server needs a key"),
      h("p.note", "It is kept in this tab until you close it."),
      form(choices, "key", "Open", ({ key }) => given(key.trim()), [field("Key", input)]),
      refused && h("p.problem", { role: "alert" }, "The server did not accept that key."),
    ),
  );
}

const field = (label, input, style) => h("label.field", { class: style }, h("span", label), input);

/** `send` gets the fields that are filled in. If it fails they stay, with the reason beneath. */
function form(choices, name, label, send, fields) {
  const { busy, problem } = choices.get(name) ?? {};
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    const inputs = event.target.elements;
    const values = [...new FormData(event.target)]
      .filter(([, value]) => value.trim())
      .map(([name, value]) => [name, inputs[name].type === "number" ? Number(value) : value]);
    choices.choose(name, { busy: true });
    try {
      await send(Object.fromEntries(values), event.target);
      choices.choose(name, {});
    } catch (error) {
      choices.choose(name, { problem: error.message });
    }
  }
  const onkeydown = (event) => {
    const chord = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (chord) event.currentTarget.requestSubmit();
  };
  return h(
    "form",
    { key: name, onsubmit, onkeydown },
    fields,
    h("button.button", { class: fields.length && "primary", "aria-disabled": busy && "true" }, label),
    problem && h("p.problem", { role: "alert" }, problem),
  );
}
