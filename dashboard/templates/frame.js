// Streamlit runs this again now and then, and it must take effect once.
if (!window.downloadCsv) {
  // Follow our own links as the Back button does, which spares loading Streamlit again.
  document.addEventListener("click", (event) => {
    const link = event.target.closest(".stHtml a[href^='/']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState({}, "", link.href);
    dispatchEvent(new PopStateEvent("popstate"));
    document.querySelector(".stMain").scrollTo(0, 0);
  });

  // A page writes its defaults into the link. Back should undo an action, not each of those.
  let hasActed = false;
  for (const action of ["pointerdown", "keydown"]) {
    document.addEventListener(action, () => (hasActed = true), { capture: true });
  }
  const push = history.pushState.bind(history);
  history.pushState = (...entry) => {
    (hasActed ? push : history.replaceState.bind(history))(...entry);
    hasActed = false;
  };
  addEventListener("popstate", () => (hasActed = false));

  window.downloadCsv = (base64) => {
    const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    const href = URL.createObjectURL(new Blob([bytes], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "perfsanity.csv" }).click();
  };
}
