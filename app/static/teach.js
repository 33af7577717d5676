// The page that teaches the server a camera: collect, label, adapt, compare, promote. The server holds all of it.

import { api, poll, watchSession } from "./api.js";
import { Fault, button, el, notice, numberInput, readNumber, toolbar } from "./elements.js";
import { Labelling } from "./teach-label.js";
import { comparison, jobProgress, modelCards } from "./teach-results.js";
import { howMany } from "./wording.js";

const POLL_MILLISECONDS = 1500;
const ADVISED_FRAMES = 10;
const NAMED_FRAMES = 5;
const NO_SET = { id: null, items: [] };
const EMPTY_FRAME_ANSWERS = { "empty=nobody": "Nobody is in them", "empty=unlabeled": "They are not labelled" };

const labelling = new Labelling(refreshQuietly);
const areas = Object.fromEntries(["sets", "cameras", "collecting", "unlabelled", "labelled", "adapting", "comparison", "models"].map((id) => [id, el("div", { id })]));
const faults = { collect: new Fault(), adapt: new Fault(), promote: new Fault() };
const uploading = el("div", { role: "status" });
const setName = el("input", { value: "my camera", maxlength: 100 });
const files = el("input", { type: "file", multiple: true, id: "frames", hidden: true, onchange: uploadFiles });
const options = el("input", { placeholder: "such as lone=thermal" });
const period = numberInput(10, { "data-most": 7 * 24 * 60 });
const minutes = numberInput(15, { "data-most": 24 * 60 });
const adaptButton = button("Adapt", () => attempt("adapt", adapt), "hc-primary");
const addressedSet = () => new URLSearchParams(location.search).get("set");
let setId = addressedSet();
let latestRefresh = 0;
let shownRefresh = 0;
const busy = new Set();

/** Rebuilding what has not changed would take the focus, and reload its pictures. */
function render(area, state, build) {
  const key = JSON.stringify(state);
  if (area.dataset.state === key) return;
  area.dataset.state = key;
  area.replaceChildren(...build().filter(Boolean));
}

/** Its failure is shown in its step. An action does not start while one of that `name` runs, so a double click does it once. */
async function attempt(step, action, name = step) {
  if (busy.has(name)) return;
  busy.add(name);
  faults[step].clear();
  try {
    await action();
    await refreshQuietly();
  } catch (error) {
    faults[step].say(error.message);
  } finally {
    busy.delete(name);
  }
}

function form(fields) {
  const body = new FormData();
  for (const [name, value] of fields) body.append(name, value);
  return { method: "POST", body };
}

/** If the user must first decide about a change that is not saved, the open set stays. */
async function openSet(id) {
  if (await labelling.mayLeave()) setId = id;
  if (setId !== addressedSet()) history.pushState(null, "", setId ? `?set=${setId}` : "?");
  for (const fault of Object.values(faults)) fault.clear();
  delete areas.sets.dataset.state;
  await refreshQuietly();
}

async function collect(fields) {
  const set = setId ?? (await api("v1/sets", { method: "POST", json: { name: setName.value } })).id;
  if (!setId) await openSet(set);
  await api("v1/collections", form([["set", set], ...fields]));
}

/** Files that are chosen while others are being sent are sent as well. */
async function uploadFiles() {
  const chosen = [...files.files].map((file) => ["files", file]);
  files.value = "";
  if (!chosen.length) return;
  const note = uploading.appendChild(notice(`Uploading ${howMany(chosen.length, "file")}…`));
  await attempt("collect", () => collect([...chosen, ["options", options.value]]), note);
  note.remove();
}

function readMinutes(input, subject) {
  const number = readNumber(input.value, subject);
  if (number < 0.1 || number > input.dataset.most) throw new Error(`${subject} must be from 0.1 to ${input.dataset.most} minutes.`);
  return number;
}

async function adapt() {
  const limit = readMinutes(minutes, "The time limit");
  if (await labelling.mayLeave()) await api("v1/adaptations", form([["set", setId], ["minutes", limit]]));
}

function cancel(step, job) {
  attempt(step, () => api(`v1/jobs/${job.id}/cancel`, { method: "POST" }), job.id);
}

const modelActions = {
  promote: (name, camera) =>
    attempt("promote", () => api(camera ? `v1/cameras/${encodeURIComponent(camera)}/model` : "v1/default-model", { method: "PUT", json: { name } })),
  rollBack: (camera) => attempt("promote", () => api("v1/rollback", { method: "POST", json: { camera } })),
  remove: (name) =>
    confirm(`Delete the model ${name}?`) && attempt("promote", () => api(`v1/models/${encodeURIComponent(name)}`, { method: "DELETE" })),
};

