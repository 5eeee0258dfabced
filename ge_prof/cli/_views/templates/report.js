// A click on a heading sorts its table: numbers from the greatest, text from A. Another reverses it.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : !numeric;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

    const compare = (left, right) => {
      const [a, b] = [left, right].map((row) => row.cells[heading.cellIndex]);
      return numeric
        ? a.dataset.value - b.dataset.value
        : a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    };
    const body = heading.closest("table").tBodies[0];
    body.append(...[...body.rows].sort((a, b) => (ascending ? compare(a, b) : compare(b, a))));
  });
}

// A narrow box has no room for its name, and a phone has no way to hover.
for (const box of document.querySelectorAll(".flame button")) {
  box.addEventListener("click", () => {
    box.closest(".card").querySelector("output").textContent = box.title;
  });
}
