// Reads a number as people type it: "1,000", "0,5", "about 240 ms", "0.24 s", "59%".
const SECONDS = { μs: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600 };
const SPELLINGS = {
  "%": /^(%|٪|per ?cent)$/,
  "×": /^(×|x|times)$/,
  μs: /^(μs|us|microseconds?)$/,
  ms: /^(ms|msecs?|milliseconds?)$/,
  s: /^(s|secs?|seconds?)$/,
  min: /^(mins?|minutes?)$/,
  h: /^(h|hours?)$/,
};
// Arabic, Persian, Devanagari, Bengali and Thai. Full-width digits become ASCII when normalized.
const ZEROS = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];

// Throws a RangeError whose message is for the reader.
export function readNumber(typed, unit) {
  const plain = typed.normalize("NFKC").toLowerCase().replace(/\p{Nd}/gu, asciiDigit).replace(/[٫。]/g, ".").trim();
  const [, sign, digits, word] = plain.match(/^(?:about|[~≈])?\s*([-−+]?)([.,]?\d(?:[\d.,'’_ ]*\d)?)\.?\s*(\D*)$/) ?? [];
  if (!digits) throw new RangeError("Type one number, such as 12 or 0.5.");
  const number = Number(withoutGroups(digits)) * factor(word, unit);
  return Number(number.toPrecision(12)) * (/[-−]/.test(sign) ? -1 : 1);
}

function asciiDigit(digit) {
  const values = ZEROS.map((zero) => digit.codePointAt(0) - zero);
  return values.find((value) => value >= 0 && value <= 9) ?? digit;
}

function withoutGroups(digits) {
  // The course writes a thousand as 1,000. Many countries write it as 1.000.
  if (/^[1-9]\d{0,2}\.\d\d0$/.test(digits)) {
    const [large, small] = [digits.replace(".", ""), Number(digits)];
    throw new RangeError(`${digits} can mean ${large} or ${small}. Type the one that you mean.`);
  }
  if (/^\d*\.?\d+$/.test(digits)) return digits;
  const grouped = digits.match(/^([1-9]\d{0,2}([.,'’_ ])(?:\d{2,3}\2)*\d{3})(?:(?!\2)[.,](\d+))?$/);
  if (grouped) return `${grouped[1].replace(/\D/g, "")}.${grouped[3] ?? 0}`;
  if (/^\d*,\d+$/.test(digits)) return digits.replace(",", ".");
  throw new RangeError(`${digits} is not clear as one number. Type it like 1500 or 1.5.`);
}

function factor(word, unit) {
  const standard = (name) => Object.keys(SPELLINGS).find((key) => SPELLINGS[key].test(name)) ?? name.replace(/s$/, "");
  const [given, wanted] = [word, unit.normalize("NFKC").toLowerCase()].map(standard);
  if (!word || given === wanted) return 1;
  if (Object.hasOwn(SECONDS, given) && Object.hasOwn(SECONDS, wanted)) return SECONDS[given] / SECONDS[wanted];
  throw new RangeError(`“${word}” does not fit here. Type only the number${unit && `, in ${unit}`}.`);
}
