// What is known of one run, built up from its journal one item at a time.

export class Story {
  run = null; // the stored record
  position = 0; // how much of the journal has been read
  worker = "";
  elapsed = 0;
  usage = { calls: 0, tokens: 0, cost: 0, estimated: false };
  standing = null; // what the run would end on now
  criteria = [];
  inferred = false;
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

  get iteration() {
    return this.chapters.at(-1).iteration;
  }

  /** The attempt that the run ended on, or would end on now. */
  get kept() {
    const { result, snapshot } = this.standing ?? {};
    return this.attempts.findLast((each) => each.result === result && each.snapshot === snapshot);
  }

  /** Those of the outcome, or until there is one, those of the last checkpoint. */
  get warnings() {
    const { attempt_warnings = [], warnings = [] } = this.run.outcome ?? this.standing ?? {};
    return [...attempt_warnings, ...warnings];
  }

  hasWarning(kind) {
    return this.warnings.some((each) => each.kind === kind);
  }

  resolve(spans = []) {
    return spans.flatMap(([start, end]) => this.messages.slice(start, end));
  }
}

const OFF_THE_TIMELINE = new Set(["message", "call", "standing", "capture", "IterationStarted"]);

const READERS = {
  message: (story, item) => story.messages.push(item),
  standing: (story, item) => (story.standing = item),
  call(story, item) {
    const { usage } = story;
    story.calls.push({ ...item, iteration: story.iteration });
    if (!item.tokens) return;
    usage.calls += 1;
    usage.tokens += item.tokens.input + item.tokens.output;
    usage.cost += item.cost ?? 0;
    usage.estimated ||= item.tokens.estimated;
  },
  capture(story, item) {
    if (!story.criteria.length) addAttempt(story, { ...item, iteration: story.iteration });
  },
  RunStarted: (story, item) => (story.worker = item.worker),
  CriteriaStated(story, item) {
    story.criteria = item.criteria;
    story.inferred ||= item.inferred;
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

/** For a check that failed with only some of its tests passing: how many did, and of how many. */
export function testsPassed(result) {
  if (result?.passed !== false || result.basis !== "executed") return null;
  const counts = /^(\d+) of (\d+) tests passed/.exec(result.evidence)?.slice(1).map(Number);
  return counts && counts[0] < counts[1] ? counts : null;
}

/** Whether a path's answer passed every check. A model's own full marks do not count. */
export const pathPassed = (path) => path.scored_by === "checks" && path.score === 1;

function addAttempt(story, item) {
  const results = new Map((item.criteria ?? []).map((each) => [each.text, each]));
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
