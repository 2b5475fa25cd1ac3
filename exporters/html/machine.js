// The machine's counters over the whole run, one below the other on one axis.

function formatLevel(value, unit) {
  if (unit.startsWith("bytes")) return formatBytes(value) + unit.slice("bytes".length);
  const number = value >= 100 ? Math.round(value) : Number(value.toFixed(value >= 10 ? 1 : 2));
  if (number === 1 && (unit === "cores" || unit === "threads")) return `1 ${unit.slice(0, -1)}`;
  return unit === "%" ? `${number}%` : `${number} ${unit}`;
}

// `training` is the time from the first step to the end of the last, if there are any.
function addMachinePlots(figure, { curves, training }) {
  const [names, plotHeight, axisHeight] = [190, 46, 22];
  const start = Math.min(...curves.map((curve) => curve.points[0][0]));
  const end = Math.max(largest(curves.map((curve) => curve.end)), start + 1);
  const toX = (time, width) => names + ((time - start) / (end - start)) * (width - names);
  const height = axisHeight + curves.length * plotHeight;

  const drawCurve = (context, width, curve, top) => {
    const highest = largest(curve.points.map(([, value]) => value));
    // A trickle must not look like a flood.
    const full = Math.max(highest, { cores: 1, threads: 1, "%": 100 }[curve.unit] ?? 0) || 1;
    const bottom = top + plotHeight;
    gridLine(context, 0, bottom, width, 1);
    label(context, curve.title, 0, top + 15, "left", themeColor("ink"));
    label(context, `up to ${formatLevel(highest, curve.unit)}`, 0, top + 31, "left");
    context.beginPath();
    context.moveTo(toX(curve.points[0][0], width), bottom);
    curve.points.forEach(([time, value], index) => {
      const y = bottom - (value / full) * (plotHeight - 6);
      context.lineTo(toX(time, width), y);
      context.lineTo(toX(curve.points[index + 1]?.[0] ?? curve.end, width), y);
    });
    context.lineTo(toX(curve.end, width), bottom);
    context.fillStyle = themeColor("accent");
    context.globalAlpha = 0.6;
    context.fill();
    context.globalAlpha = 1;
  };

  const draw = (context, width) => {
    if (training) {
      const [left, right] = training.map((time) => Math.max(toX(time, width), names));
      context.fillStyle = themeColor("panel");
      context.fillRect(left, axisHeight, right - left, height);
    }
    for (const time of ticks(start, end, width / 130)) {
      gridLine(context, toX(time, width), 4, 1, height);
      label(context, formatTime(time), toX(time, width) + 4, 10, "left");
    }
    curves.forEach((curve, index) => drawCurve(context, width, curve, axisHeight + index * plotHeight));
  };

  addCanvas(figure, height + 1, draw, (x, _, width) => {
    const time = start + ((x - names) / (width - names)) * (end - start);
    const lines = curves.flatMap((curve) => {
      const point = time <= curve.end && curve.points.findLast(([from]) => from <= time);
      return point ? [`${curve.title}: ${formatLevel(point[1], curve.unit)}`] : [];
    });
    return lines.length > 0 ? [`at ${formatTime(time)}`, ...lines].join("\n") : "";
  });
}
