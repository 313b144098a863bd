/** A fleet with the look-ups that its parts share. */
export class Scene {
  /**
   * @param {Fleet} fleet
   * @param {Choices} choices
   */
  constructor(fleet, choices) {
    this.fleet = fleet;
    this.choices = choices;
    this.gpus = fleet.gpus ?? [];
    this.functions = fleet.functions ?? [];
    this.replicas = fleet.replicas ?? [];
    this.byFunction = Map.groupBy(this.replicas, (r) => this.name(r.function, r.namespace));
    /** @type {Map<string, Replica[]>} A replica on several GPUs is listed for each. */
    this.byGPU = new Map(this.gpus.map((card) => [card.uuid, []]));
    for (const r of this.replicas) for (const uuid of gpusOf(r)) this.byGPU.get(uuid)?.push(r);
    /** @type {Map<string, string>} */
    this.cardNames = new Map();
    for (const [node, cards] of Map.groupBy(this.gpus, (card) => card.node ?? "")) {
      for (const [i, card] of cards.entries()) this.cardNames.set(card.uuid, `${node} GPU ${i}`.trim());
    }
  }

  /** @type {(name: string, namespace: string) => string} */
  name = (name, namespace) => (namespace === this.fleet.defaultNamespace ? name : `${name}.${namespace}`);

  /** @param {Fn} f */
  nameOf(f) {
    return this.name(f.deployment.service, f.deployment.namespace);
  }

  /** @param {Fn} f */
  replicasOf(f) {
    return this.byFunction.get(this.nameOf(f)) ?? [];
  }

  /**
   * Names a replica's GPUs, with their node only once, as in "node1 GPU 0, 1".
   * @param {Replica} r
   */
  gpuNamesOf(r) {
    const names = gpusOf(r).map((uuid) => this.cardNames.get(uuid) ?? "–");
    return names.map((name, i) => (i === 0 ? name : name.split(" ").at(-1))).join(", ");
  }

  /** @param {...(string | undefined)} texts */
  matches(...texts) {
    return texts.some((text) => (text ?? "").toLowerCase().includes(this.choices.filter));
  }
}

/**
 * A function keeps its colour for good, since that follows from its name.
 * @param {string} name
 */
export function hue(name) {
  let hash = 0;
  for (const letter of name) hash = Math.imul(hash ^ letter.charCodeAt(0), 16777619) >>> 0;
  // Names that differ in their last letter still get colours that are far apart.
  return { "--hue": String((Math.imul(hash, 2654435761) >>> 16) % 360) };
}

/**
 * Gives the UUIDs of the GPUs that a replica has booked.
 * @param {Replica} r
 */
export const gpusOf = (r) => r.booking?.gpu.split(",") ?? [];

/** @param {Replica} r */
export const isReady = (r) => r.state === "ready" || r.state === "parked";

/** @param {Fn} f */
export const isOffGPU = (f) => f.place === "parked" || f.place === "stopped";

/**
 * Tells whether a model is stopped and could not be loaded, even if all other models that can give way did so.
 * @param {Fn} f
 */
export const isKeptOut = (f) => f.place === "stopped" && f.state === "Waiting";