function deleteSet(set) {
  const question = `Delete ${set.name}, with its ${howMany(set.confirmed, "confirmed frame")}? Any collecting or adapting for it stops.`;
  if (!confirm(question)) return;
  attempt("collect", async () => {
    await api(`v1/sets/${set.id}`, { method: "DELETE" });
    labelling.show(NO_SET);
    await openSet(null);
  });
}

function setChooser(sets, set) {
  const choices = sets.map(({ id, name }) => el("option", { value: id, selected: id === setId }, name));
  const chooser = el("select", { onchange: () => openSet(chooser.value || null) }, el("option", { value: "" }, "A new set"), choices);
  const link = (title, format) => el("a", { class: "hc-button", href: `v1/sets/${set.id}/download?format=${format}`, download: true }, title);
  const own = set ? [link("Download", "heatcount"), link("Download as COCO", "coco"), button("Delete this set", () => deleteSet(set))] : [el("label", {}, "Its name", setName)];
  return [toolbar(el("label", {}, "Set", chooser), own)];
}

function cameraChooser(cameras) {
  if (!cameras.length) return [];
  const chooser = el("select", {}, cameras.map((name) => el("option", { value: name }, name)));
  const take = () => attempt("collect", () => collect([["camera", chooser.value], ["seconds", 60 * readMinutes(period, "The period")]]));
  return [toolbar(el("label", {}, "Camera", chooser), el("label", {}, "For how many minutes", period), button("Take its frames", take))];
}

/** Every collection that is running, and every one that has ended since the newest began. */
function worthShowing(collections) {
  return collections.filter((job) => !job.finished || job === collections[0] || Date.parse(job.finished) > Date.parse(collections[0].created));
}

function collectionState(job) {
  if (!job.finished) return jobProgress(job, () => cancel("collect", job));
  if (job.status === "cancelled") return [notice(`${job.name}: collecting was cancelled. The frames so far are kept.`, "warning")];
  const again = (title, field) => button(title, () => attempt("collect", () => collect([["job", job.id], field])));
  if (job.status !== "done") {
    const answers = Object.entries(EMPTY_FRAME_ANSWERS).filter(([option]) => job.error.includes(option));
    return [notice(job.error, "error", ...answers.map(([option, title]) => again(title, ["options", option])))];
  }
  const { added, repeated, suggested, relabelled, labels_kept: kept = [], faults: unused } = job.result;
  const sentences = [
    `Added ${howMany(added, "frame")}, and picked ${suggested} to label.`,
    repeated > 0 && `${howMany(repeated, "frame was", "frames were")} in the set already.`,
    relabelled > 0 && `${howMany(relabelled, "frame")} took the uploaded label.`,
  ];
  const names = kept.slice(0, NAMED_FRAMES).join(", ") + (kept.length > NAMED_FRAMES ? " and more" : "");
  const keptText = `Uploaded labels were not used for ${howMany(kept.length, "frame")} that had been worked on here: ${names}.`;
  return [
    notice(sentences.filter(Boolean).join(" "), "lead"),
    kept.length > 0 && notice(keptText, "warning", again("Use the uploaded labels", ["replace_labels", true])),
    ...unused.map((text) => notice(text, "warning")),
  ];
}

function adaptationState(job, install) {
  if (install) return [notice("This server cannot adapt yet. Where it runs, install the training libraries with:", "warning"), el("pre", {}, install)];
  if (!job) return [];
  if (!job.finished) return jobProgress(job, () => confirm("Stop adapting? Its training so far is lost.") && cancel("adapt", job));
  if (job.status !== "done") return [notice(job.error ?? "It was cancelled.", job.error ? "error" : "warning")];
  return [notice(job.result.adapted ? `It made the model ${job.result.model}.` : "It made no better model.", "lead")];
}

/** The first thing to try. Its progress is shown beside it, until labels lead on to the third step.
 * The button stays when it cannot be used, so that the picture below does not move under the pointer. */
function withoutLabels(job, install, isUnlabelled) {
  const start = button("Adapt without labels", () => attempt("collect", adapt));
  start.disabled = !isUnlabelled || Boolean(install) || Boolean(job && !job.finished);
  const advice = notice("Try this first: a model labels the frames, and learns from them. Only your own labels can show whether that helped.");
  return [advice, toolbar(start), ...(isUnlabelled ? adaptationState(job, install) : [])];
}

