import { Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { ConsumerRunner } from './consumer-runner.js';
import { ConfigurableModuleClass } from './module-options.js';

/** Runs every `@Consumer()` method of the application. Import it once, with `forRoot` or `forRootAsync`. */
@Module({ imports: [DiscoveryModule], providers: [ConsumerRunner] })
export class ConsumerModule extends ConfigurableModuleClass {}
