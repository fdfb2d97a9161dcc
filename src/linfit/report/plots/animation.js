// Plays the moments of runs that linfit has recorded. Users' text reaches the page only through textContent.
"use strict";

const FRAME_MILLISECONDS = 140;
const byId = (id) => document.getElementById(id);
const stages = JSON.parse(byId("stages").textContent);
const chosen = new Map(); // each slider's value, by its option
const hidden = new Set(stages.flatMap((stage) => stage.runs.filter((run) => run.minor).map((run) => run.name)));
let stage, runs, timeline, timer;
let now = Infinity; // at the end, so that moving a slider shows whole runs

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const suits = (owner) => Object.entries(owner.setting).every(([key, value]) => chosen.get(key) === value);
const figure = (value, digits) => (value === null ? "overflow" : String(Number(value.toPrecision(digits))));
const placeOf = (run) => run.at.findLastIndex((at) => at <= now);

function addSliders() {
  const options = new Map();
  for (const owner of [...stages, ...stages.flatMap((each) => each.runs)]) {
    for (const [key, value] of Object.entries(owner.setting)) {
      options.set(key, (options.get(key) ?? new Set()).add(value));
    }
  }
  for (const [key, found] of options) {
    const values = [...found];
    if (values.every((value) => !Number.isNaN(Number(value)))) values.sort((a, b) => a - b);
    const label = element("label", byId("controls"), { className: "control", textContent: key });
    const slider = element("input", label, { type: "range", name: key, max: values.length - 1, value: 0 });
    const output = element("output", label);
    slider.setAttribute("aria-label", key);
    const take = () => {
      chosen.set(key, (output.textContent = values[slider.value]));
      slider.setAttribute("aria-valuetext", values[slider.value]);
    };
    take();
    slider.addEventListener("input", () => {
      take();
      choose();
    });
  }
}

function choose() {
  const found = stages.find(suits) ?? stage ?? stages[0];
  if (found !== stage) addViews((stage = found));
  runs = suits(stage) ? stage.runs.filter(suits) : [];
  addRows();
  retime();
}

function addViews() {
  document.querySelectorAll(".view").forEach((each) => Plotly.purge(each));
  byId("views").replaceChildren();
  const sections = Object.entries(stage.views).map(([name, view]) => {
    const section = element("section", byId("views"));
    element("h2", section, { textContent: view.title });
    return element("div", section, { id: name, className: "view", role: "img", ariaLabel: view.title });
  });
  sections.forEach((each) => Plotly.newPlot(each, [], {}, { staticPlot: true, responsive: true }));
}

function addRows() {
  const [head, body] = [document.querySelector("thead"), document.querySelector("tbody")];
  head.replaceChildren();
  body.replaceChildren();
  const titles = ["Solver", "Moment", "Gap", ...stage.terms, "Ending"];
  const top = element("tr", head);
  titles.forEach((textContent) => element("th", top, { textContent, scope: "col" }));
  for (const run of runs) {
    const row = element("tr", body);
    const label = element("label", element("th", row, { scope: "row" }));
    const box = element("input", label, { type: "checkbox", checked: !hidden.has(run.name) });
    label.append(` ${run.name}`);
    label.style.color = box.style.accentColor = run.colour;
    box.addEventListener("change", () => {
      box.checked ? hidden.delete(run.name) : hidden.add(run.name);
      retime();
    });
    run.cells = titles.slice(1).map(() => element("td", row));
  }
}

function retime() {
  const moments = runs.filter((run) => !hidden.has(run.name)).flatMap((run) => run.at);
  timeline = [...new Set([0, ...moments])].sort((a, b) => a - b);
  byId("time").max = timeline.length - 1;
  draw();
}

