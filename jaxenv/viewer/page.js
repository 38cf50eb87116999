// The replay page. `page.py` puts this script and its data into `page.html`.
const byId = id => document.getElementById(id);
const replay = JSON.parse(byId("data").textContent);
const { players, seats, frames } = replay;
const [position, play, speed] = ["position", "play", "speed"].map(byId);
const lastFrame = frames.length - 1;
const steps = frames[lastFrame].step;

const SHAPES = { disc: "●", square: "■", diamond: "◆", triangle: "▲", ring: "○", line: "━" };
const LINE_COLOURS = ["#64a8ff", "#ffb347", "#6fdc8c", "#ff7eb6", "#be95ff", "#3ddbd9", "#f1e05a", "#c0c0c8"];
const PLOT = { left: 58, right: 552, top: 10, bottom: 122 };

let seat = seats.includes(replay.seat) ? replay.seat : seats[0];
let timer = null;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function addKey(list, shape, colour, text) {
  const item = add(list, "li");
  add(item, "b", SHAPES[shape] ?? SHAPES.square).style.color = colour;
  return add(item, "span", text);
}

const rounded = value => String(Number(value.toPrecision(3)));

// A plot of some lines over the episode. Each line has a name, and a value or undefined for every moment.
class Plot {
  constructor(name) {
    [this.panel, this.svg, this.key] = ["Panel", "Plot", "Key"].map(part => byId(name + part));
    this.svg.onclick = event => {
      const box = this.svg.getBoundingClientRect();
      const x = ((event.clientX - box.left) / box.width) * this.svg.viewBox.baseVal.width;
      const step = ((x - PLOT.left) / (PLOT.right - PLOT.left)) * steps;
      goTo(Math.max(frames.findLastIndex(frame => frame.step <= Math.round(step)), 0));
    };
  }

  x(step) {
    return PLOT.left + ((PLOT.right - PLOT.left) * step) / steps;
  }

  shape(tag, attributes, text = "") {
    const element = document.createElementNS(this.svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return this.svg.appendChild(element);
  }

  draw(lines, refusedSteps = []) {
    this.lines = lines;
    this.panel.hidden = !lines.length;
    this.svg.replaceChildren();
    this.key.replaceChildren();
    const values = lines.flatMap(line => line.values.filter(value => value !== undefined));
    const low = values.reduce((a, b) => Math.min(a, b), 0);
    const high = values.reduce((a, b) => Math.max(a, b), 0);
    const y = value => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (value - low)) / (high - low || 1);
    for (const value of new Set([low, high])) {
      this.shape("text", { x: PLOT.left - 5, y: y(value) + 4, "text-anchor": "end" }, rounded(value));
    }
    this.shape("text", { x: PLOT.right, y: 136, "text-anchor": "end" }, `step ${steps}`);
    this.shape("path", { d: `M${PLOT.left} ${y(0)}H${PLOT.right}`, stroke: "#444" });
    this.shape("path", { d: refusedSteps.map(step => `M${this.x(step)} 123v5`).join(""), stroke: "#ff8a80" });
    lines.forEach((line, index) => {
      const stroke = LINE_COLOURS[index % LINE_COLOURS.length];
      const points = line.values.flatMap((value, step) => (value === undefined ? [] : [this.x(step), y(value)]));
      this.shape("polyline", { points: points.join(" "), stroke, fill: "none", "stroke-width": 1.5 });
      line.label = addKey(this.key, "line", stroke, line.name);
    });
    if (refusedSteps.length) addKey(this.key, "line", "#ff8a80", `refusals on ${refusedSteps.length} steps`);
    this.cursor = this.shape("path", { stroke: "#ececf0" });
  }

  show(step) {
    this.cursor.setAttribute("d", `M${this.x(step)} ${PLOT.top}V${PLOT.bottom}`);
    for (const { name, values, label } of this.lines) {
      const latest = values.findLast((value, at) => at <= step && value !== undefined);
      label.textContent = latest === undefined ? name : `${name} ${rounded(latest)}`;
    }
  }
}

const [rewardPlot, valuePlot] = [new Plot("reward"), new Plot("value")];
const range = (start, end) => Array.from({ length: end - start }, (_, index) => start + index);
const ordersAt = step => replay.orders[step][seat] ?? [];
const reasonsAt = step => Object.keys(replay.refusals).filter(reason => replay.refusals[reason][seat][step]);
const isRefusedAt = step => reasonsAt(step).length > 0 || ordersAt(step).some(([, refused]) => refused);

const rows = seats.map(own => {
  const row = byId("score").insertRow();
  for (const text of [own, players[own], "", ""]) row.insertCell().textContent = text;
  row.onclick = () => chooseSeat(own);
  return row;
});

