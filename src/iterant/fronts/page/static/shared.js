// The start of the file that `show --html` writes: one run, as it stood, with nothing to steer.

import { h, patch } from "./dom.js";
import { Choices } from "./parts.js";
import { runView } from "./run.js";
import { Story } from "./story.js";

const stored = JSON.parse(document.getElementById("run").textContent);
const story = new Story();
const choices = new Choices(draw);

function draw() {
  const view = runView(story, choices, {
    tab: location.hash.slice(1),
    link: (tab) => `#${tab}`,
    compare: (position, against) => stored.comparisons[`${position}/${against}`],
  });
  patch(document.getElementById("page"), h("main.alone", view));
}

story.take(stored);
addEventListener("hashchange", draw);
draw();
