import { element, tag } from "./dom.js";

/** @import { Scene } from "./scene.js" */

const most = 10;
const heads = ["Key", "Model", "Last minute", "Input", "Of that, cached", "Output"];
const kinds = /** @type {const} */ (["lastMinute", "input", "cached", "output"]);

/**
 * Draws a row for each key's use of each model, busiest first, and their sum. A fleet that has counted no token has none.
 * @param {Scene} scene
 */
export function drawTokens(scene) {
  const { tokens = [], moreTokens } = scene.fleet.live;
  const models = new Map(scene.functions.map((f) => [scene.nameOf(f), modelOf(scene, f)]));
  const uses = tokens
    .map((use) => ({ ...use, model: models.get(scene.name(use.function, use.namespace)) }))
    .filter((use) => scene.matches(use.key, use.model));
  if (uses.length === 0) return [];

  const all = scene.choices.open.has("/tokens");
  /** @type {(count: number) => Element} */
  const figure = (count) => tag("td", count.toLocaleString("en"));
  const rows = uses
    .slice(0, all ? undefined : most)
    .map((use) =>
      tag("tr", use.key ? tag("td", use.key) : tag("td.faint", "No key"), tag("td", use.model), ...kinds.map((kind) => figure(use[kind]))),
    );
  const sums = kinds.map((kind) => figure(uses.reduce((sum, use) => sum + use[kind], 0)));
  const table = tag(
    "table",
    tag("thead", tag("tr", ...heads.map((head) => tag("th", head)))),
    tag("tbody", ...rows),
    uses.length > 1 && tag("tfoot", tag("tr", tag("td", `All ${uses.length}`), tag("td"), ...sums)),
  );
  /** @type {Element[]} */
  const drawn = [element("div.scrolls", { tabindex: "0", role: "region", "aria-label": "Tokens by key and model" }, table)];
  if (uses.length > most) {
    const label = all ? `Show the first ${most}` : `Show all ${uses.length}`;
    drawn.push(element("button", { type: "button", "data-opens": "/tokens" }, label));
  }
  if (moreTokens) drawn.push(tag("p.faint", "The least busy keys are left out. The metrics have them all."));
  return drawn;
}

/**
 * Names a function by its first model name, and by its own name too where that differs.
 * @param {Scene} scene
 * @param {Fn} f
 */
function modelOf(scene, f) {
  const name = scene.nameOf(f);
  const model = f.deployment.annotations?.["faas-slice/openai-model"]?.split(",")[0]?.trim();
  return model && model !== name ? `${model} (${name})` : name;
}
