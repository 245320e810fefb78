// Answers at once. All that the browser had sent before has then arrived.
export default ({ data, setStateValue }) => {
  setStateValue("heard", data)
}
