// Each operator's achieved rate against its arithmetic intensity, under the device's ceilings.

const formatRate = (flops) => withUnit(flops, 1000, ["FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"]);

// The powers of ten around the values.
function decades(values) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  return [low, Math.max(Math.ceil(Math.log10(Math.max(...values)) + 0.05), low + 2)];
}

function addRoofline(figure, { points, ceilings, bandwidth }) {
  const height = 300;
  const left = 84;
  const ridges = bandwidth ? ceilings.map((ceiling) => (ceiling.rate / bandwidth) * 2) : [];
  const [lowX, highX] = decades([...points.map((point) => point.intensity), ...ridges]);
  const [lowY, highY] = decades([...points, ...ceilings].map((each) => each.rate));
  const toX = (intensity, width) => left + ((Math.log10(intensity) - lowX) / (highX - lowX)) * (width - left - plot.right);
  const toY = (rate) => plot.top + ((highY - Math.log10(rate)) / (highY - lowY)) * (height - plot.top - plot.bottom);
  const longest = largest(points.map((point) => point.time));
  const radius = (point) => 3 + 11 * Math.sqrt(point.time / longest);

  const drawAxes = (context, width) => {
    for (let power = lowY; power <= highY; power++) {
      gridLine(context, left, toY(10 ** power), width - left - plot.right, 1);
      label(context, formatRate(10 ** power), left - 8, toY(10 ** power), "right");
    }
    for (let power = lowX; power <= highX; power++) {
      const text = Number((10 ** power).toPrecision(1)) + (power === lowX + 1 ? " FLOP/byte" : "");
      gridLine(context, toX(10 ** power, width), plot.top, 1, height - plot.top - plot.bottom);
      label(context, text, toX(10 ** power, width), height - 12, "center");
    }
  };

  const drawCeiling = (context, width, { name, rate }) => {
    context.beginPath();
    const first = bandwidth ? Math.max(10 ** lowX, 10 ** lowY / bandwidth) : 10 ** lowX;
    for (const intensity of [first, bandwidth ? Math.max(rate / bandwidth, first) : first, 10 ** highX]) {
      context.lineTo(toX(intensity, width), toY(Math.min(rate, bandwidth ? bandwidth * intensity : rate)));
    }
    context.strokeStyle = themeColor("faint");
    context.stroke();
    label(context, `${name} ${formatRate(rate)}`, width - plot.right - 4, toY(rate) - 7, "right", themeColor("ink"));
  };

  const draw = (context, width) => {
    drawAxes(context, width);
    for (const ceiling of ceilings) drawCeiling(context, width, ceiling);
    context.globalAlpha = 0.65;
    for (const point of points) {
      context.beginPath();
      context.arc(toX(point.intensity, width), toY(point.rate), radius(point), 0, 2 * Math.PI);
      context.fillStyle = roleColors[point.role] ?? roleColors.other;
      context.fill();
    }
  };

  addCanvas(figure, height, draw, (x, y, width) => {
    const point = points.findLast((each) => Math.hypot(toX(each.intensity, width) - x, toY(each.rate) - y) <= radius(each));
    if (!point) return "";
    const limit = point.share === null ? "" : `, ${Math.round(100 * point.share)}% of the limit`;
    return `${point.name} ${point.shapes}\n${formatRate(point.rate)}${limit}\n${formatTime(point.time)} in all`;
  });
  const legend = Object.entries(roleColors).filter(([role]) => points.some((point) => point.role === role));
  if (points.some((point) => !(point.role in roleColors))) legend.push(["other", roleColors.other]);
  addLegend(figure, legend);
}
