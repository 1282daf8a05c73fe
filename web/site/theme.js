// Fixes what the book's theme leaves without a name, or out of the keyboard's reach.
const each = (selector, fix) => document.querySelectorAll(selector).forEach(fix);

each(".has-children > details > summary", (toggle) => (toggle.ariaLabel = "Pages in this section"));
each(".search-button-field", (button) => button.removeAttribute("aria-label")); // it has text
each(".theme-switch", (icon) => Object.assign(icon, { role: "img", ariaLabel: icon.title }));
each(".theme-switch-button", (button) => {
  button.removeAttribute("aria-label"); // which hid the name of the mode that is on
  button.insertAdjacentHTML("afterbegin", '<span class="visually-hidden">Colours:</span>');
});
