// The Count tab's tools: drawing regions, aligning, and aligning by points. See current.py for how their answers come.

import { UNANSWERED, api } from "./api.js";
import { EditorDialog } from "./dialog.js";
import { RegionEditor } from "./editor.js";
import { button, el, notice } from "./elements.js";
import { claim, filesOf, inForce, keyOf, press } from "./in-force.js";
import { PointMatcher } from "./point-matcher.js";
import { htmlInPageWords } from "./wording.js";

const TOOLS = {
  draw: { progress: "Opening the picture…", run: drawRegions },
  align: { progress: "Aligning…", run: (alignment, files) => keep("alignment", alignment, files) },
  match: { progress: "Opening the pictures…", run: matchPoints },
};

const status = el("div", { id: "tool-status", class: "hc-own", role: "status" });
/** By setting: what is on its way into Gradio's component. */
const beingKept = {};

/** The server's answer, or null if the inputs at these `places` have changed since it was asked for. */
function ifCurrent(text, values, places) {
  const answer = JSON.parse(text || "{}");
  const now = inForce(values);
  return JSON.stringify(answer.key) === JSON.stringify(places.map((place) => keyOf(now[place]))) ? answer : null;
}

export function htmlIfCurrent(text, values, places) {
  const answer = ifCurrent(text, values, places);
  if (!answer) return null;
  return answer.fault ? notice(answer.fault, "error").outerHTML : htmlInPageWords(answer.value);
}

function showStatus(...content) {
  document.getElementById("tools")?.after(status);
  status.replaceChildren(...content);
}

export function clearToolStatus() {
  status.replaceChildren();
}

export function startTool(name, values) {
  showStatus(el("p", {}, el("progress"), " ", TOOLS[name].progress));
  return inForce(values);
}

export function finishTool(name, text, values, places) {
  const answer = ifCurrent(text, values, places);
  const fail = (message) => showStatus(notice(message, "error"));
  clearToolStatus();
  if (answer?.fault) fail(answer.fault);
  else if (answer && !EditorDialog.isOpen) TOOLS[name].run(answer.value, filesOf(values)).catch((error) => fail(error.message));
}

/** Make `content` the setting of that name for these files, and count. Null removes the setting. */
async function keep(name, content, files) {
  const file = await new Promise((resolve, reject) => {
    beingKept[name] = { text: content ? JSON.stringify(content, null, 1) : "", resolve, reject };
    press(`keep-${name}`);
  });
  claim(name, file, files);
  press("count");
}

export const textToKeep = (name) => beingKept[name].text;
export const kept = (name, file) => beingKept[name].resolve(file);
export const notKept = (name) => beingKept[name].reject(new Error(UNANSWERED));

async function drawRegions(task, files) {
  const editor = new RegionEditor({ onChange: () => dialog.changed() });
  async function save() {
    const geojson = editor.geojson();
    const hasRegions = geojson.features.length > 0;
    if (hasRegions) await api("demo/regions", { method: "POST", json: geojson });
    await keep("regions", hasRegions ? geojson : null, files);
  }
  const release = () => editor.destroy();
  const dialog = new EditorDialog({ title: "Draw regions", content: editor.element, saveTitle: "Use these regions", save, release });
  await dialog.open(async () => {
    await editor.show(task.picture, task.size);
    editor.load(task.regions);
  });
}

async function matchPoints(task, files) {
  const matcher = new PointMatcher(() => dialog.changed());
  async function save() {
    const alignment = await api("demo/alignment", { method: "POST", json: { ...matcher.marked(), zooms: task.zooms } });
    const use = () => keep("alignment", alignment, files);
    // While the points are still there to mend.
    if (alignment.doubt) throw Object.assign(new Error(alignment.doubt), { buttons: [button("Use it anyway", () => dialog.closeAfter(use))] });
    await use();
  }
  const release = () => matcher.destroy();
  const dialog = new EditorDialog({ title: "Align by points", content: matcher.element, saveTitle: "Use these points", save, release });
  await dialog.open(() => matcher.show(task));
}
