// Numbers, times and statuses, as a person reads them.

const STATUSES = {
  done: ["Done", "good"],
  queued: ["Queued", "busy"],
  running: ["Running", "busy"],
  needs_input: ["Needs an answer", "wait"],
  waiting: ["With the agent", "busy"],
  interrupted: ["Interrupted", "wait"],
  max_iterations: ["Out of iterations", "bad"],
  budget: ["Out of budget", "bad"],
  timeout: ["Out of time", "bad"],
  stuck: ["Stuck", "bad"],
  gave_up: ["Gave up", "bad"],
  rejected: ["Refused", "bad"],
  error: ["Error", "bad"],
  cancelled: ["Cancelled", "quiet"],
};

export function status({ status, verified, paused }) {
  if (paused) return { label: "Waiting", tone: "wait" };
  const [label, tone] = STATUSES[status] ?? [spaced(status), "quiet"];
  return { label: verified && status === "done" ? "Verified" : label, tone };
}

export const number = (value) => value.toLocaleString("en");
export const short = new Intl.NumberFormat("en", { notation: "compact" }).format;
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const share = (value) => (value == null ? "unknown" : value.toFixed(2));
export const money = (dollars) =>
  `$${dollars.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: dollars < 1 ? 4 : 2 })}`;
export const oneLine = (text) => text.slice(0, 400).replace(/\s+/g, " ").trim();
export const iterationName = (iteration) => (iteration ? `iteration ${iteration}` : "the start");
export const attemptName = ({ iteration, path }) => (path ? `path ${path}` : iterationName(iteration));

export function reasonOf({ status, outcome }) {
  if (status === "queued") return "Waiting for its turn.";
  if (status === "interrupted") return "Its process died. Resuming goes on from its last step.";
  if (status === "waiting") return "The open agent has the work. Its next stop runs the checks.";
  // A reason may name a terminal's flags, which its cause leaves out.
  return outcome?.stop?.cause || outcome?.reason || "";
}

/** "max_iterations" and "PathScored" become "Max iterations" and "Path scored". */
export function spaced(name) {
  const words = name.replace(/_|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function duration(seconds) {
  const whole = Math.round(seconds);
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function ago(timestamp) {
  const minutes = Math.floor((Date.now() - new Date(timestamp)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return new Date(timestamp).toLocaleDateString(undefined, { day: "numeric", month: "short" });
}

export const moment = (timestamp) =>
  new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
