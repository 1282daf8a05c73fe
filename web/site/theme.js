// Fixes what the book's theme leaves without a name, out of the keyboard's reach, or too pale for paper.
const each = (selector, fix) => document.querySelectorAll(selector).forEach(fix);

each(".has-children > details > summary", (toggle) => (toggle.ariaLabel = "Pages in this section"));
each(".search-button-field", (button) => button.removeAttribute("aria-label")); // it has text
each(".theme-switch", (icon) => Object.assign(icon, { role: "img", ariaLabel: icon.title }));
each(".theme-switch-button", (button) => {
  button.removeAttribute("aria-label"); // which hid the name of the mode that is on
  button.insertAdjacentHTML("afterbegin", '<span class="visually-hidden">Colours:</span>');
});

const { dataset } = document.documentElement;
addEventListener("beforeprint", () => {
  const { theme } = dataset;
  dataset.theme = "light";
  addEventListener("afterprint", () => (dataset.theme = theme), { once: true });
});
