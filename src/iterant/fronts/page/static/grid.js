// Criteria down, attempts across. The arrow keys move through it.

import { h } from "./dom.js";
import { mark, panel } from "./parts.js";
import { attemptName, spaced } from "./words.js";

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

export function grid(story, choices, chosen) {
  const { criteria, attempts } = story;
  if (!criteria.length) return null;
  const row = choices.get("criterion");
  const choose = (index, attempt) => {
    choices.set("criterion", index);
    choices.choose("attempt", attempt);
  };

  function onkeydown(event) {
    const ends = { Home: [0, -Infinity], End: [0, Infinity] };
    const [down, right] = STEPS[event.key] ?? ends[event.key] ?? [];
    if (down === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const column = within(attempts, attempts.indexOf(chosen) + right);
    choose(within(criteria, (row ?? 0) + down), attempts[column]);
    event.currentTarget.querySelector('[tabindex="0"]').focus();
  }

  function cell(criterion, index, attempt) {
    const result = attempt.results.get(criterion.text);
    const [shape, said] = !result
      ? ["none", "not tried"]
      : result.passed
        ? ["pass", "passed"]
        : ["fail", "failed"];
    const props = {
      type: "button",
      tabindex: attempt === chosen && index === (row ?? 0) ? 0 : -1,
      title: result?.evidence.slice(0, 300),
      "aria-label": `${criterion.text}: ${said} at ${attemptName(attempt)}`,
      onclick: () => choose(index, attempt),
    };
    const tally = result?.tests?.join("/");
    return h("td", column(attempt), h(`button.cell.${shape}`, { ...props, class: tally && "counted" }, mark(shape), tally));
  }

  const kept = story.kept;
  const column = (attempt) => ({ class: attempt === chosen && "chosen" });
  const head = (attempt) => {
    const label = attempt.path ?? (attempt.iteration || "Start");
    const title = attempt.rolledBackTo !== undefined && spaced(whyBack(story));
    return h("th", { scope: "col", title, ...column(attempt) }, label, title && mark("undone", title));
  };
  const total = (attempt) => {
    const which = story.isRanked ? "The best attempt, which" : "The attempt that";
    const title = attempt === kept && `${which} the run keeps`;
    return h("td", column(attempt), h("span", { class: title && "kept", title }, attempt.passed));
  };
  const line = (criterion, index) =>
    h(
      "tr",
      h("th", { scope: "row" }, name(criterion)),
      attempts.map((attempt) => cell(criterion, index, attempt)),
    );
  const across = story.paths.size ? "Path" : "Iteration";
  const table = h(
    "table.grid",
    { onkeydown },
    chosen && h("thead", h("tr", h("th", { scope: "col" }, across), attempts.map(head))),
    h("tbody", criteria.map(line)),
    chosen && h("tfoot", h("tr", h("th", `Passed, of ${criteria.length}`), attempts.map(total))),
  );
  const aside = story.run.inferred && h("span.note", "inferred from the task");
  const drawn = (box, isNew) => {
    reveal(box, chosen);
    if (isNew) watch(box, choices);
  };
  return panel("Criteria", aside, h("div.scroll", { drawn }, table), key(story, choices));
}

/** What the marks mean, and the way to the columns that are out of sight. */
function key(story, choices) {
  const [earlier, later] = choices.get("out of sight") ?? [];
  const turn = (way, label) => {
    const onclick = ({ target }) => {
      const box = target.closest(".panel").querySelector(".scroll");
      box.scrollLeft += way * 0.8 * (box.clientWidth - box.querySelector("th").offsetWidth);
    };
    return h("button.link", { type: "button", onclick }, label);
  };
  const undone = story.attempts.some((each) => each.rolledBackTo !== undefined);
  if (!(undone || earlier || later)) return null;
  return h(
    "div.key",
    h("span.note.grow", undone && [mark("undone"), whyBack(story)]),
    earlier > 0 && turn(-1, `‹ ${earlier} earlier`),
    later > 0 && turn(1, `${later} later ›`),
  );
}

function watch(box, choices) {
  const measure = () => {
    if (!box.isConnected) return;
    const [names, ...columns] = [...box.querySelectorAll("thead th")].map((th) => th.getBoundingClientRect());
    const middles = columns.map(({ left, width }) => left + width / 2);
    const { right } = box.getBoundingClientRect();
    const counts = [middles.filter((x) => x < names.right), middles.filter((x) => x > right)].map((each) => each.length);
    if (String(counts) !== String(choices.get("out of sight"))) choices.choose("out of sight", counts);
  };
  const soon = () => requestAnimationFrame(measure);
  box.addEventListener("scroll", soon);
  const sizes = new ResizeObserver(soon);
  for (const node of [box, box.firstChild]) sizes.observe(node);
}

function name({ text, basis, meaning, origin, final }) {
  const title = [text, meaning !== text && meaning, origin && `from "${origin}"`];
  return h(
    "div.criterion",
    { title: title.filter(Boolean).join("\n") },
    h("span.text", text),
    basis === "judged" && h("span.tag", "judged"),
    final && h("span.tag", "final"),
  );
}

const whyBack = (story) => `${story.measured.length ? "no gain" : "worse"}, so rolled back`;
const within = (list, index) => Math.max(0, Math.min(list.length - 1, index));

// Scroll to a newly chosen column only if the last was in sight: else the reader has moved away.
function reveal(box, chosen) {
  if (box.showing === chosen) return;
  const following = !box.showing || box.dataset.left === String(Math.round(box.scrollLeft));
  box.showing = chosen;
  if (!following) return;
  requestAnimationFrame(() => {
    const cell = box.querySelector("thead .chosen");
    const hidden = cell ? cell.offsetLeft + cell.offsetWidth + 16 - box.clientWidth : 0;
    box.scrollLeft = Math.max(box.scrollLeft, hidden);
    box.dataset.left = Math.round(box.scrollLeft);
  });
}
