// The demo's own behaviour, beside Gradio's: pictures, downloads, and saying what went wrong.

import { UNANSWERED, refusal, request, watchSession } from "./api.js";
import * as tools from "./count-tools.js";
import { banner, notice, saveAs } from "./elements.js";
import * as settings from "./in-force.js";
import { clearJobFault, followJobs, showSubmitted } from "./jobs.js";

/** Of the last action that failed. It goes when the user tries again. */
let failure = null;

function sayFailure(message) {
  failure = message;
  banner(message, ["Close", clearFailure]);
}

function clearFailure() {
  if (document.getElementById("hc-banner")?.dataset.text === failure) banner("");
}

function inputsChanged() {
  tools.clearToolStatus();
  clearJobFault();
}

function showPicture(radio) {
  const panel = radio.parentElement.querySelector("template");
  document.getElementById("overlay").replaceChildren(panel.content.cloneNode(true));
}

/** A browser would show a broken picture. The server can say why there is none. */
async function explainMissing(image) {
  try {
    const response = await request(image.getAttribute("src"));
    image.src = URL.createObjectURL(await response.blob());
  } catch (error) {
    image.replaceWith(notice(error.message, "error"));
  }
}

/** A plain link would save the server's refusal as the file. */
async function download(link) {
  try {
    saveAs(await (await request(link.getAttribute("href"))).blob(), link.download);
  } catch (error) {
    sayFailure(error.message);
  }
}

/**
 * Gradio's own messages are hidden: it would show a refusal's JSON. And it must never see a request fail without an
 * answer, for it would then reload the page, and lose the uploads and regions.
 */
function guardGradiosRequests() {
  const plainFetch = window.fetch;
  window.fetch = async (address, options) => {
    if (!/gradio_api\/(upload(\?|$)|run\/)/.test(address)) return plainFetch(address, options);
    let response;
    try {
      const answer = await plainFetch(address, options);
      response = new Response(withPageRoot(await answer.text()), answer);
    } catch {
      response = Response.json({ detail: UNANSWERED, error: UNANSWERED }, { status: 503 });
    }
    if (!response.ok && response.status !== 401) sayFailure((await refusal(response.clone())).message);
    return response;
  };
}

/** On a phone the result lies below the screen. */
function bringIntoView() {
  const results = document.getElementById("results");
  if (results.getBoundingClientRect().top < innerHeight / 2) return;
  results.style.minHeight = "100vh";
  results.scrollIntoView({ block: "start" });
}

document.addEventListener("change", ({ target }) => target.name === "picture" && showPicture(target));
document.addEventListener(
  "error",
  ({ target }) => target.matches?.(".hc-own img[src^='demo/']") && explainMissing(target),
  true,
);
document.addEventListener("click", (event) => {
  if (event.target.closest("button, a")) clearFailure();
  const link = event.target.closest(".hc-own a[download]");
  if (link) {
    event.preventDefault();
    download(link);
  }
  const fix = event.target.closest("[data-press]");
  if (fix) settings.press(fix.dataset.press);
  const use = event.target.closest("[data-use]");
  if (use) settings.useHere(use.dataset);
  if (event.target.closest("#count")) bringIntoView();
});

// What the scripts of Gradio's listeners call.
window.heatcount = { ...settings, ...tools, inputsChanged, showSubmitted };
guardGradiosRequests();
watchSession({ holdsUploads: true });
followJobs();
settings.followModels();
