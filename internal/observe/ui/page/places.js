import { element, some, tag } from "./dom.js";
import { gpusOf, hue, isKeptOut } from "./scene.js";
import { duration, memory } from "./words.js";

/** @import { Scene } from "./scene.js" */

const places = [
  { place: "gpu", title: "On a GPU", cost: "Ready for calls, or on its way." },
  { place: "parked", title: "Parked", cost: "A call wakes it from host memory." },
  { place: "stopped", title: "Stopped", cost: "A call loads it." },
];

/**
 * Draws a lane for each place, with the models that are there. A fleet in which no function gives way has none.
 * @param {Scene} scene
 */
export function drawPlaces(scene) {
  if (!scene.functions.some((f) => f.place)) return [];
  return places.map(({ place, title, cost }) => {
    const models = scene.functions.filter(
      (f) => f.place === place && scene.matches(scene.nameOf(f), ...scene.replicasOf(f).map((r) => r.node)),
    );
    // The models that calls wait for come first, so that a long list does not hide them.
    models.sort((a, b) => Math.sign(b.calls.waiting) - Math.sign(a.calls.waiting));
    const list = { key: `/places/${place}`, most: 40, none: "None.", choices: scene.choices };
    return element(
      "li.card",
      { "data-place": place },
      tag("div", tag("h3", `${title}: ${models.length}`), tag("small", cost)),
      tag("ul.models", ...some(models, list, (f) => drawModel(scene, f))),
      place === "parked" && drawMachines(scene),
    );
  });
}

/**
 * @param {Scene} scene
 * @param {Fn} f
 */
function drawModel(scene, f) {
  const name = scene.nameOf(f);
  return element(
    f.place === "stopped" ? "li.chip.off" : "li.chip",
    { title: f.message, ...hue(name) },
    name,
    f.nextCallSeconds !== undefined && tag("b", duration(f.nextCallSeconds)),
    isKeptOut(f) && tag("b", "no room"),
    f.calls.waiting > 0 && tag("b", `${f.calls.waiting} queued`),
  );
}

/**
 * Draws the host memory of each machine that has a parked replica.
 * @param {Scene} scene
 */
function drawMachines(scene) {
  const machines = (scene.fleet.hostMemory ?? []).filter((machine) => machine.parked > 0);
  if (machines.length === 0) return false;
  const list = { key: "/machines", most: 4, none: "", choices: scene.choices };
  return tag("ul.machines", ...some(machines, list, (machine) => drawMachine(scene, machine)));
}

/**
 * @param {Scene} scene
 * @param {HostMemory} machine
 */
function drawMachine(scene, { node, parked, budget }) {
  const replicas = scene.replicas.filter((r) => (r.state === "parked" || r.keepsHostMemory) && r.node === node);
  const blocks = replicas.map((r) => {
    const name = scene.name(r.function, r.namespace);
    const size = (r.booking?.memory ?? 0) * gpusOf(r).length;
    const look = { title: `${r.name}: ${memory(size)}`, "--part": (size / Math.max(budget ?? 0, parked)).toFixed(4), ...hue(name) };
    return element("span.block", look, tag("span", name));
  });
  const amount = budget === null ? `${memory(parked)} parked, with no limit` : `${memory(parked)} of ${memory(budget)} parked`;
  return tag(
    "li",
    element("div.bar", { role: "img", "aria-label": amount }, ...blocks),
    tag("div.line.figures", tag("span.faint.grow", node ? `Host memory of ${node}` : "Host memory"), tag("span", amount)),
  );
}
