"use strict";

// A select named KEY shows only the elements of its scope whose data-KEY is the chosen value.
for (const select of document.querySelectorAll("select")) {
  const governed = select.closest(".scope").querySelectorAll(`[data-${select.name}]`);
  const apply = () => {
    for (const element of governed) {
      const shown = select.value === "all" || select.value === element.dataset[select.name];
      element.toggleAttribute("hidden", !shown);
    }
  };
  select.addEventListener("change", apply);
  apply();
}

// The readout beside a roofline describes the point nearest to the pointer, or the one that the keys reach.
for (const readout of document.querySelectorAll(".readout")) {
  const plot = readout.closest(".roofline").querySelector(".plot");
  const hint = readout.textContent;
  const reach = 30; // pixels
  const steps = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
  let current = null;

  const points = () => [...plot.querySelectorAll("g:not([hidden]) > .point")];
  const line = (span) => Object.assign(document.createElement("p"), { textContent: span.textContent });
  const describe = (point) => {
    if (point === current) return;
    current?.classList.remove("current");
    current = point;
    current?.classList.add("current");
    readout.replaceChildren(...(point ? [...point.querySelectorAll("tspan")].map(line) : [hint]));
  };
  const describeNearest = (event) => {
    const frame = plot.getBoundingClientRect();
    const distance = ({ x, y }) =>
      Math.hypot(frame.x + x.baseVal.value - event.clientX, frame.y + y.baseVal.value - event.clientY);
    const near = points().filter((point) => distance(point) < reach);
    if (near.length) describe(near.reduce((a, b) => (distance(a) <= distance(b) ? a : b)));
  };

  plot.addEventListener("pointermove", describeNearest);
  plot.addEventListener("pointerdown", describeNearest);
  plot.addEventListener("keydown", (event) => {
    if (!(event.key in steps) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const all = points();
    const next = current ? all.indexOf(current) + steps[event.key] : 0;
    describe(all.at(next % all.length) ?? null);
  });
  plot.closest(".scope").addEventListener("change", () => describe(null));
}
