// What figures do under the pointer: a neuron's feature on hover, its page on click, a lasso, and export.

(() => {
  const LASSO_POINTS = 20;
  const SMALLEST_LASSO = 200; // px²: anything less is a slip of the hand

  const cross = (a, b, c) => (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);

  // Drops the corner that adds the least area until few enough are left for a short address.
  function simplified(points) {
    while (points.length > LASSO_POINTS) {
      const areas = points.map((point, i) => Math.abs(cross(points.at(i - 1), point, points[(i + 1) % points.length])));
      points.splice(areas.indexOf(Math.min(...areas)), 1);
    }
    return points;
  }

  // Plotly's own lasso keeps a selection apart from the address, starts only inside the axes, and takes every swipe.
  function lasso(figure, plot, start) {
    const corner = () => plot.getBoundingClientRect();
    const at = ({ clientX, clientY }) => [clientX - corner().x, clientY - corner().y];
    const [points, kind] = [[at(start)], plot.layout.meta.lasso];
    const trail = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    const listening = new AbortController();
    const on = (type, act) => addEventListener(type, act, { signal: listening.signal, capture: true });
    const stop = () => (listening.abort(), trail.remove());
    trail.classList.add("lasso");
    figure.append(trail);
    on("pointermove", (event) => {
      points.push(at(event));
      trail.innerHTML = `<polygon points="${points.join(" ")}"/>`;
    });
    on("pointercancel", stop);
    on("popstate", stop);
    on("pointerup", () => {
      stop();
      if (plot.layout?.meta?.lasso !== kind) return; // another page has come meanwhile
      const { xaxis, yaxis } = plot._fullLayout;
      if (points.slice(1).reduce((sum, point, i) => sum + Math.abs(cross(points[0], points[i], point)) / 2, 0) < SMALLEST_LASSO) return;
      const corners = simplified(points).map(([x, y]) => [xaxis.p2d(x - xaxis._offset), yaxis.p2d(y - yaxis._offset)].map(Math.round));
      const others = explorer.queryOf(location.search).getAll("lasso").filter((text) => !text.startsWith(`${kind}_`));
      figure.closest(".card").classList.remove("drawing");
      lassoedAt = performance.now();
      explorer.change({ lasso: [...others, [kind, ...corners].join("_")] });
    });
  }

  let lassoedAt = -Infinity;

  // A finger scrolls the page, unless its owner has asked to draw.
  explorer.actions.lasso = (button) => button.closest(".card").classList.toggle("drawing");

  addEventListener("pointerdown", (event) => {
    const figure = event.target.closest("figure");
    const plot = figure?.querySelector(".js-plotly-plot");
    const wanted = event.pointerType === "touch" ? figure?.closest(".drawing") : event.button === 0;
    if (plot?.layout?.meta?.lasso && wanted && !event.target.closest("button")) lasso(figure, plot, event);
  }, true);

  const wired = new WeakSet();

  function wire({ target }) {
    const plot = target.closest?.(".js-plotly-plot");
    if (!plot?.on || wired.has(plot.on)) return;
    wired.add(plot.on);
    plot.on("plotly_hover", ({ points: [{ customdata }], event }) => {
      if (!customdata?.[1] || event.buttons) return;
      explorer.showTip(event.clientX + 16, event.clientY + 16, Object.assign(new Image(), { src: customdata[1], alt: "" }), customdata[2]);
    });
    plot.on("plotly_unhover", explorer.hideTip);
    plot.on("plotly_clickannotation", ({ annotation }) => explorer.follow(annotation.name));
    plot.on("plotly_click", ({ points: [{ customdata }] }) => {
      explorer.hideTip();
      if (customdata && performance.now() - lassoedAt > 300) explorer.follow(customdata[0]);
    });
  }

  addEventListener("pointerover", wire);
  addEventListener("pointermove", wire);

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
    const exact = { ...plot.layout, ...plot.layout.meta?.exact };
    const images = await Promise.all((exact.images ?? []).map(embedded));
    const query = new URLSearchParams(location.search);
    const filename = [...["atlas", "layer", "n", "image"].map((name) => query.get(name)), figure.dataset.name].filter(Boolean).join("-");
    const size = { width: plot.offsetWidth, height: plot.offsetHeight, scale: format === "png" ? 3 : 1 };
    const layout = { ...exact, images, paper_bgcolor: "white" };
    await Plotly.downloadImage({ data: plot.data, layout }, { format, filename, ...size });
  }

  addEventListener("click", ({ target }) => {
    if (target.dataset?.format) download(target, target.dataset.format);
  });
})();
