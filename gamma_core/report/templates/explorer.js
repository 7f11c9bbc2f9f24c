// Heat maps whose cells show their curves. The data is described in report/explorer.py.
// Text reaches the page only through append() and attributes, never as markup.
"use strict";

const RAMP = [[253, 231, 37], [94, 201, 98], [33, 145, 140], [59, 82, 139], [68, 1, 84]];
const SVG_TAGS = new Set(["svg", "line", "path", "text"]);

function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const known = (value) => value !== null;

function short(value) {
  if (value === null) return "none";
  const rounded = Number(value.toPrecision(3));
  const size = Math.abs(rounded);
  return size >= 1e5 || (size > 0 && size < 1e-3) ? rounded.toExponential() : String(rounded);
}

function shade(share) {
  const position = share * (RAMP.length - 1);
  const below = Math.min(Math.floor(position), RAMP.length - 2);
  const mix = (low, i) => Math.round(low + (RAMP[below + 1][i] - low) * (position - below));
  return `rgb(${RAMP[below].map(mix)})`;
}

// Round values, three to five of them, that cover low to high.
function ticks(low, high) {
  const rough = (high - low || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, i) => (first + i) * step);
}

function chart(curve, cell, failed) {
  const caption = make("figcaption", {}, curve.title);
  if (!curve.y[cell]) {
    const reason = failed ? "None: the cell failed." : curve.absent;
    return make("figure", { class: "chart" }, caption, make("p", { class: "note" }, reason));
  }
  const lines = [["reference", curve.reference], ["current", curve.y[cell]]].filter(([, y]) => y);
  const [left, right, top, bottom] = [42, 216, 8, 128];
  const [first, last] = [curve.x[0], curve.x.at(-1)];
  const levels = ticks(0, Math.max(...lines.flatMap(([, y]) => y.filter(known))));
  const across = (x) => left + ((right - left) * (x - first)) / (last - first || 1);
  const up = (y) => bottom - ((bottom - top) * y) / levels.at(-1);
  const label = (x, y, anchor, text) => make("text", { x, y, "text-anchor": anchor }, text);

  const svg = make("svg", { viewBox: "0 0 228 164", role: "img", "aria-label": curve.title });
  for (const y of levels) {
    svg.append(make("line", { x1: left, x2: right, y1: up(y), y2: up(y) }));
    svg.append(label(left - 5, up(y) + 4, "end", short(y)));
  }
  for (const x of ticks(first, last).filter((x) => x >= first && x <= last && Number.isInteger(x))) {
    svg.append(label(across(x), bottom + 15, "middle", short(x)));
  }
  svg.append(label((left + right) / 2, bottom + 31, "middle", curve.axis));
  for (const [kind, values] of lines) {
    const points = values.flatMap((y, i) => (known(y) ? [`${across(curve.x[i])},${up(y)}`] : []));
    svg.append(make("path", { class: kind, d: `M${points[0]}L${points.join("L")}` }));
  }
  return make("figure", { class: "chart" }, caption, svg);
}

function heatMap(data, title, buttons) {
  const { rows, columns } = data;
  const lines = rows.labels.map((label, row) => {
    const cells = buttons.slice(row * columns.labels.length, (row + 1) * columns.labels.length);
    return make("tr", {}, make("th", {}, label), ...cells.map((cell) => make("td", {}, cell)));
  });
  const foot = make("tfoot", {},
    make("tr", {}, make("th"), ...columns.labels.map((label) => make("th", {}, label))),
    make("tr", {}, make("th"), make("th", { colspan: columns.labels.length }, columns.name)));
  return make("table", { class: "map" }, make("caption", {}, title),
    make("thead", {}, make("tr", {}, make("th", {}, rows.name))),
    make("tbody", {}, ...lines.reverse()), foot);
}

function explore(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const width = data.columns.labels.length;
  const perMap = width * data.rows.labels.length;
  const menu = make("select", {}, ...data.measures.map(({ title }) => make("option", {}, title)));
  const key = make("span");
  const picked = make("p", { class: "picked", "aria-live": "polite" });
  const charts = make("div", { class: "charts" });
  const buttons = data.names.map((_, cell) =>
    make("button", { class: "cell", tabindex: -1 }, cell === data.chosen ? "★" : ""));
  const measure = () => data.measures[menu.selectedIndex];
  let current = data.chosen ?? 0;

  function pick(cell) {
    buttons[current].removeAttribute("aria-pressed");
    buttons[current].tabIndex = -1;
    current = cell;
    buttons[cell].setAttribute("aria-pressed", "true");
    buttons[cell].tabIndex = 0;
    const { title, values } = measure();
    picked.replaceChildren(make("b", {}, data.names[cell]), ` ${title}: ${short(values[cell])}. `,
      data.failures[cell] ? `Failed: ${data.failures[cell]}` : "");
    charts.replaceChildren(...data.curves.map((curve) => chart(curve, cell, data.failures[cell])));
  }

  function paint() {
    const { values, higher_is_better: flip } = measure();
    const [low, high] = [Math.min(...values.filter(known)), Math.max(...values.filter(known))];
    // On a linear scale, the cells without memory would leave all others in one colour.
    const warp = low > 0 && high > 2 * low ? Math.log : (value) => value;
    buttons.forEach((button, cell) => {
      const rise = (warp(values[cell]) - warp(low)) / (warp(high) - warp(low) || 1);
      const share = flip ? 1 - rise : rise;
      button.style.background = known(values[cell]) ? shade(share) : "";
      button.style.color = share > 0.45 ? "white" : "black";
      button.title = button.ariaLabel = `${data.names[cell]}: ${short(values[cell])}`;
    });
    const ramp = make("span", { class: "ramp" });
    ramp.style.background = `linear-gradient(to right, ${RAMP.map((rgb) => `rgb(${rgb})`)})`;
    key.replaceChildren(short(flip ? high : low), ramp, short(flip ? low : high));
    pick(current);
  }

  buttons.forEach((button, cell) => {
    button.onclick = () => pick(cell);
    button.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: width, ArrowDown: -width }[event.key];
      if (!buttons[cell + step]) return;
      event.preventDefault();
      pick(cell + step);
      buttons[current].focus();
    };
  });
  menu.onchange = paint;
  const maps = data.maps.map((title, i) => heatMap(data, title, buttons.slice(i * perMap, (i + 1) * perMap)));
  root.append(make("div", { class: "controls" }, make("label", {}, "Colour by ", menu), key),
    make("div", { class: "maps" }, ...maps), picked, charts);
  paint();
}

document.querySelectorAll(".explorer").forEach(explore);
