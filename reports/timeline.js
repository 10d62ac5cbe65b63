// The timeline of the HTML report: a lane for each thread, and a column for each event in the order
// in which they ran. Only what is in view is drawn. The finding's text is only ever set as text.
"use strict";

const LANE = 40;
const LABELS = 170;
const AXIS = 22;
const MOST_LANES = 256;
const WIDEST_COLUMN = 48;
const MOST_ARROWS = 400;
const SMALLEST_GAP = 100;
const KEYS = {
  read: "read",
  write: "write or atomic",
  lock: "lock",
  call: "other call",
  wait: "waiting",
  held: "held back by jostle",
};

function element(parent, tag, className = "", text = "") {
  const child = document.createElement(tag);
  child.className = className;
  child.textContent = text;
  parent.append(child);
  return child;
}

function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

function duration(nanoseconds) {
  const unit = clamp(Math.floor(Math.log10(nanoseconds) / 3), 0, 3);
  return `${+(nanoseconds / 1000 ** unit).toPrecision(6)} ${["ns", "µs", "ms", "s"][unit]}`;
}

// What happened, with each event's column as its index. The column after the last is the end.
class Run {
  constructor({ tables, events }) {
    Object.assign(this, tables);
    this.events = [];
    for (let i = 0; i < events.length; i += 6) {
      const [step, time, thread, location, operation, waker] = events.slice(i, i + 6);
      this.events.push({ step, time, thread, location, operation: this.operations[operation], waker });
    }
    const following = new Map();
    for (let column = this.events.length - 1; column >= 0; column--) {
      const event = this.events[column];
      event.next = following.get(event.thread) ?? this.events.length;
      following.set(event.thread, column);
    }
    this.waits = [...this.events.keys()].filter((i) => this.events[i].operation.class === "wait");
    this.assignLanes(following);
    for (const item of [...this.story, ...this.interventions])
      item.column = this.columnOf(item.step);
    for (const intervention of this.interventions) intervention.end = this.resumption(intervention);
  }

  // Threads past the limit share the last lane; those in the story get their own first.
  assignLanes(active) {
    const told = this.story.map((sentence) => sentence.thread).filter((thread) => thread >= 0);
    const wanted = [...new Set([...told, ...active.keys()])];
    this.lanes = wanted.slice(0, MOST_LANES).sort((a, b) => a - b);
    this.laneByThread = new Map(this.lanes.map((thread, lane) => [thread, lane]));
    if (wanted.length > MOST_LANES) this.lanes.push(-1);
  }

  laneOf(thread) {
    return this.laneByThread.get(thread) ?? this.lanes.length - 1;
  }

  columnOf(step) {
    let [low, high] = [0, this.events.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.events[middle].step < step) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  resumption({ column, thread, stops, step }) {
    if (!stops || this.events[column]?.step !== step) return column;
    if (this.events[column].operation.class === "wait") column++;
    while (column < this.events.length && this.events[column].thread !== thread) column++;
    return column;
  }

  // The event in a lane that is nearest to a column, or undefined.
  nearest(lane, column) {
    for (let distance = 0; distance <= this.events.length; distance++) {
      for (const candidate of [column - distance, column + distance]) {
        const event = this.events[candidate];
        if (event && this.laneOf(event.thread) === lane) return candidate;
      }
    }
    return undefined;
  }
}

class Timeline {
  constructor(section) {
    this.run = new Run(JSON.parse(section.firstElementChild.textContent));
    this.items = [...section.parentElement.querySelector(".story").children];
    this.build(section);
    this.listen();
    this.fitStory();
    if (this.run.story.length) this.selectSentence(0);
    else this.selectEvent(this.run.events.length - 1);
  }

  build(section) {
    element(section, "h2", "", "Timeline");
    const controls = element(section, "div", "controls");
    for (const [label, action] of [
      ["Zoom in", () => this.zoom(2)],
      ["Zoom out", () => this.zoom(0.5)],
      ["Story", () => this.fitStory()],
      ["Whole run", () => this.fit(0, this.run.events.length)],
    ]) {
      element(controls, "button", "", label).addEventListener("click", action);
    }
    for (const [name, label] of Object.entries(KEYS)) {
      element(controls, "span", "key", label).style.setProperty("--colour", `var(--${name})`);
    }
    this.canvas = element(element(section, "div", "lanes"), "canvas");
    this.canvas.tabIndex = 0;
    this.canvas.style.height = `${AXIS + this.run.lanes.length * LANE}px`;
    this.canvas.setAttribute("role", "application");
    this.canvas.setAttribute("aria-label", `Timeline of ${this.run.events.length} events`);
    element(
      section,
      "p",
      "help",
      "Arrows are wakeups. Click an event, or drag to pan. " +
        "Keys: ← → events, ↑ ↓ threads, N and P the story, + and − zoom.",
    );
    const details = element(section, "div", "details");
    details.setAttribute("aria-live", "polite");
    this.summary = element(details, "p", "summary");
    this.source = element(details, "pre", "source");
    this.stack = element(details, "pre", "stack");
  }

