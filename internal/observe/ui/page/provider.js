// The password lives in one closure here, and in no storage: functions' pages share this address's origin.

const retryEvery = 2000;
const patience = 10_000;

/** @typedef {{fleet: Fleet} | {problem: string, refused: boolean}} Answer */

/**
 * Asks for the fleet again and again, while the page can be seen, until the signal.
 * @param {string} user
 * @param {string} password
 * @param {AbortSignal} signal
 * @param {(answer: Answer) => void} onAnswer
 */
export async function follow(user, password, signal, onAnswer) {
  const authorization = `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
  while (!signal.aborted) {
    const answer = await ask(authorization);
    if (signal.aborted) return;
    onAnswer(answer);
    const rest = "fleet" in answer ? 1000 * answer.fleet.live.askEverySeconds : retryEvery;
    await new Promise((resume) => setTimeout(resume, rest));
    if (document.hidden) await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
  }
}

/**
 * @param {string} authorization
 * @returns {Promise<Answer>}
 */
async function ask(authorization) {
  try {
    // Without "omit", a refusal would have the browser ask for the password itself, and remember it.
    const response = await fetch("../system/fleet?live=1", {
      headers: { authorization },
      credentials: "omit",
      signal: AbortSignal.timeout(patience),
    });
    if (response.ok) return { fleet: await response.json() };
    if (response.status === 401) return { problem: "The provider refuses that user or password.", refused: true };
    return { problem: `The provider answers with status ${response.status}. Trying again.`, refused: false };
  } catch {
    return { problem: "The provider does not answer. Trying again.", refused: false };
  }
}
