// Every page works without this. It opens trees in place, and adds keys.

const opened = new WeakMap();

async function toggleTree(link) {
  const earlier = opened.get(link);
  link.setAttribute("aria-expanded", !earlier);
  if (earlier) {
    opened.delete(link);
    return earlier.remove();
  }
  const box = Object.assign(document.createElement("div"), { className: "opened" });
  box.textContent = "Drawing the tree…";
  opened.set(link, box);
  (link.closest(".sentence") ?? link).after(box);
  try {
    const page = new DOMParser().parseFromString(await (await fetch(link.href)).text(), "text/html");
    box.replaceChildren(page.querySelector(".tree, .problem") ?? page.body.textContent);
  } catch {
    box.textContent = "The server did not answer.";
  }
  const [scroll, marked] = [box.querySelector(".scroll"), box.querySelector(".word rect")];
  if (marked) {
    const [outer, inner] = [scroll, marked].map((each) => each.getBoundingClientRect());
    scroll.scrollLeft += inner.left - outer.left - outer.width / 2;
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-tree]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    toggleTree(link);
  }
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target.matches("input, select, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  const query = document.getElementById("query");
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (key === "/" && query) {
    query.focus();
    query.select();
  } else if (key === "Escape") {
    const link = target.closest(".opened")?.previousElementSibling;
    (link?.querySelector("[data-tree]") ?? link)?.focus();
    document.querySelectorAll("[data-tree][aria-expanded=true]").forEach(toggleTree);
  } else if (step && target.matches("[data-tree]")) {
    const lines = [...document.querySelectorAll("[data-tree]")];
    lines[lines.indexOf(target) + step]?.focus();
  } else {
    return;
  }
  event.preventDefault();
});

// A choice made with a pointer applies at once. Arrow keys pass through choices, so theirs do not.
let pointing = false;
for (const kind of ["pointerdown", "keydown"]) {
  document.addEventListener(kind, () => (pointing = kind === "pointerdown"));
}
document.addEventListener("change", ({ target }) => {
  if (pointing && target.matches("select")) target.form.requestSubmit();
});

// Empty fields would only lengthen the URL.
document.addEventListener("formdata", ({ formData }) => {
  for (const name of new Set(formData.keys())) {
    if (!formData.getAll(name).some(Boolean)) formData.delete(name);
  }
});

function nameLanguages() {
  const names = new Intl.DisplayNames("en", { type: "language" });
  for (const code of document.querySelectorAll("[data-language]")) {
    try {
      code.textContent = code.dataset.language === "und" ? "Undetermined" : names.of(code.dataset.language);
    } catch {
      // A kept field may hold any text.
    }
  }
}
if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", nameLanguages);
else nameLanguages();
