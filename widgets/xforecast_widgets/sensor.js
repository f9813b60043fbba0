// Tells the kernel how wide the inspector is, and what in it was clicked.
function render({ model, el }) {
  let root, timer;

  function measure() {
    const width = el.clientWidth;
    if (width && width !== model.get("width")) {
      model.set("width", width);
      model.save_changes();
    }
  }

  function pick(event) {
    const target = event.target.closest("[data-pick]");
    if (!target || (event.type === "keydown" && event.key !== "Enter")) return;
    event.stopPropagation();
    const box = target.getBoundingClientRect();
    const x = (event.clientX - box.left) / box.width || 0;
    const y = (event.clientY - box.top) / box.height || 0;
    model.send({ pick: target.dataset.pick, x, y });
  }

  // It first reports once the element is on the page, where it can find the inspector.
  const observer = new ResizeObserver(() => {
    if (!root && (root = el.closest(".xf-inspector"))) {
      root.addEventListener("click", pick);
      root.addEventListener("keydown", pick);
    }
    clearTimeout(timer);
    timer = setTimeout(measure, 80);
  });
  observer.observe(el);
  return () => observer.disconnect();
}

export default { render };
