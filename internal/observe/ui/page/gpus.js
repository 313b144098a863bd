import { element, some, tag } from "./dom.js";
import { hue } from "./scene.js";
import { memory, share } from "./words.js";

/** @import { Scene } from "./scene.js" */

const mostCards = 24;

/** @param {Scene} scene */
export function drawGPUs(scene) {
  const shown = scene.gpus.filter((card) =>
    scene.matches(scene.cardNames.get(card.uuid), ...(scene.byGPU.get(card.uuid) ?? []).map((r) => scene.name(r.function, r.namespace))),
  );
  const none = "No GPU is known, so only functions on the CPU can run.";
  return some(shown, { key: "/gpus", most: mostCards, none, choices: scene.choices }, (card) => drawCard(scene, card));
}

/**
 * A large fleet also gets a square for each GPU, filled as far as it is booked.
 * @param {Scene} scene
 */
export function drawMap(scene) {
  if (scene.gpus.length <= mostCards) return [];
  return scene.gpus.map((card) => {
    const booked = Math.max(card.booked.compute / 1000, card.booked.memory / card.memory);
    const title = `${scene.cardNames.get(card.uuid)}: ${card.fault ?? card.unavailable ?? `${Math.round(booked * 100)}% booked`}`;
    return element(card.fault || card.unavailable ? "i.bad" : "i", { title, "--part": booked.toFixed(2) });
  });
}

/**
 * @param {Scene} scene
 * @param {Card} card
 */
function drawCard(scene, card) {
  const { parked = [], awake = [] } = Object.groupBy(scene.byGPU.get(card.uuid) ?? [], (r) => (r.state === "parked" ? "parked" : "awake"));
  const used = scene.fleet.live.used?.[card.uuid];
  const trouble = card.fault ?? card.unavailable;
  return tag(
    "li.card",
    tag(
      "div.line",
      element("h3", { title: card.uuid }, scene.cardNames.get(card.uuid)),
      tag("span.faint.grow", card.model),
      card.mode !== undefined && tag("span.badge", card.mode),
    ),
    trouble !== undefined && tag("p.bad", trouble),
    drawBar(scene, awake, "compute", 1000, used?.compute),
    drawFigures("Compute", `${share(card.booked.compute)} booked`, used && `${share(used.compute)} busy`),
    drawBar(scene, awake, "memory", card.memory, used?.memory),
    drawFigures("Memory", `${memory(card.booked.memory)} of ${memory(card.memory)} booked`, used && `${memory(used.memory)} used`),
    parked.length > 0 &&
      tag(
        "p.parked",
        tag("span.faint", "Parked"),
        ...parked.map((r) => {
          const name = scene.name(r.function, r.namespace);
          return element("span.chip", { title: r.name, ...hue(name) }, name);
        }),
      ),
  );
}

/** @type {(what: string, booked: string, used: string | undefined) => Element} */
const drawFigures = (what, booked, used) =>
  tag("div.line.figures", tag("span.faint.grow", what), tag("span", used ? `${booked}, ${used}` : booked));

/**
 * @param {Scene} scene
 * @param {Replica[]} replicas
 * @param {"compute" | "memory"} kind
 * @param {number} whole
 * @param {number | undefined} used
 */
function drawBar(scene, replicas, kind, whole, used) {
  const blocks = replicas.map((r) => {
    const name = scene.name(r.function, r.namespace);
    const booked = r.booking?.[kind] ?? 0;
    const itsUse = used === undefined ? "" : `, of which ${memory(r.usedMemory ?? 0)} is used`;
    const amount = kind === "compute" ? share(booked) : memory(booked) + itsUse;
    const look = { title: `${r.name}, ${r.state}: ${amount}`, "--part": (booked / whole).toFixed(4), ...hue(name) };
    const own = kind === "memory" && element("b.use", { "--part": Math.min((r.usedMemory ?? 0) / booked, 1).toFixed(2) });
    return element(r.state === "ready" ? "span.block" : "span.block.unready", look, tag("span", name), own);
  });
  // The driver tells how busy a card is, and not which replica keeps it so.
  const busy = kind === "compute" && used !== undefined && element("b.use", { "--part": (used / whole).toFixed(2) });
  const label = blocks.map((block) => block.getAttribute("title")).join("; ") || `No ${kind} is booked`;
  return element("div.bar", { role: "img", "aria-label": label }, ...blocks, busy);
}
