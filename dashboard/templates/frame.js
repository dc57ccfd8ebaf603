// Follow our own links as the Back button does, which spares loading Streamlit again.
window.followInPlace ??= (event) => {
  const link = event.target.closest(".stHtml a[href^='/']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState({}, "", link.href);
  dispatchEvent(new PopStateEvent("popstate"));
  document.querySelector(".stMain").scrollTo(0, 0);
};
document.addEventListener("click", window.followInPlace);

window.downloadCsv = (base64) => {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "perfsanity.csv" }).click();
};
