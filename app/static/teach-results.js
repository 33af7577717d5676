// Steps 3 to 5: an adaptation's progress, its comparison, and the models in service.

import { el, howMany, notice } from "./api.js";

const PICTURES_SHOWN = 3;

const one = (number) => number.toFixed(1);

export function button(title, onclick, more = "") {
  return el("button", { class: `hc-button ${more}`, onclick }, title);
}

/** Of a job of any kind. */
export function progressView(job, cancel) {
  const { done, total } = job.progress;
  const minutes = Math.ceil(job.seconds_left / 60);
  const left = job.seconds_left === null ? "" : ` About ${howMany(minutes, "minute is", "minutes are")} left.`;
  const counted = total ? `${done} of ${total} frames` : "Starting";
  const doing = job.status === "queued" && !done ? "Waiting for its turn" : job.activity || counted;
  return [
    el("p", { role: "status" }, `${doing}.${left}`),
    el("div", { class: "hc-toolbar" }, el("progress", total ? { max: total, value: done } : {}), button("Cancel", cancel)),
  ];
}

function verdict({ verdict, before, after, judged }) {
  const errors = `${one(after)} people off, was ${one(before)}`;
  if (verdict === "unclear") return `Too few frames to tell: ${errors}, on ${judged} frames.`;
  return `${verdict === "better" ? "Better" : "Worse"}: ${errors}.`;
}

/** The old and the new model, on frames that trained neither. */
export function comparisonView(job) {
  const result = job.result;
  const differences = result.frames.map((frame, number) => ({ ...frame, number }));
  differences.sort((first, second) => Math.abs(second.after - second.before) - Math.abs(first.after - first.before));
  const figure = (frame, model, title) => {
    const caption = `${title}: ${one(frame[model])} for ${howMany(frame.actual, "person", "people")}`;
    const src = `v1/adaptations/${job.id}/frames/${frame.number}/${model}.jpg`;
    return el("figure", {}, el("img", { src, alt: `${caption}, in ${frame.id}` }), el("figcaption", {}, caption));
  };
  const pairs = differences.slice(0, PICTURES_SHOWN).flatMap((frame) => [figure(frame, "before", "Before"), figure(frame, "after", "After")]);
  const advice = "Check that every head is marked, confirm five or ten more frames from other moments, and adapt again.";
  return [
    el("p", { class: "hc-lead", id: "verdict" }, el("strong", {}, verdict(result))),
    notice(`Each of these ${result.judged} frames was counted by a model that had not learnt from it.`),
    result.verdict !== "better" && notice(result.adapted ? advice : `${result.start} is kept. ${advice}`, "warning"),
    el("h3", {}, "Where they differ most; rings are your labels"),
    el("div", { class: "hc-figures teach-pairs" }, pairs),
  ];
}

/** `actions` has `promote(name, camera)`, `rollBack(camera)` and `remove(name)`. */
export function modelsView(listing, actions) {
  const cameras = Object.entries(listing.cameras);
  const serving = [
    el(
      "p",
      { class: "hc-toolbar", id: "in-service" },
      `The model in service is “${listing.default}”.`,
      listing.previous && button(`Roll back to ${listing.previous}`, () => actions.rollBack(null)),
    ),
    cameras.map(([camera, { model, can_roll_back: canRollBack }]) =>
      el("p", { class: "hc-toolbar" }, `The camera ${camera} uses ${model ?? "the default"}.`, canRollBack && button(`Roll back ${camera}`, () => actions.rollBack(camera))),
    ),
  ];
  const cards = listing.models.toReversed().map(({ name, origin, sha256 }) => {
    const added = origin.added ? `, ${new Date(origin.added).toLocaleString()}` : "";
    const others = cameras.filter(([, { model }]) => model !== name).map(([camera]) => camera);
    return el(
      "li",
      { "data-model": name },
      el("strong", {}, name),
      notice(`${origin.description}${added} (${sha256?.slice(0, 12)}). ${origin.scores ? verdict(origin.scores) : ""}`),
      el(
        "div",
        { class: "hc-toolbar" },
        name !== listing.default && button("Make it the default", () => actions.promote(name, null), "hc-primary"),
        others.map((camera) => button(`Use for ${camera}`, () => actions.promote(name, camera))),
        origin.source !== "start-up" && button("Delete", () => actions.remove(name)),
      ),
    );
  });
  return [...serving.flat(), el("ul", { class: "teach-models" }, cards)];
}
