// Ties heat maps to the curves of two settings: the picked one, and one kept to compare it with.
// The data is described in report/sections/settings.py. Returns the function that draws it.
function explorer(root, data) {
  const PENS = [{ color: "#d55e00", width: 2.5 }, { color: "#1a1a1a", width: 1.5, dash: "dash" }];
  const { rows, columns } = data;
  const [menu, strip] = [root.querySelector("select"), root.querySelector(".maps")];
  const maps = [...strip.querySelectorAll(".plot")];
  const locate = (setting) => [Math.floor(setting / columns / rows), Math.floor(setting / columns) % rows, setting % columns];
  const settingAt = (map, row, column) => (map * rows + row) * columns + column;
  const measure = () => data.measures[menu.selectedIndex];
  let [picked, kept] = [data.chosen ?? 0, data.reference];

  function onMap(map, setting, make) {
    const [home, y, x] = locate(setting);
    return setting !== null && home === map ? [make(x, y)] : [];
  }

  const outlines = (map) => [kept, picked].flatMap((setting, i) => onMap(map, setting, (x, y) => (
    { type: "rect", x0: x - 0.5, x1: x + 0.5, y0: y - 0.5, y1: y + 0.5, line: i ? { color: "#ff5a1f", width: 3 } : { color: "white", width: 2, dash: "dot" } })));

  async function drawMaps() {
    const { values, log, higher_is_better: flip } = measure();
    const known = values.filter((value) => value !== null);
    const [low, high] = [Math.min(...known), Math.max(...known)];
    const warp = (value) => (log && value !== null ? Math.log(value) : value);
    const [first, , last] = root.querySelector(".key").children;
    [first.textContent, last.textContent] = flip ? [high, low] : [low, high];
    for (const [map, plot] of maps.entries()) {
      const grid = (of) => Array.from({ length: rows }, (_, row) => Array.from({ length: columns }, (_, column) => of(settingAt(map, row, column))));
      const shades = { z: grid((setting) => warp(values[setting])), zmin: warp(low), zmax: warp(high), reversescale: !flip };
      const text = grid((setting) => String(values[setting] ?? "none"));
      const annotations = onMap(map, data.chosen, (x, y) => ({ x, y, text: "★", font: { size: 14, color: "#c2185b" } }));
      const layout = { ...data.map.layout, annotations, shapes: outlines(map), dragmode: false, plot_bgcolor: "#8883" };
      await draw(plot, { data: [{ ...data.map.data[0], ...shades, text }], layout }, []);
      plot.removeAllListeners("plotly_click");
      plot.on("plotly_click", ({ points: [{ x, y }] }) => {
        strip.focus({ preventScroll: true });
        choose(settingAt(map, y, x), kept);
      });
    }
  }

  async function drawCurves() {
    const settings = [picked, kept];
    root.querySelectorAll(".picked, .kept").forEach((line, i) => {
      line.hidden = settings[i] === null;
      const failure = data.failures[settings[i]];
      line.querySelector("b").textContent = data.names[settings[i]];
      line.querySelector("span").textContent = failure ? `Failed: ${failure}` : `${measure().title}: ${measure().values[settings[i]] ?? "none"}`;
    });
    for (const [number, plot] of root.querySelectorAll(".curves .plot").entries()) {
      const { view, x, y } = data.curves[number];
      const lines = settings.map((setting, i) => ({ x, y: y[setting] ?? [], line: PENS[i], mode: x.length > 1 ? "lines" : "markers", hoverinfo: "x+y" }));
      const annotations = y[picked] ? [] : [{ text: "None for this setting", xref: "paper", yref: "paper", x: 0.5, y: 0.5 }];
      await draw(plot, { data: lines, layout: { ...view.layout, annotations } }, []);
    }
  }

  function choose(nowPicked, nowKept) {
    const touched = new Set([picked, kept, nowPicked, nowKept].map((setting) => locate(setting)[0]));
    [picked, kept] = [nowPicked, nowKept];
    for (const map of touched) Plotly.relayout(maps[map], { shapes: outlines(map) });
    drawCurves();
  }

  function scrollToPicked() {
    strip.scrollLeft = maps[locate(picked)[0]].parentNode.offsetLeft - maps[0].parentNode.offsetLeft;
  }

  strip.onkeydown = (event) => {
    const step = { ArrowLeft: [0, 0, -1], ArrowRight: [0, 0, 1], ArrowDown: [0, -1, 0], ArrowUp: [0, 1, 0], PageUp: [-1, 0, 0], PageDown: [1, 0, 0] }[event.key];
    if (!step) return;
    event.preventDefault();
    const sizes = [maps.length, rows, columns];
    choose(settingAt(...locate(picked).map((at, i) => Math.min(Math.max(at + step[i], 0), sizes[i] - 1))), kept);
    scrollToPicked();
  };
  root.querySelector(".picked button").onclick = () => choose(picked, picked);
  scrollToPicked();
  return (menu.onchange = () => drawMaps().then(drawCurves));
}
