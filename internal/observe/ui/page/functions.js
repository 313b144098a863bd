import { element, some, tag } from "./dom.js";
import { gpusOf, hue, isKeptOut, isOffGPU, isReady } from "./scene.js";
import { duration, memory, rate, share } from "./words.js";

/** @import { Scene } from "./scene.js" */

/** @type {Record<string, string>} */
const tones = {
  Ready: "good",
  Starting: "wary",
  Waiting: "wary",
  Failing: "bad",
  failing: "bad",
  Invalid: "bad",
  healthy: "good",
  suspect: "wary",
  timed_out: "bad",
  lost: "bad",
};

/** @param {string} state */
export const badge = (state) =>
  tag(`span.badge.${tones[state] ?? "plain"}`, state === "ScaledToZero" ? "at zero" : state.toLowerCase().replace("_", " "));

/** @param {Scene} scene */
export function drawFunctions(scene) {
  const shown = scene.functions.filter((f) => scene.matches(scene.nameOf(f), ...scene.replicasOf(f).map((r) => r.node)));
  const most = 50;
  // Where the list is cut short, the stopped models are the first to go, and then the parked.
  const distance = (/** @type {Fn} */ f) => ["parked", "stopped"].indexOf(f.place ?? "");
  if (shown.length > most) shown.sort((a, b) => distance(a) - distance(b));
  const none = "No function is deployed. Deploy one with faas-cli, and it appears here.";
  return some(shown, { key: "/functions", most, none, choices: scene.choices }, (f) => drawFunction(scene, f));
}

/**
 * @param {Scene} scene
 * @param {Fn} f
 */
function drawFunction(scene, f) {
  const name = scene.nameOf(f);
  const replicas = scene.replicasOf(f);
  const open = scene.choices.open.has(name);
  const { calls } = f;
  const flagged = replicas.filter((r) => r.standing && r.standing.flag !== "healthy").length;
  const parked = replicas.filter((r) => r.state === "parked").length;
  const ready = replicas.filter(isReady).length;
  const none = calls.past.ready.map(() => 0);
  const [count, countOf] = f.state === "Stopped" ? ["0", "replicas until it is called"] : [`${ready} of ${f.replicas}`, "replicas ready"];
  const median = calls.p50Seconds > 0 ? `; p50 ${duration(calls.p50Seconds)}` : "";
  return element(
    "li.card",
    hue(name),
    element(
      "button.row",
      { type: "button", "data-opens": name, "aria-expanded": String(open) },
      tag(
        "span.name",
        tag("strong", name),
        badge(f.state === "Ready" && f.place === "parked" ? "parked" : f.state),
        calls.failed > 0 && tag("span.badge.bad", `${calls.failed} failed`),
        flagged > 0 && tag("span.badge.wary", `${flagged} flagged`),
        parked > 0 && f.place !== "parked" && tag("span.badge", `${parked} parked`),
        calls.waiting > 0 && tag("span.badge.wary", `${calls.waiting} queued`),
        isOffGPU(f) && tag("small.cost", describeCost(f)),
      ),
      drawGraph(rate(calls.perSecond), "calls a second", [...(calls.past.perSecond ?? none), calls.perSecond]),
      drawGraph(duration(calls.p99Seconds), `p99 to first byte${median}`, calls.past.p99Seconds ?? none),
      drawGraph(count, countOf, [...calls.past.ready, ready]),
    ),
    open && tag("div.details", tag("p", f.message), replicas.length > 0 && drawReplicas(scene, replicas), drawSettings(f)),
  );
}

/** @param {Fn} f A function that is parked or stopped. */
function describeCost(f) {
  if (isKeptOut(f)) return "There is no room to load it";
  const time = f.nextCallSeconds ? ` in ${duration(f.nextCallSeconds)}` : "";
  const held = f.hostMemory ? `; ${memory(f.hostMemory)} of host memory` : "";
  return `A call ${f.place === "parked" ? "wakes" : "loads"} it${time}${held}`;
}

/**
 * @param {string} figure
 * @param {string} what
 * @param {number[]} past
 */
function drawGraph(figure, what, past) {
  const most = Math.max(...past) || 1;
  const points = past.map((value, i) => `${((100 * i) / (past.length - 1)).toFixed(1)},${(29 - (27 * value) / most).toFixed(1)}`);
  return tag(
    "span.graph",
    element(
      "svg",
      { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": "true" },
      element("polygon", { points: `0,30 ${points.join(" ")} 100,30` }),
      element("polyline", { points: points.join(" ") }),
    ),
    tag("span", tag("strong", figure), tag("small", what)),
  );
}

/**
 * @param {Scene} scene
 * @param {Replica[]} replicas
 */
function drawReplicas(scene, replicas) {
  const heads = ["Rank", "Replica", "State", "Runs on", "Slice", "Memory used", "Calls/s", "Can serve", "In flight", "Restarts"];
  const rows = replicas.map((r) => {
    const { standing: s, booking: b } = r;
    const gpus = gpusOf(r);
    const several = gpus.length > 1;
    const cells = [
      String(s?.rank || "–"),
      r.name,
      badge(s?.rank ? s.flag : r.state),
      (b ? scene.gpuNamesOf(r) : r.node) ?? "–",
      b ? (several ? `${gpus.length} GPUs, ${memory(b.memory)} each` : `${share(b.compute)}, ${memory(b.memory)}`) : "CPU",
      b && scene.fleet.live.used?.[gpus[0] ?? ""] ? memory(r.usedMemory ?? 0) + (several ? " on the fullest" : "") : "–",
      rate(s?.perSecond ?? 0),
      s?.rate ? `${rate(s.rate)}/s, ${s.trend}` : "–",
      String(s?.inflight ?? 0),
      String(r.restarts ?? 0),
    ];
    return tag("tr", ...cells.map((cell) => tag("td", cell)));
  });
  const table = tag("table", tag("thead", tag("tr", ...heads.map((head) => tag("th", head)))), tag("tbody", ...rows));
  return element("div.scrolls", { tabindex: "0", role: "region", "aria-label": "Replicas" }, table);
}

/** @param {Fn} f */
function drawSettings({ deployment: d }) {
  const settings = [{ image: d.image }, d.labels ?? {}, d.annotations ?? {}].flatMap((some) => Object.entries(some));
  return tag("dl.settings", ...settings.flatMap(([key, value]) => [tag("dt", key), tag("dd", value)]));
}
