// Starts Swagger UI, which django-ninja ships, on the site's OpenAPI document.
const main = document.querySelector("main");

/**
 * Swagger UI puts a link inside each operation's button, and has no heading between the title and the groups.
 * @param {any} system
 */
function forScreenReaders({ React: { createElement } }) {
  const heading = createElement("h2", null, main.dataset.operations);
  return {
    components: { DeepLink: ({ text }) => createElement("span", null, text) },
    wrapComponents: { operations: (List) => (props) => createElement("div", null, heading, createElement(List, props)) },
  };
}

/** @type {any} */ (window).SwaggerUIBundle({
  domNode: main,
  url: main.dataset.document,
  deepLinking: true,
  validatorUrl: null,
  plugins: [forScreenReaders],
  // This lets a signed-in user use "Try it out" without a token.
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = main.dataset.csrf;
    return request;
  },
});

// Swagger UI gives these controls no name.
const NAMES = { ".copy-to-clipboard > button": main.dataset.copy, "textarea.body-param__text": main.dataset.body };
new MutationObserver(() => {
  for (const [selector, name] of Object.entries(NAMES)) {
    for (const control of main.querySelectorAll(selector)) control.ariaLabel = name;
  }
}).observe(main, { childList: true, subtree: true });
