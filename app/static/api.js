// Talking to the server.

import { banner } from "./elements.js";

const SESSION_SECONDS = 3;
// A question that needs no work, and gets no answer in this time, has been lost.
const PATIENCE_SECONDS = 10;
const NO_ANSWER = "The server does not answer. This page goes on trying.";
const RESTARTED = "The server has restarted. Its jobs are kept, but reload this page to upload or count.";
const LOGGED_OUT = "Your login has ended.";
export const UNANSWERED = "The server does not answer. Try again in a moment.";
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
    throw new ApiError(UNANSWERED, 0);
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

/** As `api`, for what a page asks again and again. A request that hangs must not end that. */
export function poll(address) {
  return api(address, { signal: AbortSignal.timeout(1000 * PATIENCE_SECONDS) });
}

/** Say when the server is away or the login has ended. `holdsUploads` is for a page whose work a reload would lose. */
export function watchSession({ holdsUploads = false } = {}) {
  const reload = () => location.reload();
  const logIn = holdsUploads ? () => open("./") : reload;
  let instance = null;
  let troubled = false;
  async function check() {
    try {
      const session = await poll("session");
      instance ??= session.instance;
      document.getElementById("log-out")?.toggleAttribute("hidden", !session.login);
      if (holdsUploads && session.instance !== instance) banner(RESTARTED, ["Reload", reload]);
      else if (troubled) banner("");
      troubled = false;
    } catch (error) {
      troubled = true;
      if (error.status === 401) banner(LOGGED_OUT, ["Log in again", logIn]);
      else banner(NO_ANSWER);
    }
    setTimeout(check, 1000 * SESSION_SECONDS);
  }
  check();
  // Back may bring a page from the browser's memory, with what it showed before Log out.
  addEventListener("pageshow", async ({ persisted }) => {
    if (!persisted) return;
    document.body.hidden = true;
    const isLoggedOut = await poll("session").then(() => false, (error) => error.status === 401);
    if (isLoggedOut) reload();
    else document.body.hidden = false;
  });
}
