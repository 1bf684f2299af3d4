// What is known of one run, built up from its journal one item at a time.

export class Story {
  run = null; // the stored record
  position = 0; // how much of the journal has been read
  worker = "";
  elapsed = 0;
  usage = { calls: 0, tokens: 0, cost: 0, estimated: false, unpriced: false };
  underWay = new Map(); // what each of an agent's calls has used, until it ends
  toolCalls = new Map(); // by id, until they return
  wait = null; // the latest for a usage limit, since the run was last started
  working = false; // between the journal's start of the run and its end
  standing = null; // what the run would end on now
  attempts = [];
  chapters = [{ iteration: 0, move: "", items: [] }]; // the events, by iteration
  messages = [];
  calls = [];
  plan = null;
  lessons = [];
  judgements = []; // of a goal: reflections, and decisions on claims of completion
  paths = new Map();
  measured = []; // of optimize: the latest start, and each attempt since

  take({ run, items, position, now }) {
    Object.assign(this, { run, position, now });
    for (const item of items) {
      this.elapsed = item.elapsed;
      this.at = item.at;
      if (Object.hasOwn(READERS, item.kind)) READERS[item.kind](this, item);
      if (!OFF_THE_TIMELINE.has(item.kind)) this.chapters.at(-1).items.push(item);
    }
  }

  /** Seconds since the last news, by the server's clock. A shared file has none. */
  get quiet() {
    return this.now && this.at ? Math.max(0, this.now - this.at) : null;
  }

  /** Working time. It runs on between news, and a wait is none of it. */
  get clock() {
    if (!this.now || !this.working || this.run.status !== "running") return this.elapsed;
    return this.elapsed + Math.max(0, this.now - Math.max(this.at, this.wait?.until ?? 0));
  }

  /** With what calls that are under way have used. */
  get spent() {
    return [...this.underWay.values()].reduce(charged, this.usage);
  }

  /** Those in force. */
  get criteria() {
    return this.run.criteria;
  }

  get iteration() {
    return this.chapters.at(-1).iteration;
  }

  /** The attempt that the run ended on, or would end on now. */
  get kept() {
    const { result, snapshot } = this.standing ?? {};
    if (!this.criteria.length) return this.attempts.findLast((each) => each.rolledBackTo === undefined);
    return this.attempts.findLast((each) => each.result === result && each.snapshot === snapshot);
  }

  /** Those of the outcome, or until there is one, those of the last checkpoint. */
  get warnings() {
    const { attempt_warnings = [], warnings = [] } = this.run.outcome ?? this.standing ?? {};
    return [...attempt_warnings, ...warnings];
  }

  /** Whether the attempt that is kept is known to be the best. */
  get isRanked() {
    return !this.warnings.some(({ kind }) => kind === "unranked" || kind === "worse");
  }

  resolve(spans = []) {
    return spans.flatMap(([start, end]) => this.messages.slice(start, end));
  }
}

const OFF_THE_TIMELINE = new Set(["message", "call", "usage", "standing", "capture", "IterationStarted"]);

const READERS = {
  message: (story, item) => story.messages.push(item),
  standing: (story, item) => (story.standing = item),
  call(story, item) {
    story.calls.push({ ...item, iteration: story.iteration });
    story.underWay.delete(item.id);
    if (item.tokens) story.usage = charged(story.usage, item);
  },
  usage: (story, item) => story.underWay.set(item.id, item),
  capture(story, item) {
    if (!story.criteria.length) addAttempt(story, { ...item, iteration: story.iteration });
  },
  RunStarted: (story, { worker }) => Object.assign(story, { worker, working: true, wait: null }),
  RunEnded: (story) => (story.working = false),
  Waiting: (story, item) => (story.wait = item),
  ToolCalled: (story, item) => item.id && story.toolCalls.set(`${item.draft} ${item.id}`, item),
  ToolReturned(story, item) {
    const key = `${item.draft} ${item.id}`;
    item.call = story.toolCalls.get(key);
    story.toolCalls.delete(key);
  },
  IterationStarted: (story, item) => story.chapters.push({ ...item, items: [] }),
  Evaluated: addAttempt,
  RolledBack(story, item) {
    const undone = story.attempts.findLast((each) => each.iteration === item.iteration);
    if (undone) undone.rolledBackTo = item.to;
  },
  Measured(story, item) {
    const attempt = story.attempts.findLast((each) => each.iteration === item.iteration);
    const own = attempt?.snapshot === item.snapshot ? attempt : undefined;
    if (own && item.iteration && !item.kept) {
      own.rolledBackTo = story.measured.findLast((each) => each.kept)?.iteration ?? 0;
    }
    story.measured = [...(item.iteration ? story.measured : []), { ...item, attempt: own }];
  },
  Diagnosed(story, item) {
    // A worker's comes with the attempt that acts on it, and so before that attempt's checks.
    if (item.source === "worker") story.chapters.at(-1).diagnosis = item;
    else story.attempts.at(-1)?.diagnoses.push(item);
  },
  CheckPrinted: (story, item) => story.attempts.at(-1)?.diagnoses.push(item),
  Planned: (story, item) => (story.plan = item),
  LessonsRecalled: (story, item) => story.lessons.push(...item.lessons),
  Reflected: addJudgement,
  CompletionDecided: addJudgement,
  ThresholdLowered: addJudgement,
  PathProposed: updatePath,
  PathScored(story, item) {
    // A search tries several paths in an iteration, and scores each just after its checks.
    const attempt = story.attempts.at(-1);
    if (item.scored_by === "checks" && attempt?.iteration) attempt.path ??= item.path;
    updatePath(story, item);
  },
  PathReflected: updatePath,
  PathDropped: updatePath,
};

/** Whether a path's answer passed every check. A model's own full marks do not count. */
export const pathPassed = (path) => path.scored_by === "checks" && path.score === 1;

function charged(usage, { tokens, cost }) {
  return {
    calls: usage.calls + 1,
    tokens: usage.tokens + tokens.input + tokens.output,
    cost: usage.cost + (cost ?? 0),
    estimated: usage.estimated || tokens.estimated,
    unpriced: usage.unpriced || cost == null,
  };
}

function addAttempt(story, item) {
  const results = new Map(item.criteria?.map((each, at) => [each.text, { ...each, tests: item.tests?.[at] }]));
  const passed = story.criteria.filter((each) => results.get(each.text)?.passed).length;
  story.attempts.push({ ...item, results, passed, tokens: story.usage.tokens, diagnoses: [] });
}

function addJudgement(story, item) {
  story.judgements.push({ iteration: story.iteration, ...item, tokens: story.usage.tokens });
}

function updatePath(story, item) {
  const path = { ...story.paths.get(item.path), ...item };
  // A path may be scored again as others agree with it, which costs nothing more.
  if (item.kind === "PathScored") path.spent ??= { tokens: story.usage.tokens, elapsed: item.elapsed };
  story.paths.set(item.path, path);
}
