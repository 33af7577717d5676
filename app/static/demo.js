// The demo's own behaviour, beside Gradio's: views, downloads, the region editor, and saying what went wrong.

import { api, banner, el, notice, refusal, request, saveAs, watchSession } from "./api.js";
import { RegionEditor } from "./editor.js";
import { followJobs, showSubmitted } from "./jobs.js";

const dismiss = ["Close", () => banner("")];
const press = (id) => document.getElementById(id).click();

function countUnless(fault) {
  if (fault) banner(fault, dismiss);
  else press("count");
}

async function drawRegions(text) {
  const task = JSON.parse(text);
  if (task.fault) return banner(task.fault, dismiss);
  if (document.querySelector("dialog.hc-dialog")) return;
  const editor = new RegionEditor();
  async function use() {
    editor.finish();
    const geojson = editor.geojson();
    try {
      if (editor.fault()) throw new Error(editor.fault());
      if (geojson.features.length) await api("demo/regions", { method: "POST", json: geojson });
    } catch (error) {
      return editor.say(error.message);
    }
    heatcount.drawn = geojson.features.length ? JSON.stringify(geojson) : "";
    dialog.close();
    press("keep-regions");
  }
  const buttons = el(
    "div",
    { class: "hc-toolbar" },
    el("button", { class: "hc-button hc-primary", onclick: use }, "Use these regions"),
    el("button", { class: "hc-button", onclick: () => dialog.close() }, "Discard"),
  );
  const onclose = () => (editor.destroy(), dialog.remove());
  const dialog = el("dialog", { class: "hc-dialog", "aria-label": "Draw regions", onclose }, editor.element, buttons);
  document.body.append(dialog);
  dialog.showModal();
  await editor.show(task.picture, task.size);
  editor.load(task.regions);
}

function showView(radio) {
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
    banner(error.message, dismiss);
  }
}

/** Gradio would show a refusal's JSON, or its parser's complaint about it. Its own messages are hidden. */
function explainRefusals() {
  const plainFetch = window.fetch;
  window.fetch = async (...call) => {
    const response = await plainFetch(...call);
    const isAction = /gradio_api\/(upload(\?|$)|run\/)/.test(response.url);
    if (isAction && !response.ok && response.status !== 401) banner((await refusal(response.clone())).message, dismiss);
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

document.addEventListener("change", ({ target }) => target.name === "view" && showView(target));
document.addEventListener(
  "error",
  ({ target }) => target.matches?.(".hc-own img[src^='demo/']") && explainMissing(target),
  true,
);
document.addEventListener("click", (event) => {
  const link = event.target.closest(".hc-own a[download]");
  if (link) {
    event.preventDefault();
    download(link);
  }
  const fix = event.target.closest("[data-press]");
  if (fix) press(fix.dataset.press);
  if (event.target.closest("#count")) bringIntoView();
});

window.heatcount = { countUnless, drawRegions, showSubmitted, drawn: "" };
explainRefusals();
watchSession("The server has restarted. Its jobs are kept, but reload this page to upload or count.");
followJobs();
