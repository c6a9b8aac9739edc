// Conveniences for the pages of forecasts and scores. On a server, they work without this.

const N_COLOURS = 6;
const FOCUS_KEY = "parimutuel-focus";

document.querySelectorAll(".menu").forEach(setUpMenu);
document.querySelectorAll(".forecast").forEach(setUpOverlays);
document.querySelectorAll("form[data-in-browser]").forEach(setUpSearch);
keepFocusOnSteps();

function setUpMenu(menu) {
  const summary = menu.querySelector("summary");
  const input = menu.querySelector("input");
  document.addEventListener("click", (event) => menu.contains(event.target) || (menu.open = false));
  menu.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget && !menu.contains(relatedTarget)) menu.open = false;
  });
  menu.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    menu.open = false;
    summary.focus();
  });
  if (!input) return;

  const items = [...menu.querySelectorAll("li")];
  const nameOf = (item) => item.textContent.toLowerCase();
  input.closest("label").hidden = false;
  summary.addEventListener("click", (event) => {
    // On a phone, a keyboard would cover the list.
    if (menu.open || event.pointerType === "touch") return;
    event.preventDefault();
    menu.open = true;
    input.focus();
  });
  input.addEventListener("input", () => {
    const text = input.value.trim().toLowerCase();
    for (const item of items) item.hidden = !nameOf(item).includes(text);
  });
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    const text = input.value.trim().toLowerCase();
    const found = items.filter((item) => !item.hidden);
    const best = found.find((item) => nameOf(item).startsWith(text)) ?? found[0];
    best?.querySelector("a").click();
  });
}

// The entrants that are laid over a forecast are named in the address, as `with`.
function setUpOverlays(card) {
  const boxes = [...card.querySelectorAll(".overlays [type=checkbox]")];
  let shown = new URLSearchParams(location.search).getAll("with");

  function withShown(address) {
    const url = new URL(address, location.href);
    url.searchParams.delete("with");
    for (const name of shown) url.searchParams.append("with", name);
    return url;
  }

  function draw() {
    const styleOf = (name) => (shown.includes(name) ? `s${(shown.indexOf(name) % N_COLOURS) + 1}` : "");
    for (const box of boxes) {
      box.checked = shown.includes(box.value);
      box.closest("label").className = styleOf(box.value);
    }
    for (const part of card.querySelectorAll("[data-optional]")) {
      const kind = part.matches("g") ? "line " : "";
      part.setAttribute("class", kind + (styleOf(part.dataset.name) || "off"));
    }
    for (const link of card.querySelectorAll(".controls :is(.menu, .steps-in-time) a")) {
      link.href = withShown(link.href);
    }
  }

  for (const box of boxes) {
    box.addEventListener("change", () => {
      shown = shown.filter((name) => name !== box.value).concat(box.checked ? [box.value] : []);
      history.replaceState(null, "", withShown(location.href));
      draw();
    });
  }
  card.querySelector(".overlays button")?.remove();
  if (shown.length) card.querySelector(".overlays")?.setAttribute("open", "");
  draw();
}

// A static host cannot search, so the browser reads each page of a round's questions.
function setUpSearch(form) {
  const section = form.closest("section");
  const input = form.elements.search;
  const heading = section.querySelector("h2");
  const whole = heading.textContent;
  const body = section.querySelector("tbody");
  const pager = section.querySelector(".pages");
  const ownRows = [...body.rows];
  let reading;

  async function readRows(page, address, direction) {
    const link = page.querySelector(`#questions [rel=${direction}]`);
    if (!link) return [];
    const url = new URL(link.getAttribute("href"), address);
    const other = new DOMParser().parseFromString(await (await fetch(url)).text(), "text/html");
    const rows = [...other.querySelector("#questions tbody").rows];
    const further = await readRows(other, url, direction);
    return direction === "next" ? [...rows, ...further] : [...further, ...rows];
  }

  // Null if the other pages cannot be read, as when the site is opened from a disk.
  async function readAllRows() {
    try {
      const earlier = await readRows(document, location.href, "prev");
      return [...earlier, ...ownRows, ...(await readRows(document, location.href, "next"))];
    } catch {
      return null;
    }
  }

  async function search() {
    const allRows = await (reading ??= readAllRows());
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const idsOf = (row) => [...row.querySelectorAll(".id")].map((id) => id.textContent).join(" ");
    const hasAll = (row) => words.every((word) => idsOf(row).toLowerCase().includes(word));
    const found = words.length ? (allRows ?? ownRows).filter(hasAll) : ownRows;
    const among = allRows ? whole : `the ${ownRows.length} on this page`;
    body.replaceChildren(...found);
    heading.textContent = words.length ? `${found.length.toLocaleString("en")} of ${among}` : whole;
    body.closest(".scroll").hidden = found.length === 0;
    section.querySelector(".none-found").hidden = found.length > 0 || !allRows;
    if (!pager) return;
    pager.hidden = words.length > 0 && allRows !== null;
    for (const link of pager.querySelectorAll("a")) link.search = location.search;
  }

  form.hidden = false;
  heading.setAttribute("aria-live", "polite");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const url = new URL(location.href);
    url.search = input.value ? new URLSearchParams({ search: input.value }) : "";
    history.replaceState(null, "", url);
    search();
  });
  input.value = new URLSearchParams(location.search).get("search") ?? "";
  if (input.value) search();
}

// So that pressing Enter again and again steps through the rounds.
function keepFocusOnSteps() {
  document.getElementById(sessionStorage.getItem(FOCUS_KEY))?.focus();
  sessionStorage.removeItem(FOCUS_KEY);
  for (const step of document.querySelectorAll("#earlier, #later")) {
    step.addEventListener("click", () => sessionStorage.setItem(FOCUS_KEY, step.id));
  }
}
