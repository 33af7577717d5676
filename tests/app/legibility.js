// For Playwright's evaluate: a sentence for each thing on the page that is hard to read.
() => {
  const faults = [];
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility({ opacityProperty: true, visibilityProperty: true }));

  // A canvas lays translucent colours over each other as the page does.
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminance(colours) {
    for (const colour of colours) {
      context.fillStyle = colour;
      context.fillRect(0, 0, 1, 1);
    }
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...context.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }
  const paper = matchMedia("(prefers-color-scheme: dark)").matches ? "#121212" : "white";
  for (const control of shown("button:enabled, a[href]").filter((each) => each.innerText.trim())) {
    const behind = [];
    for (let element = control; element; element = element.parentElement) behind.unshift(getComputedStyle(element).backgroundColor);
    const pair = [luminance([paper, ...behind]), luminance([paper, ...behind, getComputedStyle(control).color])];
    const contrast = (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
    if (contrast < 4.5) faults.push(`"${control.innerText}" has a contrast of ${contrast.toFixed(2)}`);
  }

  for (const box of shown("html, dialog, .hc-table")) {
    if (box.scrollWidth > box.clientWidth) faults.push(`${box.tagName} ${box.className} is cut off`);
  }

  for (const cell of shown("td, th, button, h2")) {
    const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const word of texts.currentNode.data.matchAll(/\w{2,25}/g)) {
        const range = new Range();
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        if (range.getClientRects().length > 1) faults.push(`"${word[0]}" is broken`);
      }
    }
  }
  return faults;
}
