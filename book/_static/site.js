// What the theme lacks: figures that enlarge, formulas that fit, a sidebar that shows this page, and
// search excerpts that hold only the text.
(() => {
  const FURNITURE =
    ".headerlink, script, style, iframe, summary, .plumbing, .page-chapter, .notebook-links, " +
    ".deck-link, .exercise-banner, .exercise-controls, .exercise-unsaved, .exercise-elsewhere, " +
    ".course-progress, .math";
  const SMALLEST_FORMULA = 0.45; // below this a formula scrolls instead

  function enlarge(picture) {
    const dialog = document.createElement("dialog");
    const close = document.createElement("button");
    dialog.className = "enlarged";
    close.textContent = "Close";
    dialog.append(close, Object.assign(new Image(), { src: picture.src, alt: picture.alt }));
    dialog.onclick = () => dialog.close();
    dialog.onclose = () => dialog.remove();
    document.body.appendChild(dialog).showModal();
  }

  for (const picture of document.querySelectorAll("article img.course-figure")) {
    picture.tabIndex = 0;
    picture.title = "Enlarge";
    picture.onclick = () => enlarge(picture);
    picture.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // or it would go on to press Close
      enlarge(picture);
    };
  }

  function fit(block) {
    const formula = block.querySelector("mjx-container");
    if (!formula?.clientWidth) return;
    block.style.fontSize = "";
    const share = formula.clientWidth / formula.scrollWidth;
    if (share < 1) block.style.fontSize = `${Math.max(0.97 * share, SMALLEST_FORMULA)}em`;
  }

  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise;
    const resized = new ResizeObserver((entries) =>
      requestAnimationFrame(() => entries.forEach((entry) => fit(entry.target))),
    );
    document.querySelectorAll("article div.math").forEach((block) => resized.observe(block));
  });

  // After the theme has had its turn: it goes back to where the last page's sidebar was.
  function showCurrent() {
    setTimeout(() => {
      const current = document.querySelector(".bd-sidebar-primary a.current");
      const bar = current?.closest(".bd-sidebar-primary");
      if (!bar) return;
      const below = current.getBoundingClientRect().top - bar.getBoundingClientRect().top;
      if (below < 0 || below > 0.8 * bar.clientHeight) bar.scrollTop += below - bar.clientHeight / 2;
    });
  }
  addEventListener("load", showCurrent);
  document.querySelector(".primary-toggle")?.addEventListener("click", showCurrent);

  if (typeof Search !== "undefined") {
    // A heading that is the query outranks a title with one of its words.
    Scorer.score = ([, , anchor, , score]) => (anchor ? score + Scorer.title : score);
    Search.htmlToText = (html, anchor) => {
      const page = new DOMParser().parseFromString(html, "text/html");
      const article = page.querySelector("article.bd-article");
      article.querySelectorAll(FURNITURE).forEach((part) => part.remove());
      return ((anchor && page.getElementById(anchor.slice(1))) || article).textContent;
    };
  }
})();
