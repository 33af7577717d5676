// Talking to the server, and building elements. Text never becomes markup here.

const SESSION_SECONDS = 3;
const NO_ANSWER = "The server does not answer. This page goes on trying.";
const LOGGED_OUT = "Your login has ended.";
const browserFetch = window.fetch.bind(window);

/** A failed request. Its message is a sentence for the user; `status` is 0 if nothing came back. */
export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The sentence in a refusal. A proxy's error page has none. */
export async function refusal(response) {
  if (response.status === 401) return new ApiError(`${LOGGED_OUT} Log in again.`, 401);
  const problem = await response.json().catch(() => ({}));
  const fallback = `The server could not do that (status ${response.status}). Try again.`;
  return new ApiError(typeof problem.detail === "string" ? problem.detail : fallback, response.status);
}

/** The response, or an ApiError. `options` are fetch's, with `json` for a JSON body. */
export async function request(address, { json, ...options } = {}) {
  if (json !== undefined) {
    options.body = JSON.stringify(json);
    options.headers = { "Content-Type": "application/json", ...options.headers };
  }
  let response;
  try {
    response = await browserFetch(address, { cache: "no-store", ...options });
  } catch {
    throw new ApiError("The server does not answer. Try again in a moment.", 0);
  }
  if (!response.ok) throw await refusal(response);
  return response;
}

/** As `request`, for the answer's JSON. */
export async function api(address, options) {
  const response = await request(address, options);
  if (response.status === 204) return null;
  return response.json().catch(() => {
    throw new ApiError("The answer was cut off. Try again.", 0);
  });
}

/** `el("p", {class: "hc-note", onclick}, "text", child)`. Attributes and children that are null or false are left out. */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return element;
}

/** `kind` is note, lead, warning or error. */
export function notice(text, kind = "note") {
  return el("p", { class: `hc-${kind}`, role: kind === "error" ? "alert" : null }, text);
}

/** "1 frame", "2 frames". */
export function howMany(number, singular, plural = `${singular}s`) {
  return `${number} ${number === 1 ? singular : plural}`;
}

/** Hand a Blob to the browser as a download. */
export function saveAs(blob, name) {
  const address = URL.createObjectURL(blob);
  el("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

/** A line across the top of the page, with an optional `[title, action]` button. No text takes it away. */
export function banner(text, button = null) {
  const shown = document.getElementById("hc-banner");
  if (shown?.dataset.text === text) return;
  shown?.remove();
  if (!text) return;
  const action = button && el("button", { class: "hc-button", onclick: button[1] }, button[0]);
  document.body.append(el("div", { id: "hc-banner", role: "alert", "data-text": text }, text, action));
}

/** Say when the server is away or the login has ended. `afterRestart` is a sentence, if a restart needs a reload. */
export function watchSession(afterRestart = null) {
  const reload = () => location.reload();
  let instance = null;
  let troubled = false;
  async function check() {
    try {
      const session = await api("session", { signal: AbortSignal.timeout(15_000) });
      instance ??= session.instance;
      document.getElementById("log-out")?.toggleAttribute("hidden", !session.login);
      if (afterRestart && session.instance !== instance) banner(afterRestart, ["Reload", reload]);
      else if (troubled) banner("");
      troubled = false;
    } catch (error) {
      troubled = true;
      if (error.status === 401) banner(LOGGED_OUT, ["Log in again", reload]);
      else banner(NO_ANSWER);
    }
    setTimeout(check, 1000 * SESSION_SECONDS);
  }
  check();
}
