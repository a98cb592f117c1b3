// What figures do under the pointer: a neuron's feature on hover, its page on click, a lasso, and export.

const LASSO_POINTS = 20;

const wired = new WeakSet();
const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
document.body.append(tip);

function showTip({ points: [{ customdata }], event }) {
  if (!customdata?.[1]) return;
  const [, src, caption] = customdata;
  tip.replaceChildren(Object.assign(new Image(), { src, alt: "" }), caption);
  tip.hidden = false;
  tip.style.left = `${Math.min(event.clientX + 16, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

// Drops the corner that adds the least area until few enough are left for a short address.
function simplified({ x, y }) {
  const points = x.map((value, i) => [value, y[i]]);
  const area = (_, i) => {
    const [a, b, c] = [points.at(i - 1), points[i], points[(i + 1) % points.length]];
    return Math.abs((b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]));
  };
  while (points.length > LASSO_POINTS) {
    const areas = points.map(area);
    points.splice(areas.indexOf(Math.min(...areas)), 1);
  }
  return points.map((point) => point.map(Math.round).join(",")).join("_");
}

function onLasso(plot, selection) {
  if (!(selection?.lassoPoints?.x.length > 2)) return;
  explorer.change({ lasso: `${plot.layout.meta.lasso}_${simplified(selection.lassoPoints)}` });
}

addEventListener("pointerover", ({ target }) => {
  const plot = target.closest?.(".js-plotly-plot");
  if (!plot) tip.hidden = true;
  else if (plot.on && !wired.has(plot.on)) wire(plot);
});

function wire(plot) {
  wired.add(plot.on);
  plot.on("plotly_hover", showTip);
  plot.on("plotly_unhover", () => (tip.hidden = true));
  plot.on("plotly_selected", (selection) => onLasso(plot, selection));
  plot.on("plotly_click", ({ points: [{ customdata }] }) => {
    tip.hidden = true;
    if (customdata) explorer.go(customdata[0]);
  });
}

// A file is drawn on white, whatever the theme, with its thumbnails inside it.
async function download(button, format) {
  const figure = button.closest("figure");
  const plot = figure.querySelector(".js-plotly-plot");
  const embedded = async (image) => {
    const blob = await (await fetch(image.source)).blob();
    const reader = new FileReader();
    await new Promise((done) => Object.assign(reader, { onload: done }).readAsDataURL(blob));
    return { ...image, source: reader.result };
  };
  const images = await Promise.all((plot.layout.images ?? []).map(embedded));
  const query = new URLSearchParams(location.search);
  const filename = [...["atlas", "layer", "n"].map((name) => query.get(name)), figure.dataset.name].filter(Boolean).join("-");
  const size = { width: plot.offsetWidth, height: plot.offsetHeight, scale: format === "png" ? 3 : 1 };
  const layout = { ...plot.layout, images, paper_bgcolor: "white" };
  await Plotly.downloadImage({ data: plot.data, layout }, { format, filename, ...size });
}

addEventListener("click", ({ target }) => {
  if (target.dataset?.format) download(target, target.dataset.format);
});
