// Keyboard shortcuts and small conveniences. No shortcut changes anything on the server.
const one = (selector) => document.querySelector(selector);
const CHORD_MILLISECONDS = 1500;
let chordBegan = -Infinity;
let usingKeys = false;

function move(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  const at = items.indexOf(document.activeElement);
  items[Math.max(0, Math.min(items.length - 1, at + by))]?.focus();
}

const SHORTCUTS = {
  j: () => move(1),
  k: () => move(-1),
  g: () => (chordBegan = performance.now()),
  "/": () => one(".filters :is(select, input)")?.focus(),
  "?": () => one("#keys")?.showModal(),
};

addEventListener("pointerdown", () => (usingKeys = false));
addEventListener("keydown", (event) => {
  usingKeys = true;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const inChord = performance.now() - chordBegan < CHORD_MILLISECONDS;
  chordBegan = -Infinity;
  if (inChord) {
    one(`[data-key="${CSS.escape(event.key)}"]`)?.click();
  } else if (Object.hasOwn(SHORTCUTS, event.key)) {
    event.preventDefault();
    SHORTCUTS[event.key]();
  }
});

// Arrow keys change a closed list's value at each press, so the keyboard submits with the button.
one(".filters")?.addEventListener("change", (event) => {
  if (!usingKeys && event.target.matches("select")) event.target.form.requestSubmit();
});
one("#show-keys")?.addEventListener("click", SHORTCUTS["?"]);
one("#back")?.addEventListener("click", () => history.back());
one("#theme")?.addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const { dataset } = document.documentElement;
  const wanted = (dataset.theme || system) === "dark" ? "light" : "dark";
  dataset.theme = wanted === system ? "" : wanted;
  localStorage.setItem("theme", dataset.theme);
});
const current = one(".side [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3;
