// The list of jobs and one job's report. The server holds the jobs and the address says which is shown, so a reload,
// Back or a restart loses nothing.

import { api, poll } from "./api.js";
import { Fault, el } from "./elements.js";
import { htmlInPageWords } from "./wording.js";

const POLL_MILLISECONDS = 1000;
const TABS = { batch: "Batch", evaluation: "Evaluate" };

const fault = new Fault();
const report = el("div", { id: "job-report" });
const list = el("div", { id: "job-list" });
const shownHtml = new Map();
let latestRequest = 0;
/** Until the addressed job's tab is open, or the user has chosen a tab. */
let mustOpenTab = true;

const addressedJob = () => new URLSearchParams(location.search).get("job");
const tabButtons = () => [...document.querySelectorAll("#tabs [role=tab]")];

function openKind() {
  const title = tabButtons().find((tab) => tab.ariaSelected === "true")?.textContent.trim();
  return Object.keys(TABS).find((kind) => TABS[kind] === title);
}

/** The server escaped this HTML. Setting the same again would reload its pictures and reset its buttons. */
function fill(element, html) {
  if (shownHtml.get(element) === html) return;
  shownHtml.set(element, html);
  element.innerHTML = htmlInPageWords(html);
  for (const time of element.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  }
}

async function refresh() {
  const holder = document.getElementById("jobs");
  if (!holder || !tabButtons().length) return;
  if (!holder.contains(list)) holder.append(fault.element, report, list);
  const job = addressedJob();
  holder.hidden = !openKind();
  if (holder.hidden && !(job && mustOpenTab)) return;
  const number = ++latestRequest;
  const answer = await poll(`demo/jobs?${new URLSearchParams(job ? { job } : { kind: openKind() })}`);
  if (number !== latestRequest) return;
  if (job && mustOpenTab) {
    mustOpenTab = false;
    tabButtons().find((tab) => tab.textContent.trim() === TABS[answer.kind ?? "evaluation"])?.click();
    holder.hidden = false;
  }
  fill(report, answer.report);
  fill(list, answer.list);
  document.getElementById("job-progress")?.replaceChildren(answer.progress);
}

/** The banner says when the server is away, and the next poll tries again. */
const refreshQuietly = () => refresh().catch(() => {});

function setAddress(job) {
  const address = new URL(location);
  if (job) address.searchParams.set("job", job);
  else address.searchParams.delete("job");
  if (job !== addressedJob()) history.pushState(null, "", address);
  mustOpenTab = Boolean(job);
  fault.clear();
}

function goTo(job) {
  setAddress(job);
  return refreshQuietly();
}

export function clearJobFault() {
  fault.clear();
}

/** `text` is JSON with the new job's id, or with why there is none. The user may have left its tab meanwhile. */
export function showSubmitted(text, kind) {
  const answer = JSON.parse(text);
  if (kind !== openKind()) return;
  if (answer.fault) fault.say(answer.fault);
  else goTo(answer.job).then(() => report.scrollIntoView({ block: "nearest" }));
}

async function act({ cancel, again, change, delete: doomed, job }) {
  if (job) return goTo(job);
  const kind = openKind();
  fault.clear();
  if (cancel) await api(`v1/jobs/${cancel}/cancel`, { method: "POST" });
  if (again) {
    const json = change ? JSON.parse(change) : { model: document.getElementById("again-model").value };
    const answer = await api(`demo/jobs/${again}/again`, { method: "POST", json });
    if (kind === openKind()) return goTo(answer.job);
  }
  if (doomed && confirm("Delete this job, with its results? This cannot be undone.")) {
    await api(`v1/jobs/${doomed}`, { method: "DELETE" });
    return goTo(null);
  }
  return refreshQuietly();
}

function onClick(event) {
  const control = event.target.closest("[data-job], [data-cancel], [data-again], [data-delete]");
  if (control && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    act(control.dataset).catch((error) => fault.say(error.message));
  } else if (event.isTrusted && event.target.closest("#tabs [role=tab]")) {
    // The user has left the addressed job, and no answer that is on its way may bring it back.
    latestRequest += 1;
    setAddress(null);
    fill(report, "");
    // The new tab shows its own newest job, once Gradio has opened it.
    setTimeout(refreshQuietly, 50);
  }
}

export function followJobs() {
  document.addEventListener("click", onClick, { capture: true });
  addEventListener("popstate", () => goTo(addressedJob()));
  async function follow() {
    await refreshQuietly();
    setTimeout(follow, POLL_MILLISECONDS);
  }
  follow();
}
