// Starting and steering runs, and giving a key.

import { ask } from "./client.js";
import { h } from "./dom.js";
import { draftOf } from "./drafts.js";
import { facts, panel } from "./parts.js";
import { oneLine, spaced } from "./words.js";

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
const TYPING = 250; // milliseconds of quiet before the server is asked how it reads the form
const focused = { drawn: (node, isNew) => isNew && node.focus() };

export function startForm(choices, started) {
  const strategy = ([value, text]) =>
    h(
      "label",
      h("input", { type: "radio", name: "strategy", value, checked: value === "iterate" }),
      h("strong", value),
      h("span.note", text),
    );
  const send = async (values) => started((await ask("runs", startRequest(values))).run);
  const oninput = (event) => preview(choices, event.currentTarget.querySelector("form"));
  const drawn = (node, isNew) => isNew && preview(choices, node.querySelector("form"));
  const examples = 'under 12 words\ncontains "bread"\nsounds warm';
  return h(
    "article.sheet",
    { oninput, drawn },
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
    // Beneath the button, which must not move as the reader reaches for it.
    understood(choices.get("preview")),
  );
}

const startRequest = ({ criteria = "", ...values }) => ({ ...values, criteria: criteria.split("\n") });

function preview(choices, node) {
  const timer = setTimeout(async () => {
    const values = filledIn(node);
    const failed = (error) => ({ error: error.message });
    const read = values.text && (await ask("preview", startRequest(values)).catch(failed));
    if (choices.get("typing") === timer) choices.choose("preview", read);
  }, TYPING);
  clearTimeout(choices.get("typing"));
  choices.set("typing", timer);
}

function understood(read) {
  if (!read) return null;
  const criterion = ({ text, basis, meaning }) =>
    h(
      "li",
      h("span", { dir: "auto" }, text),
      " ",
      h("span.tag", basis === "judged" ? "read by a model" : "checked by code"),
      meaning && meaning !== text && h("span.note", ` ${meaning}`),
    );
  const none = read.infers ? "Criteria will be inferred from the task." : "No criteria.";
  const body = read.error
    ? h("p.problem", read.error)
    : facts({
        Work: h("span", { dir: "auto" }, oneLine(read.task), read.task.length > 400 && "…"),
        Until: read.criteria.length ? h("ul.bullets", read.criteria.map(criterion)) : none,
        Iterations: `At most ${read.max_iterations}`,
      });
  return panel("Understood as", null, h("div.diagnosis", body));
}

/** What the user can say to a run as it stands, under any guidance that it has not taken. */
export function guidanceForms(run, choices, changed) {
  const waiting = run.waiting.map((text) => h("p.note", { dir: "auto" }, `Not taken: ${text}`));
  const { steer, resume, why_not } = run.next;
  const parts = [
    waiting.length > 0 && waiting,
    why_not && h("p", why_not),
    steer && steerForm(run, choices, changed),
    resume && resumeForm(run, choices, changed),
    run.refusal && h("p.problem", { role: "alert" }, `It could not go on: ${run.refusal}`),
  ];
  return parts.some(Boolean) && parts;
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
  const { asks, answers, limits } = run.next.resume;
  const limit = ({ name, now, offered, most }) => {
    const [label, props] = LIMITS[name];
    const written = (value) => value && (name === "timeout" ? asTime(value) : value);
    const title = most && `At most ${written(most)}`;
    const shown = { value: written(offered), placeholder: written(now) ?? "no limit", title };
    return field(label, h("input", { name, ...shown, ...props }));
  };
  const send = (values) => ask(`runs/${run.run}/resume`, values).then(changed);
  const answer = h("textarea", { name: "answer", rows: 1, required: asks });
  const typed = form(choices, `resume ${run.updated}`, asks ? "Answer" : "Resume", send, [
    field(asks ? "Your answer" : ["Guidance ", h("span.note", "optional")], answer, "grow"),
    limits.map(limit),
  ]);
  const offered = (answer) => {
    const withLimits = (_, node) => send({ ...filledIn(node.parentNode.lastChild), answer });
    return form(choices, `${answer} ${run.updated}`, spaced(answer), withLimits, []);
  };
  return h("div.steering", answers.map(offered), typed);
}

const asTime = (seconds) => (seconds % 60 ? `${seconds}s` : `${seconds / 60}m`);

export function cancelForm(run, choices, changed) {
  if (!run.next.cancel) return null;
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

function filledIn(node) {
  const read = ([name, value]) => [name, node.elements[name].type === "number" ? Number(value) : value];
  return Object.fromEntries([...new FormData(node)].filter(([, value]) => value.trim()).map(read));
}

/** `send` gets the fields that are filled in. If it fails they stay, with the reason beneath. */
function form(choices, name, label, send, fields) {
  const { busy, problem } = choices.get(name) ?? {};
  const draft = draftOf(name);
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    const values = filledIn(event.target);
    choices.choose(name, { busy: true });
    try {
      await send(values, event.target);
      draft.forget();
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
    { key: name, onsubmit, onkeydown, ...draft.props },
    fields,
    h("button.button", { class: fields.length && "primary", "aria-disabled": busy && "true" }, label),
    problem && h("p.problem", { role: "alert" }, problem),
  );
}
