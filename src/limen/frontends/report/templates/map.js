// The map's layers lie in one box, the world, which is `zoom` times the size of its frame.
function openMap(frame) {
  const data = JSON.parse(frame.dataset.map);
  const [world, canvas, svg] = [".world", "canvas", "svg"].map((selector) => frame.querySelector(selector));
  const [layers, pointed] = ["layers", "pointed"].map((id) => document.getElementById(id));
  const inputs = (name) => [...layers.querySelectorAll(`input[name="${name}"]`)];
  const places = data.places.map(([name, kind, note, ...box]) => ({ name, kind, note, box }));
  const { width, height } = canvas;
  const LARGEST_CELL = 32; // pixels of the screen
  const view = { zoom: 1, left: 0, top: 0 }; // the last two in widths and heights of the frame
  let codes, ladder, rung = null, resting = pointed.textContent;

  // Painting

  async function unpack(text) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
  }

  // At another threshold, the class is wherever the ladder's number is from 1 up to the rung.
  const shownCodes = () => (rung === null ? codes : ladder);
  const classOf = (code) => (rung === null ? code : Number(code >= 1 && code <= rung));

  function paint() {
    if (!codes) return;
    const palette = new Uint8Array(4 * 256);
    const colours = new Map(inputs("code").filter((box) => box.checked).map((box) => [+box.value, box.dataset.colour]));
    for (let code = 0; code < 255; code++) {
      const colour = colours.get(classOf(code));
      if (colour) palette.set([...colour.match(/\w\w/g).map((part) => parseInt(part, 16)), 255], 4 * code);
    }
    const image = new ImageData(width, height);
    const [cells, shades, shown] = [new Uint32Array(image.data.buffer), new Uint32Array(palette.buffer), shownCodes()];
    for (let cell = 0; cell < cells.length; cell++) cells[cell] = shades[shown[cell]];
    canvas.getContext("2d").putImageData(image, 0, 0);
    frame.classList.toggle("painted", colours.size > 0);
  }

  layers.addEventListener("input", ({ target: { name, value, checked } }) => {
    if (name === "opacity") canvas.parentElement.style.opacity = value;
    if (name === "scene") frame.querySelector(".scene").hidden = !checked;
    if (name === "kind") svg.querySelector(`[data-kind="${value}"]`).style.display = checked ? "" : "none";
    if (name === "classes") inputs("code").forEach((box) => (box.checked = checked));
    if (name === "code") inputs("classes").forEach((all) => (all.checked = inputs("code").every((box) => box.checked)));
    if (name === "classes" || name === "code") paint();
  });

  // Moving

  const cellSize = () => Math.min(frame.clientWidth / width, frame.clientHeight / height); // before any zoom
  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
  const allowed = (zoom) => clamp(zoom, 1, Math.max(LARGEST_CELL / cellSize(), 2));

  function moveTo(zoom, left, top) {
    Object.assign(view, { zoom, left: clamp(left, 1 - zoom, 0), top: clamp(top, 1 - zoom, 0) });
    const [size, across, down] = [zoom, view.left, view.top].map((part) => `${100 * part}%`);
    Object.assign(world.style, { width: size, height: size, left: across, top: down });
    frame.classList.toggle("zoomed", zoom > 1);
    frame.classList.toggle("coarse", zoom * cellSize() > 2);
  }

  function zoomBy(factor, [x, y] = [0.5, 0.5]) {
    const zoom = allowed(view.zoom * factor);
    moveTo(zoom, x - ((x - view.left) * zoom) / view.zoom, y - ((y - view.top) * zoom) / view.zoom);
  }

  const panBy = (across, down) => moveTo(view.zoom, view.left + across, view.top + down);

  function inFrame(event) {
    const box = frame.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  }

  const pointers = new Map();
  frame.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    frame.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, inFrame(event));
    describe(event);
  });
  frame.addEventListener("pointermove", (event) => {
    const [before, now] = [pointers.get(event.pointerId), inFrame(event)];
    if (!before) return describe(event);
    const other = [...pointers.values()].find((place) => place !== before);
    const reach = ([x, y]) => Math.hypot((x - other[0]) * frame.clientWidth, (y - other[1]) * frame.clientHeight) || 1;
    if (other) zoomBy(reach(now) / reach(before), other);
    else panBy(now[0] - before[0], now[1] - before[1]);
    pointers.set(event.pointerId, now);
  });
  frame.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  frame.addEventListener("pointerleave", (event) => event.pointerType === "touch" || (pointed.textContent = resting));
  frame.addEventListener("dblclick", (event) => zoomBy(2, inFrame(event)));
  frame.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && document.activeElement !== frame) return; // or it would trap whoever scrolls past
    event.preventDefault();
    zoomBy(2 ** clamp(-event.deltaY / (event.ctrlKey ? 60 : 200), -0.5, 0.5), inFrame(event));
  }, { passive: false });
  frame.addEventListener("keydown", (event) => {
    const steps = { ArrowLeft: [0.2, 0], ArrowRight: [-0.2, 0], ArrowUp: [0, 0.2], ArrowDown: [0, -0.2] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
    if ((!steps && factor === undefined) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    steps ? panBy(...steps) : zoomBy(factor);
  });
  for (const button of document.querySelectorAll("[data-zooms]")) {
    button.addEventListener("click", () => zoomBy(+button.dataset.zooms));
  }

  // Naming and locating

  const label = ({ name, kind, note }) => `${name} (${[note, kind === "left out" && kind].filter(Boolean).join(", ") || kind})`;
  const transformed = (matrix, x, y) => matrix.map(([a, b, c]) => a * x + b * y + c);

  function describe(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    if (!codes || x < 0 || y < 0 || x >= width || y >= height) return;
    const code = classOf(shownCodes()[Math.floor(y) * width + Math.floor(x)]);
    const gap = ({ box: [left, top, right, bottom] }) => Math.hypot(x - clamp(x, left, right), y - clamp(y, top, bottom));
    const extent = ({ box: [left, top, right, bottom] }) => right - left + bottom - top;
    const kinds = inputs("kind").filter((box) => box.checked).map((box) => box.value);
    const [near] = places
      .filter((place) => kinds.includes(place.kind) && gap(place) * cellSize() * view.zoom < 6)
      .sort((one, other) => extent(one) - extent(other) || gap(one) - gap(other));
    const [column, row] = transformed(data.toPixels, x, y).map(Math.floor);
    const digits = data.toGround && clamp(Math.ceil(-Math.log10(Math.hypot(...data.toGround.map(([a]) => a)))), 0, 9);
    const ground = data.toGround && transformed(data.toGround, x, y).map((value) => value.toFixed(digits));
    const name = inputs("code").find((box) => +box.value === code)?.parentElement.textContent;
    const parts = [near && label(near), name && `map: ${name}`, `row ${row}, column ${column}`];
    pointed.textContent = [...parts, ground && `x ${ground[0]}, y ${ground[1]}`].filter(Boolean).join(" · ");
  }

  // By its name, or else by the number in that. The parts of a shape share a name.
  function locate(text) {
    const wanted = text.trim().toLowerCase();
    const tests = [(name) => name === wanted, (name) => ` ${name} `.includes(` ${wanted} `)];
    const first = tests.map((test) => places.find(({ name }) => test(name.toLowerCase()))).find(Boolean);
    pointed.textContent = resting = first ? label(first) : `Nothing on this map is called “${text}”.`;
    const boxes = places.filter(({ name }) => name === first?.name).map(({ box }) => box);
    const [left, top, right, bottom] = [0, 1, 2, 3].map((side) => Math[side < 2 ? "min" : "max"](...boxes.map((box) => box[side])));
    const ring = first ? `M${left - 2} ${top - 2}H${right + 2}V${bottom + 2}H${left - 2}z` : "";
    svg.querySelectorAll(".located").forEach((path) => path.setAttribute("d", ring));
    if (!first) return;
    const [across, down] = [cellSize() / frame.clientWidth, cellSize() / frame.clientHeight];
    const zoom = allowed(0.25 / Math.max(Math.max(right - left, 15) * across, Math.max(bottom - top, 15) * down));
    const [x, y] = [0.5 + ((left + right - width) / 2) * across, 0.5 + ((top + bottom - height) / 2) * down];
    moveTo(zoom, 0.5 - zoom * x, 0.5 - zoom * y);
    frame.parentElement.scrollIntoView({ block: "nearest" });
  }

  const sought = document.getElementById("sought");
  sought?.form.addEventListener("submit", (event) => {
    event.preventDefault();
    locate(sought.value || sought.placeholder);
  });
  sought?.addEventListener("change", () => places.some(({ name }) => name === sought.value) && locate(sought.value));
  for (const button of document.querySelectorAll("[data-locates]")) {
    button.addEventListener("click", () => locate(button.dataset.locates));
  }

  moveTo(1, 0, 0);
  Promise.all([data.codes, data.ladder ?? data.codes].map(unpack)).then((unpacked) => {
    [codes, ladder] = unpacked;
    paint();
  });
  return {
    showRung(number) {
      rung = number;
      paint();
    },
  };
}
