// Draws the usage's bars, which the server puts on each canvas.
"use strict";

function draw(canvas) {
  const bars = JSON.parse(canvas.dataset.bars);
  const colour = (name) => getComputedStyle(canvas).getPropertyValue(name);
  const series = (label, field, name) => ({ label, data: bars.map((bar) => bar[field]), backgroundColor: colour(name), maxBarThickness: 36 });
  const scale = (axis) => ({ stacked: true, ticks: { color: colour("--quiet") }, grid: { display: axis !== canvas.dataset.axis, color: colour("--line") } });
  Chart.getChart(canvas)?.destroy();
  new Chart(canvas, {
    type: "bar",
    data: { labels: bars.map((bar) => bar.label), datasets: [series("Reserved in Ray", "reserved", "--working"), series("Idle", "idle", "--idle-time")] },
    options: {
      animation: false,
      indexAxis: canvas.dataset.axis,
      interaction: { mode: "index", axis: canvas.dataset.axis, intersect: false },
      maintainAspectRatio: false,
      scales: { x: scale("x"), y: scale("y") },
      plugins: { legend: { position: "bottom", labels: { color: colour("--quiet"), boxWidth: 12 } } },
      onClick: (_, [hit]) => hit && location.assign(bars[hit.index].link),
    },
  });
}

const drawAll = () => document.querySelectorAll("canvas[data-bars]").forEach(draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
