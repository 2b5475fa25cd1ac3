// What the charts share: units, axes, legends and a canvas that redraws itself.

function withUnit(amount, step, units) {
  let unit = 0;
  for (; Math.abs(amount) >= 999.5 && unit + 1 < units.length; unit++) amount /= step;
  return `${Number(amount.toPrecision(4))} ${units[unit]}`;
}

const formatTime = (ns) => withUnit(ns, 1000, ["ns", "µs", "ms", "s"]);
const formatBytes = (bytes) => withUnit(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const themeColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

// Round values from `low` to `high`, at most about `count` of them.
function ticks(low, high, count, unit = 1) {
  const rough = Math.max((high - low) / count, 1) / unit;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = unit * power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

function label(context, text, x, y, align, color = themeColor("faint")) {
  context.fillStyle = color;
  context.textAlign = align;
  context.fillText(text, x, y);
}

function gridLine(context, x, y, width, height) {
  context.fillStyle = themeColor("rule");
  context.fillRect(Math.round(x), Math.round(y), width, height);
}

// `entries` are pairs of a name and its colour.
function addLegend(figure, entries) {
  const legend = figure.appendChild(document.createElement("figcaption"));
  legend.className = "legend";
  for (const [name, color] of entries) {
    const swatch = document.createElement("i");
    swatch.style.background = color;
    legend.appendChild(document.createElement("span")).append(swatch, name);
  }
}

const tooltip = document.body.appendChild(document.createElement("div"));
tooltip.id = "tooltip";
tooltip.hidden = true;

function showTooltip(event, text) {
  tooltip.hidden = !text;
  tooltip.textContent = text;
  const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 24);
  const top = Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 8);
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${Math.max(top, 0)}px`;
}

// `draw(context, width)` paints it, and `describe(x, y, width)` gives the tooltip's text.
function addCanvas(figure, height, draw, describe) {
  const canvas = figure.appendChild(document.createElement("canvas"));
  canvas.style.height = `${height}px`;
  const redraw = () => {
    if (canvas.clientWidth === 0) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
    draw(context, canvas.clientWidth);
  };
  redraw();
  new ResizeObserver(redraw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  canvas.addEventListener("pointermove", (event) =>
    showTooltip(event, describe(event.offsetX, event.offsetY, canvas.clientWidth)));
  canvas.addEventListener("pointerleave", (event) => showTooltip(event, ""));
  return { canvas, redraw };
}
