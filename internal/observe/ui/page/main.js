import { part, patch } from "./dom.js";
import { drawFunctions } from "./functions.js";
import { drawGPUs, drawMap } from "./gpus.js";
import { drawPlaces } from "./places.js";
import { follow } from "./provider.js";
import { Scene } from "./scene.js";
import { drawDecisions, drawTotals, drawTroubles } from "./summary.js";
import { drawTokens } from "./tokens.js";
import { ago } from "./words.js";

// Figures are old once so many answers are overdue.
const oldAfter = 3;
const parts = {
  totals: drawTotals,
  troubles: drawTroubles,
  map: drawMap,
  gpus: drawGPUs,
  places: drawPlaces,
  functions: drawFunctions,
  tokens: drawTokens,
  decisions: drawDecisions,
};

/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (part(id));

/** @type {Choices} */
const choices = { filter: "", open: new Set() };
/** @type {{fleet: Fleet, at: number} | undefined} */
let shown;
let following = new AbortController();
let paused = false;
let failing = false;

function draw() {
  const scene = shown && new Scene(shown.fleet, choices);
  const opens = document.activeElement?.getAttribute("data-opens");
  for (const [id, drawPart] of Object.entries(parts)) patch(part(id), scene ? drawPart(scene) : []);
  for (const id of ["troubles", "places", "tokens"]) part(`${id}-part`).hidden = !part(id).hasChildNodes();
  // The button that had the focus may have been replaced.
  for (const button of opens ? document.querySelectorAll("button") : []) {
    if (button.dataset.opens === opens) button.focus({ preventScroll: true });
  }
  markAge();
}

function markAge() {
  const age = shown ? Date.now() - shown.at : 0;
  const old = shown !== undefined && (paused || failing || age > oldAfter * 1000 * shown.fleet.live.askEverySeconds);
  part("fleet").classList.toggle("old", old && !paused);
  part("age").textContent = old ? `${paused ? "Paused. " : ""}These figures are old: from ${ago(age)}.` : "";
}

/** @param {{login: boolean, problem: string}} state */
function show({ login, problem }) {
  failing = problem !== "";
  if (part("notice").textContent !== problem) part("notice").textContent = problem;
  const appears = login === Boolean(part("login").hidden);
  part("login").hidden = !login;
  part("fleet").hidden = part("controls").hidden = shown === undefined;
  if (appears) part(login ? "password" : "fleet").focus({ preventScroll: !login });
  draw();
}

part("login").addEventListener("submit", (event) => {
  event.preventDefault();
  following.abort();
  following = new AbortController();
  void follow(field("user").value.trim(), field("password").value.trim(), following.signal, (answer) => {
    if ("fleet" in answer) {
      if (!paused || !shown) shown = { fleet: answer.fleet, at: Date.now() };
      show({ login: false, problem: "" });
      return;
    }
    // A password that has worked is tried again, as the providers may be changing over.
    if (answer.refused && !shown) following.abort();
    show({ login: answer.refused || !shown, problem: answer.problem });
  });
  field("password").value = "";
});

function signOut() {
  following.abort();
  shown = undefined;
  show({ login: true, problem: "" });
}

part("leave").addEventListener("click", signOut);
// The browser may keep a page that is left, for its Back button.
window.addEventListener("pagehide", signOut);

part("pause").addEventListener("click", () => {
  paused = !paused;
  part("pause").setAttribute("aria-pressed", String(paused));
  markAge();
});

part("filter").addEventListener("input", () => {
  choices.filter = field("filter").value.trim().toLowerCase();
  draw();
});

part("fleet").addEventListener("click", ({ target }) => {
  const key = target instanceof Element && target.closest("[data-opens]")?.getAttribute("data-opens");
  if (!key) return;
  if (!choices.open.delete(key)) choices.open.add(key);
  draw();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !shown) return;
  event.preventDefault();
  part("filter").focus();
});

setInterval(markAge, 1000);
part("password").focus();
