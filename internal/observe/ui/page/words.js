// How figures are written.

/** @type {(count: number, thing: string) => string} */
export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

/** @param {number} value */
export const rate = (value) => (value >= 0.05 && value < 10 ? value.toFixed(1) : Math.round(value).toLocaleString("en"));

/** @param {number} thousandths */
export const share = (thousandths) => `${thousandths / 10}%`;

/** @param {number} bytes */
export function memory(bytes) {
  const [unit, size] = bytes >= 2 ** 40 ? ["Ti", 2 ** 40] : bytes >= 2 ** 30 ? ["Gi", 2 ** 30] : ["Mi", 2 ** 20];
  return bytes === 0 ? "0" : `${Number((bytes / size).toFixed(unit === "Mi" ? 0 : 2))}${unit}`;
}

/** @param {number} value In seconds, and 0 where there is none. */
export function duration(value) {
  if (value === 0) return "–";
  return value < 1 ? `${rate(Math.max(value * 1000, 0.1))} ms` : `${rate(value)} s`;
}

/** @param {number} milliseconds */
export function ago(milliseconds) {
  const seconds = Math.max(Math.round(milliseconds / 1000), 0);
  if (seconds < 120) return `${seconds} s ago`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min ago` : `${Math.round(seconds / 3600)} h ago`;
}
