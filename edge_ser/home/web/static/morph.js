// Updates `node` in place to match `target`, which preserves focus, typed text and scroll positions.
export function morphNode(node, target) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== target.nodeValue) node.nodeValue = target.nodeValue;
    return;
  }
  if (node.hasAttribute("data-keep") || node.isEqualNode(target)) return;
  for (const name of node.getAttributeNames()) {
    if (!target.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of target.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  let next = node.firstChild;
  for (const child of [...target.childNodes]) {
    let match = next;
    if (child.id) while (match && match.id !== child.id) match = match.nextSibling;
    if (match?.nodeName !== child.nodeName || match.id !== child.id) {
      node.insertBefore(child, next);
      continue;
    }
    while (next !== match) next = removeAndAdvance(next);
    morphNode(match, child);
    next = match.nextSibling;
  }
  while (next) next = removeAndAdvance(next);
}

function removeAndAdvance(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
