// Puts numbers, times and commits into words.

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function age(seconds) {
  if (seconds < 60) return `${Math.max(Math.floor(seconds), 0)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)}h`;
  return `${Math.floor(seconds / 86400)}d`;
}

export function short(commit) {
  return commit.slice(0, 7);
}

/** Begin with a capital. This is not for an error or a remark, whose first word may be a branch or a file. */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
