// Starts Swagger UI, which django-ninja ships, on the site's OpenAPI document.
const main = document.querySelector("main");

/** @type {any} */ (window).SwaggerUIBundle({
  domNode: main,
  url: main.dataset.document,
  deepLinking: true,
  validatorUrl: null,
  // This lets a signed-in user use "Try it out" without a token.
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = main.dataset.csrf;
    return request;
  },
});
