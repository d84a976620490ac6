import { Field } from '../../input/declaration.js';
import { choice, count, name, optional, text, whole } from '../../input/kinds.js';
import { PROBLEM_STATUS, type ProblemCode } from '../problems.js';

/** The body of every error: `application/problem+json`, RFC 9457. */
export class Problem {
  @Field(text) title!: string;
  @Field(whole(400, 599)) status!: number;
  @Field(choice(Object.keys(PROBLEM_STATUS) as ProblemCode[])) code!: ProblemCode;
  @Field(text) detail!: string;
  @Field(optional(count), 'On 429 and 503. `Retry-After` is this, in seconds.') retryAfterMs?: number;
  @Field(optional(name)) messageType?: string;
  @Field(optional(text), 'The receiver whose queue is full or too small.') client?: string;
  @Field(optional(text), 'The group that is full or too small, if the bound is its own.') group?: string;
  @Field(optional(whole(1))) maxQueueLength?: number;
  @Field(optional(count), "How many of a client's subscriptions had gone when its deletion stopped.")
  deleted?: number;
}
