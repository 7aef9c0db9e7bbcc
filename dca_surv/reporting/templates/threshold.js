// The page holds each threshold's tables ready made, so no number is computed or rounded here.
const slider = document.getElementById("threshold");
const label = document.getElementById("threshold-label");
const stops = document.querySelectorAll("template.stop");

function show() {
  const stop = stops[slider.value];
  label.textContent = stop.dataset.label;
  slider.setAttribute("aria-valuetext", stop.dataset.label);
  document.getElementById("at-threshold").replaceChildren(stop.content.cloneNode(true));
}

slider.addEventListener("input", show);
show();
document.getElementById("explorer").hidden = false;