function chooseSeat(chosen) {
  seat = chosen;
  rows.forEach((row, index) => row.setAttribute("aria-selected", seats[index] === seat));
  const parts = Object.entries(replay.rewards).map(([name, ofSeats]) => {
    let total = 0;
    return { name, values: range(0, steps + 1).map(step => (total += ofSeats[seat][step - 1] ?? 0)) };
  });
  const paid = parts.filter(part => part.values.some(value => value !== 0));
  rewardPlot.draw(paid.length ? paid : parts, range(0, steps).filter(isRefusedAt));
  const values = range(0, steps).map(step => replay.policies.value?.[seat][step]);
  valuePlot.draw(values.some(value => value !== undefined) ? [{ name: "value", values }] : []);
  show(position.valueAsNumber);
}

// What the chosen seat does from this picture up to the next.
function showOrders(start, end) {
  const list = byId("orders");
  list.replaceChildren();
  const span = end > start + 1 ? `on steps ${start} to ${end - 1}` : `on step ${start}`;
  byId("ordersTitle").textContent = end > start ? `What seat ${seat} does ${span}` : "The replay ends here";
  for (const step of range(start, end)) {
    const [orders, reasons] = [ordersAt(step), reasonsAt(step)];
    if (!orders.length && !reasons.length) continue;
    const item = add(list, "li");
    add(item, "span", step, "tick");
    orders.forEach(([text, refused], index) => {
      item.append(index ? "; " : "");
      add(item, "span", refused ? `${text} (refused)` : text, refused ? "refused" : "");
    });
    if (reasons.length) add(item, "span", ` (refused: ${reasons.join(", ")})`, "refused");
    const chance = Math.exp(replay.policies.log_prob?.[seat][step]);
    if (!isNaN(chance)) {
      add(item, "small", replay.isDiscrete ? ` probability ${rounded(100 * chance)}%` : ` density ${rounded(chance)}`);
    }
  }
}

function show(index) {
  position.value = index;
  index = position.valueAsNumber;
  const shown = frames[index];
  byId("frame").src = "data:image/png;base64," + shown.png;
  byId("step").textContent = `${shown.step} / ${steps}`;
  rows.forEach((row, place) => {
    row.cells[2].textContent = shown.returns[seats[place]];
    row.cells[3].textContent = ["lost", index === lastFrame ? "no winner" : "", "won"][shown.outcome[seats[place]] + 1];
  });
  showOrders(shown.step, frames[index + 1]?.step ?? steps);
  rewardPlot.show(shown.step);
  valuePlot.show(shown.step);
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(advance, 1000 / speed.value) : null;
  play.textContent = playing ? "Pause" : "Play";
}

function advance() {
  show(position.valueAsNumber + 1);
  if (position.valueAsNumber === lastFrame) setPlaying(false);
}

function goTo(index) {
  setPlaying(false);
  show(index);
}

function moveSeat(by) {
  const place = (seats.indexOf(seat) + by + seats.length) % seats.length;
  chooseSeat(seats[place]);
  rows[place].scrollIntoView({ block: "nearest" });
}

function findRefusal() {
  const step = range(frames[position.valueAsNumber + 1]?.step ?? steps, steps).find(isRefusedAt);
  if (step !== undefined) goTo(frames.findLastIndex(frame => frame.step <= step));
}

play.onclick = () => {
  if (timer === null && position.valueAsNumber === lastFrame) show(0);
  setPlaying(timer === null);
};
byId("back").onclick = () => goTo(position.valueAsNumber - 1);
byId("forward").onclick = () => goTo(position.valueAsNumber + 1);
position.oninput = () => goTo(position.valueAsNumber);
speed.onchange = () => setPlaying(timer !== null);
document.onkeydown = event => {
  const stride = event.shiftKey ? 10 : 1;
  const act = {
    " ": () => play.click(),
    arrowleft: () => goTo(position.valueAsNumber - stride),
    arrowright: () => goTo(position.valueAsNumber + stride),
    home: () => goTo(0),
    end: () => goTo(lastFrame),
    arrowup: () => moveSeat(-1),
    arrowdown: () => moveSeat(1),
    r: findRefusal,
  }[event.key.toLowerCase()];
  const isForBrowser = event.ctrlKey || event.metaKey || event.altKey;
  const isForControl = event.target === speed || (event.key === " " && event.target.tagName === "BUTTON");
  if (act && !isForBrowser && !isForControl) {
    event.preventDefault();
    act();
  }
};

document.title = [...new Set(players)].join(" against ");
byId("notice").textContent = replay.drift;
byId("notice").hidden = !replay.drift;
for (const [text, shape, colour] of replay.legend) addKey(byId("legend"), shape, `rgb(${colour})`, text);
position.max = lastFrame;
chooseSeat(seat);