  listen() {
    this.canvas.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    this.canvas.addEventListener("pointerdown", (event) => {
      this.drag = { x: event.offsetX, left: this.left, moved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (!this.drag) return;
      this.drag.moved ||= Math.abs(event.offsetX - this.drag.x) > 3;
      if (this.drag.moved) this.view(this.drag.left - (event.offsetX - this.drag.x) / this.scale);
    });
    this.canvas.addEventListener("pointerup", (event) => {
      if (this.drag && !this.drag.moved) this.onClick(event.offsetX, event.offsetY);
      this.drag = null;
    });
    this.canvas.addEventListener("pointercancel", () => (this.drag = null));
    this.items.forEach((item, index) => {
      item.tabIndex = 0;
      item.addEventListener("click", () => this.selectSentence(index));
      item.addEventListener(
        "keydown",
        (event) => event.key === "Enter" && this.selectSentence(index),
      );
    });
    new ResizeObserver(() => this.view(this.left)).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  onKey(event) {
    const page = Math.max(1, Math.floor(this.columns / 2));
    const action = {
      ArrowLeft: () => this.selectEvent(this.column - 1),
      ArrowRight: () => this.selectEvent(this.column + 1),
      ArrowUp: () => this.changeLane(-1),
      ArrowDown: () => this.changeLane(1),
      PageUp: () => this.selectEvent(this.column - page),
      PageDown: () => this.selectEvent(this.column + page),
      Home: () => this.selectEvent(0),
      End: () => this.selectEvent(Infinity),
      n: () => this.followStory(1),
      p: () => this.followStory(-1),
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(0.5),
    }[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  onWheel(event) {
    if (event.ctrlKey) this.zoom(event.deltaY < 0 ? 1.25 : 0.8, this.columnAt(event.offsetX));
    else if (event.deltaX) this.view(this.left + event.deltaX / this.scale);
    else return;
    event.preventDefault();
  }

  onClick(x, y) {
    const badge = this.badges.findIndex((at) => at && Math.hypot(at.x - x, at.y - y) < 10);
    const lane = Math.floor((y - AXIS) / LANE);
    const column = this.run.nearest(lane, Math.floor(this.columnAt(Math.max(x, LABELS))));
    if (badge >= 0) this.selectSentence(badge);
    else if (column !== undefined) this.selectEvent(column);
  }

  changeLane(direction) {
    for (let lane = this.lane + direction; lane in this.run.lanes; lane += direction) {
      const column = this.run.nearest(lane, this.column);
      if (column !== undefined) return this.selectEvent(column);
    }
  }

  followStory(direction) {
    const { story } = this.run;
    const index =
      this.sentence >= 0
        ? this.sentence + direction
        : direction > 0
          ? story.findIndex(({ column }) => column >= this.column)
          : story.findLastIndex(({ column }) => column <= this.column);
    if (index in story) this.selectSentence(index);
  }

  selectEvent(wanted) {
    const column = clamp(wanted, 0, this.run.events.length - 1);
    const { thread, operation, location, step, time, next } = this.run.events[column];
    const { name, stack } = this.run.threads[thread];
    const place = this.run.locations[location].place;
    const isLast = next === this.run.events.length && operation.class === "wait";
    const text = `${name} ${operation.text} at ${place}. Step ${step}, ${duration(time)} into the run.`;
    this.select({ column, thread, location, text, stack: isLast ? stack : "" }, -1);
  }

  selectSentence(index) {
    const sentence = this.run.story[index];
    this.select({ ...sentence, text: `${index + 1}. ${sentence.text}` }, index);
  }

  select({ column, thread, location, text, stack }, sentence) {
    Object.assign(this, { column, sentence, lane: thread < 0 ? 0 : this.run.laneOf(thread) });
    this.items.forEach((item, index) => (item.ariaCurrent = index === sentence ? "step" : null));
    const where = this.run.locations[location];
    this.summary.replaceChildren();
    text
      .split("`")
      .forEach((piece, i) => element(this.summary, i % 2 ? "code" : "span", "", piece));
    this.stack.textContent = stack || (where?.stack ?? "");
    this.source.replaceChildren();
    for (const [number, line, isHere] of where?.lines ?? []) {
      element(
        this.source,
        isHere ? "mark" : "span",
        "",
        `${String(number).padStart(4)} | ${line}\n`,
      );
    }
    const isShown = column >= this.left && column + 1 <= this.left + this.columns;
    this.view(isShown ? this.left : column - this.columns / 2);
    const scroller = this.canvas.parentElement;
    const y = this.middleOf(this.lane);
    scroller.scrollTop = clamp(
      scroller.scrollTop,
      y + LANE - scroller.clientHeight,
      y - LANE - AXIS,
    );
  }

  get room() {
    return Math.max(1, this.canvas.clientWidth - LABELS);
  }

  get columns() {
    return this.room / this.scale;
  }

  columnAt(x) {
    return this.left + (x - LABELS) / this.scale;
  }

  xOf(column) {
    return LABELS + (column - this.left) * this.scale;
  }

  middleOf(lane) {
    return AXIS + lane * LANE + LANE * 0.65;
  }

  fit(first, last) {
    const margin = Math.max(3, (last - first) / 12);
    this.view(first - margin, this.room / (last - first + 2 * margin));
  }

  fitStory() {
    const columns = this.run.story.map(({ column }) => column);
    this.fit(Math.min(this.run.events.length, ...columns), Math.max(0, ...columns) + 1);
  }

  zoom(factor, centre = this.column + 0.5) {
    const scale = this.allowed(this.scale * factor);
    this.view(centre - ((centre - this.left) * this.scale) / scale, scale);
  }

  allowed(scale) {
    return Math.min(WIDEST_COLUMN, Math.max(scale, this.room / (this.run.events.length * 1.1 + 4)));
  }

  view(left, scale = this.scale) {
    this.scale = this.allowed(scale);
    const margin = 30 / this.scale;
    this.left = clamp(left, -margin, this.run.events.length + 1 + margin - this.columns);
    this.draw();
  }

  draw() {
    const { clientWidth, clientHeight } = this.canvas;
    this.canvas.width = clientWidth * devicePixelRatio;
    this.canvas.height = clientHeight * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    const style = getComputedStyle(this.canvas);
    this.colours = {};
    for (const name of [...Object.keys(KEYS), "end", "mark", "page", "panel", "text", "faint"]) {
      this.colours[name] = style.getPropertyValue(`--${name}`);
    }
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const first = Math.max(0, Math.floor(this.left));
    const last = Math.min(this.run.events.length, Math.ceil(this.left + this.columns));
    this.drawLanes(pen);
    pen.beginPath();
    pen.rect(LABELS, 0, this.room, clientHeight);
    pen.clip();
    this.drawAxis(pen, first, last);
    this.drawGaps(pen, first, last);
    this.drawPauses(pen, first, last);
    this.drawEvents(pen, first, last);
    this.drawWakeups(pen, first, last);
    this.drawBadges(pen);
  }

  drawLanes(pen) {
    this.run.lanes.forEach((thread, lane) => {
      pen.fillStyle = this.colours[lane % 2 ? "page" : "panel"];
      pen.fillRect(0, AXIS + lane * LANE, this.canvas.clientWidth, LANE);
      pen.fillStyle = this.colours.text;
      const name = thread < 0 ? "other threads" : this.run.threads[thread].name;
      pen.fillText(
        name.length > 26 ? `${name.slice(0, 25)}…` : name,
        8,
        this.middleOf(lane),
        LABELS - 12,
      );
    });
  }

  drawAxis(pen, first, last) {
    const stride = Math.max(1, 10 ** Math.ceil(Math.log10(90 / this.scale)));
    pen.fillStyle = this.colours.faint;
    for (let column = Math.ceil(first / stride) * stride; column < last; column += stride) {
      pen.fillRect(this.xOf(column), AXIS - 6, 1, 6);
      pen.fillText(`step ${this.run.events[column].step}`, this.xOf(column) + 3, AXIS / 2);
    }
  }

  // Where steps are left out, as the rounds of a spin are.
  drawGaps(pen, first, last) {
    let labelledTo = -Infinity;
    pen.fillStyle = this.colours.faint;
    for (let column = Math.max(1, first); column < last; column++) {
      const missing = this.run.events[column].step - this.run.events[column - 1].step - 1;
      const x = this.xOf(column);
      if (missing < SMALLEST_GAP || x < labelledTo) continue;
      const label = `${missing.toLocaleString("en")} steps left out`;
      const width = pen.measureText(label).width;
      for (let y = AXIS; y < this.canvas.clientHeight; y += 6) pen.fillRect(x, y, 1, 3);
      pen.fillText(label, x - width - 4, AXIS + 8);
      labelledTo = x + width + 8;
    }
  }

  bar(pen, thread, from, to, height) {
    const left = Math.max(this.xOf(from), 0);
    const right = Math.min(this.xOf(to), this.canvas.clientWidth);
    pen.fillRect(left, this.middleOf(this.run.laneOf(thread)) - height / 2, right - left, height);
  }

  drawPauses(pen, first, last) {
    for (const { thread, column, end } of this.run.interventions) {
      if (column > last || end < first || thread < 0) continue;
      pen.fillStyle = this.colours.held;
      this.bar(pen, thread, column, end, 18);
      pen.fillStyle = this.colours.mark;
      this.bar(pen, thread, column - 1 / this.scale, column + 1 / this.scale, 24);
    }
    pen.fillStyle = this.colours.wait;
    for (const column of this.run.waits) {
      const { thread, next } = this.run.events[column];
      const end = next === this.run.events.length ? next + 1 : next;
      if (column <= last && end >= first) this.bar(pen, thread, column + 0.5, end, 2);
    }
  }

  // Where events are narrower than a pixel, each lane draws one for each pixel.
  drawEvents(pen, first, last) {
    const drawnTo = [];
    const width = this.scale >= 4 ? this.scale * 0.75 : Math.max(1, this.scale);
    for (let column = first; column < last; column++) {
      const { thread, operation } = this.run.events[column];
      const lane = this.run.laneOf(thread);
      const x = this.xOf(column + 0.5) - width / 2;
      if (x < drawnTo[lane]) continue;
      drawnTo[lane] = x + 0.9;
      pen.fillStyle = this.colours[operation.class];
      pen.fillRect(x, this.middleOf(lane) - 6, width, 12);
    }
    if (this.sentence >= 0) return;
    pen.strokeStyle = this.colours.text;
    pen.strokeRect(
      this.xOf(this.column + 0.5) - width / 2 - 2,
      this.middleOf(this.lane) - 9,
      width + 4,
      18,
    );
  }

  drawWakeups(pen, first, last) {
    const arrows = [];
    for (const wait of this.run.waits)
      this.addArrow(arrows, this.run.events[wait].next, first, last);
    if (arrows.length > MOST_ARROWS) return;
    pen.strokeStyle = pen.fillStyle = this.colours.faint;
    for (const ends of arrows) {
      const [[x0, y0], [x1, y1]] = ends.map((column) => [
        this.xOf(column + 0.5),
        this.middleOf(this.run.laneOf(this.run.events[column].thread)),
      ]);
      const edge = Math.sign(y1 - y0) * 7;
      const angle = Math.atan2(y1 - y0 - 2 * edge, x1 - x0);
      pen.beginPath();
      pen.moveTo(x0, y0 + edge);
      pen.lineTo(x1, y1 - edge);
      pen.stroke();
      pen.beginPath();
      pen.moveTo(x1, y1 - edge);
      for (const turn of [-0.4, 0.4]) {
        pen.lineTo(x1 - 8 * Math.cos(angle + turn), y1 - edge - 8 * Math.sin(angle + turn));
      }
      pen.fill();
    }
  }

  addArrow(arrows, column, first, last) {
    const waker = this.run.events[column]?.waker ?? -1;
    if (waker < 0 || column < first) return;
    const from = this.run.columnOf(waker);
    if (from <= last && this.run.events[from]?.step === waker) arrows.push([from, column]);
  }

  // The story's numbers. Those that would overlap move to the right.
  drawBadges(pen) {
    const free = [];
    pen.textAlign = "center";
    pen.font = "bold 11px system-ui, sans-serif";
    // The first sentence may be about a later moment than the next few.
    const inTime = [...this.run.story.entries()].sort(([, a], [, b]) => a.column - b.column);
    this.badges = [];
    inTime.forEach(([index, { thread, column, intervenes }]) => {
      const lane = thread < 0 ? -1 : this.run.laneOf(thread);
      const x = Math.max(this.xOf(column + (intervenes ? 0 : 0.5)), free[lane + 1] ?? -Infinity);
      const y = lane < 0 ? AXIS / 2 : AXIS + lane * LANE + 10;
      free[lane + 1] = x + 19;
      pen.fillStyle = pen.strokeStyle = this.colours[intervenes ? "mark" : "text"];
      pen.beginPath();
      pen.arc(x, y, 8, 0, 2 * Math.PI);
      pen.fill();
      if (index === this.sentence) {
        pen.beginPath();
        pen.arc(x, y, 10, 0, 2 * Math.PI);
        pen.stroke();
      }
      pen.fillStyle = this.colours.page;
      pen.fillText(String(index + 1), x, y + 0.5);
      this.badges[index] = x < LABELS ? null : { x, y };
    });
  }
}

for (const section of document.querySelectorAll(".timeline")) new Timeline(section);
