// Nobody has judged a screen that appeared less than this long ago: the key was meant for the last.
const LOOK_MS = 300;
// If no answer comes, as when the connection drops, the keys work again after this long.
const PATIENCE_MS = 4000;
const VERDICTS = new Set(["accept", "label", "skip", "split"]);
const CHANGES = new Set([...VERDICTS, "undo", "redo"]);
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→" };

function loadPlotly() {
  window.benchPlotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: "plotly.min.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = reject;
    document.head.append(script);
  });
  return window.benchPlotly;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const nextFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

class Bench {
  constructor(root) {
    this.root = root;
    this.drawing = Promise.resolve();
    const onKey = (event) => {
      if (root.isConnected) this.press(event);
      else document.removeEventListener("keydown", onKey);
    };
    document.addEventListener("keydown", onKey);
  }

  press(event) {
    const typing = event.target.closest("input:not([type=checkbox]), textarea, select, [contenteditable]");
    const busy = document.querySelector("[role=dialog]");
    if (typing || busy || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = KEY_NAMES[event.key] ?? event.key.toUpperCase();
    const button = [...this.root.querySelectorAll("button")].find((each) => each.dataset.key === key);
    if (button) event.preventDefault();
    button?.click();
  }

  act(action, value) {
    if (CHANGES.has(action)) {
      const ready = "ready" in this.root.dataset;
      if (this.waiting || (VERDICTS.has(action) && !ready)) return;
      this.waiting = true;
      this.readyIn(PATIENCE_MS);
    }
    this.send("event", { token: this.token, action, value });
  }

  readyIn(delay) {
    delete this.root.dataset.ready;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.waiting = false;
      this.root.dataset.ready = "";
    }, delay);
  }

  button({ text, action, key, value, colour, help, primary, disabled }) {
    const dot = colour && element("span", { className: "dot", style: `background: ${colour}` });
    const hint = key && element("kbd", { textContent: key });
    const made = element("button", { title: help ?? "", disabled, className: primary ? "primary" : "" }, dot, text, hint);
    Object.assign(made.dataset, { key, action });
    made.onclick = () => this.act(action, value);
    return made;
  }

  show(data) {
    this.latest = data;
    this.drawing = this.drawing.then(() => data === this.latest && this.draw(data)).catch(console.error);
  }

  async draw({ token, figures, parts, config }) {
    this.plotly = await loadPlotly();
    // A list that was just picked from would otherwise swallow the keys.
    if (document.activeElement.matches("[role=combobox][aria-expanded=false]")) document.activeElement.blur();
    const isNew = token !== this.token;
    if (isNew) this.readyIn(PATIENCE_MS);
    for (const plot of this.root.querySelectorAll("[data-figure]")) plot.hidden = !figures[plot.dataset.figure];
    for (const part of this.root.querySelectorAll("[data-part]")) {
      const content = parts[part.dataset.part] ?? "";
      part.replaceChildren(...(Array.isArray(content) ? content.map((each) => this.button(each)) : [content]));
      part.hidden = !content.length;
    }
    // What the verdict rests on comes first. The other figures follow, one in each frame.
    const [first, ...others] = Object.entries(figures);
    if (first) await this.plot(...first, config);
    this.token = this.root.dataset.token = token;
    if (isNew) {
      this.waiting = false;
      this.readyIn(LOOK_MS);
    }
    for (const other of others) {
      await nextFrame();
      await this.plot(...other, config);
    }
    this.root.dataset.drawn = token;
  }

  async plot(name, json, config) {
    const plot = this.root.querySelector(`[data-figure=${name}]`);
    const { color, fontFamily } = getComputedStyle(this.root);
    if (plot.source === json + color) return;
    const isFirst = !plot.source;
    plot.source = json + color;
    const { data, layout } = JSON.parse(json);
    layout.font = { color, family: fontFamily, size: 12 };
    plot.style.height = `${layout.height}px`;
    const options = { ...config, responsive: true };
    if (name === "map") {
      layout.modebar.orientation = "h";
      layout.dragmode = plot.layout?.dragmode ?? "lasso";
      const whole = { name: "whole", title: "Whole map", icon: this.plotly.Icons.home, click: () => this.act("view", null) };
      plot.buttons ??= [["lasso2d", "select2d", "zoom2d", "pan2d", whole, "toImage"]];
      Object.assign(options, { modeBarButtons: plot.buttons, displayModeBar: true, scrollZoom: true, doubleClick: false });
    }
    await this.plotly.react(plot, data, layout, options);
    if (isFirst && name === "map") this.listenToMap(plot);
  }

  // Only shapes go back to Python, which finds the segments inside them.
  listenToMap(plot) {
    plot.on("plotly_selected", (event) => {
      const { x, y } = event?.lassoPoints ?? event?.range ?? {};
      if (!x) return;
      const box = [[x[0], y[0]], [x[1], y[0]], [x[1], y[1]], [x[0], y[1]]];
      this.act("lasso", event.lassoPoints ? x.map((value, place) => [value, y[place]]) : box);
      this.plotly.relayout(plot, { selections: [] });
    });
    plot.on("plotly_relayout", (event) => {
      if (!Object.keys(event).some((name) => name.includes("axis.range"))) return;
      this.act("view", [...plot.layout.xaxis.range, ...plot.layout.yaxis.range]);
    });
    plot.addEventListener("pointerdown", (down) => {
      if (!down.target.matches(".nsewdrag") || down.button) return;
      const area = down.target.getBoundingClientRect();
      const within = ([low, high], share) => low + share * (high - low);
      const released = (up) => {
        if (Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) > 3) return;
        const x = within(plot.layout.xaxis.range, (down.clientX - area.left) / area.width);
        const y = within(plot.layout.yaxis.range, (area.bottom - down.clientY) / area.height);
        this.act("click", [x, y]);
      };
      document.addEventListener("pointerup", released, { once: true });
    }, true);
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".bench");
  root.bench ??= new Bench(root);
  root.bench.send = setTriggerValue;
  root.bench.show(JSON.parse(data.json));
}
