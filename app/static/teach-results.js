// Steps 3 to 5: an adaptation's progress, its comparison, and the models in service.

import { button, el, notice, toolbar } from "./elements.js";
import { howMany, inPageWords, people } from "./wording.js";

const PICTURES_SHOWN = 3;

const one = (number) => number.toFixed(1);

/** Of a job of any kind. */
export function jobProgress(job, cancel) {
  const { done, total } = job.progress;
  const minutes = Math.ceil(job.seconds_left / 60);
  const left = job.seconds_left === null ? "" : ` About ${howMany(minutes, "minute is", "minutes are")} left.`;
  const counted = total ? `${done} of ${howMany(total, "frame")}` : "Starting";
  const doing = job.status === "queued" && !done ? "Waiting for its turn" : job.activity || counted;
  return [
    el("p", { role: "status" }, `${job.name}: ${doing}.${left}`),
    toolbar(el("progress", total ? { max: total, value: done } : {}), button("Cancel", cancel)),
  ];
}

function sentences(message) {
  return inPageWords(message).split(/(?<=\.) (?=[A-Z])/);
}

/** An adapted model's, in brief. One from release 0.1 has only the figures. */
function scores({ message, before, after, short_of_time: wasShort }) {
  const headline = message ? sentences(message)[0] : `${one(after)} people off, was ${one(before)}.`;
  return wasShort ? `${headline} The time limit was too short.` : headline;
}

/** The old and the new model. What the figures mean, and how far they hold, is the adaptation's to say. */
export function comparison(job) {
  const result = job.result;
  const differences = result.frames.map((frame, number) => ({ ...frame, number }));
  differences.sort((first, second) => Math.abs(second.after - second.before) - Math.abs(first.after - first.before));
  const figure = (frame, model, title) => {
    const caption = `${title}: ${one(frame[model])} for ${people(frame.actual)}`;
    const src = `v1/adaptations/${job.id}/frames/${frame.number}/${model}.jpg`;
    return el("figure", {}, el("img", { src, alt: `${caption}, in ${frame.id}` }), el("figcaption", {}, caption));
  };
  const pairs = differences.slice(0, PICTURES_SHOWN).flatMap((frame) => [figure(frame, "before", "Before"), figure(frame, "after", "After")]);
  const [headline, ...details] = sentences(result.message);
  const outcome = result.adapted ? `made “${result.model}”` : "made no better model";
  const isDoubtful = result.verdict !== "better" || result.short_of_time;
  return [
    el("p", { class: "hc-lead", id: "verdict" }, el("strong", {}, headline)),
    details.length > 0 && notice(details.join(" "), isDoubtful ? "warning" : "note"),
    notice(`The adaptation of ${new Date(job.created).toLocaleString()} started from “${result.starting_model ?? result.start}”, and ${outcome}.`),
    pairs.length > 0 && el("h3", {}, "Where the starting model and the trials differ most; rings are your labels"),
    el("div", { class: "hc-figures teach-pairs" }, pairs),
  ];
}

/** `actions` has `promote(name, camera)`, `rollBack(camera)` and `remove(name)`. */
export function modelCards(listing, actions) {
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
  const cards = listing.models.toReversed().map(({ name, origin, sha256, has_file: hasFile }) => {
    const added = origin.added ? `, ${new Date(origin.added).toLocaleString()}` : "";
    const others = cameras.filter(([, { model }]) => model !== name).map(([camera]) => camera);
    return el(
      "li",
      { "data-model": name },
      el("strong", {}, name),
      notice(`${origin.description}${added} (${sha256?.slice(0, 12)}). ${origin.scores ? scores(origin.scores) : ""}`),
      toolbar(
        name !== listing.default && button("Make it the default", () => actions.promote(name, null), "hc-primary"),
        others.map((camera) => button(`Use for ${camera}`, () => actions.promote(name, camera))),
        hasFile && el("a", { class: "hc-button", href: `v1/models/${encodeURIComponent(name)}/file`, download: true }, "Download"),
        origin.source !== "start-up" && button("Delete", () => actions.remove(name)),
      ),
    );
  });
  return [...serving.flat(), el("ul", { class: "teach-models" }, cards)];
}
