import { element, some, tag } from "./dom.js";
import { gpusOf, hue } from "./scene.js";
import { memory, share } from "./words.js";

/** @import { Scene } from "./scene.js" */

const mostCards = 24;
const mostParked = 12;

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
  const residual = parked.reduce((total, r) => total + (r.residual ?? 0), 0);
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
    drawBar(scene, awake, "memory", card.memory, used?.memory, residual),
    drawFigures("Memory", `${memory(card.booked.memory)} of ${memory(card.memory)} booked`, used && `${memory(used.memory)} used`),
    parked.length > 0 &&
      tag(
        "p.parked",
        tag("span.faint", "Parked"),
        ...parked.slice(0, mostParked).map((r) => {
          const name = scene.name(r.function, r.namespace);
          return element("span.chip", { title: r.name, ...hue(name) }, name);
        }),
        parked.length > mostParked && tag("span.faint", `and ${parked.length - mostParked} more`),
        residual > 0 && tag("span.faint", `still holding ${memory(residual)} of the GPU`),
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
 * @param {number} residual The memory that parked replicas still hold.
 */
function drawBar(scene, replicas, kind, whole, used, residual = 0) {
  const blocks = replicas.map((r) => {
    const name = scene.name(r.function, r.namespace);
    const booked = r.booking?.[kind] ?? 0;
    const several = gpusOf(r).length > 1;
    const itsUse = used === undefined ? "" : `, of which ${several ? "at most " : ""}${memory(r.usedMemory ?? 0)} is used`;
    const where = several ? `, on ${scene.gpuNamesOf(r)}` : "";
    const amount = kind === "compute" ? share(booked) : memory(booked) + itsUse;
    const look = { title: `${r.name}, ${r.state}${where}: ${amount}`, "--part": (booked / whole).toFixed(4), ...hue(name) };
    const own = kind === "memory" && element("b.use", { "--part": Math.min((r.usedMemory ?? 0) / booked, 1).toFixed(2) });
    return element(r.state === "ready" ? "span.block" : "span.block.unready", look, tag("span", name), own);
  });
  if (residual > 0) {
    const look = { title: `Parked replicas still hold ${memory(residual)}`, "--part": (residual / whole).toFixed(4) };
    blocks.push(element("span.block.residual", look, tag("span", "parked")));
  }
  // The driver tells how busy a card is, and not which replica keeps it so.
  const busy = kind === "compute" && used !== undefined && element("b.use", { "--part": (used / whole).toFixed(2) });
  const label = blocks.map((block) => block.getAttribute("title")).join("; ") || `No ${kind} is booked`;
  return element("div.bar", { role: "img", "aria-label": label }, ...blocks, busy);
}
