// The page that teaches the server a camera: collect, label, adapt, compare, promote. The server holds all of it.

import { api, el, howMany, notice, watchSession } from "./api.js";
import { Labelling } from "./teach-label.js";
import { button, comparisonView, modelsView, progressView } from "./teach-results.js";

const POLL_MILLISECONDS = 1500;
const ADVISED_FRAMES = 10;

const labelling = new Labelling(refresh);
const areas = Object.fromEntries(["sets", "cameras", "collecting", "labelled", "adapting", "comparison", "models"].map((id) => [id, el("div", { id })]));
const faults = { collect: el("div"), adapt: el("div"), promote: el("div") };
const setName = el("input", { value: "my camera", maxlength: 100 });
const files = el("input", { type: "file", multiple: true, id: "frames", hidden: true, onchange: () => attempt("collect", uploadFiles) });
const options = el("input", { placeholder: "such as lone=thermal" });
const period = el("input", { type: "number", min: 0.1, step: "any", value: 10 });
const minutes = el("input", { type: "number", min: 0.1, step: "any", value: 15 });
const adaptButton = button("Adapt", () => attempt("adapt", adapt), "hc-primary");
let setId = new URLSearchParams(location.search).get("set");
let latestRefresh = 0;
const busy = new Set();

/** Rebuilding what has not changed would take the focus, and reload its pictures. */
function render(area, state, build) {
  const key = JSON.stringify(state);
  if (area.dataset.state === key) return;
  area.dataset.state = key;
  area.replaceChildren(...build().filter(Boolean));
}

/** One action of a step at a time, so that a double click does it once. Its failure is shown in that step. */
async function attempt(step, action) {
  if (busy.has(step)) return;
  busy.add(step);
  faults[step].replaceChildren();
  try {
    await action();
    await refresh();
  } catch (error) {
    faults[step].replaceChildren(notice(error.message, "error"));
  } finally {
    busy.delete(step);
  }
}

function form(fields) {
  const body = new FormData();
  for (const [name, value] of fields) body.append(name, value);
  return { method: "POST", body };
}

async function openSet(id) {
  if (!(await labelling.mayLeave())) return;
  setId = id;
  history.pushState(null, "", id ? `?set=${id}` : "?");
  await refresh();
}

async function collect(fields) {
  if (!setId) await openSet((await api("v1/sets", { method: "POST", json: { name: setName.value } })).id);
  await api("v1/collections", form([["set", setId], ...fields]));
}

async function uploadFiles() {
  const chosen = [...files.files].map((file) => ["files", file]);
  files.value = "";
  faults.collect.replaceChildren(notice(`Uploading ${howMany(chosen.length, "file")}…`));
  await collect([...chosen, ["options", options.value]]);
  faults.collect.replaceChildren();
}

async function adapt() {
  if (await labelling.mayLeave()) await api("v1/adaptations", form([["set", setId], ["minutes", minutes.value]]));
}

const cancelling = (step, job) => () => attempt(step, () => api(`v1/jobs/${job.id}/cancel`, { method: "POST" }));

const modelActions = {
  promote: (name, camera) =>
    attempt("promote", () => api(camera ? `v1/cameras/${encodeURIComponent(camera)}/model` : "v1/default-model", { method: "PUT", json: { name } })),
  rollBack: (camera) => attempt("promote", () => api("v1/rollback", { method: "POST", json: { camera } })),
  remove: (name) =>
    confirm(`Delete the model ${name}?`) && attempt("promote", () => api(`v1/models/${encodeURIComponent(name)}`, { method: "DELETE" })),
};

function deleteSet(set) {
  if (!confirm(`Delete ${set.name}, with its ${howMany(set.confirmed, "confirmed frame")}?`)) return;
  attempt("collect", () => api(`v1/sets/${set.id}`, { method: "DELETE" }).then(() => openSet(null)));
}

function setsView(sets, set) {
  const choices = sets.map(({ id, name }) => el("option", { value: id, selected: id === setId }, name));
  const chooser = el("select", { onchange: () => openSet(chooser.value || null) }, el("option", { value: "" }, "A new set"), choices);
  const link = (title, format) => el("a", { class: "hc-button", href: `v1/sets/${set.id}/download?format=${format}`, download: true }, title);
  const own = set ? [link("Download", "heatcount"), link("Download as COCO", "coco"), button("Delete this set", () => deleteSet(set))] : [el("label", {}, "Its name", setName)];
  return [el("div", { class: "hc-toolbar" }, el("label", {}, "Set", chooser), own)];
}

