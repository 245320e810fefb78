// What a server cannot see or do. It goes by ARIA and our own keys, and not by Streamlit's markup.

/** Pressed several times in a row: bare icons, such as a number's steps, and ours with these keys. */
const ICON = '[aria-label]:not([aria-label=""])'
const REPEATED = '.st-key-undo, .st-key-redo, [class*="st-key-icon-arrow"]'

function actsOnce(event) {
  const button = event.target.closest?.("button")
  return button && !button.matches(ICON) && !button.closest(REPEATED)
}

/** The page may be drawn anew between the clicks of a double click, with another button under the pointer. */
function ignoreSecondClick(event) {
  if (event.detail > 1 && actsOnce(event)) event.stopPropagation()
}

function ignoreHeldEnter(event) {
  if (event.key === "Enter" && event.repeat && actsOnce(event)) event.preventDefault()
}

/** Streamlit empties a select box on Escape. Here that key only closes its list, or what the box is in. */
function keepChoice(event) {
  const box = event.target
  if (event.key !== "Escape" || !box.matches?.("input[role=combobox]")) return
  event.stopPropagation()
  if (box.ariaExpanded === "true") {
    box.blur()
    box.focus()
  } else {
    box.closest("[role=dialog]")?.dispatchEvent(new KeyboardEvent("keydown", event))
  }
}

/** A popover stands at the end of the page, so Tab would pass all other controls before it got there. */
function enterPopover(event) {
  const isOpen = event.target.matches?.("button[aria-haspopup=dialog][aria-expanded=true]")
  if (event.key !== "Tab" || event.shiftKey || !isOpen) return
  const body = [...document.querySelectorAll("[role=dialog]")].at(-1)
  if (!body) return
  body.tabIndex = -1
  body.focus() // The key then moves on from here.
}

export default () => {
  document.addEventListener("click", ignoreSecondClick, true)
  document.addEventListener("keydown", ignoreHeldEnter, true)
  document.addEventListener("keydown", keepChoice, true)
  document.addEventListener("keydown", enterPopover, true)
}
