// Every model call: what was sent, and what came back.

import { h } from "./dom.js";
import { fold, passage } from "./parts.js";
import { toolArguments } from "./timeline.js";
import { count, money, number, oneLine } from "./words.js";

const LATEST_MESSAGES = 3;

export function prompts(story, choices) {
  const none = story.run.report ? "A plan's prompts are in the runs of its tasks." : "No model has answered in this run.";
  if (!story.calls.length) return h("p.panel.empty", none);
  const call = (each) => {
    const [reply] = story.resolve(each.reply);
    const tools = reply?.tool_calls?.map((tool) => `${tool.name}(…)`).join(", ");
    const lost = each.overflow ?? "The call was cut short before its reply was whole.";
    const { input, output } = each.tokens ?? {};
    const summary = [
      h("span.index", { title: "Iteration" }, each.iteration || "–"),
      h("strong.purpose", each.purpose),
      h("span.grow", reply ? oneLine(reply.text ?? "") || tools : lost),
      each.cut_off && h("span.tag.wait", "cut off"),
      each.tokens && h("span.note.tokens", `${number(input)} in, ${number(output)} out`),
    ];
    const key = `call ${each.position}`;
    const about = [each.model, each.cost > 0 && money(each.cost)].filter(Boolean).join(" · ");
    const body = () => [
      sent(choices, key, story.resolve(each.prompt)),
      reply ? message(choices, `${key} reply`, reply, "reply") : h("p.note", lost),
      h("p.note.about", about),
    ];
    return fold(choices, key, summary, body);
  };
  return h("section.panel.rows.calls", { "aria-label": "Prompts" }, story.calls.map(call));
}

// A conversation is sent again with each call, so only its end is news.
function sent(choices, key, messages) {
  const split = messages.length > LATEST_MESSAGES + 1 ? messages.length - LATEST_MESSAGES : 0;
  const asked = (at, id) =>
    id && messages.slice(0, at).flatMap((each) => each.tool_calls ?? []).findLast((call) => call.id === id);
  const shown = (each, at) => message(choices, `${key} ${at}`, { ...each, call: asked(at, each.call_id) });
  const show = (start, end) => messages.slice(start, end).map((each, at) => shown(each, start + at));
  const earlier = h("span.note", count(split, "earlier message"));
  return [split > 0 && fold(choices, `${key} earlier`, earlier, () => show(0, split)), show(split)];
}

/** Enough of a call's arguments to tell it from others that were made at once. */
const gist = (given) =>
  h("span.note", oneLine(Object.values(given ?? {}).filter((value) => typeof value !== "object").join(" · ")));

function message(choices, key, { role, text, images, tool_calls = [], is_error, call }, style) {
  const tool = (call, index) =>
    h("div.tool", h("code", call.name), toolArguments(choices, `${key} ${index}`, call.arguments ?? {}));
  return h(
    "div.message",
    { class: style },
    h("b", { class: is_error && "bad" }, style ?? role),
    h(
      "div",
      call && h("div.answers", h("code", call.name), gist(call.arguments)),
      text && passage(choices, key, text),
      images.map((type) => h("span.tag", type)),
      tool_calls.map(tool),
    ),
  );
}
