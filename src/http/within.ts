/** Waits for `work` to settle, but no longer than `ms`. True if it did. */
export async function within(ms: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, ms, false);
  });
  const settled = await Promise.race([Promise.allSettled([work]).then(() => true), late]);
  clearTimeout(timer);
  return settled;
}
