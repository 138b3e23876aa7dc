// Keeps a page current: the trace by server-sent events, and the rest by fetching the page again.
const POLL_MILLISECONDS = 10_000;
const REFRESH_MILLISECONDS = 1000;
const RETRY_MILLISECONDS = 15_000;
const trace = document.querySelector("#trace");
const regions = (page) => page.querySelectorAll("[data-region]");
const received = new Map([...regions(document)].map((region) => [region.dataset.region, region.textContent]));
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function fetchPage(address) {
  try {
    const response = await fetch(address, { redirect: "manual" });
    return response.ok ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
  } catch {
    return null; // the server is away, and what is on show stays
  }
}

// A decision is never swapped for another under the reader's hand.
function retire(form) {
  if (form.querySelector("[role=alert]")) return;
  for (const button of form.querySelectorAll("button")) button.disabled = true;
  const notice = Object.assign(document.createElement("p"), { className: "notice warning", role: "alert" });
  const link = Object.assign(document.createElement("a"), { href: location.pathname, textContent: "See what is now." });
  notice.append("This is no longer waiting for a decision. ", link);
  form.prepend(notice);
}

function swap(old, fresh) {
  const decision = old.querySelector("[data-digest]");
  if (decision) {
    if (fresh.querySelector("[data-digest]")?.dataset.digest !== decision.dataset.digest) retire(decision);
    return;
  }
  if (received.get(old.dataset.region) === fresh.textContent) return;
  received.set(old.dataset.region, fresh.textContent);
  const focused = old.contains(document.activeElement) && document.activeElement.getAttribute("href");
  for (const opened of old.querySelectorAll("details[open][id]")) {
    const twin = fresh.querySelector(`#${opened.id}`);
    if (opened.querySelector(".transcript")) twin?.replaceWith(opened);
    else twin?.setAttribute("open", "");
  }
  old.replaceWith(fresh);
  if (focused) fresh.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

let wanted = false;
let refreshing = false;
async function refresh() {
  wanted = true;
  if (refreshing) return;
  refreshing = true;
  while (wanted) {
    wanted = false;
    const page = await fetchPage(location.href);
    for (const fresh of page ? regions(page) : []) {
      const old = document.querySelector(`[data-region="${fresh.dataset.region}"]`);
      if (old) swap(old, fresh);
    }
    await pause(REFRESH_MILLISECONDS);
  }
  refreshing = false;
}

function show({ keep, rows, version, ended }) {
  const template = Object.assign(document.createElement("template"), { innerHTML: rows }); // the server escaped it
  const fresh = [...template.content.children];
  // A replay mostly repeats the page, and a screen reader should not hear that again.
  while (fresh.length && trace.children[keep]?.isEqualNode(fresh[0])) fresh.shift(), keep++;
  while (trace.children.length > keep) trace.lastElementChild.remove();
  trace.append(...fresh);
  if (version !== trace.dataset.version) refresh();
  trace.dataset.version = version;
  if (ended) {
    delete trace.dataset.stream;
    follow();
  }
}

// Only while the tab is in view: a browser has just six connections for each site.
let stream;
function follow() {
  const badge = document.querySelector("#live");
  stream?.close();
  badge.hidden = true;
  if (document.hidden || !trace.dataset.stream) return;
  const own = (stream = new EventSource(trace.dataset.stream));
  own.onopen = () => (badge.hidden = false);
  own.onmessage = (event) => show(JSON.parse(event.data));
  own.onerror = () => {
    badge.hidden = true;
    if (own.readyState === EventSource.CLOSED) setTimeout(() => stream === own && follow(), RETRY_MILLISECONDS);
  };
}

async function loadTranscript({ target }) {
  if (!target.open || !target.hasAttribute("data-load")) return;
  target.removeAttribute("data-load");
  const text = (await fetchPage(target.querySelector("p a").href))?.querySelector("#transcript");
  if (!text) return target.setAttribute("data-load", "");
  text.removeAttribute("id");
  text.classList.add("transcript", "tall");
  target.querySelector("summary").after(text);
}

document.addEventListener("toggle", loadTranscript, true);
if (trace) {
  follow();
  document.addEventListener("visibilitychange", follow);
}
if (document.querySelector("[data-poll]")) setInterval(() => document.hidden || refresh(), POLL_MILLISECONDS);
