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

/** @param {number} bytes */
export function megabytes(bytes) {
  return inMegabytes.format(bytes / 1e6);
}

/** @param {number} bytes */
export function fileSize(bytes) {
  const [unit, size] = bytes < 1e3 ? ["byte", 1] : bytes < 1e6 ? ["kilobyte", 1e3] : ["megabyte", 1e6];
  const unitDisplay = size === 1 ? "long" : "short";
  return (bytes / size).toLocaleString(locale, { style: "unit", unit, unitDisplay, maximumFractionDigits: 1 });
}
