import {
  applyDecorators,
  Controller,
  SetMetadata,
  UseFilters,
  UseGuards,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { ProblemFilter } from '../http/problem.filter.js';
import { BUS_ROUTE } from '../http/unparsed-bodies.js';
import { AccessGuard, type EndpointRules, endpointRules } from './access.guard.js';

/** Everything is bound to the controller, and nothing globally, so a host app's own routes are left alone. */
export function BusController(path: string): ClassDecorator {
  return applyDecorators(
    Controller({ path, version: VERSION_NEUTRAL }),
    UseGuards(AccessGuard),
    UseFilters(ProblemFilter),
  );
}

export function Endpoint(rules: EndpointRules): MethodDecorator {
  return (target, name, descriptor) => {
    endpointRules.set(descriptor.value as object, rules);
    SetMetadata(BUS_ROUTE.key, BUS_ROUTE.config)(target, name, descriptor);
  };
}
