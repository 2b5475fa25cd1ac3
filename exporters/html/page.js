// Draws a rank's charts when it is first shown, and makes the tables sortable.

function drawCharts(section) {
  if (section.querySelector("canvas")) return;
  const data = JSON.parse(section.querySelector("script").textContent);
  const figures = (chart) => section.querySelectorAll(`[data-chart=${chart}]`);
  figures("steps").forEach((figure) => addStepChart(figure, data.steps));
  figures("memory").forEach((figure, index) => addMemoryPlot(figure, data.memory[index]));
  figures("roofline").forEach((figure) => addRoofline(figure, data.roofline));
  figures("timeline").forEach((figure) => addTimeline(figure, data.timeline));
  figures("flame").forEach((figure) => addFlameGraph(figure, data.flame));
  figures("machine").forEach((figure) => addMachinePlots(figure, data.machine));
}

function showRank(rank) {
  for (const section of document.querySelectorAll("section")) {
    section.hidden = rank !== undefined && section.dataset.rank !== rank;
    if (!section.hidden) drawCharts(section);
  }
}

function compareCells(left, right) {
  const byNumber = Number(left.dataset.order ?? -1) - Number(right.dataset.order ?? -1);
  return byNumber || left.textContent.localeCompare(right.textContent);
}

function sortBy(header) {
  const table = header.closest("table");
  const column = header.cellIndex;
  const current = header.getAttribute("aria-sort");
  const ascending = current ? current === "descending" : column === 0;
  table.querySelectorAll("th").forEach((each) => each.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const rows = [...table.tBodies[0].rows];
  rows.sort((a, b) => compareCells(a.cells[column], b.cells[column]) * (ascending ? 1 : -1));
  table.tBodies[0].append(...rows);
}

for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => sortBy(header));
}
for (const name of document.querySelectorAll("td:first-child")) name.title ||= name.textContent;

const picker = document.getElementById("rank");
picker?.addEventListener("change", () => showRank(picker.value));
showRank(picker?.value);
