export { SqsSource, type SqsSourceOptions } from './consumers/sqs/sqs-source.js';
