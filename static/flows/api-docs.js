// Starts Swagger UI, which django-ninja ships, on the site's OpenAPI document.
const main = document.querySelector("main");

window.SwaggerUIBundle({
  domNode: main,
  url: main.dataset.document,
  deepLinking: true,
  validatorUrl: null,
  // "Try it out" then works for someone who is signed in to the site, with no token.
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = main.dataset.csrf;
    return request;
  },
});
