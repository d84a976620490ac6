import { hasCode } from '../api.js';
import { FieldError } from '../forms/entries.js';

/** For a write with `ifAbsent`: shows the bus's refusal at the field for the client's name. */
export const ifTaken =
  (fault: string) =>
  (error: unknown): never => {
    throw hasCode(error, 'precondition_failed') ? new FieldError('client', fault) : error;
  };
