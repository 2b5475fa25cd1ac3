// The step chart and the memory plot.

const plot = { left: 68, right: 24, top: 14, bottom: 24 };

const plotWidth = (width) => width - plot.left - plot.right;

// Draws the axis, and returns the function from a value to its y.
function drawValueAxis(context, width, height, highest, format, unit = 1) {
  const top = Math.max(highest, 1) * 1.05;
  const toY = (value) => plot.top + (1 - value / top) * (height - plot.top - plot.bottom);
  for (const value of ticks(0, top, 6, unit)) {
    gridLine(context, plot.left, toY(value), plotWidth(width), 1);
    label(context, format(value), plot.left - 8, toY(value), "right");
  }
  return toY;
}

function addStepChart(figure, { rows, parts, warmup, stepsPerBar, median }) {
  const height = 190;
  const steps = rows.map(([number, duration, times]) => ({ number, duration, times }));
  const slotWidth = (width) => Math.min(plotWidth(width) / steps.length, 90);
  // Warm-up may take a thousand times as long, and would flatten the rest.
  const longest = Math.min(
    largest(steps.map((step) => step.duration)),
    2 * largest(steps.slice(warmup).map((step) => step.duration)));

  const draw = (context, width) => {
    const toY = drawValueAxis(context, width, height, longest, formatTime);
    const slot = slotWidth(width);
    const gap = slot > 4 ? slot * 0.1 : 0;
    const stepsPerLabel = Math.ceil(48 / slot);
    const colors = parts.map(([name]) => themeColor(name));
    const noDetail = themeColor("rule");
    steps.forEach((step, index) => {
      const x = plot.left + index * slot;
      const fill = (color, from, to) => {
        const top = Math.max(toY(to), 0);
        context.fillStyle = color;
        context.fillRect(x + gap, top, Math.max(slot - 2 * gap, 1), Math.max(toY(from) - top, 0));
      };
      context.globalAlpha = index < warmup ? 0.45 : 1;
      if (step.times.length === 0) fill(noDetail, 0, step.duration);
      let below = 0;
      step.times.forEach((ns, part) => fill(colors[part], below, (below += ns)));
      context.globalAlpha = 1;
      if (index % stepsPerLabel === 0) label(context, step.number, x + slot / 2, height - 12, "center");
    });
    context.fillStyle = themeColor("ink");
    context.fillRect(plot.left, Math.round(toY(median)), plotWidth(width), 1);
  };

  addCanvas(figure, height, draw, (x, _, width) => {
    const index = Math.floor((x - plot.left) / slotWidth(width));
    const step = steps[index];
    if (!step) return "";
    const lines = step.times.flatMap((ns, part) => (ns > 0 ? [`${parts[part][1]}: ${formatTime(ns)}`] : []));
    const title = `step ${step.number}${index < warmup ? " (warm-up)" : ""}: ${formatTime(step.duration)}`;
    return [title, ...lines.reverse()].join("\n");
  });
  const isVisible = (_, part) => steps.some((step) => step.times[part] > longest / 200);
  const legend = parts.filter(isVisible).map(([name, words]) => [words, `var(--${name})`]);
  if (stepsPerBar > 1) legend.push([`a bar is the slowest of ${stepsPerBar} steps`, "var(--rule)"]);
  addLegend(figure, [...legend, [`median, ${formatTime(median)}`, "var(--ink)"]]);
}

// The layers of the plot, each with a function that gives its bytes in a sample.
function memoryLayers(categories, samples) {
  if (!categories) return [{ name: "in use", color: memoryColor, bytesIn: (sample) => sample.total }];
  return Object.entries(categoryColors)
    .map(([name, color]) => ({ name, color, bytesIn: (sample) => sample.bytes[categories.indexOf(name)] }))
    .filter((layer) => samples.some((sample) => layer.bytesIn(sample) > 0));
}

function addMemoryPlot(figure, memory) {
  const height = 260;
  const toSample = ([time, total, reserved, bytes]) => ({ time, total, reserved, bytes });
  const samples = memory.curve.map(toSample);
  const peak = toSample(memory.peak);
  const layers = memoryLayers(memory.categories, samples);
  const start = samples[0].time;
  const duration = Math.max(samples.at(-1).time - start, 1);
  const toX = (time, width) => plot.left + ((time - start) / duration) * plotWidth(width);

  // Each level holds until the next sample.
  const traceLevels = (context, width, ys) => {
    context.beginPath();
    samples.forEach((sample, index) => {
      context.lineTo(toX(sample.time, width), ys[index]);
      context.lineTo(toX(samples[index + 1]?.time ?? start + duration, width), ys[index]);
    });
  };

  const draw = (context, width) => {
    const highest = largest(samples.map((sample) => Math.max(sample.total, sample.reserved)));
    const unit = 1024 ** Math.floor(Math.log2(Math.max(highest, 1)) / 10);
    const toY = drawValueAxis(context, width, height, highest, formatBytes, unit);
    for (const time of ticks(start, start + duration, width / 110)) {
      label(context, formatTime(time), toX(time, width), height - 12, "center");
    }
    // From the top of the stack down, so that no seam shows between layers.
    const tops = samples.map((sample) => sample.total);
    for (const layer of [...layers].reverse()) {
      traceLevels(context, width, tops.map(toY));
      context.lineTo(plot.left + plotWidth(width), toY(0));
      context.lineTo(plot.left, toY(0));
      context.fillStyle = layer.color;
      context.fill();
      samples.forEach((sample, index) => (tops[index] -= layer.bytesIn(sample)));
    }
    if (samples.some((sample) => sample.reserved !== null)) {
      traceLevels(context, width, samples.map((sample) => toY(sample.reserved ?? sample.total)));
      context.strokeStyle = themeColor("faint");
      context.stroke();
    }
    const peakX = toX(peak.time, width);
    const text = peakX < width / 2 ? `▼ peak ${formatBytes(peak.total)}` : `peak ${formatBytes(peak.total)} ▼`;
    const [x, align] = peakX < width / 2 ? [peakX - 4, "left"] : [peakX + 4, "right"];
    label(context, text, x, toY(peak.total) - 7, align, themeColor("ink"));
  };

  addCanvas(figure, height, draw, (x, _, width) => {
    const sample = samples.findLast((each) => toX(each.time, width) <= x);
    if (!sample) return "";
    const lines = layers.map((layer) => `${layer.name}: ${formatBytes(layer.bytesIn(sample))}`);
    if (sample.reserved !== null) lines.push(`reserved: ${formatBytes(sample.reserved)}`);
    return [`${formatBytes(sample.total)} at ${formatTime(sample.time)}`, ...lines.reverse()].join("\n");
  });
  const legend = layers.map((layer) => [layer.name, layer.color]);
  if (peak.reserved !== null) legend.push(["reserved (line)", "var(--faint)"]);
  addLegend(figure, legend);
}
