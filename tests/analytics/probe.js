// Measures the pages in the frames, and leaves the findings as JSON in <pre>.
const box = (node) => node.getBoundingClientRect();
const overlap = (a, b) =>
  Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
  Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;

function measureTree(svg) {
  const texts = [...svg.querySelectorAll("text")].map(box);
  const forms = [...svg.querySelectorAll(".form")];
  const first = box(forms[0]), view = box(svg.parentNode), edge = box(svg);
  return {
    forms: forms.map((form) => form.textContent),
    lefts: forms.map((form) => box(form).left),
    overlaps: texts.filter((a, i) => texts.slice(i + 1).some((b) => overlap(a, b))).length,
    cutOff: texts.filter((a) => a.left < edge.left || a.right > edge.right || a.top < edge.top).length,
    startsInView: first.left >= view.left && first.right <= view.right,
    colours: new Set([...svg.querySelectorAll("[stroke]")].map((p) => p.getAttribute("stroke"))).size,
  };
}

function measurePage(frame) {
  const page = frame.contentDocument;
  return {
    title: page.title,
    text: page.body.textContent,
    foreign: page.querySelectorAll("script, img, b, link, [src], [href], [onerror]").length,
    tooWide: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    marks: [...page.querySelectorAll("mark")].map((mark) => mark.textContent),
    tiles: Object.fromEntries([...page.querySelectorAll("dd")].map((d) => [d.id, d.textContent])),
    bars: [...page.querySelectorAll("li i")].filter((i) => box(i).width * box(i).height).length,
    trees: [...page.querySelectorAll("svg:has(.form)")].map(measureTree),
  };
}

addEventListener("load", () => {
  const frames = [...document.querySelectorAll("iframe")];
  const findings = Object.fromEntries(frames.map((frame) => [frame.name, measurePage(frame)]));
  document.querySelector("pre").textContent = JSON.stringify(findings);
});
