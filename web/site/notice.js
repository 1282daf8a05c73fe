// Says that something is loading or has failed. Each of `actions` becomes a button.
export function tell(notice, message, actions = {}) {
  const buttons = Object.entries(actions).map(([textContent, onclick]) =>
    Object.assign(document.createElement("button"), { type: "button", textContent, onclick }),
  );
  notice.replaceChildren(...(message ? [Object.assign(document.createElement("span"), { textContent: message }), ...buttons] : []));
}