function still(mark) {
  const { x, y, kind } = mark;
  const color = mark.colour ?? "#b8c2cc";
  if (kind === "star") {
    return { x, y, mode: "markers", marker: { symbol: "star", size: 15, color: "gold", line: { width: 1, color: "#000" } } };
  }
  if (kind === "points") {
    return { x, y, mode: "markers", marker: { color, size: x.length > 100 ? 4 : 8, opacity: x.length > 100 ? 0.45 : 0.85 } };
  }
  return { x, y, mode: "lines", line: { color, width: 1, dash: kind === "guide" ? "dash" : "solid" } };
}

function moving(name, run) {
  const place = placeOf(run);
  const color = run.colour;
  const line = { color, width: 2, dash: run.dashed ? "dot" : "solid" };
  if (name === "data") {
    const { x, y } = stage.views.data.marks[0];
    const rows = run.rows[place];
    const ring = { symbol: "circle-open", size: 20, color, line: { width: 3 } };
    return [
      { x: stage.fitX, y: run.fits[place], mode: stage.isCurve ? "lines" : "markers", line, marker: { color } },
      { x: rows.map((row) => x[row]), y: rows.map((row) => y[row]), mode: "markers", marker: ring, meta: "used" },
    ];
  }
  const points = (name === "gap" ? run.gaps : run.positions).slice(0, place + 1);
  const [x, y] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [
    { x, y, mode: "lines", line, meta: run.name },
    { x: x.slice(-1), y: y.slice(-1), mode: "markers", marker: { color, size: 10 } },
  ];
}

function arrow(run) {
  const [[ax, ay], [x, y]] = [run.positions, run.arrows].map((points) => points[placeOf(run)]);
  const ends = { x, y, ax, ay, xref: "x", yref: "y", axref: "x", ayref: "y" };
  return x === ax && y === ay ? [] : [{ ...ends, text: "", arrowhead: 2, arrowwidth: 1.6, arrowcolor: "#111" }];
}

function draw() {
  const shown = runs.filter((run) => !hidden.has(run.name));
  for (const [name, view] of Object.entries(stage.views)) {
    const look = { showgrid: name !== "loss", zeroline: false, showline: true, linecolor: "#888", exponentformat: "e" };
    const [xaxis, yaxis] = [view.x, view.y].map((axis) => ({ ...structuredClone(axis), ...look, nticks: 7 }));
    const annotations = name === "loss" ? shown.flatMap(arrow) : [];
    const layout = { xaxis, yaxis, annotations, showlegend: false, margin: { l: 64, r: 8, t: 14, b: 58 } };
    Plotly.react(byId(name), [...view.marks.map(still), ...shown.flatMap((run) => moving(name, run))], layout);
  }
  for (const run of runs) {
    const place = placeOf(run);
    const gap = run.gaps[place][1];
    const texts = [run.captions[place], gap.toExponential(1), ...run.coefficients[place].map((each) => figure(each, 5))];
    [...texts, run.ending].forEach((text, column) => (run.cells[column].textContent = text));
  }
  const place = timeline.findLastIndex((at) => at <= now);
  byId("time").value = place;
  byId("now").textContent = timeline[place].toLocaleString("en", { maximumFractionDigits: 2 });
  byId("time").setAttribute("aria-valuetext", byId("now").textContent);
}

function seek(place) {
  now = place >= timeline.length - 1 ? Infinity : timeline[place];
  if (now === Infinity) pause();
  draw();
}

function pause() {
  timer = clearInterval(timer);
  byId("play").textContent = "Play";
}

byId("play").addEventListener("click", () => {
  if (timer) return pause();
  byId("play").textContent = "Pause";
  const milliseconds = timeline.length < 15 ? 4 * FRAME_MILLISECONDS : FRAME_MILLISECONDS;
  timer = setInterval(() => seek(Number(byId("time").value) + 1), milliseconds);
  if (now >= timeline.at(-1)) seek(0);
});
byId("time").addEventListener("input", (event) => {
  pause();
  seek(Number(event.target.value));
});

addSliders();
choose();
