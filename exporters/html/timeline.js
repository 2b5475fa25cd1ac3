// The timeline of one step: a lane for each thread and stream.

const barColors = { ...familyColors, ...stateColors, "short events": "#8b95a3" };
const rowHeight = 18;

// Gives each bar its `y`, and returns the lanes and the height that they need.
function layOutLanes({ lanes: rows, texts }) {
  let height = 24;
  const lanes = rows.map((lane) => {
    const top = height;
    const bars = lane.bars.map(([start, duration, depth, name, detail, family]) => ({
      start,
      duration,
      y: top + (depth + 1) * rowHeight,
      name: texts[name],
      detail: texts[detail],
      family: texts[family],
    }));
    height = largest(bars.map((bar) => bar.y)) + rowHeight + 8;
    return { name: lane.name, top, bars };
  });
  return { lanes, height };
}

function drawBar(context, name, y, left, right, color, ink = "#14171c") {
  context.fillStyle = color;
  context.fillRect(left, y, Math.max(right - left - (right - left > 3 ? 1 : 0), 0.7), rowHeight - 1);
  if (right - left < 24) return;
  context.save();
  context.beginPath();
  context.rect(left, y, right - left - 3, rowHeight);
  context.clip();
  label(context, name, left + 3, y + rowHeight / 2, "left", ink);
  context.restore();
}

function addTimeline(figure, timeline) {
  const { lanes, height } = layOutLanes(timeline);
  const bars = lanes.flatMap((lane) => lane.bars);
  const whole = { start: 0, end: Math.max(timeline.duration, 1) };
  let view = whole;
  let drag = null;
  const toX = (time, width) => ((time - view.start) / (view.end - view.start)) * width;
  const toTime = (x, width) => view.start + (x / width) * (view.end - view.start);

  const draw = (context, width) => {
    for (const time of ticks(view.start, view.end, width / 110)) {
      gridLine(context, toX(time, width), 4, 1, height);
      label(context, formatTime(time), toX(time, width) + 4, 10, "left");
    }
    for (const lane of lanes) {
      gridLine(context, 0, lane.top - 2, width, 1);
      label(context, lane.name, 4, lane.top + rowHeight / 2, "left", themeColor("ink"));
    }
    for (const bar of bars) {
      const left = Math.max(toX(bar.start, width), 0);
      const right = Math.min(toX(bar.start + bar.duration, width), width);
      if (right >= left) drawBar(context, bar.name, bar.y, left, right, barColors[bar.family]);
    }
    if (drag) {
      context.fillStyle = "#0072b233";
      context.fillRect(drag.from, 0, drag.to - drag.from, height);
    }
  };

  const { canvas, redraw } = addCanvas(figure, height, draw, (x, y, width) => {
    const bar = bars.findLast((each) => y >= each.y && y < each.y + rowHeight &&
      x >= toX(each.start, width) - 1 && x <= toX(each.start + each.duration, width) + 1);
    return bar ? [bar.name, formatTime(bar.duration), bar.detail].join("\n").trim() : "";
  });

  const handlers = {
    pointerdown: (event) => {
      canvas.setPointerCapture(event.pointerId);
      drag = { from: event.offsetX, to: event.offsetX };
    },
    pointermove: (event) => drag && (drag.to = event.offsetX),
    pointerup: () => {
      if (drag && Math.abs(drag.to - drag.from) > 4) {
        const [start, end] = [drag.from, drag.to].map((x) => toTime(x, canvas.clientWidth)).sort((a, b) => a - b);
        if (end - start >= 1) view = { start, end };
      }
      drag = null;
    },
    pointercancel: () => (drag = null),
    dblclick: () => (view = whole),
  };
  for (const [type, handle] of Object.entries(handlers)) {
    canvas.addEventListener(type, (event) => {
      handle(event);
      if (drag || type !== "pointermove") redraw();
    });
  }
  const families = new Set(bars.map((bar) => bar.family));
  addLegend(figure, Object.entries(barColors).filter(([family]) => families.has(family)));
}
