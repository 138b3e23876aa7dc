// Runs before the first paint, so that a chosen theme never flashes the other.
document.documentElement.classList.add("has-script");
try {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
} catch {
  // Storage is switched off, so the system's theme holds.
}
