// Numbers and dates in the page's language.

function pageLocale() {
  try {
    return Intl.getCanonicalLocales(document.documentElement.lang || []);
  } catch {
    return []; // A host's `lang` may be anything, such as "en_US".
  }
}

const locale = pageLocale();

export const number = new Intl.NumberFormat(locale).format;
export const month = new Intl.DateTimeFormat(locale, { month: "long", year: "numeric" }).format;

const inMegabytes = new Intl.NumberFormat(locale, { style: "unit", unit: "megabyte", maximumFractionDigits: 0 });

export function megabytes(bytes) {
  return inMegabytes.format(bytes / 1e6);
}
