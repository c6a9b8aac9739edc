// Reads out a chart's values at the pointer, or where the arrow keys have moved to.

for (const plot of document.querySelectorAll(".plot")) {
  const SIDE = 1000; // Of the square in which lines are drawn.
  const labels = JSON.parse(plot.dataset.stops);
  const stops = Object.keys(labels).map(Number).sort((a, b) => a - b);
  if (!stops.length) continue;
  const cursor = add(plot, "div", "", "cursor");
  const readout = add(plot, "div", "", "readout");
  // What is inside a picture is not read aloud, so the same words stand beside it.
  const spoken = add(plot.parentElement, "div", "", "spoken");
  spoken.setAttribute("aria-live", "polite");
  let current = stops.length - 1;

  function show(index) {
    current = Math.max(0, Math.min(index, stops.length - 1));
    const stop = stops[current];
    readout.replaceChildren();
    add(readout, "strong", labels[stop]);
    for (const line of [...plot.querySelectorAll(".line:not(.off)")].reverse()) {
      const [value, ...bands] = JSON.parse(line.dataset.values)[stop] ?? [];
      if (value === undefined) continue;
      const name = line.dataset.name;
      const style = [...line.classList].filter((own) => own !== "line").join(" ");
      add(readout, "b", value ? `${name}: ${value}` : name, style);
      for (const band of bands) add(readout, "small", band);
    }
    const x = (plot.clientWidth * stop) / SIDE;
    const beside = stop > SIDE / 2 ? x - readout.offsetWidth - 10 : x + 10;
    const left = Math.min(Math.max(beside, -plot.offsetLeft), plot.clientWidth - readout.offsetWidth);
    readout.style.left = `${left}px`;
    cursor.style.left = `${x}px`;
    cursor.hidden = false;
  }

  function hide() {
    readout.replaceChildren();
    cursor.hidden = true;
  }

  function follow(event) {
    const box = plot.getBoundingClientRect();
    const x = (SIDE * (event.clientX - box.left)) / box.width;
    const gaps = stops.map((stop) => Math.abs(stop - x));
    show(gaps.indexOf(Math.min(...gaps)));
  }

  hide();
  plot.addEventListener("pointermove", follow);
  plot.addEventListener("pointerdown", follow);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  plot.addEventListener("focus", () => show(current));
  plot.addEventListener("blur", hide);
  plot.addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: stops.length };
    if (event.key === "Escape") hide();
    if (!(event.key in moves)) return;
    event.preventDefault();
    show(moves[event.key]);
    spoken.textContent = readout.innerText;
  });
}

function add(parent, tag, text, className = "") {
  const element = Object.assign(document.createElement(tag), { textContent: text, className });
  return parent.appendChild(element);
}
