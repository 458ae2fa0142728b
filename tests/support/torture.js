// One test, two sizes. A file in tests/e2e that imports this is a part of `make torture`.
export const TORTURE = Boolean(process.env.AGC_TORTURE);
export const SEED = Number(process.env.SEED || 1);

export const sized = (quick, long) => (TORTURE ? long : quick);
