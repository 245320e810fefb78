// Scrolls the list of steps, and not the page, to the chosen step.
export default ({ data }) => {
  const row = document.querySelector(`.st-key-step-on-${data.chosen}`)
  const list = row?.closest(".st-key-step-list")
  if (!list) return
  const [outer, inner] = [list.getBoundingClientRect(), row.getBoundingClientRect()]
  list.scrollTop += Math.max(0, inner.bottom - outer.bottom) + Math.min(0, inner.top - outer.top)

  // The menu that adds a step closes with the focus in it, which would send Tab back to the top of the page.
  const isNew = data.steps > Number(list.dataset.steps)
  list.dataset.steps = data.steps
  if (isNew && document.activeElement.matches("body, [role=dialog] *")) {
    row.querySelector("button").focus({ preventScroll: true })
  }
}