function confirmedLine(set) {
  if (!set?.frames) return [notice("Collect some frames first.")];
  return [notice(`Confirmed: ${set.confirmed} of ${howMany(set.frames, "frame")}. ${ADVISED_FRAMES} are usually enough.`)];
}

/** The open set and its jobs. There is none if it has been deleted. */
async function readSet(id) {
  if (!id) return { set: null, jobs: [] };
  try {
    const [set, { jobs }] = await Promise.all([poll(`v1/sets/${id}`), poll(`v1/sets/${id}/jobs`)]);
    return { set, jobs };
  } catch (error) {
    if (error.status === 404) return readSet(null);
    throw error;
  }
}

async function refresh() {
  const number = ++latestRefresh;
  const askedFor = setId;
  const [{ sets }, models, { install }, { set, jobs }] = await Promise.all([poll("v1/sets"), poll("v1/models"), poll("v1/adaptations"), readSet(askedFor)]);
  // A later refresh has newer answers. On a slow connection this one is still better than none.
  if (number < shownRefresh || askedFor !== setId) return;
  shownRefresh = number;
  if (setId && !set) {
    faults.collect.say("This set has been deleted, with its labels.");
    setId = null;
    history.replaceState(null, "", "?");
  }
  const collections = worthShowing(jobs.filter((job) => job.kind === "collection"));
  const adaptations = jobs.filter((job) => job.kind === "adaptation");
  const adaptation = adaptations.find((job) => !job.finished) ?? adaptations[0];
  const compared = adaptations.find((job) => job.status === "done");
  const progress = (job) => job && [job.id, job.status, job.progress, job.activity, Math.ceil(job.seconds_left / 60)];
  render(areas.sets, [sets.map(({ id }) => id), setId, set?.confirmed], () => setChooser(sets, set));
  render(areas.cameras, Object.keys(models.cameras), () => cameraChooser(Object.keys(models.cameras)));
  render(areas.collecting, collections.map(progress), () => collections.flatMap(collectionState));
  render(areas.labelled, [set?.confirmed, set?.frames], () => confirmedLine(set));
  const isUnlabelled = set?.frames > 0 && !set.confirmed && collections.every((job) => job.finished);
  const adapting = [isUnlabelled, progress(adaptation), install];
  render(areas.unlabelled, adapting, () => withoutLabels(adaptation, install, isUnlabelled));
  render(areas.adapting, adapting, () => (isUnlabelled ? [] : adaptationState(adaptation, install)));
  render(areas.comparison, [compared?.id], () => (compared ? comparison(compared) : [notice("The old and the new model are compared here.")]));
  render(areas.models, models, () => modelCards(models, modelActions));
  adaptButton.disabled = !set || set.confirmed < 2 || Boolean(install) || Boolean(adaptation && !adaptation.finished);
  // While frames are being picked, it is not yet known which to open.
  const isPicking = collections.some((job) => !job.finished) && !set.items.some((frame) => frame.suggested || frame.confirmed);
  labelling.show(set && !isPicking ? set : NO_SET);
}

/** The banner says when the server is away, and the next refresh tries again. */
async function refreshQuietly() {
  try {
    await refresh();
  } catch (error) {
    if (error.status === 404) faults.collect.say("Teaching needs a --state-dir that the server may write to.");
    else if (error.status === undefined) throw error;
  }
}

function step(title, ...content) {
  return el("section", {}, el("h2", {}, title), content);
}

function follow() {
  refreshQuietly().finally(() => setTimeout(follow, POLL_MILLISECONDS));
}

const page = document.getElementById("page");
page.append(
  step(
    "1. Collect",
    areas.sets,
    toolbar(button("Upload images, a zip or a video", () => files.click(), "hc-primary"), files, el("label", {}, "Data set options", options)),
    areas.cameras,
    uploading,
    faults.collect.element,
    areas.collecting,
    areas.unlabelled,
  ),
  step("2. Label", areas.labelled, labelling.element),
  step("3. Adapt", toolbar(adaptButton, el("label", {}, "Time limit in minutes", minutes)), faults.adapt.element, areas.adapting),
  step("4. Compare", areas.comparison),
  step("5. Promote", faults.promote.element, areas.models),
);
labelling.editor.viewer.holdStill(page);
// What has been typed may have mended the fault.
for (const input of [setName, options, period]) input.addEventListener("input", () => faults.collect.clear());
minutes.addEventListener("input", () => faults.adapt.clear());
addEventListener("popstate", () => openSet(addressedSet()));
watchSession();
follow();
