// Every figure and command comes ready with the page, so the slider can show nothing that a summary would not.
const map = document.getElementById("map") && openMap(document.getElementById("map"));

// Word by word, or a line would break between the dashes of an option.
function setCommand(pre, text) {
  const span = (word) => Object.assign(document.createElement("span"), { textContent: word });
  pre.replaceChildren(...text.split(/( )/).map((word) => (word === " " ? word : span(word))));
}
document.querySelectorAll(".command pre").forEach((pre) => setCommand(pre, pre.textContent));

for (const slider of document.querySelectorAll("#slider")) {
  const stops = JSON.parse(slider.dataset.stops);
  const input = slider.querySelector("input");
  const show = (step) => {
    const [texts, command, place, rung] = stops[step];
    document.querySelector(".marker")?.style.setProperty("left", `${place}%`);
    slider.querySelectorAll("output").forEach((output, position) => (output.value = texts[position]));
    setCommand(slider.querySelector("pre"), command);
    input.ariaValueText = texts[0];
    map?.showRung(rung);
  };
  input.addEventListener("input", () => show(input.value));
  slider.addEventListener("reset", () => show(input.defaultValue));
}

for (const button of document.querySelectorAll("[data-copies]")) {
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copies);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that is served without HTTPS, or in a frame, may not write to the clipboard.
      getSelection().selectAllChildren(source);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
