import { element, some, tag } from "./dom.js";
import { badge } from "./functions.js";
import { isReady } from "./scene.js";
import { ago, counted, rate } from "./words.js";

/** @import { Scene } from "./scene.js" */

/** @type {<T>(items: T[], of: (item: T) => number) => number} */
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

/** @param {Scene} scene */
export function drawTotals({ gpus, functions, replicas }) {
  /** @type {(part: number, whole: number) => string} */
  const percent = (part, whole) => (whole > 0 ? `${Math.round((100 * part) / whole)}%` : "–");
  const parked = replicas.filter((r) => r.state === "parked").length;
  return [
    [
      `compute booked, of ${counted(gpus.length, "GPU")}`,
      percent(
        sum(gpus, (card) => card.booked.compute),
        gpus.length * 1000,
      ),
    ],
    [
      "GPU memory booked",
      percent(
        sum(gpus, (card) => card.booked.memory),
        sum(gpus, (card) => card.memory),
      ),
    ],
    [
      parked > 0 ? `replicas ready; ${parked} parked` : `replicas ready, of ${counted(functions.length, "function")}`,
      replicas.filter(isReady).length.toLocaleString("en"),
    ],
    [`calls a second; ${sum(functions, (f) => f.calls.waiting)} queued`, rate(sum(functions, (f) => f.calls.perSecond))],
  ].map(([what, figure]) => tag("div.card", tag("dt", what), tag("dd", figure)));
}

/** @param {Scene} scene */
export function drawTroubles(scene) {
  const unheard = (scene.fleet.live.unheard ?? []).map((name) => ({
    name,
    state: "lost",
    why: "This provider does not answer, so its calls are not counted.",
  }));
  const gpus = scene.gpus
    .filter((card) => card.fault || card.unavailable)
    .map((card) => ({
      name: scene.cardNames.get(card.uuid),
      state: card.fault ? "Failing" : "unavailable",
      why: card.fault ?? card.unavailable,
    }));
  const functions = scene.functions.filter((f) => f.trouble).map((f) => ({ name: scene.nameOf(f), state: f.state, why: f.trouble }));
  const all = [...unheard, ...gpus, ...functions].filter((trouble) => scene.matches(trouble.name));
  if (all.length === 0) return [];
  return some(all, { key: "/troubles", most: 5, none: "", choices: scene.choices }, ({ name, state, why }) =>
    tag("li", tag("span.name", tag("strong", name), badge(state)), tag("span", why)),
  );
}

/** @param {Scene} scene */
export function drawDecisions(scene) {
  const { time, decisions = [] } = scene.fleet.live;
  const shown = decisions.filter((d) => scene.matches(scene.name(d.function, d.namespace)));
  return some(shown, { key: "/decisions", most: 8, none: "No count has changed yet.", choices: scene.choices }, (d) =>
    tag(
      "li",
      tag("span.name", tag("strong", scene.name(d.function, d.namespace)), tag("span.badge", `${d.from} → ${d.to}`)),
      tag("span", d.reason),
      element("time.faint", { datetime: d.time, title: d.time }, ago(Date.parse(time) - Date.parse(d.time))),
    ),
  );
}
