// The flame graph of the Python stacks, from the top down.

// The nodes with their children, the widest first. A hidden node gives its children to its caller,
// where those of one line become one.
function flameTree(rows, thread, onlyUsers) {
  const root = { name: "all", place: "", total: 0, children: new Map(), depth: 0 };
  const nodes = [root];
  rows.slice(1).forEach(([name, place, isUsers, parent, total], index) => {
    const isThread = parent === 0;
    const caller = isThread && thread !== "" && thread !== String(index + 1) ? null : nodes[parent];
    if (!caller || (onlyUsers && !isUsers && !isThread)) return nodes.push(caller);
    const key = isThread ? index : `${name}\n${place}`;
    if (!caller.children.has(key)) {
      const family = isThread ? null : isUsers ? "your code" : "library code";
      caller.children.set(key, { name, place, family, total: 0, children: new Map(), caller, depth: caller.depth + 1 });
    }
    const node = caller.children.get(key);
    node.total += total;
    if (isThread) root.total += total;
    return nodes.push(node);
  });
  return { root, depth: largest(nodes.map((node) => node?.depth ?? 0)) };
}

// Each with its `left` and `width`, as shares of the whole width.
function placeFlames(zoomed) {
  const placed = [];
  for (let node = zoomed.caller; node; node = node.caller) placed.push({ node, left: 0, width: 1 });
  const pending = [{ node: zoomed, left: 0, width: 1 }];
  for (let each; (each = pending.pop()); ) {
    placed.push(each);
    let { left } = each;
    for (const node of [...each.node.children.values()].sort((a, b) => b.total - a.total)) {
      const width = node.total / Math.max(zoomed.total, 1);
      pending.push({ node, left, width });
      left += width;
    }
  }
  return placed;
}

function addFlameCanvas(holder, { root, depth }) {
  let placed = placeFlames(root);
  const flameAt = (x, y, width) => placed.find((each) =>
    each.node.depth === Math.floor(y / rowHeight) && x >= each.left * width && x < (each.left + each.width) * width);

  const draw = (context, width) => {
    for (const { node, left, width: share } of placed) {
      const look = node.family ? [familyColors[node.family]] : [themeColor("rule"), themeColor("ink")];
      drawBar(context, node.name, node.depth * rowHeight, left * width, (left + share) * width, ...look);
    }
  };
  const { canvas, redraw } = addCanvas(holder, (depth + 1) * rowHeight, draw, (x, y, width) => {
    const node = flameAt(x, y, width)?.node;
    if (!node) return "";
    let thread = node;
    while (thread.depth > 1) thread = thread.caller;
    const share = thread === node ? "" : `, ${((100 * node.total) / thread.total).toFixed(1)}% of its thread`;
    return [node.name, formatTime(node.total) + share, node.place].join("\n").trim();
  });
  canvas.addEventListener("click", (event) => {
    placed = placeFlames(flameAt(event.offsetX, event.offsetY, canvas.clientWidth)?.node ?? root);
    redraw();
  });
}

function addFlameGraph(figure, rows) {
  const controls = figure.appendChild(document.createElement("p"));
  const threads = document.createElement("select");
  rows.forEach(([name, , , parent], index) => index > 0 && parent === 0 && threads.add(new Option(name, index)));
  threads.add(new Option("all threads", ""));
  const onlyUsers = Object.assign(document.createElement("input"), { type: "checkbox" });
  controls.className = "controls";
  controls.appendChild(document.createElement("label")).append("Thread ", threads);
  controls.appendChild(document.createElement("label")).append(onlyUsers, " Only your code");

  const holder = figure.appendChild(document.createElement("div"));
  const show = () => {
    holder.replaceChildren();
    addFlameCanvas(holder, flameTree(rows, threads.value, onlyUsers.checked));
  };
  controls.addEventListener("change", show);
  show();
  addLegend(figure, ["your code", "library code"].map((name) => [name, familyColors[name]]));
}