function camerasView(cameras) {
  if (!cameras.length) return [];
  const chooser = el("select", {}, cameras.map((name) => el("option", { value: name }, name)));
  const take = () => attempt("collect", () => collect([["camera", chooser.value], ["seconds", 60 * period.value]]));
  return [el("div", { class: "hc-toolbar" }, el("label", {}, "Camera", chooser), el("label", {}, "For how many minutes", period), button("Take its frames", take))];
}

function collectingView(job) {
  if (!job) return [];
  if (!job.finished) return progressView(job, cancelling("collect", job));
  if (job.status !== "done") return [notice(job.error ?? "Collecting was cancelled. The frames so far are kept.", "error")];
  const { added, repeated, suggested, faults: unused } = job.result;
  const again = repeated ? ` ${repeated} were in the set already.` : "";
  return [notice(`Added ${howMany(added, "frame")}, and picked ${suggested} to label.${again}`, "lead"), ...unused.map((text) => notice(text, "warning"))];
}

function adaptingView(job, install) {
  if (install) return [notice("This server cannot adapt yet. Where it runs, install the training libraries with:", "warning"), el("pre", {}, install)];
  if (!job) return [];
  if (!job.finished) return progressView(job, cancelling("adapt", job));
  if (job.status !== "done") return [notice(job.error ?? "It was cancelled.", "error")];
  return [notice(job.result.adapted ? `It made the model ${job.result.model}.` : "It made no better model.", "lead")];
}

async function refresh() {
  const number = ++latestRefresh;
  const [{ sets }, models, { jobs }, { adaptations, install }] = await Promise.all(["v1/sets", "v1/models", "v1/jobs", "v1/adaptations"].map((address) => api(address)));
  const set = sets.some(({ id }) => id === setId) ? await api(`v1/sets/${setId}`) : null;
  if (number !== latestRefresh) return;
  setId = set?.id ?? null;
  const collection = set && jobs.find((job) => job.kind === "collection" && job.set === setId);
  const adaptation = set && adaptations.find((job) => job.set === setId);
  const confirmed = set?.confirmed ?? 0;
  const progress = (job) => job && [job.id, job.status, job.progress, job.activity, Math.ceil(job.seconds_left / 60)];
  render(areas.sets, [sets.map(({ id }) => id), setId, confirmed], () => setsView(sets, set));
  render(areas.cameras, Object.keys(models.cameras), () => camerasView(Object.keys(models.cameras)));
  render(areas.collecting, progress(collection), () => collectingView(collection));
  render(areas.labelled, [confirmed, set?.frames], () => [
    notice(set?.frames ? `${confirmed} of ${set.frames} frames are confirmed. ${ADVISED_FRAMES} are usually enough.` : "Collect some frames first."),
  ]);
  render(areas.adapting, [progress(adaptation), install], () => adaptingView(adaptation, install));
  render(areas.comparison, [adaptation?.id, adaptation?.status], () => (adaptation?.result ? comparisonView(adaptation) : [notice("The old and the new model are compared here.")]));
  render(areas.models, models, () => modelsView(models, modelActions));
  adaptButton.disabled = confirmed < 2 || Boolean(install) || Boolean(adaptation && !adaptation.finished);
  // While frames are being picked, it is not yet known which to open.
  const isPicking = collection && !collection.finished && !set.items.some((frame) => frame.suggested || frame.confirmed);
  await labelling.show(set && !isPicking ? set : { id: null, items: [] });
}

function step(title, ...content) {
  return el("section", {}, el("h2", {}, title), content);
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    // The banner says when the server is away.
    if (error.status === 404) faults.collect.replaceChildren(notice("Teaching needs a --state-dir that the server may write to.", "error"));
    else if (error.status === undefined) throw error;
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
}

document.getElementById("page").append(
  step(
    "1. Collect",
    areas.sets,
    el("div", { class: "hc-toolbar" }, button("Upload images, a zip or a video", () => files.click(), "hc-primary"), files, el("label", {}, "Data set options", options)),
    areas.cameras,
    faults.collect,
    areas.collecting,
  ),
  step("2. Label", areas.labelled, labelling.element),
  step("3. Adapt", el("div", { class: "hc-toolbar" }, adaptButton, el("label", {}, "Time limit in minutes", minutes)), faults.adapt, areas.adapting),
  step("4. Compare", areas.comparison),
  step("5. Promote", faults.promote, areas.models),
);
addEventListener("popstate", () => {
  setId = new URLSearchParams(location.search).get("set");
});
watchSession();
poll();
