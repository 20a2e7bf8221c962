import { z } from 'zod';

// Providers write null, "" or the wrong type for a field that they do not have. All of these read as absent.

export const optionalText = z.string().min(1).optional().catch(undefined);

/** A lone string counts as a list of one. */
export const optionalList = z
  .preprocess(
    (value) => [value].flat().filter((item) => item && typeof item === 'string'),
    z.array(z.string()).min(1),
  )
  .optional()
  .catch(undefined);

/** Centuries are a way of writing "never". */
export const optionalSeconds = z.coerce.number().positive().max(1e10).optional().catch(undefined);

export const flag = z
  .unknown()
  .optional()
  .transform((value) => value === true || value === 'true');
