// Mends what the book's theme leaves without a name, or out of the keyboard's reach.
const each = (selector, mend) => document.querySelectorAll(selector).forEach(mend);

each(".has-children > details > summary", (toggle) => (toggle.ariaLabel = "Pages in this section"));
each(".search-button-field", (button) => button.removeAttribute("aria-label")); // it has text
each(".theme-switch-button", (button) => {
  button.removeAttribute("aria-label"); // which hid the name of the mode that is on
  button.insertAdjacentHTML("afterbegin", '<span class="visually-hidden">Colours:</span>');
});
