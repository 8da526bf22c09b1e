// Every text comes ready with the page, so the slider can show nothing that the summary would withhold.
for (const slider of document.querySelectorAll(".slider")) {
  const places = JSON.parse(slider.dataset.places);
  const texts = JSON.parse(slider.dataset.texts);
  const input = slider.querySelector("input");
  const show = (step) => {
    slider.querySelector(".marker").style.left = `${places[step]}%`;
    slider.querySelectorAll("output").forEach((output, position) => (output.value = texts[step][position]));
  };
  input.addEventListener("input", () => show(input.value));
  input.form.addEventListener("reset", () => show(input.defaultValue));
}
