// Figures and long tables take long to draw. What is on the screen comes first, and crowds of marks become one picture.

(() => {
  const { createElement: h, useState, useLayoutEffect, useMemo, useRef } = React;
  const CROWD = 20_000; // characters of paths
  const waiting = [];

  // One at a time, and each only when the browser has nothing else to do, so that the page answers meanwhile.
  function next() {
    const idle = window.requestIdleCallback ?? ((act) => act());
    setTimeout(() => idle(() => (waiting.shift()(), waiting.length && next()), { timeout: 500 }), 50);
  }

  // Holds the place of its child, which comes at once if it would be seen.
  function Soon({ style, children }) {
    const box = useRef();
    const [due, setDue] = useState(false);
    useLayoutEffect(() => {
      if (box.current.getBoundingClientRect().top < innerHeight || location.hash) setDue(true);
      else if (waiting.push(() => setDue(true)) === 1) next();
    }, []);
    return h("div", { ref: box, style }, due && children);
  }

  // Plotly converts every corner of a shape in script, whereas the browser scales a picture by itself.
  // A download takes the shapes back from `meta.exact`.
  function quickened({ data, layout }) {
    const { shapes = [], images = [] } = layout;
    const marks = shapes.filter(({ name }) => name === "hue");
    if (marks.reduce((sum, { path }) => sum + path.length, 0) < CROWD) return { data, layout };
    const [[left, right], [bottom, top]] = [layout.xaxis.range, layout.yaxis.range];
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="${left} ${-top} ${right - left} ${top - bottom}" preserveAspectRatio="none">
      <g transform="scale(1,-1)">${marks.map(({ path, fillcolor }) => `<path fill="${fillcolor}" d="${path}"/>`).join("")}</g></svg>`;
    const place = { xref: "x", yref: "y", x: left, y: top, sizex: right - left, sizey: top - bottom, sizing: "stretch" };
    const picture = { source: `data:image/svg+xml;base64,${btoa(svg)}`, ...place };
    const meta = { ...layout.meta, exact: { shapes, images } };
    return { data, layout: { ...layout, meta, shapes: shapes.filter(({ name }) => name !== "hue"), images: [picture, ...images] } };
  }

  const [whole, setProps] = [{ height: "100%" }, () => {}];
  const Graph = (props) => h(dash_core_components.Graph, { ...props, responsive: true, setProps });

  function Figure({ figure, config, height }) {
    const quick = useMemo(() => quickened(figure), [figure]);
    return h(Soon, { style: { height } }, h(window.widgetKinds.Graph, { figure: quick, config, style: whole }));
  }

  const DataGrid = ({ height, ...props }) => h(Soon, { style: { height } }, h(dash_ag_grid.AgGrid, { ...props, style: whole, setProps }));

  Object.assign((window.widgetKinds ??= {}), { Graph, Figure, DataGrid });
})();
