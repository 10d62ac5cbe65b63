// Filters and sorts the table of a suite's page, which is whole without this.
"use strict";
{
  const body = document.querySelector("tbody");
  const rows = [...body.rows];
  const search = document.querySelector("input[type=search]");
  const boxes = [...document.querySelectorAll("input[type=checkbox]")];
  const headings = [...document.querySelectorAll("th")];
  const nameOf = (row) => row.querySelector("code").textContent.toLowerCase();

  const filter = () => {
    const text = search.value.trim().toLowerCase();
    const groups = new Set(boxes.filter((box) => box.checked).map((box) => box.value));
    let shown = 0;
    for (const row of rows) {
      row.hidden = !groups.has(row.className) || !nameOf(row).includes(text);
      shown += !row.hidden;
    }
    document.querySelector("output").textContent =
      shown < rows.length ? `showing ${shown} of ${rows.length}` : "";
  };

  // The first column's order is the one that the page came in.
  const sort = (column) => {
    const falling = headings[column].getAttribute("aria-sort") === "ascending";
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", falling ? "descending" : "ascending");
    const keyOf = (row, rank) =>
      column === 0 ? rank : column === 1 ? nameOf(row) : Number(row.cells[column].textContent);
    const keyed = rows.map((row, rank) => ({ row, key: keyOf(row, rank) }));
    keyed.sort((a, b) => ((a.key > b.key) - (a.key < b.key)) * (falling ? -1 : 1));
    body.textContent = "";
    for (const { row } of keyed) body.append(row);
  };

  headings[0].setAttribute("aria-sort", "ascending");
  headings.forEach((heading, column) => heading.addEventListener("click", () => sort(column)));
  for (const input of [search, ...boxes]) input.addEventListener("input", filter);
  filter(); // a browser may have restored the controls
}
