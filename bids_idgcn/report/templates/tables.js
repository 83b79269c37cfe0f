// Searches and sorts whole tables from their packed copies, and shows one person's card.
// The first rows are in the page already, so nothing is unpacked until the reader asks.
const collator = new Intl.Collator("en", { numeric: true });
const CODES = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array };
const copies = new Map();

function unpack(key, value) {
  if (!value?.size) return value;
  const binary = atob(value.codes);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return { texts: value.texts, codes: new CODES[value.size](bytes.buffer) };
}

function copyOf(box) {
  if (!copies.has(box)) {
    const copy = JSON.parse(box.querySelector("script").textContent, unpack);
    copy.order = copy.found = Uint32Array.from({ length: copy.length }, (_, row) => row);
    copy.limit = copy.shown;
    copies.set(box, copy);
  }
  return copies.get(box);
}

function textOf(part, row) {
  if (!part) return "";
  const code = part.codes[row];
  return part.texts ? part.texts[code] : String(code || "n/a");
}

function element(tag, text, properties) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function fill(cell, column, row, picks) {
  const [text, detail, link] = [column.text, column.detail, column.link].map((p) => textOf(p, row));
  const href = link.split("/").map(encodeURIComponent).join("/");
  if (picks) cell.replaceChildren(element("button", text, { type: "button", value: row }));
  else cell.replaceChildren(link ? element("a", text, { href }) : text);
  if (detail) cell.append(" ", element("small", detail));
  return cell;
}

function draw(box) {
  const copy = copyOf(box);
  const headers = box.querySelectorAll("th");
  const picks = box.classList.contains("picks");
  const rows = Array.from(copy.found.subarray(0, copy.limit), (row) => {
    const line = element("tr", "", { className: row === copy.picked ? "picked" : "" });
    copy.columns.forEach((column, i) => {
      const cell = element("td", "", { className: headers[i].className });
      line.append(fill(cell, column, row, picks && i === 0));
    });
    return line;
  });
  box.querySelector("tbody").replaceChildren(...rows);
  const tally = box.querySelector("output");
  if (!tally) return;
  const [shown, found] = [rows.length, copy.found.length].map((n) => n.toLocaleString("en"));
  tally.value = `${shown === found ? "" : `The first ${shown} of `}${found} row${found === "1" ? "" : "s"}`;
  box.querySelector(".more").hidden = shown === found;
}

// A test for each column of text: whether a row's cell holds every word of the phrase.
function cellTests(copy, phrase) {
  const words = phrase.split(/\s+/).slice(0, 30);
  const held = (part) => part?.texts.map((text) => {
    const lower = text.toLowerCase();
    return words.reduce((bits, word, i) => bits | (lower.includes(word) << i), 0);
  });
  return copy.columns.filter((column) => !column.numeric).map(({ text, detail }) => {
    const [first, second] = [held(text), held(detail)];
    return (row) => (first[text.codes[row]] | second?.[detail.codes[row]]) === 2 ** words.length - 1;
  });
}

// Commas part phrases, and each needs a cell of its own: "visual, visual" is within that network.
function search(box) {
  const copy = copyOf(box);
  const query = box.querySelector("input")?.value.toLowerCase() ?? "";
  // A name that has a comma of its own is found as it is typed.
  const holds = (column) => column.text.texts?.some((text) => text.toLowerCase().includes(query));
  const parts = copy.columns.some(holds) ? [query] : query.split(",");
  const phrases = parts.map((phrase) => phrase.trim()).filter(Boolean);
  const tests = phrases.map((phrase) => cellTests(copy, phrase));
  const matches = (row, next, used) => next === tests.length || tests[next].some(
    (test, i) => !(used & (1 << i)) && test(row) && matches(row, next + 1, used | (1 << i)),
  );
  copy.found = copy.order.filter((row) => matches(row, 0, 0));
  copy.limit = copy.shown;
  if (box.classList.contains("picks")) {
    box.nextElementSibling.hidden = !copy.found.length;
    if (query && copy.found.length) pick(box, copy.found[0]);
  }
  draw(box);
  box.querySelector(".scroll").scrollTop = 0;
}

function sort(box, header) {
  const copy = copyOf(box);
  const { numeric, text: { texts, codes } } = copy.columns[header.cellIndex];
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  let place = (code) => code;
  if (!numeric) {
    const places = [];
    const sorted = [...texts.keys()].sort((a, b) => collator.compare(texts[a], texts[b]));
    sorted.forEach((code, i) => (places[code] = i));
    place = (code) => places[code];
  }
  // Missing values go last in both directions, and ties keep the table's first order.
  const keys = Float64Array.from(codes, (code) => (code ? sign * place(code) : copy.length + 1));
  copy.order = copy.order.slice().sort((a, b) => keys[a] - keys[b] || a - b);
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  search(box);
}

function pick(box, row) {
  const copy = copyOf(box);
  const card = box.nextElementSibling;
  copy.picked = row;
  card.querySelector("h3").replaceChildren(...fill(element("span"), copy.columns[0], row).childNodes);
  card.querySelectorAll("dd").forEach((cell, i) => fill(cell, copy.facts[i], row));
  card.querySelector(".quality").hash = textOf(copy.columns[0].text, row);
  const probability = parseFloat(textOf(copy.facts[0].text, row));
  const marker = card.querySelector(".marker");
  marker?.setAttribute("visibility", Number.isNaN(probability) ? "hidden" : "visible");
  marker?.setAttribute("transform", `translate(${100 * probability || 0})`);
  for (const own of card.querySelectorAll(".table")) {
    const rows = copyOf(own);
    rows.found = rows.order.filter((i) => rows.owners.codes[i] === row);
    own.hidden = !rows.found.length;
    draw(own);
  }
  return card;
}

for (const box of document.querySelectorAll(".sortable")) {
  box.addEventListener("input", () => search(box));
  box.addEventListener("click", ({ target }) => {
    if (target.closest("th")) sort(box, target.closest("th"));
    if (target.matches(".more")) {
      copyOf(box).limit += 1000;
      draw(box);
    }
    if (target.matches("td button")) {
      box.querySelector(".picked")?.classList.remove("picked");
      target.closest("tr").classList.add("picked");
      pick(box, Number(target.value)).querySelector("dl").scrollIntoView({ block: "nearest" });
    }
  });
}

// index.html#sub-01 opens on that participant's runs.
const runs = document.querySelector("#runs")?.closest(".table");
if (runs && location.hash.startsWith("#sub-")) {
  runs.querySelector("input").value = decodeURIComponent(location.hash.slice(1));
  search(runs);
  runs.scrollIntoView();
}
